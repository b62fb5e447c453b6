package model

import (
	"fmt"
	"math"
	"slices"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/compute/vec"
	"github.com/kernflow/kernflow/internal/model/column"
	"github.com/kernflow/kernflow/internal/model/transform"
	"github.com/kernflow/kernflow/numerics"
)

// SampleSet collects the usable rows of some batches. X has the spec's inputs, with a category as the number of its level.
type SampleSet struct {
	numerics.Samples
	// Labels has a label for each row if the spec has a label column, in one spelling for each class. A missing one is empty.
	Labels []string
	Levels transform.Levels
	// Dropped counts the rows with a missing or infinite number, and Imputed those that were kept with gaps.
	Dropped, Imputed int
	// Gaps counts the rows that were dropped for each input, and then of any target and weight.
	Gaps []int
	// droppedAt has, for each dropped row, the number of rows that were kept before it.
	droppedAt []int
	classes   column.Spellings
	// names has one for each row, if the spec explains. It may be empty.
	names []string
	// borrowed says that X is a batch's own memory.
	borrowed bool

	spec Spec
}

// NewSampleSet collects a spec's features, and its target if it has one.
func NewSampleSet(spec Spec) *SampleSet {
	return &SampleSet{spec: spec, Gaps: make([]int, len(spec.SampleColumns())), Levels: transform.NewLevels(spec.Categories), Samples: numerics.Samples{X: numerics.Matrix{Cols: len(spec.Inputs())}}}
}

// SampleStream passes all samples to yield, in sets that stay valid only during the call. It can be run again.
type SampleStream func(yield func(*SampleSet) error) error

// Stream passes the whole set to yield.
func (s *SampleSet) Stream(yield func(*SampleSet) error) error { return yield(s) }

// Labelled returns the rows that have a label.
func (s *SampleSet) Labelled() (x numerics.Matrix, labels []string) {
	x.Cols = s.X.Cols
	for i, label := range s.Labels {
		if label != "" {
			x.Rows, x.Data, labels = x.Rows+1, append(x.Data, s.X.Row(i)...), append(labels, label)
		}
	}
	return x, labels
}

// RowOf returns the number, from 1, that sample i had among all rows, dropped ones included.
func (s *SampleSet) RowOf(i int) int {
	before, _ := slices.BinarySearch(s.droppedAt, i+1)
	return i + 1 + before
}

// Encoded returns the set as an estimator takes it: with any near columns first, and then the encoded features.
func (s *SampleSet) Encoded(spec Spec, e *transform.Encoding) *SampleSet {
	encoded, names := *s, s.spec.Inputs()
	if e != nil {
		encoded.X, _ = e.Encode(s.X, s.Levels)
		names = e.Outputs()
	}
	if len(spec.Periodic) > 0 {
		encoded.X, names = spec.placeOnCircles(encoded.X, names), spec.OnCircles(names)
	}
	wanted := slices.Concat(spec.Near, spec.Encoded(e))
	if slices.Equal(wanted, names) {
		return &encoded
	}
	x := numerics.Matrix{Rows: s.X.Rows, Cols: len(wanted), Data: make([]float64, s.X.Rows*len(wanted))}
	places := make(map[string]int, len(names))
	for j, name := range slices.Backward(names) {
		places[name] = j
	}
	for j, name := range wanted {
		from := places[name]
		for i := range x.Rows {
			x.Row(i)[j] = encoded.X.Row(i)[from]
		}
	}
	encoded.X = x
	return &encoded
}

// Columns returns some rows of the inputs and of any target.
func (s *SampleSet) Columns(from, to int) []codec.Column {
	columns := column.Split(numerics.Matrix{Rows: to - from, Cols: s.X.Cols, Data: s.X.Data[from*s.X.Cols : to*s.X.Cols]}, s.spec.Inputs())
	if s.spec.Target != "" {
		columns = append(columns, codec.Floats(s.spec.Target, s.Y[from:to]))
	}
	return columns
}

// Reserve makes room for a total of about this many rows.
func (s *SampleSet) Reserve(rows int) {
	s.X.Data = slices.Grow(s.X.Data, max(rows-s.X.Rows, 0)*s.X.Cols)
	if s.spec.Target != "" {
		s.Y = slices.Grow(s.Y, max(rows-s.X.Rows, 0))
	}
}

