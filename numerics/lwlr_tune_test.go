package numerics

import (
	"math"
	"math/rand/v2"
	"testing"
)

func mustTune(t testing.TB, samples Samples, config LWLRConfig, how TuneConfig) *Tuning {
	t.Helper()
	tuning, err := TuneLWLR(t.Context(), samples, config, how)
	if err != nil {
		t.Fatal(err)
	}
	return tuning
}

// plainError predicts each of the rows from first on by the reference, from the rows that others picks.
func plainError(samples Samples, config LWLRConfig, first int, others func(row, other int) bool) float64 {
	var squares, mass float64
	for i := first; i < samples.X.Rows; i++ {
		var rows []int
		for k := range samples.X.Rows {
			if others(i, k) {
				rows = append(rows, k)
			}
		}
		clamped := config
		clamped.Neighbors = min(config.Neighbors, len(rows))
		gap := newLWLRReference(samples.X, samples.pick(rows), clamped).predict(samples.X.Row(i)).value - samples.Y[i]
		squares, mass = squares+samples.weight(i)*gap*gap, mass+samples.weight(i)
	}
	return math.Sqrt(squares / mass)
}

func plainLeaveOneOut(samples Samples, config LWLRConfig) float64 {
	return plainError(samples, config, 0, func(row, other int) bool { return row != other })
}

func TestTuningReportsTheErrorOfItsChoice(t *testing.T) {
	for seed, kernel := range []Weighting{"", WeightTricube, WeightExponential, ""} {
		rng := rand.New(rand.NewPCG(uint64(seed), 1))
		samples, plane := drawSamples(rng, 100+seed%2*200, 2, lwlrShapes[0].draw), LWLRConfig{Bandwidth: 1e9}
		if seed == 3 {
			samples.Weights = drawWeights(rng, samples.X.Rows)
		}
		loo := mustTune(t, samples, LWLRConfig{Kernel: kernel}, TuneConfig{})
		agreeWithin(t, "leave one out", []float64{loo.RMSE, loo.OLSRMSE}, []float64{plainLeaveOneOut(samples, loo.Config), plainLeaveOneOut(samples, plane)}, 1e-4)
		for _, factor := range []float64{0.6, 1.7} {
			other := loo.Config
			other.Bandwidth, other.Neighbors = other.Bandwidth*factor, int(float64(other.Neighbors)*factor)
			if rmse := plainLeaveOneOut(samples, other); rmse < loo.RMSE {
				t.Errorf("%+v gives %v, and beats the choice %+v", other, rmse, loo)
			}
		}

		block := samples.X.Rows / 5
		earlier := func(row, other int) bool { return other/block < row/block }
		forward := mustTune(t, samples, LWLRConfig{Kernel: kernel, Ridge: 0.0123}, TuneConfig{Validation: Forward, KeepRidge: true})
		agreeWithin(t, "forward", []float64{forward.RMSE, forward.OLSRMSE, forward.Config.Ridge},
			[]float64{plainError(samples, forward.Config, block, earlier), plainError(samples, plane, block, earlier), 0.0123}, 1e-4)
		if loo.Serial {
			t.Error("independent rows were taken for a time series")
		}
	}
}

func TestTuningOnManyRowsReachesTheNoise(t *testing.T) {
	samples := uniformSamples(1, 30_000, 2)
	for _, validation := range []Validation{LeaveOneOut, Forward} {
		if got := mustTune(t, samples, LWLRConfig{}, TuneConfig{Validation: validation}); got.RMSE < 0.09 || got.RMSE > 0.107 || got.OLSRMSE < 0.3 {
			t.Errorf("%s on a noise of 0.1: %+v", validation, got)
		}
	}
}

func TestTuningNoticesATimeSeries(t *testing.T) {
	rng, samples, walks := rand.New(rand.NewPCG(2, 2)), Samples{X: Matrix{Rows: 300, Cols: 2}}, make([]float64, 3)
	for range samples.X.Rows {
		for j := range walks {
			walks[j] += rng.NormFloat64()
		}
		samples.X.Data, samples.Y = append(samples.X.Data, walks[:2]...), append(samples.Y, walks[2])
	}
	if !mustTune(t, samples, LWLRConfig{}, TuneConfig{}).Serial {
		t.Error("random walks were taken for independent rows")
	}
}

func TestTuningCopesWithEveryShape(t *testing.T) {
	for seed := range 36 {
		rng := rand.New(rand.NewPCG(uint64(seed), 3))
		samples := drawSamples(rng, []int{3, 12, 150}[seed/12], 1+seed%3, lwlrShapes[seed/2%6].draw)
		config := mustTune(t, samples, LWLRConfig{Degree: []Degree{Linear, Constant, Quadratic}[seed%3], Scale: []Scale{ScaleZ, ScaleNone}[seed%2]}, TuneConfig{}).Config
		if firstNonFinite(mustPredict(t, mustFitLWLR(t, samples, config), samples.X, Outputs{}).Value) >= 0 {
			t.Errorf("seed %d: %+v leaves a sample without an answer", seed, config)
		}
	}
}
