package flow

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"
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
	passes   int
	// hasFeed says that a pointer has come through a feed.
	hasFeed bool
	// answeredThrough is a sequence up to which every query has its result, and answeredThroughAt is when it was last updated.
	answeredThrough   uint64
	answeredThroughAt time.Time
	// released is the streams as they were at the last release.
	released releaseChange
	// purged is the trim record's place when the samples before it were last removed.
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
	ctx = k.pinEpoch(ctx)
	l, pause, epoch := k.log, idleInterval, k.epoch()
	input, err := l.info(ctx, l.input, l.subject("*"))
	if err != nil {
		return pause, err
	}
	if epoch != k.seen.epoch {
		k.answeredThrough, k.answeredThroughAt, k.released, k.purged = 0, time.Time{}, releaseChange{}, 0
	}
	now := logChange{epoch, input.State.LastSeq, input.State.Msgs}
	if changed := now != k.seen; changed || time.Since(k.followed) > recheckInterval {
		if !k.hasFeed {
			p, _ := l.newestPointer(ctx) // follow reports what is wrong
			k.hasFeed = p.Feed > 0
		}
		if err = k.follow(ctx, input, epoch); errors.Is(err, errAnswered) || errors.Is(err, errOutage) {
			return time.Millisecond, nil
		} else if k.passes > 0 && err == nil {
			return 0, nil
		}
		k.seen, k.followed = now, time.Now()
		if k.recording != nil {
			entries := input.State.Subjects[l.subject("model")] + input.State.Subjects[l.subject("samples")]
			k.recording.progress.Store(&logProgress{now, k.answeredThrough, now.messages - min(entries, now.messages)})
		}
		if changed {
			pause = busyInterval
		}
	}
	err = errors.Join(err, k.snapshotErr, k.releaseIfChanged(ctx))
	if time.Since(k.swept) > sweepInterval {
		if failed := k.sweep(ctx); failed != nil {
			return idleInterval, errors.Join(err, failed)
		}
		k.swept = time.Now()
	}
	return pause, err
}

