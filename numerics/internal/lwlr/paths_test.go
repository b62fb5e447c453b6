package lwlr

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"gonum.org/v1/gonum/stat"

	"github.com/kernflow/kernflow/internal/base/effort"
	"github.com/kernflow/kernflow/numerics/internal/data"
	"github.com/kernflow/kernflow/numerics/internal/grid"
	"github.com/kernflow/kernflow/numerics/internal/lsq"
)

// onEveryPath returns the model once for each path that it can take, whatever that costs.
func onEveryPath(m *Model) map[string]*Model {
	plans := map[string]plan{"unindexed": {}, "tree": {indexed: true}}
	if m.config.Kernel == Gaussian && m.config.Bandwidth > 0 && m.scaling.Features() <= grid.MaxAxes {
		plans["grid"] = plan{indexed: true, sampleCost: 1e9}
	}
	if m.onLine() {
		plans["sorted"] = plan{indexed: true, sorted: true}
	}
	models := map[string]*Model{}
	for name, p := range plans {
		models[name] = new(*m)
		models[name].plan = p
	}
	return models
}

func TestEveryPathIsAccurate(t *testing.T) {
	compared, seeds := map[string]int{}, effort.Cases(216)
	if testing.Short() {
		seeds = 36
	}
	for seed := range seeds {
		rng := rand.New(rand.NewPCG(uint64(seed), 5))
		shape := shapes[seed%6]
		config := Config{
			Kernel: kernels[rng.IntN(len(kernels))], Degree: []Degree{Linear, Constant, Quadratic}[rng.IntN(4)%3], Scale: []data.Scale{data.ScaleZ, data.ScaleNone}[rng.IntN(2)],
			Ridge: []float64{0, 0, 0.01}[rng.IntN(3)], Bandwidth: 0.02 * math.Pow(30, rng.Float64()),
		}
		switch seed / 6 % 6 {
		case 0, 1, 2:
			config.Kernel = Gaussian
		case 3:
			config.Bandwidth, config.Neighbors = 0, 1+rng.IntN(150)
		case 4:
			config.Bandwidth, config.Span = 0, 0.01+0.99*rng.Float64()
		}
		samples := drawSamples(rng, 1000+rng.IntN(3000), 1+rng.IntN(4), shape.draw)
		if seed%7 < 2 {
			samples.Weights = drawWeights(rng, samples.X.Rows)
		}
		t.Run(fmt.Sprintf("%d %s %d %+v", seed, shape.name, samples.X.Cols, config), func(t *testing.T) {
			// Later samples make more segments, and leave the scaling as it is.
			first := samples.Slice(0, samples.X.Rows-seed%3*150)
			m := mustAdd(t, mustFit(t, first, config), samples.Slice(first.X.Rows, samples.X.Rows))
			queries, paths := drawQueries(rng, 20, samples.X), onEveryPath(m)
			var got []*data.Predictions
			for _, m := range paths {
				got = append(got, predictOnEverySet(t, m, queries, data.Outputs{Slopes: seed%5 < 2})...)
			}
			n := checkAccuracy(t, newReference(first.X, samples, config), queries, got...) / len(got)
			for name := range paths {
				compared[name] += n
			}
		})
	}
	if compared["tree"] < 10*seeds || compared["grid"] < 3*seeds {
		t.Errorf("too few answers were compared: %v", compared)
	}
}

