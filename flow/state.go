package flow

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"
)

// A model's state stream holds small JSON records, the newest for each key. It
// is a plain stream rather than a key-value bucket, whose reads can be stale.

func jobKey(job string) string             { return "job." + job }
func sinkKey(job, name string) string      { return "sink." + job + "." + name }
func sourceKey(job, id string) string      { return "source." + job + "." + id }
func learnerKey(id string) string          { return "learner." + id }
func attemptsKey(query uint64) string      { return "attempts." + formatUint(query) }
func failedKey(job, seq string) string     { return "failed." + job + "." + seq }
func collectedKey(job, sink string) string { return "collected." + job + "." + sink }
func loadingKey(pointer uint64, kind string) string {
	return "loading." + formatUint(pointer) + "." + kind
}
func skippedKey(seq string) string { return "skipped." + seq }

// jobOf returns the job in a key of the form kind.job...
func jobOf(key string) string { return strings.Split(key, ".")[1] }

const (
	trimKey   = "trim"
	resizeKey = "resize"
	feedKey   = "feed"
)

// readState returns the record under a key, or the zero value if there is none.
func readState[T any](ctx context.Context, l *modelLog, key string) (T, error) {
	s, err := readStored[T](ctx, l, key)
	return s.record, err
}

// readStored gives the revision 0 if the key has no record.
func readStored[T any](ctx context.Context, l *modelLog, key string) (s stored[T], err error) {
	msg, err := l.last(ctx, l.state, l.subject("state", key))
	if err != nil || msg == nil {
		return s, err
	}
	s = stored[T]{key: key, revision: msg.Sequence, time: msg.Time}
	if err := json.Unmarshal(msg.Data, &s.record); err != nil {
		return s, fmt.Errorf("the record %s on the broker is damaged: %w", msg.Subject, err)
	}
	return s, nil
}

// stateKeys returns the keys that match a pattern, in order, by one request.
func (l *modelLog) stateKeys(ctx context.Context, pattern string) (keys []string, err error) {
	info, err := l.info(ctx, l.state, l.subject("state", pattern))
	if err != nil {
		return nil, err
	}
	for subject := range info.State.Subjects {
		keys = append(keys, strings.TrimPrefix(subject, l.subject("state", "")))
	}
	slices.Sort(keys)
	return keys, nil
}

// stored is a record with its key, and when it was written.
type stored[T any] struct {
	key      string
	record   T
	revision uint64
	time     time.Time
}

// listState returns the records whose keys match a pattern. It is for kinds that do not pile up.
func listState[T any](ctx context.Context, l *modelLog, pattern string) ([]stored[T], error) {
	keys, err := l.stateKeys(ctx, pattern)
	if err != nil {
		return nil, err
	}
	return readStates[T](ctx, l, keys)
}

// readStates leaves out the keys that have no record.
func readStates[T any](ctx context.Context, l *modelLog, keys []string) ([]stored[T], error) {
	records := make([]stored[T], len(keys))
	reads, ctx := errgroup.WithContext(ctx)
	reads.SetLimit(16)
	for i, key := range keys {
		reads.Go(func() (err error) {
			records[i], err = readStored[T](ctx, l, key)
			return err
		})
	}
	err := reads.Wait()
	return slices.DeleteFunc(records, func(s stored[T]) bool { return s.revision == 0 }), err
}

// updateState changes a record atomically. change may run several times, also on its own outcome.
func updateState[T any](ctx context.Context, l *modelLog, key string, change func(*T) error) (record T, err error) {
	err = l.retry(ctx, "recording the state of model "+l.model, func(context.Context) error {
		old, err := readStored[T](ctx, l, key)
		if err != nil {
			return permanent{err}
		}
		record = old.record
		before, _ := json.Marshal(record)
		if err := change(&record); err != nil {
			return permanent{err}
		}
		after, err := json.Marshal(record)
		if err != nil || old.revision > 0 && bytes.Equal(before, after) {
			return err
		}
		attempt, cancel := l.withTimeout(ctx, firstTimeout) // reading and changing may have taken long
		defer cancel()
		_, err = l.publishOnce(attempt, l.state, &nats.Msg{Subject: l.subject("state", key), Data: after, Header: expectLast(old.revision)})
		if errorCode(err) == jetstream.JSErrCodeStreamWrongLastSequence {
			return fmt.Errorf("another process changed %s first", key)
		}
		return err
	})
	return record, err
}

// deleteState removes the records that match a pattern, except the newest keep of them.
func (l *modelLog) deleteState(ctx context.Context, pattern string, keep uint64) error {
	return l.retry(ctx, "clearing the state of model "+l.model, func(ctx context.Context) error {
		return l.state.Purge(ctx, jetstream.WithPurgeSubject(l.subject("state", pattern)), jetstream.WithPurgeKeep(keep))
	})
}
