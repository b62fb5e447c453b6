package flow

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// A model's state stream holds small JSON records, the newest for each key. It
// is a plain stream rather than a key-value bucket, whose reads can be stale.

func jobKey(job string) string         { return "job." + job }
func sinkKey(job, name string) string  { return "sink." + job + "." + name }
func sourceKey(job, id string) string  { return "source." + job + "." + id }
func learnerKey(id string) string      { return "learner." + id }
func attemptsKey(query uint64) string  { return "attempts." + formatUint(query) }
func failedKey(job, seq string) string { return "failed." + job + "." + seq }
func skippedKey(seq string) string     { return "skipped." + seq }

const trimKey = "trim"

// readState returns the record under a key and its revision, or zeros if there is none.
func readState[T any](ctx context.Context, l *modelLog, key string) (record T, revision uint64, err error) {
	msg, err := l.last(ctx, l.stateName(), l.subject("state", key))
	if err != nil || msg == nil {
		return record, 0, err
	}
	err = decodeState(msg, &record)
	return record, msg.Sequence, err
}

func decodeState(msg *jetstream.RawStreamMsg, record any) error {
	if err := json.Unmarshal(msg.Data, record); err != nil {
		return fmt.Errorf("the record %s on the broker is damaged: %w", msg.Subject, err)
	}
	return nil
}

// listState returns the records whose keys match a pattern, by key.
func listState[T any](ctx context.Context, l *modelLog, pattern string) (map[string]T, error) {
	records := map[string]T{}
	for seq := uint64(1); ; {
		msg, err := l.next(ctx, l.stateName(), l.subject("state", pattern), seq)
		if err != nil || msg == nil {
			return records, err
		}
		var record T
		if err := decodeState(msg, &record); err != nil {
			return nil, err
		}
		records[strings.TrimPrefix(msg.Subject, l.subject("state", ""))] = record
		seq = msg.Sequence + 1
	}
}

// updateState changes a record atomically. change may run several times, also on its own outcome.
func updateState[T any](ctx context.Context, l *modelLog, key string, change func(*T) error) (record T, err error) {
	err = l.retry(ctx, "recording the state of model "+l.model, func(attempt context.Context) error {
		var revision uint64
		if record, revision, err = readState[T](ctx, l, key); err != nil {
			return final{err}
		}
		before, _ := json.Marshal(record)
		if err := change(&record); err != nil {
			return final{err}
		}
		after, err := json.Marshal(record)
		if err != nil || revision > 0 && bytes.Equal(before, after) {
			return err
		}
		_, err = l.publishOnce(attempt, l.stateName(), &nats.Msg{Subject: l.subject("state", key), Data: after},
			jetstream.WithExpectLastSequencePerSubject(revision))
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
