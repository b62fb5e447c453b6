package memory

import (
	"os"
	"runtime"
	"runtime/metrics"
	"testing"
	"time"
)

func TestOnlyAHeapOfPlainNumbersIsKeptTight(t *testing.T) {
	for _, c := range []struct {
		live, scanned uint64
		want          int
	}{{0, 0, 100}, {40 << 20, 1 << 20, 100}, {256 << 20, 1 << 20, 25}, {4 << 30, 1 << 20, 12}, {4 << 30, 3 << 30, 75}} {
		if got := growthPercent(c.live, c.scanned); got != c.want {
			t.Errorf("a heap of %d bytes, %d with pointers, may grow by %d%%, want %d%%", c.live, c.scanned, got, c.want)
		}
	}
}

func TestTheRoomFollowsTheHeap(t *testing.T) {
	if os.Getenv("GOGC") != "" {
		t.Skip("GOGC is set")
	}
	KeepTight()
	await := func(reached func(percent uint64) bool) {
		setting := []metrics.Sample{{Name: "/gc/gogc:percent"}}
		for range 3000 {
			runtime.GC()
			if metrics.Read(setting); reached(setting[0].Value.Uint64()) {
				return
			}
			time.Sleep(10 * time.Millisecond)
		}
		t.Fatalf("the heap may grow by %d%%", setting[0].Value.Uint64())
	}
	samples := make([]byte, 256<<20)
	await(func(percent uint64) bool { return percent <= 25 })
	runtime.KeepAlive(samples)
	await(func(percent uint64) bool { return percent == 100 })
}
