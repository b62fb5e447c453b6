// Package parallel spreads a loop over all cores.
package parallel

import (
	"context"
	"runtime"
	"sync"
	"sync/atomic"
)

// Chunks covers [0, n) with ranges of at most size, handed out in order to up
// to GOMAXPROCS goroutines. Each goroutine calls newWorker once, which is the
// place to make scratch space. It stops between ranges when ctx ends.
func Chunks(ctx context.Context, n, size int, newWorker func() func(from, to int)) error {
	var next atomic.Int64
	run := func() {
		work := newWorker()
		for ctx.Err() == nil {
			from := int(next.Add(int64(size))) - size
			if from >= n {
				return
			}
			work(from, min(from+size, n))
		}
	}
	var others sync.WaitGroup
	for range min(runtime.GOMAXPROCS(0), (n+size-1)/size) - 1 {
		others.Go(run)
	}
	if n > 0 {
		run()
	}
	others.Wait()
	return ctx.Err()
}
