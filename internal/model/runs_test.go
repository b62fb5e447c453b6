package model

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func TestLearnedRowsAreTheNewestAndNeverChange(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, limit := range []int{0, 1, 7, 300} {
		var all []float64
		var versions []runs[float64]
		var wants [][]float64
		for rows := runs[float64](nil); len(all) < 3000; {
			added := make([]float64, 1+random.IntN([]int{1, 5, 400}[random.IntN(3)]))
			for i := range added {
				added[i] = random.Float64()
			}
			rows, all = rows.with(added, limit), append(all, added...)
			want := all
			if limit > 0 {
				want = all[max(len(all)-limit, 0):]
			}
			versions, wants = append(versions, rows), append(wants, want)
			if len(rows) > 14 {
				t.Fatalf("%d numbers are in %d runs", len(want), len(rows))
			}
		}
		for i, rows := range versions {
			if !slices.Equal(slices.Concat(rows...), wants[i]) {
				t.Fatalf("limit %d: version %d has other numbers than it was given", limit, i)
			}
		}
	}
}
