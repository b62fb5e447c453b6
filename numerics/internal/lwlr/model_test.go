package lwlr

import (
	"cmp"
	"math"
	"math/rand/v2"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/kernflow/kernflow/numerics/internal/data"
)

// withDefaults fills in what package numerics would.
func withDefaults(c Config) Config {
	c.Degree = cmp.Or(c.Degree, Linear)
	if c.Bandwidth == 0 {
		c.Kernel = cmp.Or(c.Kernel, Tricube)
	}
	c.Kernel = cmp.Or(c.Kernel, Gaussian)
	return c
}

func mustFit(t testing.TB, samples data.Samples, config Config) *Model {
	t.Helper()
	m, err := Fit(t.Context(), samples, withDefaults(config))
	if err != nil {
		t.Fatal(err)
	}
	return m
}

func mustPredict(t testing.TB, m *Model, queries data.Matrix, want data.Outputs) *data.Predictions {
	t.Helper()
	p, err := m.Predict(t.Context(), queries, want)
	if err != nil {
		t.Fatal(err)
	}
	return p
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

func TestLWLRAllocatesNothingPerQuery(t *testing.T) {
	for _, shape := range shapes {
		rng := rand.New(rand.NewPCG(2, 2))
		samples := drawSamples(rng, 100, 3, shape.draw)
		m, queries := mustFit(t, samples, Config{Bandwidth: 0.5}), drawQueries(rng, 2000, samples.X)
		// The race detector empties pools at random, so scratch space may be made again.
		if n := testing.AllocsPerRun(2, func() { mustPredict(t, m, queries, data.Outputs{Slopes: true}) }); n > 400 {
			t.Errorf("%s: %v allocations for %d queries", shape.name, n, queries.Rows)
		}
	}
}
