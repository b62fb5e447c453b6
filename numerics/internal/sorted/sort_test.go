package sorted

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

func numbered(n int) []int {
	rows := make([]int, n)
	for i := range rows {
		rows[i] = i
	}
	return rows
}

func TestSortMatchesTheLibrarysStableSort(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	for name, draw := range map[string]func() float64{
		"normal":    rng.NormFloat64,
		"tied":      func() float64 { return float64(rng.IntN(5)) },
		"zeros":     func() float64 { return math.Copysign(float64(rng.IntN(2))*5e-324, rng.NormFloat64()) },
		"far off":   func() float64 { return 1.7e9 + 1e-6*rng.NormFloat64() },
		"any size":  func() float64 { return (2*rng.Float64() - 1) * math.Ldexp(1, rng.IntN(2098)-1074) },
		"largest":   func() float64 { return (2*rng.Float64() - 1) * math.MaxFloat64 },
		"clustered": func() float64 { return float64(rng.IntN(3)) + 1e-13*rng.Float64() },
	} {
		for _, n := range []int{0, 1, 2, fewKeys, fewKeys + 1, cachedKeys, cachedKeys + 1, 70_000} {
			keys, want := make([]float64, n), numbered(n)
			for i := range keys {
				keys[i] = draw()
			}
			sortedKeys, rows := Sort(keys, numbered(n))
			slices.SortStableFunc(want, func(a, b int) int { return cmp.Compare(keys[a], keys[b]) })
			if !slices.Equal(rows, want) || !slices.EqualFunc(sortedKeys, want, func(key float64, row int) bool { return key == keys[row] }) {
				t.Errorf("%d %s keys are not in order", n, name)
			}
		}
	}
}

func BenchmarkSort(b *testing.B) {
	rng, keys := rand.New(rand.NewPCG(1, 1)), make([]float64, 1_000_000)
	for i := range keys {
		keys[i] = rng.Float64()
	}
	b.Run("buckets", func(b *testing.B) {
		for b.Loop() {
			Sort(keys, numbered(len(keys)))
		}
	})
	b.Run("library", func(b *testing.B) {
		for b.Loop() {
			slices.SortFunc(numbered(len(keys)), func(a, b int) int { return cmp.Compare(keys[a], keys[b]) })
		}
	})
}
