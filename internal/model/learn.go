package model

import (
	"context"
	"errors"
	"slices"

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

// learnedRows holds live samples as they came, because a fit cannot give them back: it scales them, or keeps only sums.
// They are in runs of whole rows, oldest first, which never change and which successive models share.
type learnedRows [][]float64

// with returns the rows after more have come. If limit is above 0, only that many of the newest numbers stay.
func (l learnedRows) with(added []float64, limit int) learnedRows {
	// Each run is over twice the next, so they are few, and a row is copied O(log n) times.
	keep, size := len(l), len(added)
	for ; keep > 0 && len(l[keep-1]) <= 2*size; keep-- {
		size += len(l[keep-1])
	}
	next := append(slices.Clone(l[:keep]), slices.Concat(append(slices.Clone(l[keep:]), added)...))
	for excess := next.size() - limit; limit > 0 && excess > 0; {
		cut := min(excess, len(next[0]))
		next[0], excess = next[0][cut:], excess-cut
		if len(next[0]) == 0 {
			next = slices.Delete(next, 0, 1)
		}
	}
	return next
}

func (l learnedRows) size() (numbers int) {
	for _, run := range l {
		numbers += len(run)
	}
	return numbers
}

// numbers returns a set's rows, with a number for each of the spec's sample columns.
func (s *SampleSet) numbers() []float64 {
	numbers := make([]float64, 0, len(s.X.Data)+len(s.Y)+len(s.Weights))
	for i, y := range s.Y {
		numbers = append(append(numbers, s.X.Row(i)...), y)
		if s.Weights != nil {
			numbers = append(numbers, s.Weights[i])
		}
	}
	return numbers
}

// LearnedRows counts the rows of Learned.
func (m *Model) LearnedRows() int { return m.learned.size() / len(m.SampleColumns()) }

// Learned returns the samples that the model has learned since it was fitted or read, and that are still in its window, or nil.
func (m *Model) Learned() (*codec.Batch, error) {
	names := m.SampleColumns()
	if m.LearnedRows() == 0 {
		return nil, nil
	}
	columns := make([]codec.Column, len(names))
	for j, name := range names {
		values := make([]float64, 0, m.LearnedRows())
		for _, run := range m.learned {
			for at := j; at < len(run); at += len(names) {
				values = append(values, run[at])
			}
		}
		columns[j] = codec.Floats(name, values)
	}
	return codec.NewBatch(columns...)
}
