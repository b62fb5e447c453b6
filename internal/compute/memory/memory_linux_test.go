package memory

import (
	"fmt"
	"math"
	"os"
	"testing"

	"golang.org/x/sys/unix"
)

func TestTheLimitIsWithinTheMachinesMemory(t *testing.T) {
	text, err := os.ReadFile("/proc/meminfo")
	if err != nil {
		t.Skip("the machine's memory is unknown:", err)
	}
	var kilobytes uint64
	if _, err := fmt.Sscanf(string(text), "MemTotal: %d", &kilobytes); err != nil || Limit() == 0 || Limit()>>10 > kilobytes {
		t.Errorf("the limit is %d bytes, of %d kB: %v", Limit(), kilobytes, err)
	}
}

func TestALimitOnTheProcessShrinksWhatIsAffordable(t *testing.T) {
	var before unix.Rlimit
	if err := unix.Getrlimit(unix.RLIMIT_DATA, &before); err != nil {
		t.Fatal(err)
	}
	lower := Limit() - 4096
	if err := unix.Setrlimit(unix.RLIMIT_DATA, &unix.Rlimit{Cur: lower, Max: before.Max}); err != nil {
		t.Fatal(err)
	}
	limit, large, small := Limit(), Affordable(math.MaxInt64), Affordable(1000)
	if err := unix.Setrlimit(unix.RLIMIT_DATA, &before); err != nil {
		t.Fatal(err)
	}
	if limit != lower || uint64(large) != lower/16 || small != 1000 {
		t.Errorf("under a limit of %d: got %d, and can afford %d and %d", lower, limit, large, small)
	}
}
