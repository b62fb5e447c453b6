package flow

import (
	"context"
	"time"

	"github.com/kernflow/kernflow/flow/internal/feed"
	"github.com/kernflow/kernflow/flow/internal/jet"
)

// AwaitAnswered returns once all that a model's default job was sent has its results.
// It is for when the senders have ended: it tells a feed to wait for no more readings.
func (b *Bus) AwaitAnswered(ctx context.Context, model string) error {
	l, p, err := b.openLog(ctx, model)
	hasFeed := p.Feed > 0 || p.seq == 0
	if err == nil && hasFeed {
		err = feed.MarkSent(ctx, l.Streams)
	}
	for wait := (jet.Backoff{}); err == nil; {
		var answered bool
		if answered, err = l.isAnswered(ctx, hasFeed); answered || err != nil {
			break
		}
		err = jet.Sleep(ctx, wait.Next(200*time.Millisecond))
	}
	return err
}

// isAnswered reads the feed first, because rows move from there to the log.
func (l *modelLog) isAnswered(ctx context.Context, hasFeed bool) (bool, error) {
	if hasFeed {
		if status, err := feed.ReadStatus(ctx, l.Streams); err != nil || status.Backlog > 0 || status.Waits {
			return false, err
		}
	}
	input, err := l.Info(ctx, l.Input, l.Subject("queries", DefaultJob))
	return err == nil && len(input.State.Subjects) == 0, err
}
