package parallel

import (
	"fmt"
	"path"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
)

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
