package numerics

import (
	"context"
	"fmt"
	"math"

	"github.com/kernflow/kernflow/internal/parallel"
	"github.com/kernflow/kernflow/internal/vec"
)

// Matrix is a table of numbers stored row by row: element (i, j) is Data[i*Cols+j].
type Matrix struct {
	Rows, Cols int
	Data       []float64
}

func newMatrix(rows, cols int) Matrix {
	return Matrix{Rows: rows, Cols: cols, Data: make([]float64, rows*cols)}
}

// Row returns row i without copying it.
func (m Matrix) Row(i int) []float64 {
	return m.Data[i*m.Cols : (i+1)*m.Cols : (i+1)*m.Cols]
}

// slice returns rows [from, to) without copying them.
func (m Matrix) slice(from, to int) Matrix {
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

// checkSamples accepts a well-formed matrix of finite numbers with enough rows.
func (m Matrix) checkSamples(minRows int) error {
	if err := m.checkShape(); err != nil {
		return err
	}
	if m.Rows < minRows {
		return fmt.Errorf("too few samples: the fit needs at least %d and got %d", minRows, m.Rows)
	}
	if i := firstNonFinite(m.Data); i >= 0 {
		return fmt.Errorf("sample %d has %v in feature %d; samples must be finite", i/m.Cols+1, m.Data[i], i%m.Cols+1)
	}
	return nil
}

// checkQueries accepts a well-formed matrix with the model's number of features.
func (m Matrix) checkQueries(features int) error {
	if m.Cols != features {
		return fmt.Errorf("the model has %d features but the rows have %d", features, m.Cols)
	}
	return m.checkShape()
}

// firstNonFinite returns the index of the first NaN or infinity, or -1.
func firstNonFinite(values []float64) int {
	for i, v := range values {
		if !(math.Abs(v) <= math.MaxFloat64) {
			return i
		}
	}
	return -1
}

func (m Matrix) transposed() Matrix {
	t := newMatrix(m.Cols, m.Rows)
	for i := range m.Rows {
		for j, v := range m.Row(i) {
			t.Data[j*t.Cols+i] = v
		}
	}
	return t
}

// pick copies the given rows.
func (m Matrix) pick(rows []int) Matrix {
	picked := newMatrix(len(rows), m.Cols)
	for i, row := range rows {
		copy(picked.Row(i), m.Row(row))
	}
	return picked
}

// multiply returns a·b, in pieces that stay in cache, on all cores.
func multiply(ctx context.Context, a, b Matrix) (Matrix, error) {
	const piece = 96
	c := newMatrix(a.Rows, b.Cols)
	return c, parallel.Chunks(ctx, a.Rows, piece, func() func(from, to int) {
		return func(from, to int) {
			for k := 0; k < a.Cols; k += piece {
				for j := 0; j < b.Cols; j += 4 * piece {
					vec.MulAdd(vec.Rows{Data: c.Data[from*c.Cols+j:], Step: c.Cols}, vec.Scalars{Data: a.Data[from*a.Cols+k:], RowStep: a.Cols, ColStep: 1},
						vec.Rows{Data: b.Data[k*b.Cols+j:], Step: b.Cols}, to-from, min(4*piece, b.Cols-j), min(piece, a.Cols-k))
				}
			}
		}
	})
}
