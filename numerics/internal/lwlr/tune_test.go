package lwlr

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kernflow/kernflow/numerics/internal/data"
)

func mustTune(t testing.TB, samples data.Samples, config Config, options TuneConfig) *Tuning {
	t.Helper()
	config.Degree = cmp.Or(config.Degree, Linear)
	tuning, err := Tune(t.Context(), samples, config, options)
	if err != nil {
		t.Fatal(err)
	}
	return tuning
}

// referenceError predicts each of the rows from first on by the reference, from the rows that others picks.
func referenceError(samples data.Samples, config Config, first int, others func(row, other int) bool) float64 {
	var squares, totalWeight float64
	for i := first; i < samples.X.Rows; i++ {
		var rows []int
		for k := range samples.X.Rows {
			if others(i, k) {
				rows = append(rows, k)
			}
		}
		clamped := config
		clamped.Neighbors = min(config.Neighbors, len(rows))
		diff := newReference(samples.X, samples.Pick(rows), clamped).predict(samples.X.Row(i)).value - samples.Y[i]
		squares, totalWeight = squares+samples.Weight(i)*diff*diff, totalWeight+samples.Weight(i)
	}
	return math.Sqrt(squares / totalWeight)
}

func referenceLeaveOneOut(samples data.Samples, config Config) float64 {
	return referenceError(samples, config, 0, func(row, other int) bool { return row != other })
}

func TestTuningReportsTheErrorOfItsChoice(t *testing.T) {
	t.Parallel()
	for seed, kernel := range []Shape{"", Tricube, Exponential, ""} {
		rng := rand.New(rand.NewPCG(uint64(seed), 1))
		samples, plane := drawSamples(rng, 100+seed%2*200, 2, shapes[0].draw), Config{Bandwidth: 1e9}
		if seed == 3 {
			samples.Weights = drawWeights(rng, samples.X.Rows)
		}
		loo := mustTune(t, samples, Config{Kernel: kernel}, TuneConfig{})
		agreeWithin(t, "leave one out", []float64{loo.RMSE, loo.OLSRMSE}, []float64{referenceLeaveOneOut(samples, loo.Config), referenceLeaveOneOut(samples, plane)}, 1e-4)
		for _, factor := range []float64{0.6, 1.7} {
			other := loo.Config
			other.Bandwidth, other.Neighbors = other.Bandwidth*factor, int(float64(other.Neighbors)*factor)
			if rmse := referenceLeaveOneOut(samples, other); rmse < loo.RMSE {
				t.Errorf("%+v gives %v, and beats the choice %+v", other, rmse, loo)
			}
		}

		block := samples.X.Rows / 5
		earlier := func(row, other int) bool { return other/block < row/block }
		forward := mustTune(t, samples, Config{Kernel: kernel, Ridge: 0.0123}, TuneConfig{Forward: true, KeepRidge: true})
		agreeWithin(t, "forward", []float64{forward.RMSE, forward.OLSRMSE, forward.Config.Ridge},
			[]float64{referenceError(samples, forward.Config, block, earlier), referenceError(samples, plane, block, earlier), 0.0123}, 1e-4)
		if loo.Serial {
			t.Error("independent rows were taken for a time series")
		}
	}
}

func TestTuningOnManyRowsReachesTheNoise(t *testing.T) {
	t.Parallel()
	samples := uniformSamples(1, 30_000, 2)
	for _, forward := range []bool{false, true} {
		if got := mustTune(t, samples, Config{}, TuneConfig{Forward: forward}); got.RMSE < 0.09 || got.RMSE > 0.107 || got.OLSRMSE < 0.3 {
			t.Errorf("forward %v on a noise of 0.1: %+v", forward, got)
		}
	}
}

func TestTuningNoticesATimeSeries(t *testing.T) {
	t.Parallel()
	rng, samples, walks := rand.New(rand.NewPCG(2, 2)), data.Samples{X: data.Matrix{Rows: 300, Cols: 2}}, make([]float64, 3)
	for range samples.X.Rows {
		for j := range walks {
			walks[j] += rng.NormFloat64()
		}
		samples.X.Data, samples.Y = append(samples.X.Data, walks[:2]...), append(samples.Y, walks[2])
	}
	if !mustTune(t, samples, Config{}, TuneConfig{}).Serial {
		t.Error("random walks were taken for independent rows")
	}
}

func TestTuningCopesWithEveryShape(t *testing.T) {
	t.Parallel()
	for seed := range 36 {
		rng := rand.New(rand.NewPCG(uint64(seed), 3))
		samples := drawSamples(rng, []int{3, 12, 150}[seed/12], 1+seed%3, shapes[seed/2%6].draw)
		config := mustTune(t, samples, Config{Degree: []Degree{Linear, Constant, Quadratic}[seed%3], Scale: []data.Scale{data.ScaleZ, data.ScaleNone}[seed%2]}, TuneConfig{}).Config
		if data.FirstNonFinite(mustPredict(t, mustFit(t, samples, config), samples.X, data.Outputs{}).Value) >= 0 {
			t.Errorf("seed %d: %+v leaves a sample without an answer", seed, config)
		}
	}
}

func TestTuningFindsTheTutorialsWiggle(t *testing.T) {
	t.Parallel()
	folder := os.Getenv("KERNFLOW_DATASETS")
	if folder == "" {
		t.Skip("set KERNFLOW_DATASETS to the folder of data sets")
	}
	text, err := os.ReadFile(filepath.Join(folder, "regression", "ex0.txt"))
	if err != nil {
		t.Fatal(err)
	}
	samples := data.Samples{X: data.Matrix{Cols: 1}}
	for line := range strings.Lines(string(text)) {
		var one, x, y float64
		if _, err := fmt.Sscan(line, &one, &x, &y); err != nil {
			t.Fatal(err)
		}
		samples.X.Rows, samples.X.Data, samples.Y = samples.X.Rows+1, append(samples.X.Data, x), append(samples.Y, y)
	}
	if rmse := referenceLeaveOneOut(samples, mustTune(t, samples, Config{}, TuneConfig{}).Config); rmse > 0.035 {
		t.Errorf("the choice has a leave-one-out RMSE of %v", rmse)
	}
}
