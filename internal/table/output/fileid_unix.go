//go:build unix

package output

import (
	"io/fs"
	"os"
	"syscall"
)

// inodeOf returns a number that a file keeps when it is renamed.
func inodeOf(info fs.FileInfo) uint64 { return info.Sys().(*syscall.Stat_t).Ino }

// isDeleted reports whether an open file has lost its last name.
func isDeleted(info fs.FileInfo) bool { return info.Sys().(*syscall.Stat_t).Nlink == 0 }

// keepOwner gives a copy the group, owner and permissions of the original, as far as the system lets it.
func keepOwner(file *os.File, old fs.FileInfo) {
	stat := old.Sys().(*syscall.Stat_t)
	_, _, _ = file.Chown(-1, int(stat.Gid)), file.Chown(int(stat.Uid), -1), file.Chmod(old.Mode().Perm())
}
