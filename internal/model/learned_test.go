package model

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/kernflow/kernflow/numerics"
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

// A worker that starts from a snapshot must answer like one that saw every batch.
func TestLearnedRowsRebuildTheModel(t *testing.T) {
	rows := curvedRows(4, 300)
	for _, method := range []string{LWLR, OLS} {
		for _, window := range []int{0, 80, 280} {
			t.Run(fmt.Sprintf("%s window %d", method, window), func(t *testing.T) {
				first := must(Decode(must(fitRows(t, method, rows.Slice(0, 50), numerics.ScaleNone, window).Encode())))
				m, err := first, error(nil)
				for i := 50; i < 300 && err == nil; i += 5 {
					m, _, err = m.Learn(t.Context(), rows.Slice(i, i+5))
				}
				rebuilt, _, err := first.Learn(t.Context(), must(must(m, err).Learned()))
				wantClose(t, answers(t, must(rebuilt, err)), answers(t, m), 1e-9)
			})
		}
	}
}
