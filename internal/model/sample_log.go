package model

import (
	"math"
	"slices"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/model/transform"
)

// sampleLog holds live samples as they came, because an estimator cannot give them back exactly: it scales them, or keeps only sums.
type sampleLog struct {
	// older has the first samples, as far as source recalls them nearly. numbers has the others.
	older   []*differences
	source  recaller
	numbers runs[float64] // of every sample column
	levels  runs[string]  // of the categories
}

// with returns the log after more samples have come. If window is above 0, only that many of the newest stay.
func (l sampleLog) with(set *SampleSet, window int) sampleLog {
	l.numbers = l.numbers.with(set.numbers(), window*len(set.spec.SampleColumns()))
	l.levels = l.levels.with(set.levels(), window*len(set.spec.Categories))
	return l
}

// beside returns the log without most of what an estimator also holds. That has learned the same samples, and has no window.
func (l sampleLog) beside(r recaller, spec *Spec, e *transform.Encoding) sampleLog {
	if l.source = r; l.numbers.size() < fewestCells {
		return l
	}
	var sources []int
	held := slices.Concat(spec.Near, spec.Encoded(e), []string{spec.Target, spec.Weight})
	for _, name := range spec.SampleColumns() {
		sources = append(sources, slices.Index(held, name))
	}
	l.older, l.numbers = append(slices.Clip(l.older), newDifferences(l.numbers, r, sources)), nil
	return l
}

func (l sampleLog) rows(spec *Spec) int {
	rows := l.numbers.size() / max(len(spec.SampleColumns()), 1)
	for _, d := range l.older {
		rows += d.rows
	}
	return rows
}

// batch returns nil for an empty log.
func (l sampleLog) batch(spec *Spec) (*codec.Batch, error) {
	rows := l.rows(spec)
	if rows == 0 {
		return nil, nil
	}
	names := spec.SampleColumns()
	columns := make([]codec.Column, len(names))
	for j, name := range names {
		if k := slices.Index(spec.Categories, name); k >= 0 {
			columns[j] = codec.Strings(name, l.levels.column(k, len(spec.Categories)), nil)
		} else {
			cells := make([]float64, 0, rows)
			for _, d := range l.older {
				cells = d.appendColumn(cells, l.source, j)
			}
			columns[j] = codec.Floats(name, append(cells, l.numbers.column(j, len(names))...))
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
