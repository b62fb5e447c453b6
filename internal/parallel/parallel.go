// Package parallel spreads a loop over all cores.
package parallel

import (
	"context"
	"runtime"
	"sync/atomic"
)

// Chunks covers [0, n) with ranges of at most size, handed out in order to up
// to GOMAXPROCS goroutines. Each goroutine calls newWorker once, which is the
// place to make scratch space. It stops between ranges when ctx ends, or
// after a panic, which reaches the caller once all goroutines have stopped.
func Chunks(ctx context.Context, n, size int, newWorker func() func(from, to int)) error {
	var next atomic.Int64
	var all Group
	run := func() {
		work := newWorker()
		for ctx.Err() == nil && all.first.Load() == nil {
			from := int(next.Add(int64(size))) - size
			if from >= n {
				return
			}
			work(from, min(from+size, n))
		}
	}
	for range min(runtime.GOMAXPROCS(0), (n+size-1)/size) - 1 {
		all.Go(run)
	}
	if n > 0 {
		all.Finish(run)
	}
	return ctx.Err()
}

// For is Chunks for work that needs no scratch space.
func For(ctx context.Context, n, size int, work func(from, to int)) error {
	return Chunks(ctx, n, size, func() func(from, to int) { return work })
}
