package flow

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/kernflow/kernflow/flow/internal/feed"
	"github.com/kernflow/kernflow/flow/internal/jet"
	"github.com/kernflow/kernflow/flow/internal/wire"
)

type (
	// Joiner turns the readings and labels of a model whose rows depend on earlier ones into queries and samples.
	Joiner = feed.Joiner
	// Note is a sentence for a model's status.
	Note = feed.Note
	// JoinStart is what a Joiner is made from.
	JoinStart = feed.Start
	// FeedMessage is what a Joiner takes.
	FeedMessage = feed.Message
	// Step is some queries for the default job, or if Learn is set, samples.
	Step = feed.Step
)

// The kinds of FeedMessage.
const (
	FeedReadings = feed.Readings
	FeedLabels   = feed.Labels
	// FeedTick only tells the time, once a Joiner's Due has passed.
	FeedTick = feed.Tick
	// FeedReplaced is a Joiner's last message, for a push.
	FeedReplaced = feed.Replaced
	// FeedSent comes from [Bus.AwaitAnswered].
	FeedSent = feed.Sent
)

// feedLog is a worker's feed.Log.
type feedLog struct{ *servedModel }

func (m feedLog) Push(ctx context.Context, msg *jetstream.RawStreamMsg) (push feed.Push, rejected, err error) {
	if push, rejected, err = m.ReadPush(ctx, msg); rejected != nil || err != nil {
		return push, rejected, err
	}
	p, _ := readFeedPointer(msg) // ReadPush has checked it
	return push, nil, m.log.forward(ctx, p)
}

func (m feedLog) ReadPush(ctx context.Context, msg *jetstream.RawStreamMsg) (_ feed.Push, rejected, err error) {
	p, rejected := readFeedPointer(msg)
	if errors.Is(rejected, errors.ErrUnsupported) {
		return feed.Push{}, nil, rejected
	}
	data, err := m.log.GetObject(ctx, p.Description)
	var d Description
	if jet.Ignore(err, jet.ErrObjectMissing) != nil {
		return feed.Push{}, nil, err
	} else if rejected = cmp.Or(rejected, err, json.Unmarshal(data, &d)); rejected != nil {
		return feed.Push{}, rejected, nil
	}
	return feed.Push{Settings: d.Join, BatchRows: d.batchRows(), Turns: d.Turns}, nil, nil
}

func (m feedLog) ReportFailure(ctx context.Context, msg *jetstream.RawStreamMsg, reason error) error {
	from, _ := wire.ReadOrigin(msg.Header) // if it is invalid, that is the reason
	return m.log.reportFeedFailure(ctx, wire.LastToken(msg.Subject), msg.Sequence, from, reason)
}

func (m feedLog) Declined() bool {
	d := m.declined.Load()
	return d != nil && d.needsNewerWorker()
}

func (m feedLog) Dead(ctx context.Context, workers []string) ([]string, error) {
	return m.deadAmong(ctx, workers)
}

func readFeedPointer(msg *jetstream.RawStreamMsg) (pointer, error) {
	p, err := readPointer(msg)
	p.seq, p.Feed = 0, msg.Sequence
	return p, err
}

// newestPush is like newestPointer, but also sees a push that is still in the feed. Such a pointer has seq 0.
func (l *modelLog) newestPush(ctx context.Context) (pointer, error) {
	p, err := l.newestPointer(ctx)
	if err != nil || p.Feed == 0 {
		return p, err
	}
	stream, err := feed.Open(ctx, l.Streams)
	if err != nil {
		return pointer{}, err
	}
	msg, err := l.Last(ctx, stream, feed.PushSubject(l.Streams))
	if err != nil || msg == nil || msg.Sequence <= p.Feed {
		return p, err
	}
	return readFeedPointer(msg)
}

// pushToFeed puts a pointer after the readings that the old model is to answer.
func (l *modelLog) pushToFeed(ctx context.Context, p pointer, keepSamples bool) error {
	stream, err := feed.Ensure(ctx, l.Streams)
	if err != nil {
		return err
	}
	if keepSamples {
		p.SamplesSince = 1 // any value but 0; forward puts in the right one
	}
	if p.Feed, err = l.appendPointer(ctx, stream, feed.PushSubject(l.Streams), p, nil); err != nil {
		return err
	}
	// A worker joins a feed only once the log has a pointer that came from it.
	const patience = 3 * time.Second
	for start, wait := time.Now(), (jet.Backoff{}); ; {
		newest, err := l.newestPointer(ctx)
		switch {
		case err != nil && newest.seq == 0 && !errors.Is(err, ErrNoModel):
			return err
		case newest.Feed == 0:
			return l.forward(ctx, p)
		case newest.Feed >= p.Feed:
			return nil
		case time.Since(start) > patience:
			l.Logger.Warn("the push is stored, and takes effect once a worker has joined the readings before it", "model", l.Model)
			return nil
		}
		if err := jet.Sleep(ctx, wait.Next(100*time.Millisecond)); err != nil {
			return err
		}
	}
}

// forward copies a pointer from the feed to the log, unless the log already has it or a later one.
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
		if _, err = l.appendPointer(ctx, l.Input, l.Subject("model"), p, jet.ExpectLast(old.seq)); jet.ErrorCode(err) != jetstream.JSErrCodeStreamWrongLastSequence {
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
	return l.Publish(ctx, stream, &nats.Msg{Subject: subject, Data: body, Header: header}, func(ctx context.Context, full bool) error {
		if !full {
			return nil
		}
		if err := l.enlarge(ctx, stream, jet.StoredSize(len(body))+wire.HeaderRoom); err != nil {
			return fmt.Errorf("the log of model %q is full, and the broker will not enlarge it for the push: %w", l.Model, err)
		}
		return nil
	})
}

// feedObjects names the objects of the pushes that are still in the feed.
func (l *modelLog) feedObjects(ctx context.Context) (names []string, err error) {
	stream, err := feed.Open(ctx, l.Streams)
	if err != nil {
		return nil, err
	}
	err = l.Scan(ctx, stream, feed.PushSubject(l.Streams), 1, func(msg *jetstream.RawStreamMsg) {
		p, _ := readPointer(msg)
		names = append(names, p.File, p.Description)
	})
	return names, err
}

// addFeed says if the model's feed stands still or discards readings, unless something else blocks the model.
func (m *ModelStatus) addFeed(reports []workerReport) {
	var failure string
	for _, r := range reports {
		failure = cmp.Or(failure, r.Feeds[m.Name])
	}
	switch {
	case m.Blocked != "":
	case failure != "":
		m.Blocked = fmt.Sprintf("the feed of model %q cannot be joined: %s", m.Name, failure)
	case m.feed.Stalled != "" && len(m.Workers) > 0:
		m.Blocked = fmt.Sprintf("the feed of model %q is not moving: %s", m.Name, m.feed.Stalled)
	case m.feed.Problem != "":
		m.Blocked = fmt.Sprintf("in the feed of model %q, %s", m.Name, m.feed.Problem)
	}
}
