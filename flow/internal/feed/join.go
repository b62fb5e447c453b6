package feed

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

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
	// saveIdle is how often it is stored without a change, to show that the worker still follows the feed.
	saveIdle = 3 * time.Second
)

// join is one worker's turn at a feed. The lease only saves work: two workers would
// publish the same batches under the same numbers, and a repeat counts for nothing.
type join struct {
	Config
	clock
	stream jetstream.Stream
	lease  *lease.Lease[progress]
	// turn is greater than that of any earlier holder of the lease.
	turn uint64

	// progress is ahead of the stored one if unsaved is set. recorded is the stored one's place.
	progress progress
	unsaved  bool
	savedAt  time.Time
	recorded place
	// rest is how much rarer than usual the saves and renewals are, as the feed is idle.
	rest time.Duration
	// careful is for how much more work each message is recorded before it is joined.
	careful time.Duration

	// state and joiner stand after the message with the sequence at.
	state  state
	joiner Joiner
	at     uint64
	held   hold
	// fetchFailed is why a part could not be read.
	fetchFailed error
	// The last tick was written at tickedAt, when the joiner's Due was tickedFor.
	tickedFor, tickedAt time.Time

	nextSnapshot       time.Time
	bytesSinceSnapshot int64
}

// follow restores the join, and takes messages until it fails. It calls moved after each, and whenever none is left.
func (j *join) follow(ctx context.Context, moved func(caughtUp bool)) (err error) {
	s := j.Streams
	if j.stream, err = Open(ctx, s); err != nil {
		return err
	}
	for _, step := range []func(context.Context) error{j.readClock, j.beginTurn, j.restore, j.sweep} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	arrivals := newArrivals(s.Conn, j.stream.CachedInfo().Config.Subjects)
	defer arrivals.stop()
	for {
		messages, end, err := s.NextMany(ctx, j.stream, s.Subject(">"), j.at+1)
		if err = cmp.Or(err, s.CheckEpoch(ctx), j.readClock(ctx)); err != nil {
			return err
		} else if j.Log.Declined() {
			return errDeclined
		}
		if arrivals.read(len(messages)); len(messages) > 0 {
			j.setRest(0)
		}
		for _, msg := range messages {
			if err := j.take(ctx, msg); err != nil {
				return err
			}
			moved(false)
		}
		if len(messages) > 0 && !end {
			continue
		}
		j.progress.Moved = j.now()
		if err := cmp.Or(j.idle(ctx), j.snapshotIfDue(ctx)); err != nil {
			return err
		}
		moved(true)
		pause := min(j.tick(ctx), arrivals.nextPoll(min(j.Term/4, maxPoll)))
		if j.unsaved {
			pause = min(pause, saveSoon)
		} else if pause == maxPoll && j.due().IsZero() {
			pause = s.Rest(maxPoll, arrivals.active)
			j.setRest(s.Rest(saveIdle, arrivals.active) - saveIdle)
		}
		if err := arrivals.wait(ctx, pause, len(messages) > 0); err != nil {
			return err
		}
	}
}

func (j *join) setRest(rest time.Duration) {
	j.rest = rest
	j.lease.SetRest(rest)
}

// take publishes all that one message gives.
func (j *join) take(ctx context.Context, msg *jetstream.RawStreamMsg) (err error) {
	s := j.Streams
	if msg.Sequence != j.at+1 {
		// Saving fails if another worker has taken over, and may have removed the messages after its snapshot.
		if err := j.save(ctx); err != nil {
			return err
		}
		s.Logger.Warn("messages are missing from the feed", "model", s.Model, "after", j.at, "before", msg.Sequence)
	}
	end := func() {}
	isNew, isPush, setAside := msg.Sequence > j.progress.joined(), msg.Subject == PushSubject(s), slices.Contains(j.progress.SetAside, msg.Sequence)
	if isNew {
		if end, err = j.beginMessage(ctx, msg.Sequence); err != nil {
			return err
		}
	}
	out := &output{join: j, from: msg}
	reason, err := j.apply(ctx, out, setAside)
	if err == nil && (!j.mayHold(msg) || setAside) {
		err = out.flush(ctx)
	}
	if reason = cmp.Or(out.reason, reason); reason != nil && err == nil && isNew {
		err = j.Log.ReportFailure(ctx, msg, reason)
	}
	if isPush && err == nil {
		err = j.push(ctx, msg)
	}
	if err != nil {
		return err
	}
	end()
	j.at, j.bytesSinceSnapshot = msg.Sequence, j.bytesSinceSnapshot+jet.StoredSize(len(msg.Data))
	j.markPublished(batchNumber(msg.Sequence, lastBatch))
	// A snapshot lets the replaced model's files go, and the message that was set aside.
	if isPush || setAside {
		return j.snapshot(ctx)
	}
	return cmp.Or(j.snapshotIfDue(ctx), j.saveAfter(ctx, saveEvery))
}

// apply gives a message to the joiner, unless it repeats an earlier one, and gathers its steps.
// reason is the message's own failure. After err, the message must be tried again.
func (j *join) apply(ctx context.Context, out *output, setAside bool) (reason, err error) {
	msg := out.from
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
	case tickSubject(j.Streams):
		if string(msg.Data) == sentMark {
			m.Kind = Sent
		}
	case PushSubject(j.Streams):
		p, rejected, err := j.Log.ReadPush(ctx, msg)
		if err != nil {
			return nil, err
		} else if rejected != nil { // this joiner stays
			p.Settings = j.state.Settings
		}
		m.Kind, m.Next = Replaced, p.Settings
	}
	switch {
	case !isNew:
		return nil, nil
	case setAside && (m.Kind == Readings || m.Kind == Labels):
		return errPoison, nil
	case setAside:
		// A tick or a push brings no data, so it is the joiner's past that kills, and the next would do the same.
		j.state.Pushed = msg.Time
		return fmt.Errorf("the series starts afresh, without its past: %w", errPoison), j.startJoiner(ctx, Start{})
	}
	_, reason = jet.CatchPanic(func() (any, error) {
		return nil, j.joiner.Join(m, func(step Step) error {
			if err = cmp.Or(err, j.broken(), ctx.Err()); err == nil {
				err = out.gather(ctx, step)
			}
			if err == nil && j.joiner.Unsaved() > 2*mostUnsaved {
				err = j.unload(ctx)
			}
			return err
		})
	})
	return reason, cmp.Or(err, j.broken(), ctx.Err())
}

// broken says why the joiner's output cannot be trusted any more.
func (j *join) broken() error { return cmp.Or(j.fetchFailed, j.joiner.Err()) }

// push hands a push on to the log, and the past on to a new joiner.
func (j *join) push(ctx context.Context, msg *jetstream.RawStreamMsg) error {
	p, rejected, err := j.Log.Push(ctx, msg)
	if err != nil {
		return err
	} else if rejected != nil {
		return j.Log.ReportFailure(ctx, msg, rejected)
	}
	j.state.Settings, j.state.Pushed, j.state.BatchRows, j.state.BatchBytes = p.Settings, msg.Time, p.BatchRows, j.batchBytes()
	j.state.Turns = p.Turns
	return j.startJoiner(ctx, Start{Old: j.joiner})
}
