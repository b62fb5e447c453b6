package model

import (
	"math"
	"slices"

	"github.com/kernflow/kernflow/codec"
)

// sampleLog holds live samples as they came, because an estimator cannot give them back: it scales them, or keeps only sums.
type sampleLog struct {
	numbers runs[float64] // of every sample column
	levels  runs[string]  // of the categories
}

// with returns the log after more samples have come. If window is above 0, only that many of the newest stay.
func (l sampleLog) with(set *SampleSet, window int) sampleLog {
	return sampleLog{
		numbers: l.numbers.with(set.numbers(), window*len(set.spec.SampleColumns())),
		levels:  l.levels.with(set.levels(), window*len(set.spec.Categories)),
	}
}

// batch returns nil for an empty log.
func (l sampleLog) batch(spec *Spec) (*codec.Batch, error) {
	if l.numbers.size() == 0 {
		return nil, nil
	}
	names := spec.SampleColumns()
	columns := make([]codec.Column, len(names))
	for j, name := range names {
		if k := slices.Index(spec.Categories, name); k >= 0 {
			columns[j] = codec.Strings(name, l.levels.column(k, len(spec.Categories)), nil)
		} else {
			columns[j] = codec.Floats(name, l.numbers.column(j, len(names)))
		}
	}
	return codec.NewBatch(columns...)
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
