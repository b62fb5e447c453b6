package flow

import (
	"context"
	"fmt"
	"math"

	"github.com/nats-io/nats.go/jetstream"
)

// storedSize is about what a message takes of its stream's limit.
func storedSize(payload int) int64 { return int64(payload) + 256 }

// sampleShare is the part of the input stream, in eighths, that samples may take.
// Producers stop at four. Workers skip samples beyond five, which only clients
// that do not count can reach.
func (l *modelLog) sampleShare(eighths int64) int64 {
	if capacity := l.input.CachedInfo().Config.MaxBytes; capacity > 0 {
		return capacity / 8 * eighths
	}
	return math.MaxInt64
}

func (l *modelLog) samplesFull() error {
	return fmt.Errorf("%w: those of model %q fill their %d KiB of its log; fit the model again with them, or with a smaller --window, and push it",
		ErrSamplesFull, l.model, l.sampleShare(4)>>10)
}

// sampleRoom counts the samples since the newest pointer, so that they never block queries or a push.
type sampleRoom struct {
	log     *modelLog
	window  int
	through uint64
	held    int64
}

func (r *sampleRoom) check(ctx context.Context, payload, rows int) error {
	l, size := r.log, storedSize(payload)
	// A window that fits keeps the log short by itself.
	fits := func() bool {
		return r.window > 0 && float64(size)/float64(rows)*float64(r.window) <= float64(l.sampleShare(4))
	}
	for !fits() {
		msg, err := l.next(ctx, l.inputName(), l.subject("*"), r.through+1)
		if err != nil {
			return err
		}
		if msg == nil {
			return r.checkHeld(ctx, size)
		}
		r.count(msg)
	}
	return nil
}

func (r *sampleRoom) count(msg *jetstream.RawStreamMsg) {
	r.through, r.held = msg.Sequence, r.held+storedSize(len(msg.Data))
	if msg.Subject == r.log.subject("model") {
		p, _ := readPointer(msg) // a damaged pointer has no window
		r.window, r.held = p.Window, 0
	}
}

func (r *sampleRoom) checkHeld(ctx context.Context, size int64) error {
	if r.window > 0 && r.held+size > r.log.sampleShare(4) {
		// Some of what was counted has left the window since.
		info, err := r.log.info(ctx, r.log.inputName(), "")
		if err != nil {
			return err
		}
		r.held = min(r.held, int64(info.State.Bytes))
	}
	if r.held+size > r.log.sampleShare(4) {
		return r.log.samplesFull()
	}
	return nil
}
