package numerics

import (
	"sync"
	"sync/atomic"
)

// lazy is a value that is made on first use. Unlike with sync.Once, a panic leaves it to be made again.
type lazy[T any] struct {
	making sync.Mutex
	made   atomic.Pointer[T]
}

func (l *lazy[T]) get(build func() *T) *T {
	if value := l.made.Load(); value != nil {
		return value
	}
	l.making.Lock()
	defer l.making.Unlock()
	if l.made.Load() == nil {
		l.made.Store(build())
	}
	return l.made.Load()
}