// Empty removes the rows. It keeps their memory for reuse, and the count of dropped rows.
func (s *SampleSet) Empty() {
	if s.borrowed {
		s.X.Data, s.borrowed = nil, false
	}
	s.X.Rows, s.X.Data, s.Y, s.Weights, s.Labels = 0, s.X.Data[:0], s.Y[:0], s.Weights[:0], s.Labels[:0]
	s.droppedAt = s.droppedAt[:0]
}

// Add appends a batch's usable rows: the complete ones, or if the spec imputes, those with a target and some input.
func (s *SampleSet) Add(b *codec.Batch) error {
	first, seen := s.X.Rows, s.X.Rows+s.Dropped
	if err := s.add(b); err != nil || !s.spec.Explain {
		return err
	}
	for names, i := namesOf(b), first; i < s.X.Rows; i++ {
		s.names = append(s.names, names[s.RowOf(i)-1-seen])
	}
	return nil
}

func (s *SampleSet) add(b *codec.Batch) error {
	if s.borrow(b) {
		return nil
	}
	columns, err := s.Levels.Numbers(b, s.spec.SampleColumns())
	if err != nil {
		return err
	}
	if s.spec.Label == "" && s.spec.Weight == "" && allFinite(columns) {
		s.addAll(columns)
		return nil
	}
	incomplete, gaps := make([]bool, b.Rows()), make([]int, b.Rows())
	for j, values := range columns {
		for i, v := range values {
			switch {
			case math.Abs(v) <= math.MaxFloat64:
			case s.spec.Impute && j < s.X.Cols && math.IsNaN(v):
				gaps[i]++
			default:
				incomplete[i] = true
				s.Gaps[j]++
			}
		}
	}
	labels, labelled := b.Column(s.spec.Label)
	for i, drop := range incomplete {
		if drop || gaps[i] == s.X.Cols {
			s.Dropped, s.droppedAt = s.Dropped+1, append(s.droppedAt, s.X.Rows)
			continue
		}
		s.Imputed += min(gaps[i], 1)
		for _, values := range columns[:s.X.Cols] {
			s.X.Data = append(s.X.Data, values[i])
		}
		if labelled && s.spec.Label != "" {
			s.Labels = append(s.Labels, s.classes.Add(column.LabelAt(labels, i)))
		}
		s.X.Rows++
		if s.spec.Target != "" {
			s.Y = append(s.Y, columns[s.X.Cols][i])
		}
		if s.spec.Weight != "" {
			weight := columns[len(columns)-1][i]
			if weight < 0 {
				return fmt.Errorf("row %d has the weight %v in column %q; a weight cannot be negative", s.X.Rows+s.Dropped, weight, s.spec.Weight)
			}
			s.Weights = append(s.Weights, weight)
		}
	}
	return nil
}

// borrow takes a first batch's matrix without a copy, if that has no gaps.
func (s *SampleSet) borrow(b *codec.Batch) bool {
	x, ok := column.AsMatrix(b, s.spec.Inputs())
	if !ok || s.X.Rows > 0 || len(s.Levels) > 0 || s.spec.Label+s.spec.Weight != "" {
		return false
	}
	var y []float64
	if s.spec.Target != "" {
		y = column.Floats(b, s.spec.Target)
	}
	if !allFinite([][]float64{x.Data, y}) {
		return false
	}
	s.X, s.Y, s.borrowed = x, append(s.Y, y...), true
	return true
}

// addAll is the fast path of Add, for a batch without gaps.
func (s *SampleSet) addAll(columns [][]float64) {
	rows := len(columns[0])
	s.X.Data = column.AppendRows(s.X.Data, columns[:s.X.Cols], rows)
	s.X.Rows += rows
	if s.spec.Target != "" {
		s.Y = append(s.Y, columns[s.X.Cols]...)
	}
}

// allFinite may also be false for numbers so large that their squares overflow.
func allFinite(columns [][]float64) bool {
	return !slices.ContainsFunc(columns, func(values []float64) bool { return !(vec.Dot(values, values) <= math.MaxFloat64) })
}
