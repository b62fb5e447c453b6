package eigen

import (
	"context"
	"math"
	"slices"
)

// band is the lower half of a symmetric matrix that is 0 beyond width places from the diagonal. Each row has room for one more.
type band struct {
	width int
	data  []float64
}

func newBand(n, width int) band { return band{width, make([]float64, n*(width+2))} }

// from returns row i from column j on.
func (b band) from(i, j int) []float64 { return b.data[(i+1)*(b.width+1)+j:] }

// reduce sets t to the tridiagonal form of the first n rows and columns, by Schwarz's method.
func (b band) reduce(ctx context.Context, n int, t *tridiagonal) error {
	b.data = slices.Clone(b.data[:n*(b.width+2)])
	t.reset(n)
	for j := 0; j < n && ctx.Err() == nil; j++ {
		for i := min(j+b.width, n-1); i > j+1; i-- {
			// Each rotation makes one element outside the band, which the next ones chase off the end.
			for row, column := i, j; row < n; row, column = row+b.width, row-1 {
				b.eliminate(n, row, column, t)
			}
		}
		t.diagonal[j] = b.from(j, j)[0]
		if j+1 < n {
			t.below[j] = b.from(j+1, j)[0]
		}
	}
	return ctx.Err()
}

// eliminate makes element (i, j) 0 by a rotation of the rows i − 1 and i, and of those columns.
func (b band) eliminate(n, i, j int, t *tridiagonal) {
	last := i - 1 - j
	upper, lower := b.from(i-1, j)[:last+1], b.from(i, j)[:last+2]
	x, y := upper[0], lower[0]
	lower[0] = 0
	if math.Abs(y) < 1e-150 {
		return
	}
	r := math.Sqrt(x*x + y*y)
	cos, sin := x/r, y/r
	upper[0] = r
	for k := 1; k < last; k++ {
		upper[k], lower[k] = cos*upper[k]+sin*lower[k], cos*lower[k]-sin*upper[k]
	}
	turn := (lower[last+1]-upper[last])*sin + 2*cos*lower[last]
	upper[last], lower[last+1], lower[last] = upper[last]+sin*turn, lower[last+1]-sin*turn, cos*turn-lower[last]
	columns, step := b.from(i, i-1), b.width+1
	for at, end := step, min(b.width, n-1-i)*step; at <= end; at += step {
		x, y := columns[at], columns[at+1]
		columns[at], columns[at+1] = cos*x+sin*y, cos*y-sin*x
	}
	t.record(cos, sin, i-1)
}
