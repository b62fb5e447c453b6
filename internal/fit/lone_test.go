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

func TestOnlyValuesFarFromARichFeatureAreLone(t *testing.T) {
	rng := rand.New(rand.NewPCG(3, 1))
	x := numerics.Matrix{Rows: 1000, Cols: 4}
	for range x.Rows {
		x.Data = append(x.Data, 350+10*rng.NormFloat64(), math.Exp(1.5*rng.NormFloat64()), 0, rng.Float64())
	}
	x.Row(0)[0], x.Row(700)[0], x.Row(999)[0] = 35_000, 3500, 0
	x.Row(5)[2], x.Row(6)[3] = 1, 100 // a rare switch, and a rare level
	if got := findLone(x, []bool{false, false, false, true}); !slices.Equal(got, []int{0, 700, 999}) {
		t.Errorf("the lone rows are %v", got)
	}
}

func TestAWildCellDoesNotChooseATunedModel(t *testing.T) {
	rng := rand.New(rand.NewPCG(4, 1))
	a, b, y := wander(rng, 0), wander(rng, 0), wander(rng, 0)
	for i := range y {
		y[i] = a[i] + math.Sin(2*b[i]) + 0.1*y[i]
	}
	a[17] = 300
	samples, err := codec.NewBatch(codec.Floats("a", a), codec.Floats("b", b), codec.Floats("y", y))
	if err != nil {
		t.Fatal(err)
	}
	config := Config{Spec: model.Spec{Method: model.LWLR, Features: []string{"a", "b"}, Target: "y", Resolved: true}}
	fitted, err := Fit(t.Context(), config, Data{Rows: InMemory(samples)}, feedback.Discard)
	if err != nil {
		t.Fatal(err)
	}
	if !slices.Equal(fitted.Lone, []int{18}) || fitted.Promised() > 0.13 {
		t.Errorf("without rows %v, a noise of 0.1 gives %v", fitted.Lone, fitted.Promised())
	}
}
