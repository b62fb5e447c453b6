package fit

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/feedback"
	"github.com/kernflow/kernflow/internal/model"
	"github.com/kernflow/kernflow/numerics"
)

func TestTheBandHoldsTheTruthAsOftenAsItSays(t *testing.T) {
	const runs, rows = 200, 100
	config := Config{
		Spec: model.Spec{Method: model.LWLR, Features: []string{"x"}, Target: "y", Band: 0.95, Resolved: true},
		LWLR: numerics.LWLRConfig{Span: 0.5},
	}
	for name, truth := range map[string]func(float64) float64{
		"line": func(x float64) float64 { return 2 * x },
		"sine": func(x float64) float64 { return math.Sin(6 * x) },
	} {
		rng, held := rand.New(rand.NewPCG(1, 1)), 0.0
		for range runs {
			samples := model.NewSampleSet(config.Spec)
			for range rows {
				x := rng.Float64()
				samples.X.Data, samples.Y = append(samples.X.Data, x), append(samples.Y, truth(x)+0.3*rng.NormFloat64())
			}
			samples.X.Rows = rows
			lower, upper := bandAt(t, config, samples)
			for i, x := range samples.X.Data {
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

func bandAt(t *testing.T, config Config, samples *model.SampleSet) (lower, upper []float64) {
	t.Helper()
	fitted, err := Fit(t.Context(), config, samples, feedback.Discard)
	if err != nil {
		t.Fatal(err)
	}
	queries, _ := codec.NewBatch(codec.Floats("x", samples.X.Data))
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
