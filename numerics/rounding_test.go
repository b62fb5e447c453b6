package numerics_test

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/kernflow/kernflow/numerics"
)

// The right answers are those of the same samples with an exact constant.
func TestAColumnOfRoundingIsConstantInRegressions(t *testing.T) {
	var answers [2][]*numerics.Predictions
	for k, other := range []float64{0.3, 0.30000000000000004} {
		rng, s := rand.New(rand.NewPCG(1, 1)), numerics.Samples{X: numerics.Matrix{Rows: 80, Cols: 2}}
		for i := range s.X.Rows {
			x := rng.Float64()
			s.X.Data, s.Y = append(s.X.Data, x, []float64{0.3, other}[i%2]), append(s.Y, math.Sin(4*x)+0.1*rng.NormFloat64())
		}
		must := func(err error) {
			t.Helper()
			if err != nil {
				t.Fatal(err)
			}
		}
		plane, err := numerics.FitOLS(t.Context(), s, numerics.OLSConfig{})
		must(err)
		stored, err := plane.MarshalBinary()
		must(err)
		plane, err = numerics.UnmarshalOLS(stored)
		must(err)
		plane, err = plane.Add(t.Context(), s)
		must(err)
		tuning, err := numerics.TuneLWLR(t.Context(), s, numerics.LWLRConfig{}, numerics.TuneConfig{LearnMetric: true})
		must(err)
		local, err := numerics.FitLWLR(t.Context(), s, tuning.Config)
		must(err)
		local, err = local.Add(t.Context(), s)
		must(err)
		p, err := plane.Predict(t.Context(), s.X, numerics.Outputs{Slopes: true})
		must(err)
		q, err := local.Predict(t.Context(), s.X, numerics.Outputs{Slopes: true})
		must(err)
		answers[k] = append(answers[k], p, q)
	}
	for m, want := range answers[0] {
		got := answers[1][m]
		for i, value := range want.Value {
			if !(math.Abs(got.Value[i]-value) < 1e-12) || got.Status[i] != want.Status[i] || got.Slopes.Row(i)[1] != 0 {
				t.Fatalf("model %d, row %d: got %v (%v) with the slopes %v, want %v", m, i, got.Value[i], got.Status[i], got.Slopes.Row(i), value)
			}
		}
	}
}
