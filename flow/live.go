package flow

import (
	"context"
	"math"
	"slices"

	"github.com/kernflow/kernflow/codec"
)

// readOnlySource is the modelSource of a replay that writes nothing to the broker.
type readOnlySource func(context.Context, pointer) (Model, error)

func (r readOnlySource) load(ctx context.Context, p pointer) (Model, error) { return r(ctx, p) }
func (readOnlySource) replayed(context.Context)                             {}
func (readOnlySource) skipped(context.Context, uint64, origin, error) error { return nil }

// readNewest replays a model's log to its end, without a worker.
func (b *Bus) readNewest(ctx context.Context, model string, load func(context.Context, *modelLog, pointer) (Model, error)) (Model, error) {
	l, _, err := b.openLog(ctx, model)
	if err != nil {
		return nil, err
	}
	v, err := newHistory(l, readOnlySource(func(ctx context.Context, p pointer) (Model, error) { return load(ctx, l, p) })).before(ctx, endOfLog)
	if err != nil {
		return nil, err
	}
	return v.model, v.broken
}

// PullLive returns the model as workers have it now, with what it has learned. It needs no worker.
func (b *Bus) PullLive(ctx context.Context, model string, load func(file []byte) (Model, error)) (Model, error) {
	return b.readNewest(ctx, model, func(ctx context.Context, l *modelLog, p pointer) (Model, error) {
		file, err := l.modelFile(ctx, p)
		if err != nil {
			return nil, err
		}
		return catchPanic(func() (Model, error) { return load(file) })
	})
}

// CountSamples returns how many complete rows a model has been sent that still count. It does not load the model.
func (b *Bus) CountSamples(ctx context.Context, model string) (int, error) {
	m, err := b.readNewest(ctx, model, func(ctx context.Context, l *modelLog, p pointer) (Model, error) {
		d, err := l.describe(ctx, p)
		if d.Target == "" {
			return sampleCounter{}, err
		}
		return sampleCounter{columns: d.sampleColumns(), window: d.Window}, err
	})
	counter, _ := m.(sampleCounter)
	return counter.rows, err
}

// sampleCounter stands in for a model in a replay.
type sampleCounter struct {
	Model
	columns      []string
	window, rows int
}

func (c sampleCounter) Learn(_ context.Context, samples *codec.Batch) (Model, int, error) {
	incomplete, taken := make([]bool, samples.Rows()), 0
	for _, name := range c.columns {
		column, found := samples.Column(name)
		if !found {
			return c, 0, nil
		}
		values, err := column.Floats()
		if err != nil {
			return nil, 0, err
		}
		for i, v := range values {
			incomplete[i] = incomplete[i] || math.IsNaN(v) || math.IsInf(v, 0)
		}
	}
	for _, lacks := range incomplete {
		if !lacks && c.columns != nil {
			taken++
		}
	}
	c.rows += taken
	if c.window > 0 {
		c.rows = min(c.rows, c.window)
	}
	return c, taken, nil
}

// Learned returns as many rows of zeros, so that the count survives a push that keeps the samples.
func (c sampleCounter) Learned() (*codec.Batch, error) {
	if c.rows == 0 {
		return nil, nil
	}
	zeros, columns := make([]float64, c.rows), []codec.Column{}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(c.columns))) {
		columns = append(columns, codec.Floats(name, zeros))
	}
	return codec.NewBatch(columns...)
}
