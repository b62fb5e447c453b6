package table

import (
	"bytes"
	"context"
	"errors"
	"io"
	"slices"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// errTimeout means that no more input arrived on a pipe in time.
var errTimeout = errors.New("no more input has arrived")

// textBuffer buffers the input, decoded to UTF-8.
type textBuffer struct {
	in    *input
	text  io.Reader
	reads <-chan readResult[[]byte] // nil for a regular file
	data  []byte
	used  int   // data[:used] has been scanned
	keep  bool  // scanned data stays, to be scanned again
	end   error // what follows data: nil for more, io.EOF or a failure
}

func newTextBuffer(in *input) *textBuffer {
	b := &textBuffer{in: in, text: transform.NewReader(in, unicode.BOMOverride(transform.Nop))}
	if !in.regular {
		scratch := make([]byte, readBytes)
		b.reads = readAhead(in, 256, func() ([]byte, error) {
			n, err := b.text.Read(scratch)
			return bytes.Clone(scratch[:n]), err
		})
	}
	return b
}

func (b *textBuffer) unread() []byte { return b.data[b.used:] }

// fill reads more, or sets b.end. It fails only if it gives up waiting for a pipe.
func (b *textBuffer) fill(ctx context.Context, timeout <-chan time.Time) error {
	if !b.keep && b.used > 0 {
		b.data, b.used = b.data[:copy(b.data, b.unread())], 0
	}
	if b.reads == nil {
		goal := len(b.data) + readBytes
		b.data = slices.Grow(b.data, readBytes)
		for len(b.data) < goal && b.end == nil {
			n, err := b.text.Read(b.data[len(b.data):goal])
			b.data = b.data[:len(b.data)+n]
			b.setEnd(err)
		}
		return nil
	}
	for waiting := max(len(b.reads), 1); waiting > 0; waiting-- {
		select {
		case a := <-b.reads:
			b.data = append(b.data, a.value...)
			b.setEnd(a.err)
		case <-timeout:
			return errTimeout
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

// fillUntil reads until one of the characters arrives, the input ends or a row
// is too long. Without it, a long row would be scanned again after each read.
func (b *textBuffer) fillUntil(ctx context.Context, timeout <-chan time.Time, characters string) error {
	for b.end == nil && len(b.unread()) <= maxRowBytes {
		seen := len(b.unread())
		if err := b.fill(ctx, timeout); err != nil {
			return err
		}
		if bytes.ContainsAny(b.unread()[seen:], characters) {
			break
		}
	}
	return nil
}

// lookAhead reads until size bytes are unread. A pipe gets as long as timeout allows.
func (b *textBuffer) lookAhead(ctx context.Context, timeout <-chan time.Time, size int) {
	for b.end == nil && len(b.unread()) < size {
		if b.fill(ctx, timeout) != nil {
			return
		}
	}
}

func (b *textBuffer) setEnd(err error) {
	b.end = err
	if err != nil && !errors.Is(err, io.EOF) {
		b.end = b.in.failure(err)
	}
}
