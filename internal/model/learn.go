package model

import (
	"context"
	"errors"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/estimator"
)

// Learns reports whether the model takes live samples.
func (m *Model) Learns() bool {
	learner, ok := m.estimator.(estimator.Learner)
	return ok && learner.Learns() && len(m.transforms) == 0
}

// Learn returns a model that also holds the batch's complete rows, and their number.
func (m *Model) Learn(ctx context.Context, samples *codec.Batch) (*Model, int, error) {
	if !m.Learns() {
		return nil, 0, errors.New("this model cannot learn from samples; fit it again with the new rows")
	}
	set := NewSampleSet(m.Spec)
	if err := set.Add(samples); err != nil || set.X.Rows == 0 {
		return m, 0, err
	}
	next, err := m.estimator.(estimator.Learner).Learn(ctx, set.Samples)
	if err != nil {
		return nil, 0, err
	}
	return &Model{Spec: m.Spec, estimator: next, learned: m.learned.with(set.numbers(), next.Window()*len(m.SampleColumns()))}, set.X.Rows, nil
}
