package fit

import (
	"math"
	"math/rand/v2"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/base/feedback"
	"github.com/kernflow/kernflow/internal/model"
	"github.com/kernflow/kernflow/numerics"
)

func TestTheBandHoldsTheTruthAsOftenAsItSays(t *testing.T) {
	const runs, rows = 200, 100
	for name, truth := range map[string]func(float64) float64{
		"line": func(x float64) float64 { return 2 * x },
		"sine": func(x float64) float64 { return math.Sin(6 * x) },
	} {
		rng, held := rand.New(rand.NewPCG(1, 1)), 0.0
		for range runs {
			xs, ys := make([]float64, rows), make([]float64, rows)
			for i := range xs {
				xs[i] = rng.Float64()
				ys[i] = truth(xs[i]) + 0.3*rng.NormFloat64()
			}
			lower, upper := bandAt(t, xs, ys, xs)
			for i, x := range xs {
				if lower[i] <= truth(x) && truth(x) <= upper[i] {
					held += 1.0 / (runs * rows)
				}
			}
		}
		if held < 0.93 || held > 0.97 {
			t.Errorf("the 95%% band holds %.1f%% of a %s", 100*held, name)
		}
	}
}

func TestTheBandStaysNarrowBetweenTheSamplesOfALongTail(t *testing.T) {
	for seed := range uint64(10) {
		rng := rand.New(rand.NewPCG(seed, 2))
		xs, ys, between := make([]float64, 500), make([]float64, 500), make([]float64, 50)
		for i := range xs {
			xs[i] = math.Exp(rng.NormFloat64())
			ys[i] = 2*xs[i] + rng.NormFloat64()
		}
		lower, upper := bandAt(t, xs, ys, floats.Span(between, floats.Min(xs), floats.Max(xs)))
		if floats.Sub(upper, lower); !(floats.Max(upper) < floats.Max(ys)/2) {
			t.Errorf("seed %d: the band is up to %g wide, and the targets reach %g", seed, floats.Max(upper), floats.Max(ys))
		}
	}
}

func bandAt(t *testing.T, xs, ys, at []float64) (lower, upper []float64) {
	t.Helper()
	config := Config{
		Spec: model.Spec{Method: model.LWLR, Features: []string{"x"}, Target: "y", Band: 0.95, Resolved: true},
		LWLR: numerics.LWLRConfig{Span: 0.5},
	}
	samples, err := codec.NewBatch(codec.Floats("x", xs), codec.Floats("y", ys))
	if err != nil {
		t.Fatal(err)
	}
	fitted, err := Fit(t.Context(), config, Data{Rows: InMemory(samples)}, feedback.Discard)
	if err != nil {
		t.Fatal(err)
	}
	queries, _ := codec.NewBatch(codec.Floats("x", at))
	results, err := fitted.Answer(t.Context(), queries)
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range results.Columns() {
		switch c.Name() {
		case "band_lower":
			lower, _ = c.Floats()
		case "band_upper":
			upper, _ = c.Floats()
		}
	}
	return lower, upper
}
