package flow

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/kernflow/kernflow/flow/internal/jet"
	"github.com/kernflow/kernflow/internal/base/setting"
)

// modelLog is a model's streams, with the rules for what they hold.
type modelLog struct {
	*jet.Streams
	releasing sync.Mutex
	// beforeRelease, if set, is called before results are deleted.
	beforeRelease func(context.Context)
}

func newLog(streams *jet.Streams) *modelLog {
	l := &modelLog{Streams: streams}
	streams.ExplainFull = l.explainFull
	return l
}

// explainFull returns what blocks the model, or nil if nothing is known to.
func (l *modelLog) explainFull(ctx context.Context) error {
	if status, err := l.status(ctx, false); err == nil && status.Blocked != "" {
		cause, advice, _ := strings.Cut(status.Blocked, "; ")
		return setting.WithAdvice(errors.New(cause), "%s", advice)
	}
	return nil
}

// findLogs lists the logs of a model, or with "*" of all. They are not yet open.
func (b *Bus) findLogs(ctx context.Context, model string) ([]*modelLog, error) {
	found, err := b.client.Find(ctx, model)
	logs := make([]*modelLog, len(found))
	for i, streams := range found {
		logs[i] = newLog(streams)
	}
	return logs, err
}

func (b *Bus) findLog(ctx context.Context, model string) (*modelLog, error) {
	if err := CheckName("model", model); err != nil {
		return nil, err
	}
	logs, err := b.findLogs(ctx, model)
	if err != nil || len(logs) == 0 {
		return nil, cmp.Or(err, noModel(model))
	}
	return logs[0], nil
}

func noModel(model string) error {
	return setting.WithAdvice(fmt.Errorf("%w: %q is not on the broker", ErrNoModel, model), "push it with `kernflow model push`")
}

// openLog opens a model that has been pushed, and returns its newest push.
func (b *Bus) openLog(ctx context.Context, model string) (*modelLog, pointer, error) {
	l, err := b.findLog(ctx, model)
	if err != nil {
		return nil, pointer{}, err
	}
	if err := l.Open(ctx); err != nil {
		return nil, pointer{}, err
	}
	p, err := l.newestPush(ctx)
	return l, p, err
}

// awaitLog is like openLog, but waits for the push.
func (b *Bus) awaitLog(ctx context.Context, model string) (l *modelLog, p pointer, err error) {
	err = b.client.Retry(ctx, "looking for model "+model, func(context.Context) error {
		if l, p, err = b.openLog(ctx, model); err != nil && !errors.Is(err, ErrNoModel) {
			return jet.Permanent(err)
		}
		return err
	})
	return l, p, err
}
