package lwlr

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/kernflow/kernflow/numerics/internal/data"
)

func TestAWideSpanFindsItsLastNeighbor(t *testing.T) {
	t.Parallel()
	byShell := 0
	for seed := range 36 {
		rng := rand.New(rand.NewPCG(uint64(seed), 18))
		shape, features := shapes[seed%6], 2+seed/6%2
		config := Config{Scale: data.ScaleNone, Span: 0.25 + 0.2*rng.Float64(), Window: []int{0, 0, 19_000}[seed/12]}
		samples := drawSamples(rng, 20_000, features, shape.draw)
		// Later samples make a segment with a tree, and one without.
		m := mustFit(t, samples.Slice(0, 17_000), config)
		m = mustAdd(t, mustAdd(t, m, samples.Slice(17_000, 19_900)), samples.Slice(19_900, 20_000))
		m.plan.indexed = true
		window, queries := m.scaling.Scaled(samples.Newest(config.Window).X), m.scaling.Scaled(drawQueries(rng, 8, samples.X))
		scan, k, r2 := newScanner(m), config.neighborsOf(window.Rows), make([]float64, window.Rows)
		for q := range queries.Rows {
			clear(r2)
			for i, x := range window.Data {
				diff := x - queries.Row(q)[i%features]
				r2[i/features] += diff * diff
			}
			slices.Sort(r2)
			if kern, _ := scan.kernelAt(queries.Row(q)); math.Abs(kern.h2-r2[k-1]) > 1e-14*r2[k-1] {
				t.Fatalf("%d %s, query %d: got %v, want %v", seed, shape.name, q, kern.h2, r2[k-1])
			}
			if _, ok := scan.kthInShell(queries.Row(q), k); ok {
				byShell++
			}
		}
	}
	if byShell < 100 {
		t.Errorf("only %d were found in a shell", byShell)
	}
}
