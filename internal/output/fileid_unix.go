//go:build unix

package output

import (
	"io/fs"
	"syscall"
)

// fileID returns a number that a file keeps when it is renamed, and whether it still has a name.
func fileID(info fs.FileInfo) (inode uint64, named bool) {
	stat := info.Sys().(*syscall.Stat_t)
	return stat.Ino, stat.Nlink > 0
}
