package fit

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/base/feedback"
	"github.com/kernflow/kernflow/internal/model"
	"github.com/kernflow/kernflow/internal/series"
)

// lagsOfRareLabels fits on three sensors that move slowly, with a label in every 30th row. Its noise wanders too, so chance favours some long lags.
func lagsOfRareLabels(t *testing.T, seed uint64, target func(a, b []float64, row int) float64) []int {
	t.Helper()
	return lagsAmongIdleSensors(t, seed, 0, target)
}

// lagsAmongIdleSensors adds some sensors that say nothing of the target.
func lagsAmongIdleSensors(t *testing.T, seed uint64, idle int, target func(a, b []float64, row int) float64) []int {
	t.Helper()
	const rows = 4500
	rng := rand.New(rand.NewPCG(seed, 1))
	slow := func(memory float64) []float64 {
		values := make([]float64, rows)
		for i := 1; i < rows; i++ {
			values[i] = memory*values[i-1] + math.Sqrt(1-memory*memory)*rng.NormFloat64()
		}
		return values
	}
	a, b, c, noise := slow(0.9), slow(0.9), slow(0.99), slow(0.99)
	times, y := make([]float64, rows), slices.Repeat([]float64{math.NaN()}, rows)
	for i := range rows {
		if times[i] = float64(60 * i); i >= 90 && i%30 == 0 {
			y[i] = target(a, b, i) + 0.2*noise[i]
		}
	}
	features := []string{"a", "b", "c"}
	columns := []codec.Column{codec.Floats("t", times), codec.Floats("a", a), codec.Floats("b", b), codec.Floats("c", c), codec.Floats("y", y)}
	for s := range idle {
		name := fmt.Sprint("idle", s)
		features, columns = append(features, name), append(columns, codec.Floats(name, slow(0.9)))
	}
	history, err := codec.NewBatch(columns...)
	if err != nil {
		t.Fatal(err)
	}
	config := Config{Spec: model.Spec{Method: model.OLS, Features: features, Target: "y", Resolved: true}, AutoLags: true}
	config.Join.Time = "t"
	fitted, err := Fit(t.Context(), config, Data{Rows: InMemory(history)}, feedback.Discard)
	if err != nil {
		t.Fatal(err)
	}
	return fitted.JoinConfig().Lags
}

func TestRareLabelsGetOnlyTheLagsThatTheyNeed(t *testing.T) {
	for seed := range uint64(4) {
		if lags := lagsOfRareLabels(t, seed, func(a, b []float64, i int) float64 { return a[i] - b[i] }); len(lags) > 0 {
			t.Errorf("seed %d: a target with no past has the lags %v", seed, lags)
		}
		if lags := lagsOfRareLabels(t, seed, func(a, b []float64, i int) float64 { return a[i] - b[i-17] }); !slices.Equal(lags, []int{17}) {
			t.Errorf("seed %d: a dead time of 17 rows has the lags %v", seed, lags)
		}
		if lags := lagsOfRareLabels(t, seed, func(a, b []float64, i int) float64 { return a[i-7] - b[i-23] }); !slices.Equal(lags, []int{7, 23}) {
			t.Errorf("seed %d: dead times of 7 and 23 rows have the lags %v", seed, lags)
		}
		lags := lagsOfRareLabels(t, seed, func(a, _ []float64, i int) (sum float64) {
			for lag := range 60 {
				sum += 0.2 * math.Exp(-float64(lag)/8) * a[i-lag]
			}
			return sum
		})
		if len(lags) == 0 || slices.Max(lags) > 40 {
			t.Errorf("seed %d: a response that fades by 1/e in 8 rows has the lags %v", seed, lags)
		}
	}
}

func TestADeadTimeIsFoundAmongManySensors(t *testing.T) {
	for seed, idle := range []int{15, 20, 25} {
		if lags := lagsAmongIdleSensors(t, uint64(seed), idle, func(a, b []float64, i int) float64 { return a[i] - b[i] }); len(lags) > 0 {
			t.Errorf("%d idle sensors: a target with no past has the lags %v", idle, lags)
		}
		if lags := lagsAmongIdleSensors(t, uint64(seed), idle, func(a, b []float64, i int) float64 { return a[i] - b[i-17] }); !slices.Equal(lags, []int{17}) {
			t.Errorf("%d idle sensors: a dead time of 17 rows has the lags %v", idle, lags)
		}
	}
}

func TestAGainMustStandOutOfItsNoise(t *testing.T) {
	base := losses{0, 0, 0, 0}
	// These gains have a mean of 0.2 and a deviation of 0.2, so a standard error of 0.1.
	noisy := losses{-0.5, -0.1, -0.1, -0.1}
	if !noisy.clearlyBelow(base, 1.5) || noisy.clearlyBelow(base, 1.7) {
		t.Error("a gain of 4% does not lie 1.6 standard errors below the mean")
	}
	if (losses{-0.03, -0.03, -0.03, -0.03}).clearlyBelow(base, 1) {
		t.Error("a steady gain of 3% is worthwhile")
	}
}

func TestOnlyAnUpsetIsTamed(t *testing.T) {
	const rows, upset = 1000, 500
	x, y := make([]float64, rows), make([]float64, rows)
	for i := range rows {
		x[i] = float64(i/2%100 - 50)
		y[i] = 3*x[i] + float64(i%2*2-1)
	}
	y[upset] += 20
	p := &planes{rows: rows, columns: [][]float64{slices.Clone(y), slices.Repeat([]float64{1}, rows), x}, places: map[string]int{"x": 2}, products: map[[2]int][folds]float64{}}
	p.tameUpsets(series.Config{Features: []string{"x"}})
	// The other errors are 1 and -1, so the bounds are 2 and -2.
	if y[upset] = 3*x[upset] + 2; !floats.EqualApprox(p.columns[0][:upset], y[:upset], 1e-12) || math.Abs(p.columns[0][upset]-y[upset]) > 0.1 {
		t.Errorf("the upset has become %v, want %v, and no other change", p.columns[0][upset], y[upset])
	}
}
