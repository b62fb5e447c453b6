//go:build unix

package output

import (
	"io/fs"
	"syscall"
)

// inodeOf returns a number that a file keeps when it is renamed.
func inodeOf(info fs.FileInfo) uint64 { return info.Sys().(*syscall.Stat_t).Ino }

// isDeleted reports whether an open file has lost its last name.
func isDeleted(info fs.FileInfo) bool { return info.Sys().(*syscall.Stat_t).Nlink == 0 }
