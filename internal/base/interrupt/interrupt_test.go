package interrupt

import (
	"context"
	"errors"
	"io"
	"testing"
)

func TestAWriteThatNobodyReadsEndsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	r, pipe := io.Pipe()
	defer r.Close()
	go func() {
		_, _ = r.Read(make([]byte, 3))
		_, _ = r.Read(make([]byte, 1))
		cancel()
	}()
	w := Writer(ctx, pipe)
	if n, err := w.Write([]byte("one")); n != 3 || err != nil {
		t.Fatalf("wrote %d bytes, %v", n, err)
	}
	if _, err := w.Write([]byte("two")); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}
