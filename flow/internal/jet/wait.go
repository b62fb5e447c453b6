package jet

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// Backoff gives pauses that grow. The zero value starts with the shortest.
type Backoff struct{ Last time.Duration }

// Next returns a pause that is half as long again as the last, up to longest.
func (b *Backoff) Next(longest time.Duration) time.Duration {
	b.Last = min(b.Last+b.Last/2+500*time.Microsecond, longest)
	return b.Last
}

// Sleep returns ctx's error if that ends first.
func Sleep(ctx context.Context, d time.Duration) error { return Await(ctx, time.After(d)) }

// Await waits for a channel or the end of ctx, and returns ctx's error.
func Await[T any](ctx context.Context, c <-chan T) error {
	select {
	case <-ctx.Done():
	case <-c:
	}
	return ctx.Err()
}

// Notify wakes the reader of a channel with a buffer of one, and never blocks.
func Notify(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// Ignore returns err, unless it is the harmless one.
func Ignore(err, harmless error) error {
	if errors.Is(err, harmless) {
		return nil
	}
	return err
}

// CatchPanic turns a panic in a user's model into an error.
func CatchPanic[T any](call func() (T, error)) (result T, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("the model broke down: %v", cause)
		}
	}()
	return call()
}
