package model

import (
	"context"
	"errors"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/numerics"
)

// Learns reports whether the model takes live samples.
func (m *Model) Learns() bool {
	if fit, ok := m.fitted.(lwlr); ok {
		return fit.Config().Robust == 0
	}
	_, ok := m.fitted.(learner)
	return ok
}

type learner interface {
	fitted
	add(context.Context, numerics.Samples) (learner, error)
	window() int
}

func (m lwlr) window() int { return m.Config().Window }
func (m ols) window() int  { return m.Config().Window }

func (m lwlr) add(ctx context.Context, samples numerics.Samples) (learner, error) {
	next, err := m.Add(ctx, samples)
	return lwlr{next}, err
}

func (m ols) add(ctx context.Context, samples numerics.Samples) (learner, error) {
	next, err := m.Add(ctx, samples)
	return ols{next}, err
}

// Learn returns a model that also holds the batch's complete rows, and their number.
func (m *Model) Learn(ctx context.Context, samples *codec.Batch) (*Model, int, error) {
	if !m.Learns() {
		return nil, 0, errors.New("this model cannot learn from samples; fit it again with the new rows, and swap it in with `kernflow model push`")
	}
	set := NewSampleSet(m.Spec)
	if err := set.Add(samples); err != nil || set.X.Rows == 0 {
		return m, 0, err
	}
	next, err := m.fitted.(learner).add(ctx, set.Samples)
	if err != nil {
		return nil, 0, err
	}
	return &Model{m.Spec, next, m.learned.with(set.numbers(), next.window()*len(m.SampleColumns()))}, set.X.Rows, nil
}
