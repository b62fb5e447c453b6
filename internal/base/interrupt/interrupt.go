// Package interrupt lets Ctrl-C end calls that take no context, such as reads and writes on a pipe.
package interrupt

import (
	"context"
	"io"
)

// Call returns when call does, or when ctx ends. In that case call goes on until the process exits.
func Call[T any](ctx context.Context, call func() (T, error)) (T, error) {
	var result T
	done := make(chan error, 1)
	go func() {
		var err error
		result, err = call()
		done <- err
	}()
	select {
	case err := <-done:
		return result, err
	case <-ctx.Done():
		var none T
		return none, ctx.Err()
	}
}

// Writer returns a writer whose writes give up when ctx ends.
func Writer(ctx context.Context, to io.Writer) io.Writer { return writer{ctx, to} }

type writer struct {
	ctx context.Context
	to  io.Writer
}

func (w writer) Write(p []byte) (int, error) {
	return Call(w.ctx, func() (int, error) { return w.to.Write(p) })
}
