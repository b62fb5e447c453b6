package memory

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// A heap up to smallHeap is left to Go's own rule.
	smallHeap = 64 << 20
	// settleAfter is how long after the last collection a large heap gives back what it does not use.
	settleAfter = 5 * time.Second
)

// KeepTight is for a process that holds models for long. Go lets a heap double between collections, so that the time to mark it
// is spread over as much allocation. But samples have no pointers and take no time to mark, so they need no such room.
// GOGC, if it is set, has the last word.
var KeepTight = sync.OnceFunc(func() {
	if os.Getenv("GOGC") != "" {
		return
	}
	var settling atomic.Bool
	settle := time.AfterFunc(time.Hour, func() {
		settling.Store(true)
		debug.FreeOSMemory()
	})
	settle.Stop()
	afterEachCollection(func() {
		heap := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/heap:bytes"}}
		metrics.Read(heap)
		live := heap[0].Value.Uint64()
		debug.SetGCPercent(growthPercent(live, heap[1].Value.Uint64()))
		if !settling.Swap(false) && live > smallHeap {
			settle.Reset(settleAfter)
		}
	})
})

// growthPercent is how much a heap may grow before the next collection. scanned is the part of it that has pointers.
func growthPercent(live, scanned uint64) int {
	return int(min(100*max(smallHeap, scanned, live/8)/max(live, 1), 100))
}

func afterEachCollection(call func()) {
	runtime.AddCleanup(new(*byte), func(struct{}) {
		call()
		afterEachCollection(call)
	}, struct{}{})
}
