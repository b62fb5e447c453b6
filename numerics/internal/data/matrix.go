// Package data holds what all the models share: matrices, samples, scaling and predictions.
// Package numerics declares Matrix, Samples, Outputs and Predictions again, so that its callers see their fields and none of the methods here.
package data

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"runtime"
	"slices"

	"github.com/kernflow/kernflow/internal/compute/parallel"
	"github.com/kernflow/kernflow/internal/compute/vec"
)

// Matrix is a table of numbers stored row by row: element (i, j) is Data[i*Cols+j].
type Matrix struct {
	Rows, Cols int
	Data       []float64
}

// NewMatrix returns a matrix of zeros.
func NewMatrix(rows, cols int) Matrix {
	return Matrix{Rows: rows, Cols: cols, Data: make([]float64, rows*cols)}
}

// Row returns row i without copying it.
func (m Matrix) Row(i int) []float64 {
	return m.Data[i*m.Cols : (i+1)*m.Cols : (i+1)*m.Cols]
}

// Slice returns rows [from, to) without copying them.
func (m Matrix) Slice(from, to int) Matrix {
	return Matrix{Rows: to - from, Cols: m.Cols, Data: m.Data[from*m.Cols : to*m.Cols]}
}

func (m Matrix) checkShape() error {
	if m.Cols < 1 {
		return fmt.Errorf("a matrix needs at least one column, not %d", m.Cols)
	}
	if len(m.Data)%m.Cols != 0 || len(m.Data)/m.Cols != m.Rows {
		return fmt.Errorf("a %d by %d matrix cannot hold %d numbers", m.Rows, m.Cols, len(m.Data))
	}
	return nil
}

// CheckSamples accepts a well-formed matrix of finite numbers with enough rows.
func (m Matrix) CheckSamples(minRows int) error {
	if err := m.checkShape(); err != nil {
		return err
	}
	if m.Rows < minRows {
		return fmt.Errorf("too few samples: the fit needs at least %d and got %d", minRows, m.Rows)
	}
	return m.CheckFinite(0)
}

// CheckFinite takes how many samples came before these, to number them in its error.
func (m Matrix) CheckFinite(before int) error {
	if i := FirstNonFinite(m.Data); i >= 0 {
		return fmt.Errorf("sample %d has %v in feature %d; samples must be finite", before+i/m.Cols+1, m.Data[i], i%m.Cols+1)
	}
	return nil
}

// CheckQueries accepts a well-formed matrix with the model's number of features.
func (m Matrix) CheckQueries(features int) error {
	if m.Cols != features {
		return fmt.Errorf("the model has %d features but the rows have %d", features, m.Cols)
	}
	return m.checkShape()
}

// FirstNonFinite returns the index of the first NaN or infinity, or -1.
func FirstNonFinite(values []float64) int {
	if len(values) >= 64 && vec.Dot(values, values) <= math.MaxFloat64 {
		return -1
	}
	for i, v := range values {
		if !(math.Abs(v) <= math.MaxFloat64) {
			return i
		}
	}
	return -1
}

// Transposed returns a transposed copy.
func (m Matrix) Transposed() Matrix {
	t := NewMatrix(m.Cols, m.Rows)
	vec.Transpose(t.Data, m.Data, m.Rows, m.Cols)
	return t
}

// Pick copies the given rows.
func (m Matrix) Pick(rows []int) Matrix {
	picked := NewMatrix(len(rows), m.Cols)
	for i, row := range rows {
		copy(picked.Row(i), m.Row(row))
	}
	return picked
}

// Multiply returns a·b, in pieces that stay in cache, on all cores.
func Multiply(ctx context.Context, a, b Matrix) (Matrix, error) {
	const piece = 96
	c := NewMatrix(a.Rows, b.Cols)
	return c, parallel.For(ctx, a.Rows, piece, func(from, to int) {
		for k := 0; k < a.Cols; k += piece {
			for j := 0; j < b.Cols; j += 4 * piece {
				vec.MulAdd(vec.Rows{Data: c.Data[from*c.Cols+j:], Stride: c.Cols}, vec.Scalars{Data: a.Data[from*a.Cols+k:], RowStride: a.Cols, ColStride: 1},
					vec.Rows{Data: b.Data[k*b.Cols+j:], Stride: b.Cols}, to-from, min(4*piece, b.Cols-j), min(piece, a.Cols-k))
			}
		}
	})
}

