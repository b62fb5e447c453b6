package flow

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/kernflow/kernflow/flow/internal/jet"
	"github.com/kernflow/kernflow/flow/internal/recorder"
)

// Housekeeping is idempotent, so every worker does it and no leader is needed.

const (
	// A worker is ready once catching up takes less than this, or after a few passes.
	caughtUpWithin   = 250 * time.Millisecond
	maxCatchUpPasses = 3
	// A model of more than eagerBytes is loaded only once it is used.
	eagerBytes = 32 << 20
	// recheckInterval is how often an unchanged log is read anyway.
	recheckInterval = 5 * time.Second
	sweepInterval   = 10 * time.Second
)

// housekeeper keeps a worker up to date with a log, and removes what no pending or future query can need.
type housekeeper struct {
	*servedModel
	// seen is the log as it was when it was last followed.
	seen     logChange
	followed time.Time
	// passes counts the times in a row that the worker has tried to catch up before it is ready.
	passes int
	// hasFeed says that a pointer has come through a feed.
	hasFeed bool
	// answeredThrough is a sequence up to which every query has its result, and answeredThroughAt is when it was last updated.
	answeredThrough   uint64
	answeredThroughAt time.Time
	// released describes the streams as they were when results were last deleted.
	released releaseChange
	// purged is the sequence up to which this worker has removed samples from the log.
	purged uint64
	swept  time.Time
	warned time.Time
	// records is how many the state stream had after the last purge of old sources.
	records uint64

	// snapshotAt is the earliest time for the next snapshot. share, from 1 to 1.5, scales
	// this worker's threshold, so that workers do not all store the same snapshot.
	snapshotAt time.Time
	share      float64
	// snapshotErr is why the last snapshot failed, if it did.
	snapshotErr error
}

type logChange struct{ epoch, last, messages uint64 }

// releaseChange is the state whose change can make more results deletable. Removing
// a sink changes only the number of records, and a guest's expiry only the time.
type releaseChange struct {
	lastResult, lastRecord, records uint64
	time                            time.Time
}

func newHousekeeper(m *servedModel) *housekeeper {
	return &housekeeper{servedModel: m, swept: time.Now(), share: 1 + rand.Float64()/2}
}

// runOnce does one round of housekeeping, and returns how long to wait for the next.
func (k *housekeeper) runOnce(ctx context.Context) (time.Duration, error) {
	ctx = k.PinEpoch(ctx)
	l, pause, epoch := k.log, idleInterval, k.Epoch()
	input, err := l.Info(ctx, l.Input, l.Subject("*"))
	if err != nil {
		return pause, err
	}
	if epoch != k.seen.epoch {
		k.answeredThrough, k.answeredThroughAt, k.released, k.purged = 0, time.Time{}, releaseChange{}, 0
	}
	now := logChange{epoch, input.State.LastSeq, input.State.Msgs}
	if changed := now != k.seen; changed || time.Since(k.followed) > k.rest(recheckInterval) {
		if !k.hasFeed {
			p, _ := l.newestPointer(ctx) // follow reports what is wrong
			k.hasFeed = p.Feed > 0
		}
		if err = k.follow(ctx, input, epoch); errors.Is(err, errAnswered) || errors.Is(err, jet.ErrOutage) {
			return time.Millisecond, nil
		} else if k.passes > 0 && err == nil {
			return 0, nil
		}
		k.seen, k.followed = now, time.Now()
		if k.recorder != nil {
			entries := input.State.Subjects[l.Subject("model")] + input.State.Subjects[l.Subject("samples")]
			k.recorder.Advance(recorder.Progress{
				Epoch: epoch, LastSeq: now.last, Messages: now.messages,
				AnsweredThrough: k.answeredThrough, Backlog: now.messages - min(entries, now.messages),
			})
		}
		if changed {
			pause = busyInterval
		}
	}
	err = errors.Join(err, k.snapshotErr, k.releaseIfChanged(ctx))
	if time.Since(k.swept) > k.rest(sweepInterval) {
		if failed := k.sweep(ctx); failed != nil {
			return idleInterval, errors.Join(err, failed)
		}
		k.swept = time.Now()
	}
	return pause, err
}

func (k *housekeeper) releaseIfChanged(ctx context.Context) error {
	l := k.log
	results, err := l.Info(ctx, l.Results, "")
	if err != nil || fillRatio(results) < releaseFill {
		return err
	}
	state, err := l.Info(ctx, l.State, "")
	if err != nil {
		return err
	}
	now := releaseChange{results.State.LastSeq, state.State.LastSeq, state.State.Msgs, time.Now().Truncate(guestLease)}
	if now == k.released {
		return nil
	}
	if err = l.releaseResults(ctx); err == nil {
		k.released = now
	}
	return err
}

