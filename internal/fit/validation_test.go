package fit

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/base/feedback"
	"github.com/kernflow/kernflow/internal/model"
	"github.com/kernflow/kernflow/numerics"
)

const rows = 400

func wander(rng *rand.Rand, memory float64) []float64 {
	values := make([]float64, rows)
	for i := 1; i < rows; i++ {
		values[i] = memory*values[i-1] + math.Sqrt(1-memory*memory)*rng.NormFloat64()
	}
	return values
}

func TestRowsInTimeOrderAreJudgedByTime(t *testing.T) {
	rng := rand.New(rand.NewPCG(2, 1))
	slow := [][]float64{wander(rng, 0.98), wander(rng, 0.98), wander(rng, 0.98)}
	quick := [][]float64{wander(rng, 0), wander(rng, 0), wander(rng, 0)}
	slowErrors, noise := wander(rng, 0.95), wander(rng, 0)
	dates := func() []float64 { return slices.Sorted(slices.Values(noise)) }
	for name, c := range map[string]struct {
		x      [][]float64
		errors []float64
		use    Use
		want   numerics.Validation
	}{
		"a saved model":       {slow, slowErrors, Use{}, numerics.Forward},
		"other queries":       {slow, slowErrors, Use{Queries: func([]string) [][]float64 { return quick }}, numerics.Forward},
		"dated rows":          {quick, slowErrors, Use{Dates: dates}, numerics.Forward},
		"queries among them":  {slow, slowErrors, Use{Queries: func([]string) [][]float64 { return slow }}, numerics.LeaveOneOut},
		"smoothing":           {slow, slowErrors, Use{Smooths: true}, numerics.LeaveOneOut},
		"independent errors":  {slow, noise, Use{}, numerics.LeaveOneOut},
		"no sign of an order": {quick, slowErrors, Use{}, numerics.LeaveOneOut},
	} {
		y := slices.Clone(c.errors)
		for i := range y {
			y[i] += c.x[0][i] - c.x[1][i]
		}
		samples, err := codec.NewBatch(codec.Floats("a", c.x[0]), codec.Floats("b", c.x[1]), codec.Floats("c", c.x[2]), codec.Floats("y", y))
		if err != nil {
			t.Fatal(err)
		}
		config := Config{Spec: model.Spec{Method: model.LWLR, Features: []string{"a", "b", "c"}, Target: "y", Resolved: true}, Use: c.use, Metric: NoMetric}
		fitted, err := Fit(t.Context(), config, Data{Rows: InMemory(samples)}, feedback.Discard)
		if err != nil {
			t.Fatal(err)
		}
		// No feature shows the errors, so those of later rows have at least their size of 1.
		if fitted.Validation != c.want || c.want == numerics.Forward && fitted.Promised() < 0.8 {
			t.Errorf("%s: --cv %s promises %.3g, want %s", name, fitted.Validation, fitted.Promised(), c.want)
		}
	}
}
