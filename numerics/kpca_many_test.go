package numerics

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
)

func TestManyComponentsMatchTheDefinitionsOnHardShapes(t *testing.T) {
	gaussian := func(gamma float64) KPCAConfig { return KPCAConfig{Kernel: KernelGaussian, Gamma: gamma} }
	shapes := []struct {
		name     string
		features int
		config   KPCAConfig
		change   func(x Matrix, i int)
	}{
		{"plain", 12, gaussian(0.05), func(Matrix, int) {}},
		{"wide", 600, gaussian(0.001), func(Matrix, int) {}},
		{"indefinite", 12, KPCAConfig{Kernel: KernelTanh, Gamma: 0.3, Coef0: new(0.1)}, func(Matrix, int) {}},
		{"low rank", 5, KPCAConfig{Kernel: KernelPolynomial, Gamma: 0.2, Degree: 2, Coef0: new(1.0)}, func(Matrix, int) {}},
		{"duplicates", 6, gaussian(0.2), func(x Matrix, i int) { copy(x.Row(i), x.Row(i%31)) }},
		{"far off", 6, gaussian(0.2), func(x Matrix, i int) { x.Row(i)[0] += 1.7e9 + 1e6*float64(i%3) }},
		// Each eigenvalue of a group comes 13 times or more.
		{"repeated", 4, gaussian(0.3), func(x Matrix, i int) {
			copy(x.Row(i), x.Row(i%20))
			x.Row(i)[0] += 1024 * float64(i/20)
		}},
	}
	for seed, shape := range shapes {
		t.Run(shape.name, func(t *testing.T) {
			rng := rand.New(rand.NewPCG(uint64(seed), 6))
			x, config := taperedRows(rng, 281+rng.IntN(40), shape.features), shape.config
			for i := range x.Rows {
				shape.change(x, i)
			}
			config.Scale, config.Components = ScaleNone, 30+rng.IntN(40)
			m := mustFitKPCA(t, x, config)
			config.Components = m.Components()
			// The samples take a short cut to their scores, and rows near them do not.
			queries := Matrix{Rows: x.Rows + 20, Cols: x.Cols, Data: slices.Concat(x.Data, withOffset(x.slice(0, 20), 0.125).Data)}
			values, want, _ := plainKPCA(t, config, x, queries)
			if rank := map[string]int{"low rank": 20, "duplicates": 30}[shape.name]; rank > 0 && m.Components() != rank || rank == 0 && m.Components() < 30 {
				t.Fatalf("%d components", m.Components())
			}
			agreeWithin(t, "eigenvalues", m.Eigenvalues(), values[:m.Components()], 1e-12)
			got := mustProject(t, m, queries).Scores
			if shape.name != "repeated" {
				agreeWithin(t, "scores", got.Data, want, 1e-9)
				return
			}
			// Any rotation among equal eigenvalues will do, and keeps the products of scores up to a gap.
			count := m.Components()
			for values[count-1]-values[count] < 1e-3 {
				count--
			}
			products := func(scores []float64) []float64 {
				var p mat.Dense
				whole := mat.NewDense(got.Rows, got.Cols, scores).Slice(0, got.Rows, 0, count)
				p.Mul(whole, whole.T())
				return p.RawMatrix().Data
			}
			agreeWithin(t, "products of scores", products(got.Data), products(want), 1e-9)
		})
	}
}

func TestASampleScoresAsItsNearestNeighbourDoes(t *testing.T) {
	x := taperedRows(rand.New(rand.NewPCG(7, 7)), 300, 5)
	// Samples alternate with rows that differ from them in the last digits.
	queries := newMatrix(2*x.Rows, x.Cols)
	for i := range queries.Rows {
		floats.ScaleTo(queries.Row(i), 1+1e-14*float64(i%2), x.Row(i/2))
	}
	queries.Row(queries.Rows - 1)[0] = math.NaN()
	for _, config := range []KPCAConfig{{}, {Kernel: KernelPolynomial, Degree: 3}, {Kernel: KernelTanh}, {Kernel: KernelLinear}, {Landmarks: 100}, {Monitor: true}} {
		config.Components = 20
		m := mustFitKPCA(t, x, config)
		p := mustProject(t, m, queries)
		if slices.Index(p.Status, InvalidInput) != queries.Rows-1 {
			t.Errorf("%+v: the wrong row is invalid", config)
		}
		for i := 0; i < queries.Rows-2; i += 2 {
			agreeWithin(t, fmt.Sprintf("%+v: scores", config), p.Scores.Row(i), p.Scores.Row(i+1), 1e-10)
			agreeWithin(t, "scores alone", mustProject(t, m, queries.slice(i, i+1)).Scores.Data, p.Scores.Row(i), 0)
		}
	}
}
