package eigen

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/kernflow/kernflow/internal/compute/parallel"
	"github.com/kernflow/kernflow/internal/compute/vec"
)

// A page of rotations is applied to a group of vectors at a time, and both stay in cache.
const pageSize, groupSize = 2048, 32

// tridiagonal keeps the rotations that diagonalise a matrix, and applies them afterwards to just the vectors that are wanted.
type tridiagonal struct {
	// below[i] joins i and i+1.
	diagonal, below []float64
	// pages hold the rotations, which are too many to copy as they grow.
	pages [][]vec.Rotation
}

// reset starts on a zero matrix of order n, and keeps the pages' memory.
func (t *tridiagonal) reset(n int) {
	t.diagonal, t.below, t.pages = make([]float64, n), make([]float64, n), t.pages[:0]
}

func (t *tridiagonal) record(cos, sin float64, at int) {
	last := len(t.pages) - 1
	if last < 0 || len(t.pages[last]) == pageSize {
		last++
		t.pages = slices.Grow(t.pages, 1)[:last+1]
		t.pages[last] = slices.Grow(t.pages[last][:0], min(pageSize, len(t.diagonal)*len(t.diagonal)))
	}
	t.pages[last] = append(t.pages[last], vec.Rotation{Cos: cos, Sin: sin, At: at})
}

// diagonalise runs implicit QR steps with Wilkinson's shift. The matrix is of about unit size.
func (t *tridiagonal) diagonalise(ctx context.Context) error {
	d, e := t.diagonal, t.below
	// Entries below small count as 0: they would be lost when added to the diagonal, and the shifts would stall.
	small := 0x1p-52 * max(vec.Max(d), -vec.Min(d), vec.Max(e), -vec.Min(e))
	for last, steps := len(d)-1, 0; last > 0 && ctx.Err() == nil; {
		first := last
		for first > 0 && math.Abs(e[first-1]) > small {
			first--
		}
		if first == last {
			last--
			continue
		}
		steps++
		if steps > 30*len(d) {
			return ErrNoConvergence
		}
		half := (d[last-1] - d[last]) / 2
		shift := d[last] - e[last-1]*e[last-1]/(half+math.Copysign(math.Hypot(half, e[last-1]), half))
		x, bulge := d[first]-shift, e[first]
		for k := first; k < last; k++ {
			r, cos, sin := math.Sqrt(x*x+bulge*bulge), 1.0, 0.0
			if r > 1e-150 {
				cos, sin = x/r, bulge/r
			}
			if k > first {
				e[k-1] = r
			}
			turn := (d[k+1]-d[k])*sin + 2*cos*e[k]
			d[k], d[k+1], e[k] = d[k]+sin*turn, d[k+1]-sin*turn, cos*turn-e[k]
			x = e[k]
			if k+1 < last {
				bulge, e[k+1] = sin*e[k+1], cos*e[k+1]
			}
			t.record(cos, sin, k)
		}
	}
	return ctx.Err()
}

// sorted returns the eigenvalues, largest first, and their places on the diagonal.
func (t *tridiagonal) sorted() (values []float64, places []int) {
	for i := range t.diagonal {
		places = append(places, i)
	}
	slices.SortStableFunc(places, func(i, j int) int { return cmp.Compare(t.diagonal[j], t.diagonal[i]) })
	for _, i := range places {
		values = append(values, t.diagonal[i])
	}
	return values, places
}

// rotate applies all the rotations to rows of the given length, unless ctx ends.
func (t *tridiagonal) rotate(ctx context.Context, rows []float64, length int) {
	for i := 0; i < len(t.pages) && ctx.Err() == nil; i++ {
		vec.Rotate(rows, length, t.pages[i])
	}
}

// vectors passes use the eigenvectors of places[from:to], as columns, on all cores. It uses up the rotations.
func (t *tridiagonal) vectors(ctx context.Context, places []int, use func(from, to int, columns vec.Rows)) error {
	slices.Reverse(t.pages)
	for _, page := range t.pages {
		slices.Reverse(page)
		for i := range page {
			page[i].Sin = -page[i].Sin
		}
	}
	return parallel.For(ctx, len(places), groupSize, func(from, to int) {
		width := vec.Pad(to - from)
		z := make([]float64, len(t.diagonal)*width)
		for k, i := range places[from:to] {
			z[i*width+k] = 1
		}
		t.rotate(ctx, z, width)
		use(from, to, vec.Rows{Data: z, Stride: width})
	})
}
