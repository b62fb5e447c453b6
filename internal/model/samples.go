package model

import (
	"fmt"
	"math"
	"slices"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/column"
	"github.com/kernflow/kernflow/numerics"
)

// SampleSet collects the complete rows of some batches.
type SampleSet struct {
	numerics.Samples
	// Labels has a label for each row if the spec has a label column. A missing one is empty.
	Labels []string
	// Dropped counts the rows with a missing or infinite number.
	Dropped int

	spec Spec
}

// NewSampleSet collects a spec's features, and its target if it has one.
func NewSampleSet(spec Spec) *SampleSet {
	return &SampleSet{spec: spec, Samples: numerics.Samples{X: numerics.Matrix{Cols: len(spec.Features)}}}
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

// SampleColumns names the number columns that samples must have, features first.
func (s Spec) SampleColumns() []string {
	columns := slices.Clip(s.Features)
	if s.Target != "" {
		columns = append(columns, s.Target)
	}
	if s.Weight != "" {
		columns = append(columns, s.Weight)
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

// Empty forgets the rows, and keeps their room and the count of those dropped.
func (s *SampleSet) Empty() {
	s.X.Rows, s.X.Data, s.Y, s.Weights, s.Labels = 0, s.X.Data[:0], s.Y[:0], s.Weights[:0], s.Labels[:0]
}

// Add appends a batch's complete rows.
func (s *SampleSet) Add(b *codec.Batch) error {
	columns, err := column.Numbers(b, s.spec.SampleColumns())
	if err != nil {
		return err
	}
	incomplete := make([]bool, b.Rows())
	for _, values := range columns {
		for i, v := range values {
			if !(math.Abs(v) <= math.MaxFloat64) {
				incomplete[i] = true
			}
		}
	}
	labels, labelled := b.Column(s.spec.Label)
	for i, drop := range incomplete {
		if drop {
			s.Dropped++
			continue
		}
		for _, values := range columns[:s.X.Cols] {
			s.X.Data = append(s.X.Data, values[i])
		}
		if labelled && s.spec.Label != "" {
			s.Labels = append(s.Labels, column.LabelAt(labels, i))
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
