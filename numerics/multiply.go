package numerics

import (
	"context"

	"github.com/kernflow/kernflow/internal/parallel"
	"github.com/kernflow/kernflow/internal/vec"
)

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
