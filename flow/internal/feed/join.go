package feed

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/flow/internal/jet"
	"github.com/kernflow/kernflow/flow/internal/lease"
	"github.com/kernflow/kernflow/flow/internal/wire"
)

// Joiner turns the readings and labels of a feed into queries and samples. What it returns must depend only on the
// calls so far, because another worker repeats them after a crash. An error skips one message, and must change nothing.
type Joiner interface {
	// Readings and Labels take a message's payload, and the time at which the broker stored it.
	Readings(payload []byte, stored time.Time) (Joined, error)
	Labels(payload []byte, stored time.Time) (Joined, error)
	// Flush completes the rows that wait for more readings. It is called before a push, and after a silence.
	Flush() (Joined, error)
	// Waiting reports whether Flush would complete any.
	Waiting() bool
	// Notes are sentences for the model's status.
	Notes() []string
	// MarshalBinary returns the state from which a new Joiner carries on.
	MarshalBinary() ([]byte, error)
}

// Joined is what one message of a feed gives.
type Joined struct {
	Steps []Step
	// Varying says that the message's columns may differ from the next one's.
	Varying bool
	// Rejected, if set, says which of the message's rows were left out. It is listed among the failures.
	Rejected error
}

// Step is some queries for the default job, or if Learn is set, samples.
type Step struct {
	Rows  *codec.Batch
	Learn bool
}

const (
	// source is the origin of every batch that a feed gives.
	source = "kernflow-feed"
	// silence is how long readings must stay away before the rows that wait for more are completed.
	silence = 5 * time.Second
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

	lastReading        time.Time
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
	j.savedAt, j.lastReading = time.Now(), time.Now()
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
		j.markSilence(ctx)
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
	joined, reason := jet.CatchPanic(func() (Joined, error) { return j.apply(msg) })
	if msg.Sequence > j.progress.joined() {
		var err error
		if reason == nil {
			reason, err = j.publish(ctx, msg, joined)
		}
		if reason = cmp.Or(reason, joined.Rejected); reason != nil && err == nil {
			err = j.Log.ReportFailure(ctx, msg, reason)
		}
		if err != nil {
			return err
		}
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

// apply gives a message to the joiner, unless it repeats an earlier one.
func (j *join) apply(msg *jetstream.RawStreamMsg) (Joined, error) {
	from, err := wire.ReadOrigin(msg.Header)
	if err != nil {
		return Joined{}, err
	}
	switch msg.Subject {
	case j.Streams.Subject("readings"):
		if j.state.Readings.Admit(from, msg.Sequence) {
			joined, err := j.joiner.Readings(msg.Data, msg.Time)
			if err == nil {
				j.lastReading = time.Now()
			}
			return joined, err
		}
	case j.Streams.Subject("labels"):
		if j.state.Labels.Admit(from, msg.Sequence) {
			return j.joiner.Labels(msg.Data, msg.Time)
		}
	default: // a push or a silence
		return j.joiner.Flush()
	}
	return Joined{}, nil
}

// publish cuts a message's steps into batches, and puts those in the log that it is not known
// to have. reason is the message's own failure, and err the broker's.
func (j *join) publish(ctx context.Context, from *jetstream.RawStreamMsg, joined Joined) (reason, err error) {
	s, count := j.Streams, uint64(0)
	for _, step := range joined.Steps {
		subject, maxRows := s.Subject("queries", wire.DefaultJob), j.state.BatchRows
		if step.Learn {
			subject, maxRows = s.Subject("samples"), wire.MaxBatchRows
		}
		for rows := step.Rows; rows.Rows() > 0; count++ {
			payload, n, reason := wire.EncodePrefix(rows.Slice(0, min(rows.Rows(), maxRows)), j.state.BatchBytes, j.state.BatchBytes)
			if reason != nil {
				return reason, nil
			} else if count == lastBatch {
				return errors.New("the message gives too many rows; send fewer readings in each"), nil
			}
			rows = rows.Slice(n, rows.Rows())
			batch := batchNumber(from.Sequence, count)
			if batch <= j.progress.Published {
				continue
			}
			header := wire.WithVarying(wire.Origin{Source: source, Batch: batch}.Header(), joined.Varying || wire.IsVarying(from.Header))
			if _, err := s.Publish(ctx, s.Input, &nats.Msg{Subject: subject, Data: payload, Header: header}, func(ctx context.Context, _ bool) error {
				return cmp.Or(s.CheckEpoch(ctx), j.saveAfter(ctx, saveSoon))
			}); err != nil {
				return nil, err
			}
			j.markPublished(batch)
		}
	}
	return nil, nil
}

// push hands a push on to the log, and starts the join afresh.
func (j *join) push(ctx context.Context, msg *jetstream.RawStreamMsg) error {
	p, rejected, err := j.Log.Push(ctx, msg)
	if err != nil {
		return err
	} else if rejected != nil {
		return j.Log.ReportFailure(ctx, msg, rejected)
	}
	j.state.Settings, j.state.Pushed, j.state.BatchRows, j.state.BatchBytes = p.Settings, msg.Time, p.BatchRows, j.batchBytes()
	return j.startJoiner()
}

// markSilence writes a silence into the feed itself, so that every replay sees it at the same place.
func (j *join) markSilence(ctx context.Context) {
	if time.Since(j.lastReading) <= silence || !j.joiner.Waiting() {
		return
	}
	s := j.Streams
	attempt, cancel := s.WithTimeout(ctx, jet.FirstTimeout)
	defer cancel()
	// It fails if readings have just come, and is otherwise tried again.
	_, _ = s.PublishOnce(attempt, j.stream, &nats.Msg{Subject: s.Subject("feed", "silence"), Header: nats.Header{jetstream.ExpectedLastSeqHeader: {wire.FormatUint(j.at)}}})
}
