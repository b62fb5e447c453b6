package model

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/model/estimator"
)

// Learns reports whether the model takes live samples.
func (m *Model) Learns() bool {
	if m.groups != nil {
		return m.groups.models[0].Learns()
	}
	learner, ok := m.estimator.(estimator.Learner)
	return ok && learner.Learns() && len(m.transforms) == 0
}

// Learn returns a model that also holds the batch's complete rows, and their number.
func (m *Model) Learn(ctx context.Context, samples *codec.Batch) (_ *Model, rows int, err error) {
	if !m.Learns() {
		return nil, 0, errors.New("this model cannot learn from samples; fit it again with the new rows")
	}
	next := *m
	next.remark, next.lesson = "", lesson{}
	if m.groups != nil {
		rows, err = next.learnGroups(ctx, samples)
	} else {
		rows, err = next.learn(ctx, samples)
	}
	if err != nil && m.Series != nil {
		return nil, 0, fmt.Errorf("%w; labels that are to be joined to their rows go to the model's subject for labels", err)
	} else if err != nil {
		return nil, 0, err
	}
	next.lesson.rows = rows
	return &next, rows, nil
}

// Remark tells of the samples that the Learn which made this model did not take, though they were complete. It may be empty.
func (m *Model) Remark() string { return m.remark }

// learn changes a copy that nothing else has yet.
func (m *Model) learn(ctx context.Context, samples *codec.Batch) (int, error) {
	samples, err := m.screen(samples)
	if err != nil {
		return 0, err
	}
	set := NewSampleSet(m.Spec)
	if err := set.Add(samples); err != nil {
		return 0, err
	} else if m.tracking != nil {
		return set.X.Rows, m.track(ctx, samples, set)
	} else if set.X.Rows == 0 {
		return 0, nil
	}
	m.lesson.before, m.lesson.samples = m.estimator.(estimator.Learner), set.Encoded(m.Spec, m.encoding).Samples
	next, err := m.lesson.before.Learn(ctx, m.lesson.samples)
	if err != nil {
		return 0, err
	}
	m.estimator, m.learned = next, learnedRows{
		numbers: m.learned.numbers.with(set.numbers(), next.Window()*len(m.SampleColumns())),
		levels:  m.learned.levels.with(set.levels(), next.Window()*len(m.Categories)),
	}
	return set.X.Rows, nil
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

// last returns a copy of the newest n cells.
func (l runs[T]) last(n int) []T {
	cells := make([]T, n)
	for _, run := range slices.Backward(l) {
		taken := min(n, len(run))
		n -= copy(cells[n-taken:], run[len(run)-taken:])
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

// LearnedRows counts the samples that the model has learned since it was fitted or read, and that are still in its window.
func (m *Model) LearnedRows() (rows int) {
	switch {
	case m.groups != nil:
		for _, group := range m.groups.models {
			rows += group.LearnedRows()
		}
		return rows
	case m.tracking != nil:
		rows = m.tracking.labels.size()
		return min(rows, cmp.Or(m.tracking.fitted.Window(), rows))
	}
	return m.learned.numbers.size() / len(m.SampleColumns())
}

// Learned returns those samples, or nil. It adds what else the model as it was read needs to become this one by learning them.
func (m *Model) Learned() (*codec.Batch, error) {
	if m.groups != nil {
		return m.learnedByGroups()
	}
	columns := m.learned.columns(m.Spec)
	if m.tracking != nil {
		columns = m.tracking.columns(m.Spec)
	}
	rows, err := codec.NewBatch(columns...)
	if err != nil {
		return nil, err
	} else if m.guard.changed {
		return m.guard.appendState(rows)
	} else if rows.Rows() == 0 {
		return nil, nil
	}
	return rows, nil
}

func (l learnedRows) columns(spec Spec) []codec.Column {
	names := spec.SampleColumns()
	columns := make([]codec.Column, len(names))
	for j, name := range names {
		if k := slices.Index(spec.Categories, name); k >= 0 {
			columns[j] = codec.Strings(name, l.levels.column(k, len(spec.Categories)), nil)
		} else {
			columns[j] = codec.Floats(name, l.numbers.column(j, len(names)))
		}
	}
	return columns
}
