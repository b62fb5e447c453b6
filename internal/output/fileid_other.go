//go:build !unix

package output

import "io/fs"

// fileID knows no number here, and an open file cannot lose its name.
func fileID(fs.FileInfo) (inode uint64, named bool) { return 0, true }
