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

// publish cuts a step into batches, and puts those in the log that it is not known to have.
func (o *output) publish(ctx context.Context, step Step) error {
	if o.from.Sequence <= o.progress.joined() {
		return nil
	}
	s := o.Streams
	subject, maxRows := s.Subject("queries", wire.DefaultJob), o.state.BatchRows
	if step.Learn {
		subject, maxRows = s.Subject("samples"), wire.MaxBatchRows
	}
	for rows := step.Rows; rows.Rows() > 0 && o.reason == nil; o.count++ {
		payload, n, reason := wire.EncodePrefix(rows.Slice(0, min(rows.Rows(), maxRows)), o.state.BatchBytes, o.state.BatchBytes)
		if o.count == lastBatch {
			reason = errors.New("the message gives too many rows; send fewer readings in each")
		}
		if o.reason = reason; reason != nil {
			break
		}
		rows = rows.Slice(n, rows.Rows())
		batch := batchNumber(o.from.Sequence, o.count)
		if batch <= o.progress.Published {
			continue
		}
		header := wire.WithVarying(wire.Origin{Source: source, Batch: batch}.Header(), step.Varying || wire.IsVarying(o.from.Header))
		if _, err := s.Publish(ctx, s.Input, &nats.Msg{Subject: subject, Data: payload, Header: header}, func(ctx context.Context, full bool) error {
			if full {
				return cmp.Or(s.CheckEpoch(ctx), o.awaitRoom(ctx))
			}
			return cmp.Or(s.CheckEpoch(ctx), o.saveAfter(ctx, saveSoon))
		}); err != nil {
			return err
		}
		o.markPublished(batch)
		if o.progress.Full {
			o.progress.Full = false
			if _, err := o.beginMessage(ctx, o.from.Sequence); err != nil {
				return err
			}
		}
	}
	return nil //nolint:nilerr // a reason is the message's failure, and not the broker's
}

// awaitRoom records that the log is full. A worker that dies meanwhile was not killed by the message.
func (o *output) awaitRoom(ctx context.Context) error {
	o.progress.Full, o.unsaved = true, o.unsaved || !o.progress.Full
	return o.idle(ctx)
}
