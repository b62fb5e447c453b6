package vec

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestStampLeavesOutOnlyFarCorners(t *testing.T) {
	eachSet(t, func(t *testing.T) {
		const step = StampWidth + 3
		rng := rand.New(rand.NewPCG(13, 14))
		for _, rounded := range []bool{false, true} {
			along, across, got := random(t, rng, StampWidth), random(t, rng, StampLines), random(t, rng, (2*StampLines-1)*step+StampWidth)
			before, spared := slices.Clone(got), 0
			Stamp(Rows{got, step}, along, across, 2, -3, rounded)
			for i, want := range before {
				line, column := i/step/2, i%step
				far := math.Hypot(float64(max(15-line, line-16, 0)), float64(max(15-column, column-19, 0))) >= 16
				if column < StampWidth && rounded && far && got[i] == want {
					spared++
				} else if column < StampWidth {
					want += []float64{2, -3}[i/step%2] * across[line] * along[column]
				}
				if !near(got[i], want, 1e-14, 1e-14) {
					t.Fatalf("rounded %v, line %d, column %d: got %v, want %v", rounded, line, column, got[i], want)
				}
			}
			if rounded && spared == 0 {
				t.Error("no corner was left out")
			}
		}
	})
}
