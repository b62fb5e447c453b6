package vec

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestLargestIsTheStartOfAStableSort(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	for n := range 30 {
		values, order := make([]float64, n), make([]int, n)
		for i := range values {
			values[i], order[i] = float64(rng.IntN(6)-2), i
		}
		slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(values[b], values[a]) })
		if got := Largest(n, 3, func(i int) float64 { return values[i] }); !slices.Equal(got, order[:min(n, 3)]) {
			t.Errorf("of %v: got %v", values, got)
		}
	}
}
