package parallel

import (
	"sync"
	"sync/atomic"
)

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
