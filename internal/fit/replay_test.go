package fit

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/base/feedback"
	"github.com/kernflow/kernflow/internal/model"
)

// The target wanders in a way that no feature shows, so only new labels can follow it.
func TestAFitByTimePromisesBothErrors(t *testing.T) {
	const rows, noise = 2000, 0.1
	rng := rand.New(rand.NewPCG(1, 1))
	times, x, y := make([]float64, rows), make([]float64, rows), make([]float64, rows)
	for i := range rows {
		times[i], x[i] = float64(60*i), rng.Float64()
		y[i] = x[i] + 2*float64(i)/rows + noise*rng.NormFloat64()
	}
	history, err := codec.NewBatch(codec.Floats("t", times), codec.Floats("x", x), codec.Floats("y", y))
	if err != nil {
		t.Fatal(err)
	}
	config := Config{Spec: model.Spec{Method: model.OLS, Features: []string{"x"}, Target: "y", Resolved: true}, Bias: true}
	config.Join.Time = "t"
	fitted, err := Fit(t.Context(), config, Data{Rows: InMemory(history)}, feedback.Discard)
	if err != nil {
		t.Fatal(err)
	}
	// The replay fits on the first half, whose mean level is 0.5. The second half then lies 0.5 to 1.5 above that.
	want := math.Sqrt((1.5*1.5*1.5-0.5*0.5*0.5)/3 + noise*noise)
	if live, frozen := fitted.Promised(), fitted.Frozen().Promised(); live > 2*noise || math.Abs(frozen/want-1) > 0.03 {
		t.Errorf("the errors are %.3g with labels and %.3g without, want about %v and %.3g", live, frozen, noise, want)
	}
}
