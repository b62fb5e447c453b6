package sorted

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/kernflow/kernflow/internal/kdtree"
)

func TestOrderMatchesTheLibrarySort(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	for name, draw := range map[string]func() float64{
		"normal":    rng.NormFloat64,
		"tied":      func() float64 { return float64(rng.IntN(5)) },
		"far off":   func() float64 { return 1.7e9 + 1e-6*rng.NormFloat64() },
		"any size":  func() float64 { return (2*rng.Float64() - 1) * math.Ldexp(1, rng.IntN(2098)-1074) },
		"clustered": func() float64 { return float64(rng.IntN(3)) + 1e-13*rng.Float64() },
	} {
		for _, n := range []int{0, 1, 63, 64, 1000, 300_000} {
			values := make([]float64, n)
			for i := range values {
				values[i] = draw()
			}
			got, seen := make([]float64, 0, n), make([]bool, n)
			for _, e := range Order(values) {
				got, seen[e.Point()] = append(got, values[e.Point()]), true
			}
			if !slices.Equal(got, slices.Sorted(slices.Values(values))) || slices.Contains(seen, false) {
				t.Errorf("%d %s values are not in order", n, name)
			}
		}
	}
}

func BenchmarkOrder(b *testing.B) {
	rng, values := rand.New(rand.NewPCG(1, 1)), make([]float64, 1_000_000)
	for i := range values {
		values[i] = rng.Float64()
	}
	b.Run("radix", func(b *testing.B) {
		for b.Loop() {
			Order(values)
		}
	})
	b.Run("library", func(b *testing.B) {
		for b.Loop() {
			order := Order(make([]float64, len(values)))
			slices.SortFunc(order, func(a, b kdtree.Entry) int { return cmp.Compare(values[a.Point()], values[b.Point()]) })
		}
	})
}
