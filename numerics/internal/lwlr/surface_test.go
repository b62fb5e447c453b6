package lwlr

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/kernflow/kernflow/internal/base/effort"
	"github.com/kernflow/kernflow/numerics/internal/data"
)

func surfaceOf(m *Model, want data.Outputs) *surface {
	found, _ := m.surfaces.Load(want)
	s, _ := found.(*surface)
	return s
}

// Exact fits are held to the reference elsewhere.
func TestInterpolationStaysWithinItsTolerance(t *testing.T) {
	t.Parallel()
	interpolated := 0
	for seed := range effort.Cases(36) {
		rng := rand.New(rand.NewPCG(uint64(seed), 17))
		shape, features := shapes[seed%6], []int{2, 2, 2, 3, 2, 2}[seed/6]
		config := Config{Span: 0.2 + 0.6*rng.Float64(), Degree: []Degree{Linear, Quadratic, Constant}[rng.IntN(3)], Scale: data.ScaleZ, Window: 4000}
		switch seed / 6 {
		case 1:
			config.Kernel = []Shape{Gaussian, Sharp}[seed%2]
		case 2:
			config.Span, config.Bandwidth, config.Kernel = 0, 0.5+rng.Float64(), []Shape{Tricube, Exponential, Epanechnikov}[rng.IntN(3)]
		}
		samples, want := drawSamples(rng, 4500, features, shape.draw), data.Outputs{Interval: 0.9 * float64(seed/30)}
		tolerance := []float64{1e-3, 1e-2}[max(rng.IntN(2), features-2)]
		t.Run(fmt.Sprintf("%d %s %d %v %+v", seed, shape.name, features, tolerance, config), func(t *testing.T) {
			queries := drawQueries(rng, 100, samples.X)
			queries.Rows, queries.Data = 400, append(queries.Data, samples.X.Slice(1000, 1300).Data...)
			fit := func() *Model {
				return mustAdd(t, mustFit(t, samples.Slice(0, 4000), config), samples.Slice(4000, 4500))
			}
			exact := mustPredict(t, fit(), queries, want)
			config.Tolerance = tolerance
			m := fit()
			got := mustPredict(t, m, queries, want)
			for i, value := range exact.Value {
				diff := math.Abs(got.Value[i] - value)
				if want.Interval > 0 {
					diff = max(diff, math.Abs(got.Upper[i]-exact.Upper[i]))
				}
				if got.Status[i] != exact.Status[i] || diff > tolerance*m.TargetStdDev() {
					t.Fatalf("query %d: got %v (%v), want %v (%v); off by %.2g tolerances", i, got.Value[i], got.Status[i], value, exact.Status[i], diff/tolerance/m.TargetStdDev())
				} else if diff > 1e-8 {
					interpolated++
				}
			}
		})
	}
	if interpolated < 80*effort.Cases(36) {
		t.Errorf("only %d answers were interpolated", interpolated)
	}
}

func TestInterpolatedAnswersDoNotDependOnTheBatch(t *testing.T) {
	t.Parallel()
	samples, config := uniformSamples(1, 8000, 2), Config{Span: 0.4, Tolerance: 3e-3}
	queries, want := samples.X.Slice(0, 300), data.Outputs{Slopes: true}
	together, m := mustPredict(t, mustFit(t, samples, config), queries, want), mustFit(t, samples, config)
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := m.Predict(cancelled, queries, want); !errors.Is(err, context.Canceled) {
		t.Fatalf("a cancelled call returned %v", err)
	}
	for i := range slices.Backward(together.Value) {
		alone := mustPredict(t, m, queries.Slice(i, i+1), want)
		agreeWithin(t, "value and slopes", append(alone.Slopes.Data, alone.Value...), append(together.Slopes.Row(i), together.Value[i]), 1e-12)
	}
	mustPredict(t, m, samples.X, want)
	if fits := len(surfaceOf(m, want).fits); fits > samples.X.Rows/4 {
		t.Errorf("%d queries took %d exact fits", samples.X.Rows, fits)
	}
}

func TestANarrowBumpIsNotMissed(t *testing.T) {
	t.Parallel()
	samples := uniformSamples(2, 40_000, 2)
	for i := range samples.Y {
		samples.Y[i] = 0
		if math.Hypot(samples.X.Row(i)[0]-0.37, samples.X.Row(i)[1]-0.61) < 0.01 {
			samples.Y[i] = 1
		}
	}
	config, queries := Config{Span: 0.02}, data.Matrix{Rows: 2, Cols: 2, Data: []float64{0.37, 0.61, 0.4, 0.6}}
	exact := mustPredict(t, mustFit(t, samples, config), queries, data.Outputs{})
	config.Tolerance = 0.01
	agreeWithin(t, "value", mustPredict(t, mustFit(t, samples, config), queries, data.Outputs{}).Value, exact.Value, 0.01)
}

func TestAFlagAmongTheFeaturesKeepsTheTolerance(t *testing.T) {
	t.Parallel()
	for seed := range uint64(effort.Cases(6)) {
		samples := drawSamples(rand.New(rand.NewPCG(seed, 18)), 10_000, 2, func(rng *rand.Rand, row []float64) { row[0], row[1] = rng.Float64(), float64(rng.IntN(2)) })
		config, queries := Config{Scale: data.ScaleZ, Span: 0.2, Kernel: []Shape{Epanechnikov, Tricube}[seed%2]}, samples.X.Slice(0, 500)
		exact := mustPredict(t, mustFit(t, samples, config), queries, data.Outputs{})
		config.Tolerance = 1e-3
		m := mustFit(t, samples, config)
		if off := floats.Distance(mustPredict(t, m, queries, data.Outputs{}).Value, exact.Value, math.Inf(1)) / m.TargetStdDev(); !(off <= 1e-3) {
			t.Errorf("seed %d: off by %v deviations", seed, off)
		}
	}
}
