package jet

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

// ReadState returns the record under a key, or the zero value if there is none.
func ReadState[T any](ctx context.Context, s *Streams, key string) (T, error) {
	found, err := ReadStored[T](ctx, s, key)
	return found.Record, err
}

// ReadStored gives the revision 0 if the key has no record.
func ReadStored[T any](ctx context.Context, s *Streams, key string) (found Stored[T], err error) {
	msg, err := s.Last(ctx, s.State, s.Subject("state", key))
	if err != nil || msg == nil {
		return found, err
	}
	found = Stored[T]{Key: key, Revision: msg.Sequence, Time: msg.Time}
	if err := json.Unmarshal(msg.Data, &found.Record); err != nil {
		return found, fmt.Errorf("the record %s on the broker is damaged: %w", msg.Subject, err)
	}
	return found, nil
}

// StateKeys returns the keys that match a pattern, in order, by one request.
func (s *Streams) StateKeys(ctx context.Context, pattern string) (keys []string, err error) {
	info, err := s.Info(ctx, s.State, s.Subject("state", pattern))
	if err != nil {
		return nil, err
	}
	for subject := range info.State.Subjects {
		keys = append(keys, strings.TrimPrefix(subject, s.Subject("state", "")))
	}
	slices.Sort(keys)
	return keys, nil
}

// Stored is a record with its key, and when it was written.
type Stored[T any] struct {
	Key      string
	Record   T
	Revision uint64
	Time     time.Time
}

// ListState returns the records whose keys match a pattern. It is for kinds that do not pile up.
func ListState[T any](ctx context.Context, s *Streams, pattern string) ([]Stored[T], error) {
	keys, err := s.StateKeys(ctx, pattern)
	if err != nil {
		return nil, err
	}
	return ReadStates[T](ctx, s, keys)
}

// ReadStates leaves out the keys that have no record.
func ReadStates[T any](ctx context.Context, s *Streams, keys []string) ([]Stored[T], error) {
	records := make([]Stored[T], len(keys))
	reads, ctx := errgroup.WithContext(ctx)
	reads.SetLimit(16)
	for i, key := range keys {
		reads.Go(func() (err error) {
			records[i], err = ReadStored[T](ctx, s, key)
			return err
		})
	}
	err := reads.Wait()
	return slices.DeleteFunc(records, func(found Stored[T]) bool { return found.Revision == 0 }), err
}

// UpdateState changes a record atomically. change may run several times, also on its own outcome.
func UpdateState[T any](ctx context.Context, s *Streams, key string, change func(*T) error) (record T, err error) {
	err = s.Retry(ctx, "recording the state of model "+s.Model, func(context.Context) error {
		old, err := ReadStored[T](ctx, s, key)
		if err != nil {
			return permanent{err}
		}
		record = old.Record
		before, _ := json.Marshal(record)
		if err := change(&record); err != nil {
			return permanent{err}
		}
		after, err := json.Marshal(record)
		if err != nil || old.Revision > 0 && bytes.Equal(before, after) {
			return err
		}
		attempt, cancel := s.WithTimeout(ctx, FirstTimeout) // reading and changing may have taken long
		defer cancel()
		_, err = s.PublishOnce(attempt, s.State, &nats.Msg{Subject: s.Subject("state", key), Data: after, Header: ExpectLast(old.Revision)})
		if ErrorCode(err) == jetstream.JSErrCodeStreamWrongLastSequence {
			return fmt.Errorf("another process changed %s first", key)
		}
		return err
	})
	return record, err
}

// DeleteState removes the records that match a pattern, except the newest keep of them.
func (s *Streams) DeleteState(ctx context.Context, pattern string, keep uint64) error {
	return s.Retry(ctx, "clearing the state of model "+s.Model, func(ctx context.Context) error {
		return s.State.Purge(ctx, jetstream.WithPurgeSubject(s.Subject("state", pattern)), jetstream.WithPurgeKeep(keep))
	})
}
