package numerics

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/kernflow/kernflow/internal/compute/vec"
	"github.com/kernflow/kernflow/numerics/internal/data"
)

func newMatrix(rows, cols int) Matrix { return Matrix(data.NewMatrix(rows, cols)) }

func (m Matrix) slice(from, to int) Matrix { return Matrix(data.Matrix(m).Slice(from, to)) }

func (m Matrix) transposed() Matrix { return Matrix(data.Matrix(m).Transposed()) }

func (s Samples) slice(from, to int) Samples {
	part := s.internal().Slice(from, to)
	return Samples{X: Matrix(part.X), Y: part.Y, Weights: part.Weights}
}

// uniformSamples lie in the unit cube, on a smooth surface with a noise of 0.1.
func uniformSamples(seed uint64, n, features int) Samples {
	rng, s := rand.New(rand.NewPCG(seed, 1)), Samples{X: newMatrix(n, features), Y: make([]float64, n)}
	for i := range n {
		row := s.X.Row(i)
		for j := range row {
			row[j] = rng.Float64()
		}
		s.Y[i] = 100 + math.Sin(5*row[0]) + math.Cos(row[features-1]) + 0.1*rng.NormFloat64()
	}
	return s
}

// taperedRows are normal, with deviations from 1.5 down to 0.3. They are
// multiples of 2⁻²⁰, so that adding a large offset does not round them.
func taperedRows(rng *rand.Rand, rows, cols int) Matrix {
	x := newMatrix(rows, cols)
	for i := range x.Data {
		deviation := 1.5 - 1.2*float64(i%cols)/float64(max(cols-1, 1))
		x.Data[i] = math.Round(deviation*rng.NormFloat64()*0x1p20) / 0x1p20
	}
	return x
}

func withOffset(x Matrix, offset float64) Matrix {
	x.Data = slices.Clone(x.Data)
	for i := range x.Rows {
		x.Row(i)[0] += offset
	}
	return x
}

func underEveryVecSet(t *testing.T, test func(*testing.T)) {
	defer func(before vec.Set) { _ = vec.Use(before) }(vec.Active())
	for _, set := range vec.Supported() {
		if err := vec.Use(set); err != nil {
			t.Fatal(err)
		}
		t.Run(set.String(), test)
	}
}

// agreeWithin compares to a share of the largest wanted number.
func agreeWithin(t *testing.T, what string, got, want []float64, share float64) {
	t.Helper()
	if len(got) != len(want) {
		t.Fatalf("%s: %d numbers, want %d", what, len(got), len(want))
	}
	tolerance := share * floats.Norm(want, math.Inf(1))
	for i := range want {
		if !(math.Abs(got[i]-want[i]) <= tolerance) {
			t.Fatalf("%s[%d] = %v, want %v", what, i, got[i], want[i])
		}
	}
}
