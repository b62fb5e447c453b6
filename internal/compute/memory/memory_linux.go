package memory

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// Limit returns the least of the machine's memory and the limits on the process, its container or its service.
func Limit() uint64 {
	var machine unix.Sysinfo_t
	if unix.Sysinfo(&machine) != nil {
		return 0
	}
	least := uint64(machine.Totalram) * uint64(machine.Unit) //nolint:unconvert // it has 32 bits on some systems
	for _, resource := range []int{unix.RLIMIT_DATA, unix.RLIMIT_AS} {
		var limit unix.Rlimit
		if unix.Getrlimit(resource, &limit) == nil {
			least = min(least, limit.Cur)
		}
	}
	groups, _ := os.ReadFile("/proc/self/cgroup")
	_, group, _ := strings.Cut(string(groups), "0::")
	for _, file := range []string{filepath.Join(strings.TrimSpace(group), "memory.max"), "memory/memory.limit_in_bytes"} {
		text, _ := os.ReadFile(filepath.Join("/sys/fs/cgroup", file))
		if limit, err := strconv.ParseUint(strings.TrimSpace(string(text)), 10, 64); err == nil {
			least = min(least, limit)
		}
	}
	return least
}
