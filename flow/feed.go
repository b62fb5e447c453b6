package flow

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// A model whose rows depend on earlier ones has one more stream, its feed. Readings, labels and later
// pushes share its order, and one worker at a time joins them into the queries, samples and pointers of the log.

func (l *modelLog) feedName() string { return "KERNFLOW_FEED_" + l.model + "_" + l.id }

// ensureFeed makes the feed a quarter of the log's size.
func (l *modelLog) ensureFeed(ctx context.Context) (feed jetstream.Stream, err error) {
	input := l.input.CachedInfo().Config
	err = l.retry(ctx, "creating the feed of model "+l.model, func(ctx context.Context) error {
		if feed, err = l.js.Stream(ctx, l.feedName()); errors.Is(err, jetstream.ErrStreamNotFound) {
			feed, err = l.js.CreateStream(ctx, jetstream.StreamConfig{
				Name: l.feedName(), Subjects: []string{l.subject("readings"), l.subject("labels"), l.subject("feed", "*")},
				Discard: jetstream.DiscardNew, MaxBytes: max(input.MaxBytes/4, minStreamBytes), AllowDirect: true, Storage: input.Storage, Replicas: input.Replicas,
			})
		}
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("creating the feed of model %q: %w", l.model, err)
	}
	return feed, nil
}

func (l *modelLog) openFeed(ctx context.Context) (feed jetstream.Stream, err error) {
	err = l.retry(ctx, "opening the feed of model "+l.model, func(ctx context.Context) (err error) {
		feed, err = l.js.Stream(ctx, l.feedName())
		return err
	})
	return feed, err
}

func readFeedPointer(msg *jetstream.RawStreamMsg) (pointer, error) {
	p, err := readPointer(msg)
	p.seq, p.Feed = 0, msg.Sequence
	return p, err
}

// newestPush is like newestPointer, but also sees a push that is still in the feed. That has no sequence.
func (l *modelLog) newestPush(ctx context.Context) (pointer, error) {
	p, err := l.newestPointer(ctx)
	if err != nil || p.Feed == 0 {
		return p, err
	}
	feed, err := l.openFeed(ctx)
	if err != nil {
		return pointer{}, err
	}
	msg, err := l.last(ctx, feed, l.subject("feed", "model"))
	if err != nil || msg == nil || msg.Sequence <= p.Feed {
		return p, err
	}
	return readFeedPointer(msg)
}

// pushToFeed puts a pointer after the readings that the old model is to answer.
func (l *modelLog) pushToFeed(ctx context.Context, p pointer, keepSamples bool) error {
	feed, err := l.ensureFeed(ctx)
	if err != nil {
		return err
	}
	if keepSamples {
		p.SamplesSince = 1 // forward knows the sequence
	}
	if p.Feed, err = l.appendPointer(ctx, feed, l.subject("feed", "model"), p, nil); err != nil {
		return err
	}
	// A worker joins a feed only once the log has a pointer that came from it.
	const patience = 3 * time.Second
	for start, wait := time.Now(), (backoff{}); ; {
		newest, err := l.newestPointer(ctx)
		switch {
		case err != nil && newest.seq == 0 && !errors.Is(err, ErrNoModel):
			return err
		case newest.Feed == 0:
			return l.forward(ctx, p)
		case newest.Feed >= p.Feed:
			return nil
		case time.Since(start) > patience:
			l.logger.Warn("the push is stored, and takes effect once a worker has joined the readings before it", "model", l.model)
			return nil
		}
		if err := sleep(ctx, wait.next(100*time.Millisecond)); err != nil {
			return err
		}
	}
}

// forward copies a pointer from the feed to the log, unless that has it or a later one.
func (l *modelLog) forward(ctx context.Context, p pointer) error {
	for keepSamples := p.SamplesSince > 0; ; {
		old, err := l.newestPointer(ctx)
		if err != nil && old.seq == 0 && !errors.Is(err, ErrNoModel) {
			return err
		} else if old.Feed >= p.Feed {
			return nil
		}
		if keepSamples {
			p.SamplesSince = old.firstSample()
		}
		if _, err = l.appendPointer(ctx, l.input, l.subject("model"), p, expectLast(old.seq)); errorCode(err) != jetstream.JSErrCodeStreamWrongLastSequence {
			return err
		}
	}
}

// appendPointer enlarges a full stream: the push may be what frees it, so it cannot wait for room.
func (l *modelLog) appendPointer(ctx context.Context, stream jetstream.Stream, subject string, p pointer, header nats.Header) (uint64, error) {
	body, err := json.Marshal(p)
	if err != nil {
		return 0, err
	}
	return l.publish(ctx, stream, &nats.Msg{Subject: subject, Data: body, Header: header}, func(ctx context.Context, full bool) error {
		if !full {
			return nil
		}
		if err := l.enlarge(ctx, stream, storedSize(len(body))+headerRoom); err != nil {
			return fmt.Errorf("the log of model %q is full, and the broker will not enlarge it for the push: %w", l.model, err)
		}
		return nil
	})
}

// feedRecord is the lease on a feed, and how far its holder has come.
type feedRecord struct {
	Owner string `json:"owner,omitempty"`
	// Renewals makes each renewal a change.
	Renewals uint64 `json:"renewals"`
	// Published is the number of a batch up to which the log has all that the feed gave.
	Published uint64 `json:"published"`
	// Snapshot names the object with the state after the message Through.
	Snapshot string   `json:"snapshot,omitempty"`
	Through  uint64   `json:"through,omitempty"`
	Notes    []string `json:"notes,omitempty"`
}

// stepBits numbers the batches of one message, below its sequence. A replay so gives each batch the number that it had.
const (
	stepBits = 24
	lastStep = 1<<stepBits - 1
)

// joined is the newest message of which all is in the log.
func (r feedRecord) joined() uint64 { return max((r.Published+1)>>stepBits, 1) - 1 }

// feedObjects names the objects that a feed needs.
func (l *modelLog) feedObjects(ctx context.Context) (names []string, err error) {
	feed, err := l.openFeed(ctx)
	if err != nil {
		return nil, err
	}
	record, err := readState[feedRecord](ctx, l, feedKey)
	if err != nil {
		return nil, err
	}
	names = append(names, record.Snapshot)
	err = l.scan(ctx, feed, l.subject("feed", "model"), 1, func(msg *jetstream.RawStreamMsg) {
		p, _ := readPointer(msg)
		names = append(names, p.File, p.Description)
	})
	return names, err
}

// addFeed counts the messages that have yet to be joined as a backlog.
func (l *modelLog) addFeed(ctx context.Context, m *ModelStatus) error {
	feed, err := l.openFeed(ctx)
	if err != nil {
		return err
	}
	record, err := readState[feedRecord](ctx, l, feedKey)
	if err != nil {
		return err
	}
	info := feed.CachedInfo()
	m.Backlog += info.State.LastSeq - min(max(record.joined(), 1), info.State.LastSeq)
	m.Notes = record.Notes
	return nil
}
