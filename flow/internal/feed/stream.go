// Package feed joins readings and labels for a model whose rows depend on earlier ones. Such a model
// has one more stream, its feed, in which readings, labels and pushes share one order. One worker
// at a time turns them into the queries, samples and pushes of the model's log.
package feed

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/kernflow/kernflow/flow/internal/jet"
)

// PushSubject takes a model's pushes, once it has a feed.
func PushSubject(s *jet.Streams) string { return s.Subject("feed", "model") }

// Ensure opens the feed, or creates it with a quarter of the log's size.
func Ensure(ctx context.Context, s *jet.Streams) (feed jetstream.Stream, err error) {
	input := s.Input.CachedInfo().Config
	err = s.Retry(ctx, "creating the feed of model "+s.Model, func(ctx context.Context) error {
		if feed, err = s.JS.Stream(ctx, s.FeedName()); errors.Is(err, jetstream.ErrStreamNotFound) {
			feed, err = s.JS.CreateStream(ctx, jetstream.StreamConfig{
				Name: s.FeedName(), Subjects: []string{s.Subject("readings"), s.Subject("labels"), s.Subject("feed", "*")},
				Discard: jetstream.DiscardNew, MaxBytes: max(input.MaxBytes/4, jet.MinStreamBytes), AllowDirect: true, Storage: input.Storage, Replicas: input.Replicas,
			})
		}
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("creating the feed of model %q: %w", s.Model, err)
	}
	return feed, nil
}

// Open opens a feed that exists.
func Open(ctx context.Context, s *jet.Streams) (feed jetstream.Stream, err error) {
	err = s.Retry(ctx, "opening the feed of model "+s.Model, func(ctx context.Context) (err error) {
		feed, err = s.JS.Stream(ctx, s.FeedName())
		return err
	})
	return feed, err
}

// Status is how a feed stands.
type Status struct {
	// Backlog counts the messages that have yet to be joined.
	Backlog uint64
	// Waits says that the joiner holds rows back for a while, in case more readings come.
	Waits bool
	// Notes are the joiner's.
	Notes []Note
	// Problem is the joiner's. StoreFull says why no snapshot can be stored, if that is so.
	Problem, StoreFull string
	// Stalled says why messages have waited for long, if they have. It takes for granted that workers are running.
	Stalled string
}

// stalledAfter lets a lease run out, and its next holder start.
const stalledAfter = 30 * time.Second

// ReadStatus says how a feed stands.
func ReadStatus(ctx context.Context, s *jet.Streams) (Status, error) {
	stream, err := Open(ctx, s)
	if err != nil {
		return Status{}, err
	}
	p, err := jet.ReadState[progress](ctx, s, progressKey)
	return p.status(stream.CachedInfo()), err
}

func (p progress) status(feed *jetstream.StreamInfo) Status {
	// The first message is a push, which its sender puts in the log.
	last := feed.State.LastSeq
	status := Status{Backlog: last - min(max(p.joined(), 1), last), Waits: p.Waits, Notes: p.Notes, Problem: p.Problem, StoreFull: p.StoreFull}
	still := jet.BrokerTime(feed).Sub(p.Moved).Round(time.Second)
	switch {
	case status.Backlog == 0 || p.Moved.IsZero() || still < stalledAfter+p.Rest:
	case p.Owner == "":
		status.Stalled = fmt.Sprintf("no worker has taken it for %v; see the workers' logs", still)
	case p.Full:
		status.Stalled = fmt.Sprintf("the model's log has had no room for %v; start more workers", still)
	case len(p.Crashes.Workers) > 1:
		status.Stalled = fmt.Sprintf("%d workers in a row have stopped while joining it; they may need more memory", len(p.Crashes.Workers))
	case p.Loading:
		status.Stalled = fmt.Sprintf("it has stood for %v, and worker %s is still loading its state; if that lasts, check the worker's link to the broker", still, p.Owner)
	default:
		status.Stalled = fmt.Sprintf("worker %s has been at message %d for %v; restart it", p.Owner, p.joined()+1, still)
	}
	return status
}
