package model

import (
	"fmt"
	"math"
	"testing"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/numerics"
)

func TestLearningEqualsAFitOnTheSameRows(t *testing.T) {
	rows := curvedRows(2, 300)
	for _, method := range []string{LWLR, OLS} {
		for _, window := range []int{0, 80} {
			t.Run(fmt.Sprintf("%s window %d", method, window), func(t *testing.T) {
				// Workers learn on a model that came from a file.
				first := must(Decode(must(fitRows(t, method, rows.Slice(0, 50), numerics.ScaleNone, window).Encode())))
				before := answers(t, first)
				m, from := first, 50
				for _, to := range []int{51, 75, 100, 290, 300} {
					next, learned, err := m.Learn(t.Context(), rows.Slice(from, to))
					if err != nil || learned != to-from {
						t.Fatalf("learned %d of %d rows: %v", learned, to-from, err)
					}
					m, from = next, to
					oldest := 0
					if window > 0 {
						oldest = max(to-window, 0)
					}
					refit := fitRows(t, method, rows.Slice(oldest, to), numerics.ScaleNone, 0)
					wantClose(t, answers(t, m), answers(t, refit), 1e-9)
					if got := m.Report().Samples; got != to-oldest {
						t.Fatalf("holds %d samples, want %d", got, to-oldest)
					}
				}
				wantClose(t, answers(t, first), before, 0)
			})
		}
	}
}

func TestLearnDropsIncompleteRows(t *testing.T) {
	m := fitRows(t, OLS, curvedRows(3, 20), numerics.ScaleNone, 0)
	rows := must(codec.NewBatch(
		codec.Floats("a", []float64{math.NaN(), 1, 1, 2}),
		codec.Ints("b", []int64{1, 1, 1, 1}, []bool{true, false, true, true}),
		codec.Floats("y", []float64{1, 1, math.Inf(1), 3})))
	for to, want := range map[int]int{3: 0, 4: 1} {
		next, learned, err := m.Learn(t.Context(), rows.Slice(0, to))
		if err != nil || learned != want || next.Report().Samples != 20+want {
			t.Errorf("learned %d of %d rows, want %d: %v", learned, to, want, err)
		}
	}
}

func TestLearnNamesAMissingColumn(t *testing.T) {
	m := fitRows(t, LWLR, curvedRows(3, 20), numerics.ScaleNone, 0)
	_, _, err := m.Learn(t.Context(), must(codec.NewBatch(codec.Floats("a", []float64{1}), codec.Floats("b", []float64{1}))))
	wantError(t, err, `no column "y"`)
}

func TestKPCARefusesSamplesWithAdvice(t *testing.T) {
	m := fitRows(t, KPCA, curvedRows(4, 20), numerics.ScaleZ, 0)
	if m.Learns() {
		t.Error("claims to learn")
	}
	_, _, err := m.Learn(t.Context(), curvedRows(5, 5))
	wantError(t, err, "fit it again with the new rows")
}
