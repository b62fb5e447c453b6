package flow

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/kernflow/kernflow/flow/internal/feed"
	"github.com/kernflow/kernflow/flow/internal/jet"
	"github.com/kernflow/kernflow/flow/internal/recorder"
	"github.com/kernflow/kernflow/flow/internal/wire"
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
	if err := l.CheckWritable(ctx); err != nil {
		return err
	}
	if err := l.retireSinks(ctx); err != nil {
		return err
	}
	if err := k.sweepAttempts(ctx); err != nil {
		return err
	}
	if held := l.State.CachedInfo().State.Msgs; held > max(keptSources, k.records+keptSources/10) {
		for _, pattern := range []string{sourceKey(DefaultJob, "*"), learnerKey("*")} {
			if err := l.DeleteState(ctx, pattern, keptSources); err != nil {
				return err
			}
		}
		state, err := l.Info(ctx, l.State, "")
		if err != nil {
			return err
		}
		k.records = state.State.Msgs
	}
	return k.logWarnings(ctx)
}

// sweepAttempts removes the records of batches that have their result, and of models that were replaced.
func (k *housekeeper) sweepAttempts(ctx context.Context) error {
	l := k.log
	v, _ := k.history.newestBefore(k.answeredThrough + 1)
	if v == nil {
		return nil
	}
	for pattern, outdated := range map[string]uint64{"attempts.*": k.answeredThrough + 1, "loading.*.*": v.pointer.seq} {
		keys, err := l.StateKeys(ctx, pattern)
		if err != nil {
			return err
		}
		for _, key := range keys {
			if seq, _ := strconv.ParseUint(strings.Split(key, ".")[1], 10, 64); seq < outdated {
				if err := l.DeleteState(ctx, key, 0); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// logWarnings repeats in the worker's log, once an hour, what status warns of.
func (k *housekeeper) logWarnings(ctx context.Context) error {
	if time.Since(k.warned) < warnInterval || k.log.Results.CachedInfo().State.Msgs == 0 {
		return nil
	}
	status, err := k.log.status(ctx, false)
	if err != nil {
		return err
	}
	for _, warning := range status.Warnings {
		k.Logger.Warn(warning)
		k.warned = time.Now()
	}
	return nil
}

// sweepObjects removes outdated snapshots, and what interrupted pushes left.
func (l *modelLog) sweepObjects(ctx context.Context) error {
	objects, err := l.Info(ctx, l.Objects, ">")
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
		names = append(names, trimmed.Snapshot.Object.Name)
	}
	versions, err := jet.ReadState[[]storedVersion](ctx, l.Streams, versionsKey)
	if err != nil {
		return err
	}
	for _, v := range versions {
		if v.Copy != "" {
			names = append(names, v.Copy)
		}
	}
	for _, p := range pointers {
		names = append(names, p.File, p.Description)
	}
	unused := objects.State.Subjects
	maps.DeleteFunc(unused, func(subject string, _ uint64) bool {
		return feed.Owns(l.ObjectOf(subject)) || recorder.Owns(l.ObjectOf(subject))
	})
	for _, name := range names {
		info, err := l.ObjectInfo(ctx, name)
		if jet.Ignore(err, jet.ErrObjectMissing) != nil {
			return err
		}
		delete(unused, l.ObjectSubject(name))
		delete(unused, l.ChunkSubject(info.NUID))
	}
	for subject := range unused {
		var place uint64
		var random string
		if n, _ := fmt.Sscanf(wire.LastToken(subject), snapshotName, &place, &random); n == 2 && place <= trimmed.Through {
			err = errors.Join(l.Purge(ctx, l.Objects, l.ObjectSubject(wire.LastToken(subject)), jet.End), l.Purge(ctx, l.Objects, subject, jet.End))
		} else if first, failed := l.Next(ctx, l.Objects, subject, 1); first != nil && jet.BrokerTime(objects).Sub(first.Time) > orphanAge {
			err = l.Purge(ctx, l.Objects, subject, jet.End)
		} else {
			err = failed
		}
		if err != nil {
			return err
		}
	}
	return nil
}
