package model

import (
	"context"
	"errors"
	"math"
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
	next, err := m.estimator.(estimator.Learner).Learn(ctx, set.Encoded(m.Spec, m.encoding).Samples)
	if err != nil {
		return nil, 0, err
	}
	learned := learnedRows{
		numbers: m.learned.numbers.with(set.numbers(), next.Window()*len(m.SampleColumns())),
		levels:  m.learned.levels.with(set.levels(), next.Window()*len(m.Categories)),
	}
	return &Model{Spec: m.Spec, encoding: m.encoding, estimator: next, learned: learned}, set.X.Rows, nil
}

// learnedRows holds live samples as they came, because a fit cannot give them back: it scales them, or keeps only sums.
type learnedRows struct {
	numbers runs[float64] // of every sample column
	levels  runs[string]  // of the categories
}

// runs holds whole rows, oldest first, in runs that never change and that successive models share.
type runs[T any] [][]T

// with returns the rows after more have come. If limit is above 0, only that many of the newest cells stay.
func (l runs[T]) with(added []T, limit int) runs[T] {
	if len(added) == 0 {
		return l
	}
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

// column returns cell j of each row.
func (l runs[T]) column(j, width int) []T {
	cells := make([]T, 0, l.size()/width)
	for _, run := range l {
		for at := j; at < len(run); at += width {
			cells = append(cells, run[at])
		}
	}
	return cells
}

func (l runs[T]) size() (numbers int) {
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

// levels returns a set's rows, with the text of each category. A gap is empty.
func (s *SampleSet) levels() []string {
	levels := make([]string, s.X.Rows*len(s.spec.Categories))
	for k, name := range s.spec.Categories {
		j := slices.Index(s.spec.Features, name)
		for i := range s.X.Rows {
			if number := s.X.Row(i)[j]; !math.IsNaN(number) {
				levels[i*len(s.spec.Categories)+k] = s.Levels.Of(name)[int(number)]
			}
		}
	}
	return levels
}

// LearnedRows counts the rows of Learned.
func (m *Model) LearnedRows() int { return m.learned.numbers.size() / len(m.SampleColumns()) }

// Learned returns the samples that the model has learned since it was fitted or read, and that are still in its window, or nil.
func (m *Model) Learned() (*codec.Batch, error) {
	names := m.SampleColumns()
	if m.LearnedRows() == 0 {
		return nil, nil
	}
	columns := make([]codec.Column, len(names))
	for j, name := range names {
		if k := slices.Index(m.Categories, name); k >= 0 {
			columns[j] = codec.Strings(name, m.learned.levels.column(k, len(m.Categories)), nil)
		} else {
			columns[j] = codec.Floats(name, m.learned.numbers.column(j, len(names)))
		}
	}
	return codec.NewBatch(columns...)
}
