package feed

import (
	"cmp"
	"context"
	"errors"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/kernflow/kernflow/flow/internal/wire"
)

// output is the batches of one message.
type output struct {
	*join
	from  *jetstream.RawStreamMsg
	count uint64
	// reason is why the rest of them cannot be sent. The joiner goes on all the same, as it does in a replay.
	reason error
}

// publish cuts a step into batches.
func (o *output) publish(ctx context.Context, step Step) error {
	maxRows := o.state.BatchRows
	if step.Learn {
		maxRows = wire.MaxBatchRows
	}
	for rows := step.Rows; rows.Rows() > 0 && o.reason == nil; {
		payload, n, reason := wire.EncodePrefix(rows.Slice(0, min(rows.Rows(), maxRows)), o.state.BatchBytes, o.state.BatchBytes)
		if o.reason = reason; reason != nil {
			break
		} else if err := o.send(ctx, step, payload, false); err != nil {
			return err
		}
		rows = rows.Slice(n, rows.Rows())
	}
	return nil //nolint:nilerr // a reason is the message's failure, and not the broker's
}

// send numbers a batch of some step's kind, and puts it in the log, unless that is known to have it.
func (o *output) send(ctx context.Context, kind Step, payload []byte, turns bool) error {
	if o.count == lastBatch {
		o.reason = errors.New("the message gives too many rows; send fewer readings in each")
	}
	if o.reason != nil {
		return nil //nolint:nilerr // as in publish
	}
	s, batch := o.Streams, batchNumber(o.from.Sequence, o.count)
	if o.count++; batch <= o.progress.Published {
		return nil
	}
	msg := &nats.Msg{Subject: s.Subject("queries", wire.DefaultJob), Data: payload}
	msg.Header = wire.WithVarying(wire.Origin{Source: source, Batch: batch}.Header(), kind.Varying)
	if kind.Learn {
		msg.Subject = s.Subject("samples")
	}
	if turns {
		msg.Header = wire.WithTurns(msg.Header)
	}
	if _, err := s.Publish(ctx, s.Input, msg, func(ctx context.Context, full bool) error {
		if full {
			return cmp.Or(s.CheckEpoch(ctx), o.awaitRoom(ctx))
		}
		return cmp.Or(s.CheckEpoch(ctx), o.saveAfter(ctx, saveSoon))
	}); err != nil {
		return err
	}
	if o.markPublished(batch); !o.progress.Full {
		return nil
	}
	o.progress.Full = false
	_, err := o.beginMessage(ctx, o.from.Sequence)
	return err
}

// awaitRoom records that the log is full. A worker that dies meanwhile was not killed by the message.
func (o *output) awaitRoom(ctx context.Context) error {
	o.progress.Full, o.unsaved = true, o.unsaved || !o.progress.Full
	return o.idle(ctx)
}