func (k *housekeeper) releaseIfChanged(ctx context.Context) error {
	l := k.log
	results, err := l.info(ctx, l.results, "")
	if err != nil || fillRatio(results) < releaseFill {
		return err
	}
	state, err := l.info(ctx, l.state, "")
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
	pointers, samples := input.State.Subjects[l.subject("model")], input.State.Subjects[l.subject("samples")]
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
	} else if k.epoch() != epoch {
		return errOutage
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
		queue, err := l.queue(ctx)
		if err != nil {
			return err
		}
		// A broker that was killed can keep queries that it had seen acknowledged.
		if queries > queue.NumPending+uint64(queue.NumAckPending) {
			if err := l.purge(ctx, l.input, l.subject("queries", "*"), queue.AckFloor.Stream); err != nil {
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
	first, err := l.next(ctx, l.input, l.subject("queries", "*"), k.answeredThrough+1)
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
	objects, err := k.log.info(ctx, k.log.objects, "")
	return err == nil && objects.State.Bytes > eagerBytes, err
}

// giveUpIfReplaced fails the waiting queries of a model that no worker can load, once a push
// has replaced it. Until then they wait for a worker that can; after it, they would hold up all others.
func (k *housekeeper) giveUpIfReplaced(ctx context.Context, d *declinedModel) error {
	if at, err := k.log.discardedAt(ctx, d.pointer); err != nil || at == 0 {
		return err
	}
	model := k.log.model
	able, err := k.pingUntil(ctx, func(reports []workerReport) bool {
		return slices.ContainsFunc(reports, func(r workerReport) bool { return r.serves(model) && r.Declined[model].Pointer != d.pointer })
	})
	if err != nil || able {
		return err
	}
	k.loader.givenUp.Store(true)
	return errAnswered
}

const (
	// orphanAge is when an object that nothing names is taken for the remains of a failed push.
	orphanAge = 24 * time.Hour
	// keptSources is how many inputs of the default job, and as many of samples, are remembered as sent.
	keptSources  = 100_000
	warnInterval = time.Hour
)

// sweep does the housekeeping that is not urgent. Its cost does not grow with the number of old records.
func (k *housekeeper) sweep(ctx context.Context) error {
	l := k.log
	if err := l.checkWritable(ctx); err != nil {
		return err
	}
	if err := l.retireSinks(ctx); err != nil {
		return err
	}
	if err := k.sweepAttempts(ctx); err != nil {
		return err
	}
	if held := l.state.CachedInfo().State.Msgs; held > max(keptSources, k.records+keptSources/10) {
		for _, pattern := range []string{sourceKey(DefaultJob, "*"), learnerKey("*")} {
			if err := l.deleteState(ctx, pattern, keptSources); err != nil {
				return err
			}
		}
		state, err := l.info(ctx, l.state, "")
		if err != nil {
			return err
		}
		k.records = state.State.Msgs
	}
	return k.logWarnings(ctx)
}

// checkWritable detects a full disk. A server that failed to write a stream leaves publishes
// unanswered, but returns the cause to a purge, even one that matches nothing.
func (l *modelLog) checkWritable(ctx context.Context) error {
	ctx, cancel := l.withTimeout(ctx, firstTimeout)
	defer cancel()
	for _, stream := range []jetstream.Stream{l.input, l.results, l.state} {
		if err := stream.Purge(ctx, jetstream.WithPurgeSubject(l.subject("none"))); errorCode(err) == codeStreamFailed {
			l.health.noteStoreFault(err)
			return fmt.Errorf("the broker cannot write its store: %w", err)
		}
	}
	return nil
}

// sweepAttempts removes the records of batches that have their result, and of models that were replaced.
func (k *housekeeper) sweepAttempts(ctx context.Context) error {
	l := k.log
	v, _ := k.history.newestBefore(k.answeredThrough + 1)
	if v == nil {
		return nil
	}
	for pattern, outdated := range map[string]uint64{"attempts.*": k.answeredThrough + 1, "loading.*.*": v.pointer.seq} {
		keys, err := l.stateKeys(ctx, pattern)
		if err != nil {
			return err
		}
		for _, key := range keys {
			if seq, _ := strconv.ParseUint(strings.Split(key, ".")[1], 10, 64); seq < outdated {
				if err := l.deleteState(ctx, key, 0); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// logWarnings repeats in the worker's log, once an hour, what status warns of.
func (k *housekeeper) logWarnings(ctx context.Context) error {
	if time.Since(k.warned) < warnInterval || k.log.results.CachedInfo().State.Msgs == 0 {
		return nil
	}
	status, err := k.log.status(ctx, false)
	if err != nil {
		return err
	}
	for _, warning := range status.Warnings {
		k.logger.Warn(warning)
		k.warned = time.Now()
	}
	return nil
}

// sweepObjects removes outdated snapshots, and what interrupted pushes left.
func (l *modelLog) sweepObjects(ctx context.Context) error {
	objects, err := l.info(ctx, l.objects, ">")
	if err != nil {
		return err
	}
	pointers, err := l.pointersFrom(ctx, 1)
	if err != nil {
		return err
	}
	trimmed, err := l.trimmed(ctx)
	if err != nil {
		return err
	}
	var names []string
	if slices.ContainsFunc(pointers, func(p pointer) bool { return p.Feed > 0 }) {
		if names, err = l.feedObjects(ctx); err != nil {
			return err
		}
	}
	if trimmed.Snapshot != nil {
		names = append(names, trimmed.Snapshot.Rows)
	}
	for _, p := range pointers {
		names = append(names, p.File, p.Description)
	}
	unused := objects.State.Subjects
	for _, name := range names {
		info, err := l.objectInfo(ctx, name)
		if ignore(err, errObjectMissing) != nil {
			return err
		}
		delete(unused, l.objectSubject(name))
		delete(unused, l.chunkSubject(info.NUID))
	}
	for subject := range unused {
		var place uint64
		var random string
		if n, _ := fmt.Sscanf(lastToken(subject), snapshotName, &place, &random); n == 2 && place <= trimmed.Through {
			err = errors.Join(l.purge(ctx, l.objects, l.objectSubject(lastToken(subject)), endOfLog), l.purge(ctx, l.objects, subject, endOfLog))
		} else if first, failed := l.next(ctx, l.objects, subject, 1); first != nil && brokerTime(objects).Sub(first.Time) > orphanAge {
			err = l.purge(ctx, l.objects, subject, endOfLog)
		} else {
			err = failed
		}
		if err != nil {
			return err
		}
	}
	return nil
}
