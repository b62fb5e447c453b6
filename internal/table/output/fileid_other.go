//go:build !unix

package output

import (
	"io/fs"
	"os"
)

// This system has no inode numbers, and an open file cannot be deleted.

func inodeOf(fs.FileInfo) uint64 { return 0 }
func isDeleted(fs.FileInfo) bool { return false }

func keepOwner(*os.File, fs.FileInfo) {}