// EvenBlock returns a block size up to limit that gives every core an equal share of n queries.
func EvenBlock(n, limit int) int {
	cores := runtime.GOMAXPROCS(0)
	blocks := cores * (n/(cores*limit+1) + 1)
	return min(vec.Pad(n/blocks+1), limit)
}

// Samples are labelled rows: Y[i] is the target of row i of X. Weights is nil for equal weights.
type Samples struct {
	X          Matrix
	Y, Weights []float64
}

// Weight returns the weight of sample i.
func (s Samples) Weight(i int) float64 {
	if s.Weights == nil {
		return 1
	}
	return s.Weights[i]
}

// Slice returns samples [from, to) without copying them.
func (s Samples) Slice(from, to int) Samples {
	s.X, s.Y = s.X.Slice(from, to), s.Y[from:to]
	if s.Weights != nil {
		s.Weights = s.Weights[from:to]
	}
	return s
}

// Newest returns the samples within a window, or all for 0.
func (s Samples) Newest(window int) Samples {
	if window == 0 {
		return s
	}
	return s.Slice(max(s.X.Rows-window, 0), s.X.Rows)
}

// Pick copies the given samples.
func (s Samples) Pick(rows []int) Samples {
	picked := Samples{X: s.X.Pick(rows), Y: Matrix{len(s.Y), 1, s.Y}.Pick(rows).Data}
	if s.Weights != nil {
		picked.Weights = Matrix{len(s.Weights), 1, s.Weights}.Pick(rows).Data
	}
	return picked
}

// Check accepts at least minRows finite samples, with weights in range.
func (s Samples) Check(minRows int) error {
	if err := s.X.CheckSamples(minRows); err != nil {
		return err
	}
	if len(s.Y) != s.X.Rows {
		return fmt.Errorf("%d samples have %d targets", s.X.Rows, len(s.Y))
	}
	if i := FirstNonFinite(s.Y); i >= 0 {
		return fmt.Errorf("sample %d has the target %v; targets must be finite", i+1, s.Y[i])
	}
	if s.Weights != nil && len(s.Weights) != s.X.Rows {
		return fmt.Errorf("%d samples have %d weights", s.X.Rows, len(s.Weights))
	}
	if i := slices.IndexFunc(s.Weights, func(w float64) bool { return w != 0 && !(w >= 1e-50 && w <= 1e50) }); i >= 0 {
		return fmt.Errorf("sample %d has the weight %v; a weight is 0, or from 1e-50 to 1e50", i+1, s.Weights[i])
	}
	if minRows > 0 && s.Weights != nil && slices.Max(s.Weights) == 0 {
		return errors.New("every sample has the weight 0")
	}
	return nil
}

// CheckAdded accepts samples that can join a model with the given features and weighting.
func (s Samples) CheckAdded(features int, weighted bool) error {
	if s.X.Rows > 0 && (s.Weights != nil) != weighted {
		return errors.New("added samples must have weights if, and only if, the first ones did")
	}
	return cmp.Or(s.X.CheckQueries(features), s.Check(0))
}

// Extent is the range of some rows in every feature.
type Extent struct{ Low, High []float64 }

// NewExtent makes both ends in one allocation.
func NewExtent(features int) Extent {
	ends := make([]float64, 2*features)
	return Extent{Low: ends[:features], High: ends[features:]}
}

// Contains reports whether the row is within the range in every feature.
func (e Extent) Contains(row []float64) bool {
	for j, v := range row {
		if v < e.Low[j] || v > e.High[j] {
			return false
		}
	}
	return true
}

// ContainsAll is Contains for many rows at once. It is false for a few, for which that is no quicker.
func (e Extent) ContainsAll(rows Matrix) bool {
	side := 256/rows.Cols + 1
	if rows.Rows < 4*side {
		return false
	}
	lows, highs := slices.Repeat(e.Low, side), slices.Repeat(e.High, side)
	for part := range slices.Chunk(rows.Data[:rows.Rows*rows.Cols], len(lows)) {
		vec.Widen(lows, highs, part)
	}
	return vec.Equal(lows, slices.Repeat(e.Low, side)) && vec.Equal(highs, slices.Repeat(e.High, side))
}
