package model

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/model/column"
	"github.com/kernflow/kernflow/internal/model/transform"
	"github.com/kernflow/kernflow/internal/series"
	"github.com/kernflow/kernflow/numerics"
)

// IDColumn names the samples of a model that explains itself, unless they have times.
const IDColumn = "id"

// caseColumn has the names of stored cases.
const caseColumn = "kernflow_case"

// cases are samples with names, to which an explanation can point. They never change.
type cases struct {
	index  numerics.Cases
	window int
	// names has those in the window, of count in all.
	names runs[string]
	count int
}

// namesOf returns those of a batch's rows. It is "" for a row without one.
func namesOf(b *codec.Batch) []string {
	names := make([]string, b.Rows())
	for _, name := range []string{caseColumn, series.TimeColumn, IDColumn} {
		if c, ok := b.Column(name); ok {
			for i := range names {
				names[i] = column.LabelAt(c, i)
			}
			break
		}
	}
	return names
}

// Cases returns some of the set's samples as they came, each with its name, or else the number of its row.
func (s *SampleSet) Cases(from, to int) (*codec.Batch, error) {
	rows, err := s.Newest(to-from, to)
	if err != nil || rows == nil {
		return nil, err
	}
	names := slices.Clone(s.names[from:to])
	for i, name := range names {
		if name == "" {
			names[i] = fmt.Sprint(s.RowOf(from + i))
		}
	}
	return withNames(rows, names)
}

func withNames(rows *codec.Batch, names []string) (*codec.Batch, error) {
	return codec.NewBatch(append(rows.Columns(), codec.Strings(caseColumn, names, nil))...)
}

// with returns the cases after more have come, and those as the estimator takes them.
func (c cases) with(ctx context.Context, set *SampleSet, e *transform.Encoding) (_ cases, x numerics.Matrix, err error) {
	x = set.Encoded(set.spec, e).X
	c.index, err = c.index.Add(ctx, x)
	c.names, c.count = c.names.with(set.names, c.window), c.count+x.Rows
	return c, x, err
}

// similar returns the names of each query's nearest cases.
func (c cases) similar(ctx context.Context, queries numerics.Matrix) (codec.Column, error) {
	const count = 3
	nearest, err := c.index.Nearest(ctx, queries, count)
	texts, found, first := make([]string, len(nearest)), make([]bool, len(nearest)), c.count-c.names.size()
	for i, numbers := range nearest {
		names := make([]string, len(numbers))
		for k, number := range numbers {
			names[k] = c.names.at(number - first)
		}
		texts[i], found[i] = strings.Join(names, ";"), len(names) > 0
	}
	return codec.Strings(string(column.Similar), texts, found), err
}

// typicalRows picks some rows that together have nearly the means and the deviations of all, and of their targets. Each
// makes up most for what the earlier ones lack, which is herding (Welling, 2009). So few do as well as many random ones.
func typicalRows(x numerics.Matrix, y []float64, count int) numerics.Matrix {
	const most, ofSquares, bound = 2000, 0.3, 3
	n := min(x.Rows, most)
	rowOf := func(i int) int { return i * x.Rows / n }
	marks := make([][]float64, n)
	for j := 0; j <= x.Cols; j++ {
		values := make([]float64, n)
		for i := range values {
			if values[i] = y[rowOf(i)]; j < x.Cols {
				values[i] = x.Row(rowOf(i))[j]
			}
		}
		standardise(values)
		squares := make([]float64, n)
		for i, v := range values {
			squares[i] = min(v*v, bound*bound)
		}
		standardise(squares)
		for i := range marks {
			marks[i] = append(marks[i], values[i], ofSquares*squares[i])
		}
	}
	typical, sums := numerics.Matrix{Rows: count, Cols: x.Cols}, make([]float64, 2*x.Cols+2)
	for range count {
		best, least := 0, math.Inf(1)
		for i, mark := range marks {
			miss := 0.0
			for k, sum := range sums {
				miss += float64((sum + mark[k]) * (sum + mark[k])) // never fused, so every worker picks the same rows
			}
			if miss < least {
				best, least = i, miss
			}
		}
		for k := range sums {
			sums[k] += marks[best][k]
		}
		marks[best] = slices.Repeat([]float64{math.Inf(1)}, len(sums)) // it is taken
		typical.Data = append(typical.Data, x.Row(rowOf(best))...)
	}
	return typical
}

func standardise(values []float64) {
	mean, squares, n := 0.0, 0.0, float64(len(values))
	for _, v := range values {
		mean += v / n
	}
	for _, v := range values {
		squares += float64((v - mean) * (v - mean))
	}
	for i, v := range values {
		values[i] = (v - mean) / math.Sqrt(squares/n+1e-300+1e-24*mean*mean)
	}
}
