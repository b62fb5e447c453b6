//go:build linux || darwin

package broker

import (
	"math"
	"syscall"
)

// freeBytes returns the room for new files in a folder, or the greatest number if it cannot tell.
func freeBytes(dir string) uint64 {
	var disk syscall.Statfs_t
	if syscall.Statfs(dir, &disk) != nil || disk.Blocks == 0 {
		return math.MaxUint64
	} else if disk.Files > 0 && disk.Ffree == 0 {
		return 0
	}
	return disk.Bavail * uint64(disk.Bsize)
}
