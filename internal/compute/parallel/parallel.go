// Package parallel spreads a loop over all cores.
package parallel

import (
	"context"
	"fmt"
	"path"
	"runtime"
	"strings"
	"sync"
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

// Group runs goroutines, and passes their first panic to the one that waits, which can recover it.
type Group struct {
	running sync.WaitGroup
	first   atomic.Pointer[panicError]
}

// panicError is a panic with its place, as the stack is lost on the way to another goroutine.
type panicError struct {
	cause any
	place string
}

func (b *panicError) Error() string { return fmt.Sprintf("%v (at %s)", b.cause, b.place) }

// Go calls work on a new goroutine. The work may start more.
func (g *Group) Go(work func()) { g.running.Go(func() { g.call(work) }) }

// Finish calls work on this goroutine and waits for all the others. Then it panics if any did.
func (g *Group) Finish(work func()) {
	g.call(work)
	g.running.Wait()
	if b := g.first.Load(); b != nil {
		panic(b)
	}
}

func (g *Group) call(work func()) {
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case *panicError:
			g.first.CompareAndSwap(nil, cause)
		default:
			g.first.CompareAndSwap(nil, &panicError{cause, placeOfPanic()})
		}
	}()
	work()
}

// placeOfPanic must be called straight from a deferred function.
func placeOfPanic() string {
	var calls [16]uintptr
	for frames := runtime.CallersFrames(calls[:runtime.Callers(3, calls[:])]); ; {
		if f, more := frames.Next(); !more || !strings.HasPrefix(f.Function, "runtime.") {
			return fmt.Sprintf("%s:%d", path.Base(f.File), f.Line)
		}
	}
}

// Lazy is a value that is built on first use. Unlike with sync.Once, a build that panics is tried again.
type Lazy[T any] struct {
	mu sync.Mutex
	// Value is nil until it is built.
	Value atomic.Pointer[T]
}

// Get returns the value, and builds it if no other call has.
func (l *Lazy[T]) Get(build func() *T) *T {
	if value := l.Value.Load(); value != nil {
		return value
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.Value.Load() == nil {
		l.Value.Store(build())
	}
	return l.Value.Load()
}
