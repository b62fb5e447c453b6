package eigen

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/kernflow/kernflow/internal/vec"
)

// decompose finds all eigenvalues of a small matrix from its lower triangle, and the vectors of the largest count.
func decompose(ctx context.Context, n, count int, at func(i, j int) float64) (Pairs, error) {
	t := &tridiagonal{n: n, step: vec.Pad(n), diagonal: make([]float64, n), below: make([]float64, n)}
	t.rows = make([]float64, n*t.step)
	for i := range n {
		for j := range i + 1 {
			t.rows[i*t.step+j] = at(i, j)
		}
	}
	size := max(vec.Max(t.rows), -vec.Min(t.rows), 1e-300)
	vec.Affine(t.rows, 1/size, 0)
	if math.IsNaN(vec.Dot(t.rows, t.rows)) {
		return Pairs{}, fmt.Errorf("%w, because the matrix is not finite", ErrNoConvergence)
	}
	if err := t.reduce(ctx); err != nil {
		return Pairs{}, err
	}
	if err := t.diagonalise(); err != nil {
		return Pairs{}, err
	}
	order := make([]int, n)
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(i, j int) int { return cmp.Compare(t.diagonal[j], t.diagonal[i]) })
	var pairs Pairs
	for _, i := range order {
		pairs.Values = append(pairs.Values, t.diagonal[i]*size)
	}
	for group := range slices.Chunk(order[:count], 32) {
		if err := ctx.Err(); err != nil {
			return Pairs{}, err
		}
		pairs.Vectors = append(pairs.Vectors, t.vectors(group)...)
	}
	return pairs, nil
}

// tridiagonal keeps the reflections and rotations that diagonalise a matrix, and
// applies them afterwards to just the vectors that are wanted.
type tridiagonal struct {
	n, step int
	// rows starts as the lower triangle. Row i ends as the reflection I − vvᵀ that cleared it.
	rows []float64
	// below[i] joins i and i+1.
	diagonal, below []float64
	rotations       []rotation
}

type rotation struct {
	cos, sin float64
	at       int
}

// row is padded with zeros, so that the vector kernels work on whole vectors.
func (t *tridiagonal) row(i int) []float64 { return t.rows[i*t.step:][:vec.Pad(i+1)] }

func (t *tridiagonal) reduce(ctx context.Context) error {
	image := make([]float64, t.step)
	for i := t.n - 1; i > 0 && ctx.Err() == nil; i-- {
		v := t.row(i)
		t.diagonal[i] = v[i]
		clear(v[i:])
		length := -math.Copysign(math.Sqrt(vec.Dot(v, v)), v[i-1])
		if math.Abs(length) < 1e-100 {
			clear(v)
			continue
		}
		t.below[i-1] = length
		v[i-1] -= length
		vec.Affine(v, 1/math.Sqrt(-length*v[i-1]), 0)

		w := image[:len(v)]
		clear(w)
		for j := range i {
			row := t.row(j)
			vec.AddScaled(w[:len(row)], v[j], row)
			w[j] = vec.Dot(row, v)
		}
		vec.AddScaled(w, -vec.Dot(w, v)/2, v)
		for j := range i {
			row := t.row(j)
			vec.AddScaled(row, -v[j], w)
			vec.AddScaled(row, -w[j], v)
			clear(row[j+1:])
		}
	}
	t.diagonal[0] = t.rows[0]
	return ctx.Err()
}

// diagonalise runs implicit QR steps with Wilkinson's shift. The matrix is of about unit size.
func (t *tridiagonal) diagonalise() error {
	d, e := t.diagonal, t.below
	// Entries below small count as 0: they would be lost when added to the diagonal, and the shifts would stall.
	small := 0x1p-52 * max(vec.Max(d), -vec.Min(d), vec.Max(e), -vec.Min(e))
	t.rotations = make([]rotation, 0, t.n*t.n)
	for last, steps := t.n-1, 0; last > 0; {
		first := last
		for first > 0 && math.Abs(e[first-1]) > small {
			first--
		}
		if first == last {
			last--
			continue
		}
		steps++
		if steps > 30*t.n {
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
			t.rotations = append(t.rotations, rotation{cos, sin, k})
		}
	}
	return nil
}

// vectors returns the eigenvectors for the given diagonal entries.
func (t *tridiagonal) vectors(entries []int) [][]float64 {
	width := len(entries)
	z := make([]float64, t.n*width)
	for k, i := range entries {
		z[i*width+k] = 1
	}
	for _, r := range slices.Backward(t.rotations) {
		upper, lower := z[r.at*width:][:width], z[(r.at+1)*width:][:width]
		for k := range width {
			upper[k], lower[k] = r.cos*upper[k]-r.sin*lower[k], r.sin*upper[k]+r.cos*lower[k]
		}
	}
	vectors := make([][]float64, width)
	for k := range vectors {
		x := make([]float64, t.step)
		for i := range t.n {
			x[i] = z[i*width+k]
		}
		for i := 1; i < t.n; i++ {
			v := t.row(i)
			vec.AddScaled(x[:len(v)], -vec.Dot(v, x), v)
		}
		vectors[k] = x[:t.n]
	}
	return vectors
}
