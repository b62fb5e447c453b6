package flow

import (
	"context"
	"crypto/rand"
	"errors"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// pullTime is short, because a pull that an outage swallowed is only noticed when it expires.
const pullTime = time.Second

// runSlot takes one batch at a time, so that batches which cannot start now stay free for other workers.
func (w *worker) runSlot(ctx context.Context, h *history, queue jetstream.Consumer) error {
	for w.stop.Err() == nil && ctx.Err() == nil {
		pull, cancel := context.WithTimeout(ctx, pullTime)
		msg, err := queue.Next(jetstream.FetchContext(pull))
		cancel()
		switch {
		case errors.Is(err, nats.ErrConnectionClosed):
			return err
		case err != nil || msg == nil:
			if !errors.Is(err, nats.ErrTimeout) {
				_ = sleep(ctx, 50*time.Millisecond)
			}
		default:
			if err := w.take(ctx, h, msg, queue.CachedInfo().Config.AckWait); err != nil {
				_ = msg.Nak() // or else its ack wait runs out
				return err
			}
		}
	}
	return nil
}

// take stores a result for a query, rows or an error, and only then acknowledges it.
func (w *worker) take(ctx context.Context, h *history, msg jetstream.Msg, ackWait time.Duration) error {
	meta, err := msg.Metadata()
	if err != nil {
		return err
	}
	holding, release := context.WithCancel(ctx)
	defer release()
	go func() {
		for sleep(holding, ackWait/4) == nil {
			_ = msg.InProgress() // at worst the batch is answered twice
		}
	}()
	q := &query{worker: w, history: h, job: lastToken(msg.Subject()), payload: msg.Data(), redelivered: meta.NumDelivered > 1}
	q.envelope = envelope{Stamp: Stamp{Query: meta.Sequence.Stream}, attempt: rand.Text()[:12]}
	if err := q.settle(ctx, msg.Headers()); err != nil && !errors.Is(err, errAnswered) {
		return err
	}
	ack, cancel := context.WithTimeout(ctx, min(ackWait, firstTimeout))
	defer cancel()
	_ = msg.DoubleAck(ack) // a lost acknowledgement brings the batch back, and the sink drops the second result
	return nil
}
