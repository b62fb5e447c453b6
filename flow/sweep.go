package flow

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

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