// A fast path that always fell back would be accurate too.
func TestFastPathsAnswerNearlyAllQueriesThemselves(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		features  int
		bandwidth float64
		degree    Degree
	}{{1, 0.0002, Linear}, {2, 0.007, Linear}, {2, 0.03, Quadratic}, {2, 0.03, Constant}, {3, 0.05, Linear}} {
		rng := rand.New(rand.NewPCG(6, 7))
		samples, queries := drawSamples(rng, 40_000, c.features, shapes[0].draw), drawSamples(rng, 100, c.features, shapes[0].draw).X
		config := Config{Scale: data.ScaleNone, Bandwidth: c.bandwidth, Degree: c.degree}
		m := onEveryPath(mustFit(t, samples, config))["grid"]
		config.Exact = true
		exact, deviation := mustPredict(t, mustFit(t, samples, config), queries, data.Outputs{}), stat.StdDev(samples.Y, nil)
		w, g, scaled, accepted := newWorker(m), m.acquireGrid(grid.Targets, 1), m.scaling.Scaled(queries), map[string]int{}
		for i := range scaled.Rows {
			for name, sum := range map[string]func() *lsq.Moments{
				"grid": func() *lsq.Moments { return newGridSums(w.perQuery).readPlain(scaled.Row(i), g) },
				"tree": func() *lsq.Moments { return w.perQuery.sum(scaled.Row(i), m.config.fixedKernel(), 0, m.cutoffDecay()) },
			} {
				if fit, accurate := w.moments.solve(sum(), scaled.Row(i), false); accurate {
					accepted[name]++
					if diff := math.Abs(fit.value - exact.Value[i]); diff > 1e-9*deviation {
						t.Errorf("%+v: the %s is %g from the full sum", c, name, diff)
					}
				}
			}
		}
		if accepted["grid"] < 95 || accepted["tree"] < 90 {
			t.Errorf("%+v: of 100 queries, accepted %v", c, accepted)
		}
	}
}

// One far sample with a huge target matters long after its weight looks negligible.
func TestAFarOutlierIsNotSkipped(t *testing.T) {
	t.Parallel()
	rng := rand.New(rand.NewPCG(8, 9))
	samples := drawSamples(rng, 3000, 2, shapes[0].draw)
	samples.Y[0] = 1e9
	for i := range samples.X.Rows {
		samples.X.Row(i)[1] *= 1e-3 // the thin direction gives far samples great leverage
	}
	samples.X.Row(0)[0], samples.X.Row(0)[1] = 0.5, 0.16
	config, queries := Config{Scale: data.ScaleNone, Bandwidth: 0.02}, data.Matrix{Rows: 3, Cols: 2, Data: []float64{0.5, 0, 0.5, 0.003, 0.5, -0.05}}
	for name, m := range onEveryPath(mustFit(t, samples, config)) {
		if checkAccuracy(t, newReference(samples.X, samples, config), queries, mustPredict(t, m, queries, data.Outputs{})) != 3 {
			t.Errorf("%s: not every query was compared", name)
		}
	}
}

func TestTheModelPicksItsPath(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		features int
		config   Config
		want     string
	}{
		{8, Config{Bandwidth: 1}, "dense"},
		{4, Config{Bandwidth: 0.1}, "tree"},
		{2, Config{Bandwidth: 0.2}, "grid"},
		{2, Config{Bandwidth: 0.2, Exact: true}, "dense"},
		{2, Config{Bandwidth: 0.2, Kernel: Tricube}, "tree"},
		{3, Config{Neighbors: 50}, "tree"},
		{30, Config{Neighbors: 50}, "scan"},
		{2, Config{Span: 0.75}, "scan"},
		{1, Config{Span: 0.75}, "sorted"},
		{1, Config{Span: 0.75, Exact: true}, "scan"},
		{1, Config{Span: 0.75, Tolerance: 0.01}, "sorted"},
		{2, Config{Span: 0.75, Tolerance: 0.01}, "interpolated"},
	} {
		samples := drawSamples(rand.New(rand.NewPCG(1, 1)), 20_000, c.features, shapes[0].draw)
		if got := mustFit(t, samples, c.config).Path(); got != c.want {
			t.Errorf("%d features, %+v: the path is %s, want %s", c.features, c.config, got, c.want)
		}
	}
}

func TestManyFeatures(t *testing.T) {
	t.Parallel()
	for _, features := range []int{40, 140} {
		samples, config := uniformSamples(1, 400, features), Config{Bandwidth: 12}
		queries := uniformSamples(2, 17, features).X
		got := mustPredict(t, mustFit(t, samples, config), queries, data.Outputs{})
		if checkAccuracy(t, newReference(samples.X, samples, config), queries.Slice(0, 3), got) != 3 {
			t.Errorf("%d features: not every query was compared", features)
		}
	}
}
