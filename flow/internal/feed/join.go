package feed

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/kernflow/kernflow/flow/internal/jet"
	"github.com/kernflow/kernflow/flow/internal/lease"
	"github.com/kernflow/kernflow/flow/internal/wire"
)

const (
	// source is the origin of every batch that a feed gives.
	source = "kernflow-feed"
	// maxPoll bounds the wait for a message whose notification was lost.
	maxPoll = 500 * time.Millisecond
	// Progress is stored this often while messages follow each other, and this soon otherwise.
	saveEvery, saveSoon = time.Second, 200 * time.Millisecond
)

// join is one worker's turn at a feed. The lease only saves work: two workers would
// publish the same batches under the same numbers, and a repeat counts for nothing.
type join struct {
	Config
	stream jetstream.Stream
	lease  *lease.Lease[progress]

	// progress is ahead of the stored one if unsaved is set.
	progress progress
	unsaved  bool
	savedAt  time.Time

	// state and joiner stand after the message with the sequence at.
	state  state
	joiner Joiner
	at     uint64
	// fetchFailed is why a part could not be read.
	fetchFailed error

	nextSnapshot       time.Time
	bytesSinceSnapshot int64
}

// follow restores the join, and takes messages until it fails. It calls moved after each, and whenever none is left.
func (j *join) follow(ctx context.Context, moved func(caughtUp bool)) (err error) {
	s := j.Streams
	if j.stream, err = Open(ctx, s); err != nil {
		return err
	}
	if err := j.restore(ctx); err != nil {
		return err
	}
	j.savedAt = time.Now()
	arrivals := make(chan struct{}, 1)
	for _, subject := range j.stream.CachedInfo().Config.Subjects {
		subscription, err := s.Conn.Subscribe(subject, func(*nats.Msg) { jet.Notify(arrivals) })
		if err != nil {
			return err
		}
		defer func() { _ = subscription.Unsubscribe() }()
	}
	for wait := (jet.Backoff{}); ; {
		messages, _, err := s.NextMany(ctx, j.stream, s.Subject(">"), j.at+1)
		if err = cmp.Or(err, s.CheckEpoch(ctx)); err != nil {
			return err
		} else if j.Log.Declined() {
			return errDeclined
		}
		for _, msg := range messages {
			if err := j.take(ctx, msg); err != nil {
				return err
			}
			moved(false)
		}
		if len(messages) > 0 {
			wait = jet.Backoff{}
			continue
		}
		j.tick(ctx)
		if err := j.saveAfter(ctx, saveSoon); err != nil {
			return err
		}
		moved(true)
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-arrivals:
			wait = jet.Backoff{} // the stream may not have stored it yet
		case <-time.After(wait.Next(min(j.Term/4, maxPoll))):
		}
	}
}

// take publishes all that one message gives.
func (j *join) take(ctx context.Context, msg *jetstream.RawStreamMsg) error {
	s := j.Streams
	if msg.Sequence != j.at+1 {
		// Saving fails if another worker has taken over, and may have removed the messages after its snapshot.
		if err := j.save(ctx); err != nil {
			return err
		}
		s.Logger.Warn("messages are missing from the feed", "model", s.Model, "after", j.at, "before", msg.Sequence)
	}
	reason, err := j.apply(ctx, msg)
	if reason != nil && err == nil && msg.Sequence > j.progress.joined() {
		err = j.Log.ReportFailure(ctx, msg, reason)
	}
	if err != nil {
		return err
	}
	isPush := msg.Subject == PushSubject(s)
	if isPush {
		if err := j.push(ctx, msg); err != nil {
			return err
		}
	}
	j.at, j.bytesSinceSnapshot = msg.Sequence, j.bytesSinceSnapshot+jet.StoredSize(len(msg.Data))
	j.markPublished(batchNumber(msg.Sequence, lastBatch))
	// A later replay cannot start before a push, whose description may be gone by then.
	if isPush || j.snapshotDue() {
		return j.snapshot(ctx)
	}
	return j.saveAfter(ctx, saveEvery)
}

// apply gives a message to the joiner, unless it repeats an earlier one, and publishes its steps.
// reason is the message's own failure. After err, the message must be tried again.
func (j *join) apply(ctx context.Context, msg *jetstream.RawStreamMsg) (reason, err error) {
	from, reason := wire.ReadOrigin(msg.Header)
	if reason != nil {
		return reason, nil
	}
	m, isNew := Message{Kind: Tick, Payload: msg.Data, Source: from.Source, Stored: msg.Time}, true
	switch msg.Subject {
	case j.Streams.Subject("readings"):
		m.Kind, isNew = Readings, j.state.Readings.Admit(from, msg.Sequence)
	case j.Streams.Subject("labels"):
		m.Kind, isNew = Labels, j.state.Labels.Admit(from, msg.Sequence)
	case PushSubject(j.Streams):
		m.Kind = Replaced
	}
	if !isNew {
		return nil, nil
	}
	out := output{join: j, from: msg}
	_, reason = jet.CatchPanic(func() (any, error) {
		return nil, j.joiner.Join(m, func(step Step) error {
			if err = cmp.Or(err, j.broken(), ctx.Err()); err == nil {
				err = out.publish(ctx, step)
			}
			return err
		})
	})
	return cmp.Or(out.reason, reason), cmp.Or(err, j.broken())
}

// broken says why the joiner's output cannot be trusted any more.
func (j *join) broken() error { return cmp.Or(j.fetchFailed, j.joiner.Err()) }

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
		if _, err := s.Publish(ctx, s.Input, &nats.Msg{Subject: subject, Data: payload, Header: header}, func(ctx context.Context, _ bool) error {
			return cmp.Or(s.CheckEpoch(ctx), o.saveAfter(ctx, saveSoon))
		}); err != nil {
			return err
		}
		o.markPublished(batch)
	}
	return nil
}

// push hands a push on to the log, and the past on to a new joiner.
func (j *join) push(ctx context.Context, msg *jetstream.RawStreamMsg) error {
	p, rejected, err := j.Log.Push(ctx, msg)
	if err != nil {
		return err
	} else if rejected != nil {
		return j.Log.ReportFailure(ctx, msg, rejected)
	}
	j.state.Settings, j.state.Pushed, j.state.BatchRows, j.state.BatchBytes = p.Settings, msg.Time, p.BatchRows, j.batchBytes()
	return j.startJoiner(ctx, Start{Old: j.joiner})
}

// tick writes the time into the feed itself once the joiner waits for it, so that every replay sees it at the same place.
func (j *join) tick(ctx context.Context) {
	if due := j.joiner.Due(); due.IsZero() || time.Now().Before(due) {
		return
	}
	s := j.Streams
	attempt, cancel := s.WithTimeout(ctx, jet.FirstTimeout)
	defer cancel()
	// It fails if readings have just come, and is otherwise tried again.
	_, _ = s.PublishOnce(attempt, j.stream, &nats.Msg{Subject: s.Subject("feed", "silence"), Header: nats.Header{jetstream.ExpectedLastSeqHeader: {wire.FormatUint(j.at)}}})
}
