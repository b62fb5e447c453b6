package eigen

import (
	"context"
	"math"

	"github.com/kernflow/kernflow/internal/compute/vec"
)

// decompose finds all eigenvalues of a small matrix from its lower triangle, and the vectors of the largest count.
func decompose(ctx context.Context, n, count int, at func(i, j int) float64) (Pairs, error) {
	t := &dense{n: n, step: vec.Pad(n)}
	t.reset(n)
	t.rows = make([]float64, n*t.step)
	for i := range n {
		for j := range i + 1 {
			t.rows[i*t.step+j] = at(i, j)
		}
	}
	size := max(vec.Max(t.rows), -vec.Min(t.rows), 1e-300)
	vec.Affine(t.rows, 1/size, 0)
	if math.IsNaN(vec.Dot(t.rows, t.rows)) {
		return Pairs{}, errNotFinite
	}
	if err := t.reduce(ctx); err != nil {
		return Pairs{}, err
	}
	if err := t.diagonalise(ctx); err != nil {
		return Pairs{}, err
	}
	values, places := t.sorted()
	vec.Affine(values, size, 0)
	pairs := Pairs{Values: values, Vectors: make([][]float64, count)}
	return pairs, t.vectors(ctx, places[:count], func(from, to int, columns vec.Rows) {
		for k := from; k < to; k++ {
			pairs.Vectors[k] = t.reflected(columns, k-from)
		}
	})
}

// dense is a matrix on its way to tridiagonal form, by Householder reflections.
type dense struct {
	tridiagonal
	n, step int
	// rows starts as the lower triangle. Row i ends as the reflection I − vvᵀ that cleared it.
	rows []float64
}

// row is padded with zeros, so that the vector kernels work on whole vectors.
func (t *dense) row(i int) []float64 { return t.rows[i*t.step:][:vec.Pad(i+1)] }

func (t *dense) reduce(ctx context.Context) error {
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

// reflected turns column k, an eigenvector of the tridiagonal form, into one of the matrix.
func (t *dense) reflected(columns vec.Rows, k int) []float64 {
	x := make([]float64, t.step)
	for i := range t.n {
		x[i] = columns.Data[i*columns.Stride+k]
	}
	for i := 1; i < t.n; i++ {
		v := t.row(i)
		vec.AddScaled(x[:len(v)], -vec.Dot(v, x), v)
	}
	return x[:t.n]
}
