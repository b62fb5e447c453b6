// Package feed joins readings and labels for a model whose rows depend on earlier ones. Such a model
// has one more stream, its feed, in which readings, labels and pushes share one order. One worker
// at a time turns them into the queries, samples and pushes of the model's log.
package feed

import (
	"context"
	"errors"
	"fmt"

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
	// Notes are the joiner's.
	Notes []string
	// Snapshot names the object with the join's state, if there is one.
	Snapshot string
}

// ReadStatus takes a stream that was just opened.
func ReadStatus(ctx context.Context, s *jet.Streams, stream jetstream.Stream) (Status, error) {
	p, err := jet.ReadState[progress](ctx, s, progressKey)
	last := stream.CachedInfo().State.LastSeq
	// The first message is a push, which its sender puts in the log.
	return Status{Backlog: last - min(max(p.joined(), 1), last), Notes: p.Notes, Snapshot: p.Snapshot}, err
}