// follow brings the model up to the first waiting query, and trims the log to there.
func (k *housekeeper) follow(ctx context.Context, input *jetstream.StreamInfo, epoch uint64) error {
	l, start := k.log, time.Now()
	pointers, samples := input.State.Subjects[l.Subject("model")], input.State.Subjects[l.Subject("samples")]
	queries := input.State.Msgs - min(pointers+samples, input.State.Msgs)
	if err := k.findAnsweredThrough(ctx, input.State.LastSeq, queries, samples > 0 || pointers > 1); err != nil {
		return err
	}
	if wait, err := k.loadsLazily(ctx, input); err != nil || wait {
		k.setReady(wait)
		return err
	}
	trimmed, err := l.trimmed(ctx)
	if err != nil {
		return err
	}
	k.answeredThrough = max(k.answeredThrough, trimmed.Through)
	v, err := k.before(ctx, k.answeredThrough+1)
	if d, ok := errors.AsType[*declinedModel](err); ok {
		k.passes = 0
		return k.giveUpIfReplaced(ctx, d)
	} else if err != nil {
		return err
	} else if k.Epoch() != epoch {
		return jet.ErrOutage
	}
	k.history.forget(k.answeredThrough)
	if asked := k.lastAsked.Load(); asked != nil && asked.seq < v.seq {
		k.lastAsked.CompareAndSwap(asked, nil)
	}
	// After a slow catch-up more samples have arrived, so make another pass before taking batches.
	k.passes++
	if !k.isReady() && time.Since(start) > caughtUpWithin && k.passes < maxCatchUpPasses {
		return nil
	}
	k.passes = 0
	k.setReady(true)
	return k.trim(ctx, v, trimmed, input, epoch)
}

// findAnsweredThrough advances answeredThrough. Finding the first waiting query in the log is exact, but
// downloads it. So while queries wait, the consumer's ack floor is used, unless it is stuck.
func (k *housekeeper) findAnsweredThrough(ctx context.Context, last, queries uint64, needed bool) error {
	l := k.log
	if queries > 0 {
		queue, err := l.Queue(ctx)
		if err != nil {
			return err
		}
		// A broker that was killed can keep queries that it had seen acknowledged.
		if queries > queue.NumPending+uint64(queue.NumAckPending) {
			if err := l.Purge(ctx, l.Input, l.Subject("queries", "*"), queue.AckFloor.Stream); err != nil {
				return err
			}
		}
		if floor := min(queue.AckFloor.Stream, last); floor > k.answeredThrough {
			k.answeredThrough, k.answeredThroughAt = floor, time.Now()
		}
		if k.isReady() && (!needed || time.Since(k.answeredThroughAt) < recheckInterval) {
			return nil
		}
	}
	first, err := l.Next(ctx, l.Input, l.Subject("queries", "*"), k.answeredThrough+1)
	if err != nil {
		return err
	}
	k.answeredThrough, k.answeredThroughAt = last, time.Now()
	if first != nil {
		k.answeredThrough = min(last, first.Sequence-1)
	}
	return nil
}

// loadsLazily reports whether the model is large, and nothing has followed its first push.
func (k *housekeeper) loadsLazily(ctx context.Context, input *jetstream.StreamInfo) (bool, error) {
	if k.declined.Load() != nil || input.State.LastSeq != 1 {
		return false, nil //nolint:nilerr // a declined model is a state here, not a failure
	}
	objects, err := k.log.Info(ctx, k.log.Objects, "")
	return err == nil && objects.State.Bytes > eagerBytes, err
}

// giveUpIfReplaced fails the waiting queries of a model that no worker can load, once a push
// has replaced it. Until then they wait for a worker that can; after it, they would hold up all others.
// A model that only needs a newer worker is never given up, since starting one answers its queries.
func (k *housekeeper) giveUpIfReplaced(ctx context.Context, d *declinedModel) error {
	if d.needsNewerWorker() {
		return nil
	}
	if at, err := k.log.discardedAt(ctx, d.pointer); err != nil || at == 0 {
		return err
	}
	model := k.log.Model
	able, err := k.pingUntil(ctx, func(reports []workerReport) bool {
		return slices.ContainsFunc(reports, func(r workerReport) bool { return r.serves(model) && r.Declined[model].Pointer != d.pointer })
	})
	if err != nil || able {
		return err
	}
	k.loader.givenUp.Store(true)
	return errAnswered
}
