package numerics

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"
)

// noisy draws uniform features in [0, 1), and targets about truth. It also returns the true values.
func noisy(seed uint64, n, features int, noise float64, truth func(x []float64) float64) (s Samples, want []float64) {
	rng := rand.New(rand.NewPCG(seed, 7))
	s.X = newMatrix(n, features)
	for i := range n {
		for j := range features {
			s.X.Row(i)[j] = rng.Float64()
		}
		want = append(want, truth(s.X.Row(i)))
		s.Y = append(s.Y, want[i]+noise*rng.NormFloat64())
	}
	return s, want
}

func fitted(t *testing.T, s Samples, config LWLRConfig) *LWLR {
	t.Helper()
	m, err := FitLWLR(t.Context(), s, config)
	if err != nil {
		t.Fatal(err)
	}
	return m
}

func tuned(t *testing.T, s Samples, config LWLRConfig, how TuneConfig) (*LWLR, *Tuning) {
	t.Helper()
	tuning, err := TuneLWLR(t.Context(), s, config, how)
	if err != nil {
		t.Fatal(err)
	}
	return fitted(t, s, tuning.Config), tuning
}

func predicted(t *testing.T, m *LWLR, x Matrix, want Outputs) *Predictions {
	t.Helper()
	p, err := m.Predict(t.Context(), x, want)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func rmse(a, b []float64) float64 { return floats.Distance(a, b, 2) / math.Sqrt(float64(len(a))) }

func inside(p *Predictions, y []float64) (share float64) {
	for i, v := range y {
		if p.Lower[i] <= v && v <= p.Upper[i] {
			share += 1 / float64(len(y))
		}
	}
	return share
}

func ridgeOfTwo(x []float64) float64 { return math.Sin(4*x[2] + 3*x[5]) }

func TestALearnedMetricFindsTheFeaturesThatMatter(t *testing.T) {
	samples, _ := noisy(1, 500, 8, 0.1, ridgeOfTwo)
	queries, truth := noisy(2, 1000, 8, 0.1, ridgeOfTwo)
	m, tuning := tuned(t, samples, LWLRConfig{}, TuneConfig{LearnMetric: true})
	plain, _ := tuned(t, samples, LWLRConfig{}, TuneConfig{})
	p := predicted(t, m, queries.X, Outputs{Interval: 0.95})
	if got, without := rmse(p.Value, truth), rmse(predicted(t, plain, queries.X, Outputs{}).Value, truth); got > 0.08 || got > without/2 {
		t.Errorf("the error is %v, and %v without a metric", got, without)
	}
	if shares := m.Config().Metric.Importance(); shares[2] < shares[5] || shares[2]+shares[5] < 0.8 {
		t.Errorf("the importances are %v", shares)
	}
	if got := rmse(p.Value, queries.Y); math.Abs(tuning.RMSE/got-1) > 0.15 {
		t.Errorf("%v was promised, and the error is %v", tuning.RMSE, got)
	}
	if share := inside(p, queries.Y); share < 0.92 || share > 0.98 {
		t.Errorf("the intervals hold %v", share)
	}
}

func TestALinearMetricKeepsUnitsSlopesAndWindows(t *testing.T) {
	plane := func(x []float64) float64 { return 1 + 2*x[0] - 3*x[1] + 0.5*x[2] }
	samples, _ := noisy(3, 300, 3, 0.05, func(x []float64) float64 { return math.Sin(5*x[0]) + x[1] })
	later, _ := noisy(4, 200, 3, 0, plane)
	queries, want := noisy(5, 40, 3, 0, plane)
	for _, x := range []Matrix{samples.X, later.X, queries.X} {
		for i := range x.Rows {
			x.Row(i)[1] = 1e6 + 1000*x.Row(i)[1]
		}
	}
	_, tuning := tuned(t, samples.slice(0, 45), LWLRConfig{}, TuneConfig{LearnMetric: true}) // too few for a curved map
	m := fitted(t, samples, LWLRConfig{Metric: tuning.Config.Metric, Window: 200, Neighbors: 60})
	// Once the window holds only a plane, every linear metric must give that plane.
	for from := 0; from < 200; from += 25 {
		var err error
		if m, err = m.Add(t.Context(), later.slice(from, from+25)); err != nil {
			t.Fatal(err)
		}
	}
	stored, err := m.MarshalBinary()
	if err != nil {
		t.Fatal(err)
	}
	restored, err := UnmarshalLWLR(stored)
	if err != nil {
		t.Fatal(err)
	}
	for _, m := range []*LWLR{m, restored} {
		p := predicted(t, m, queries.X, Outputs{Slopes: true})
		agreeWithin(t, "values", p.Value, want, 1e-7)
		agreeWithin(t, "slopes", p.Slopes.Data, slices.Repeat([]float64{2, -0.003, 0.5}, 40), 1e-6)
	}
	if _, err := FitLWLR(t.Context(), uniformSamples(1, 50, 2), LWLRConfig{Metric: tuning.Config.Metric, Bandwidth: 1}); err == nil {
		t.Error("a metric of three features was used on two")
	}
}

// longTailed makes the first feature log-uniform, and the second its mirror image.
func longTailed(seed uint64, n int, noise float64, truth func(a, b float64) float64) (Samples, []float64) {
	return noisy(seed, n, 2, noise, func(x []float64) float64 {
		x[0], x[1] = math.Exp(4*x[0]), 100-math.Exp(4*x[1])
		return truth(x[0], x[1])
	})
}

func TestLongTailsAreLearnedAndSlopesKeepTheirUnits(t *testing.T) {
	truth := func(a, b float64) float64 { return math.Log(a) + 2*math.Log(100-b) }
	samples, _ := longTailed(1, 400, 0.05, truth)
	queries, want := longTailed(2, 300, 0, truth)
	m, _ := tuned(t, samples, LWLRConfig{}, TuneConfig{LearnMetric: true, Slopes: true})
	plain, _ := tuned(t, samples, LWLRConfig{}, TuneConfig{})
	stored, err := m.MarshalBinary()
	if err == nil {
		m, err = UnmarshalLWLR(stored)
	}
	if err != nil {
		t.Fatal(err)
	}
	p := predicted(t, m, queries.X, Outputs{Slopes: true})
	if got, without := rmse(p.Value, want), rmse(predicted(t, plain, queries.X, Outputs{}).Value, want); got > 0.7*without {
		t.Errorf("the error is %v, and %v with the features as given", got, without)
	}
	var ratios []float64
	for i := range queries.X.Rows {
		x, slopes := queries.X.Row(i), p.Slopes.Row(i)
		ratios = append(ratios, slopes[0]*x[0], slopes[1]*(x[1]-100)/2)
	}
	if off := rmse(ratios, slices.Repeat([]float64{1}, len(ratios))); off > 0.15 {
		t.Errorf("the slopes are off by a share of %v", off)
	}
}

func TestAPlaneInLongTailedFeaturesStaysAPlane(t *testing.T) {
	plane := func(a, b float64) float64 { return a - 2*b }
	samples, _ := longTailed(3, 200, 0.01, plane)
	queries, want := longTailed(4, 200, 0, plane)
	m, _ := tuned(t, samples, LWLRConfig{}, TuneConfig{LearnMetric: true})
	if got := rmse(predicted(t, m, queries.X, Outputs{}).Value, want); got > 0.005 {
		t.Errorf("the error is %v under a noise of 0.01", got)
	}
}

// spectra are mixtures of three peaks, of which the first is the target.
func spectra(seed uint64, n, columns int) Samples {
	amounts, y := noisy(seed, n, 3, 0, func(x []float64) float64 { return x[0] })
	s, rng := Samples{X: newMatrix(n, columns), Y: y}, rand.New(rand.NewPCG(seed, 8))
	for i := range n {
		for j := range columns {
			s.X.Row(i)[j] = 0.01 * rng.NormFloat64()
			for k, amount := range amounts.X.Row(i) {
				s.X.Row(i)[j] += amount * math.Exp(-math.Pow(5*float64(j)/float64(columns)-float64(k)-1.5, 2))
			}
		}
	}
	return s
}

func TestWideTablesAreProjected(t *testing.T) {
	samples, queries := spectra(1, 60, 2500), spectra(2, 50, 2500)
	for _, learn := range []bool{true, false} {
		m, _ := tuned(t, samples, LWLRConfig{}, TuneConfig{LearnMetric: learn})
		if got := rmse(predicted(t, m, queries.X, Outputs{}).Value, queries.Y); got > 0.05 || m.Config().Metric.Dimensions() > 20 {
			t.Errorf("the error is %v in %d dimensions", got, m.Config().Metric.Dimensions())
		}
	}
}

func TestNoiseIsNeverPromisedAway(t *testing.T) {
	nothing := func([]float64) float64 { return 0 }
	wide, _ := noisy(1, 100, 400, 1, nothing)
	once, _ := noisy(2, 150, 3, 1, nothing)
	thrice := Samples{X: Matrix{450, 3, slices.Repeat(once.X.Data, 3)}, Y: slices.Repeat(once.Y, 3)}
	for name, s := range map[string]Samples{"wide": wide, "copies": thrice} {
		for _, how := range []TuneConfig{{}, {LearnMetric: true}, {Validation: Forward}} {
			if name == "wide" && !how.LearnMetric {
				continue
			}
			if _, tuning := tuned(t, s, LWLRConfig{}, how); tuning.RMSE < 0.85*stat.StdDev(s.Y, nil) || tuning.OLSRMSE < 0.85*stat.StdDev(s.Y, nil) {
				t.Errorf("%s, %+v: a noise of 1 gives %v, and %v for OLS", name, how, tuning.RMSE, tuning.OLSRMSE)
			}
		}
	}
}

func TestNearCopiesAndReplicatesAreHeldOutTogether(t *testing.T) {
	truth := func(x []float64) float64 { return math.Sin(4*x[0]) + x[1] }
	samples, _ := noisy(1, 200, 3, 0.3, truth)
	queries, _ := noisy(2, 2000, 3, 0.3, truth)
	for name, shift := range map[string][2]float64{"copies": {0, 0}, "a second export": {1e-6, 1e-6}, "replicates": {0, 0.02}} {
		twice := Samples{X: Matrix{Rows: 400, Cols: 3, Data: slices.Repeat(samples.X.Data, 2)}, Y: slices.Repeat(samples.Y, 2)}
		floats.AddConst(shift[0], twice.X.Data[:600])
		floats.AddConst(shift[1], twice.Y[:200])
		m, tuning := tuned(t, twice, LWLRConfig{}, TuneConfig{LearnMetric: true})
		if got := rmse(predicted(t, m, queries.X, Outputs{}).Value, queries.Y); got > 0.35 || math.Abs(tuning.RMSE/got-1) > 0.15 {
			t.Errorf("%s: %v was promised, and the error is %v under a noise of 0.3", name, tuning.RMSE, got)
		}
	}
}

func TestRowsThatAreEqualByChanceAreNoCopies(t *testing.T) {
	// Within each of nine cells, the target is 0 or 1 more than the cell's own value, so the best error is 0.5.
	rng := rand.New(rand.NewPCG(1, 1))
	samples, _ := noisy(1, 600, 2, 0, func(x []float64) float64 {
		x[0], x[1] = math.Floor(3*x[0]), math.Floor(3*x[1])
		return 3*math.Mod(x[0]+x[1], 2) + float64(rng.IntN(2))
	})
	if _, tuning := tuned(t, samples, LWLRConfig{}, TuneConfig{}); math.Abs(tuning.RMSE-0.5) > 0.02 {
		t.Errorf("the promised error is %v", tuning.RMSE)
	}
}

func TestATunedModelHoldsFarQueriesNearItsSamples(t *testing.T) {
	line := Samples{X: Matrix{11, 1, []float64{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10}}, Y: []float64{0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20}}
	m, _ := tuned(t, line, LWLRConfig{Scale: ScaleNone}, TuneConfig{})
	p := predicted(t, m, Matrix{5, 1, []float64{10.5, 1000, -1e300, 5, math.Inf(1)}}, Outputs{Diagnostics: true})
	agreeWithin(t, "values", p.Value[:4], []float64{21, 22, -2, 10}, 1e-6)
	// Half a step beyond the samples is no further than a held-out one.
	if want := []Status{OK, Extrapolated, Extrapolated, OK, InvalidInput}; !slices.Equal(p.Status, want) || p.Distance[1] != 990 {
		t.Errorf("the statuses are %v, and the distances %v", p.Status, p.Distance)
	}
}

func TestTunedSlopesAreNotShrunk(t *testing.T) {
	for seed := range uint64(4) {
		samples, _ := noisy(seed, 400, 1+int(seed%2), 0.3, func(x []float64) float64 { return math.Sin(6 * x[0]) })
		m, _ := tuned(t, samples, LWLRConfig{}, TuneConfig{LearnMetric: true, Slopes: true})
		var got, want []float64
		for i, slopes := 0, predicted(t, m, samples.X, Outputs{Slopes: true}).Slopes; i < slopes.Rows; i++ {
			got, want = append(got, slopes.Row(i)[0]), append(want, 6*math.Cos(6*samples.X.Row(i)[0]))
		}
		if _, share := stat.LinearRegression(want, got, nil, true); share < 0.85 || share > 1.15 {
			t.Errorf("seed %d: the slopes are %v of the truth with %+v", seed, share, m.Config())
		}
	}
}

// The reference is geographically weighted regression as Fotheringham, Brunsdon and Charlton define it.
func TestNearIsGeographicallyWeightedRegression(t *testing.T) {
	samples, _ := noisy(1, 400, 4, 0.1, func(x []float64) float64 { return x[0] + 5*x[1]*x[2] - x[0]*x[3] })
	queries := samples.X.slice(0, 30)
	for _, c := range []struct {
		config LWLRConfig
		weight func(u float64) float64
	}{
		{LWLRConfig{Bandwidth: 0.1}, func(u float64) float64 { return math.Exp(-u * u / 2) }},
		{LWLRConfig{Bandwidth: 0.1, Kernel: WeightExponential}, func(u float64) float64 { return math.Exp(-u) }},
		{LWLRConfig{Neighbors: 50}, func(u float64) float64 { return math.Pow(max(1-u*u*u, 0), 3) }},
	} {
		c.config.Near, c.config.Scale = 2, ScaleNone
		var values, slopes []float64
		for q := range queries.Rows {
			query, distances := queries.Row(q), make([]float64, 400)
			for i := range distances {
				distances[i] = floats.Distance(samples.X.Row(i)[:2], query[:2], 2)
			}
			h := c.config.Bandwidth
			if h == 0 {
				h = slices.Sorted(slices.Values(distances))[c.config.Neighbors-1]
			}
			a, y := mat.NewDense(400, 3, nil), mat.NewVecDense(400, nil)
			for i, distance := range distances {
				root := math.Sqrt(c.weight(distance / h))
				a.SetRow(i, []float64{root, root * samples.X.Row(i)[2], root * samples.X.Row(i)[3]})
				y.SetVec(i, root*samples.Y[i])
			}
			var b mat.VecDense
			if err := b.SolveVec(a, y); err != nil {
				t.Fatal(err)
			}
			values, slopes = append(values, b.AtVec(0)+b.AtVec(1)*query[2]+b.AtVec(2)*query[3]), append(slopes, 0, 0, b.AtVec(1), b.AtVec(2))
		}
		m := fitted(t, samples, c.config)
		p := predicted(t, m, queries, Outputs{Slopes: true})
		agreeWithin(t, "values", p.Value, values, 1e-8)
		agreeWithin(t, "slopes", p.Slopes.Data, slopes, 1e-8)
		agreeWithin(t, "one query", predicted(t, m, queries.slice(0, 1), Outputs{}).Value, values[:1], 1e-8)
	}
	if _, tuning := tuned(t, samples, LWLRConfig{Near: 2}, TuneConfig{}); tuning.RMSE > 0.2 || tuning.Config.Metric != nil {
		t.Errorf("on a noise of 0.1: %+v", tuning)
	}
}

func TestOutliersDoNotChooseARobustWidth(t *testing.T) {
	for _, features := range []int{1, 3} {
		samples, truth := noisy(1, 400, features, 0.1, func(x []float64) float64 { return math.Sin(9 * x[0]) })
		for i := 0; i < 400; i += 25 {
			samples.Y[i] += 100
		}
		m, _ := tuned(t, samples, LWLRConfig{Robust: 3}, TuneConfig{LearnMetric: true})
		if got := rmse(predicted(t, m, samples.X, Outputs{}).Value, truth); !(got < 0.08) {
			t.Errorf("%d features: the error is %v with %+v", features, got, m.Config())
		}
	}
}

func TestARobustFitDropsASpikeInAFlatLine(t *testing.T) {
	samples, flat := noisy(1, 80, 1, 0, func([]float64) float64 { return 20 })
	samples.Y[7] = 500
	for rounds := 2; rounds <= 5; rounds++ {
		agreeWithin(t, "values", predicted(t, fitted(t, samples, LWLRConfig{Span: 0.3, Robust: rounds}), samples.X, Outputs{}).Value, flat, 1e-9)
	}
}

func TestWeightlessRowsDoNotChangeARobustFit(t *testing.T) {
	samples, _ := noisy(1, 200, 1, 0.1, func(x []float64) float64 { return x[0] })
	samples.Y[3] += 2
	samples.Weights = slices.Concat(slices.Repeat([]float64{1}, 80), make([]float64, 120))
	floats.AddConst(1000, samples.Y[80:])
	config, few := LWLRConfig{Scale: ScaleNone, Bandwidth: 0.1, Robust: 3}, samples.slice(0, 80)
	agreeWithin(t, "values", predicted(t, fitted(t, samples, config), few.X, Outputs{}).Value, predicted(t, fitted(t, few, config), few.X, Outputs{}).Value, 1e-8)
}

func TestRobustIntervalsHoldTheirShare(t *testing.T) {
	line := func(x []float64) float64 { return x[0] }
	samples, _ := noisy(1, 2000, 1, 1, line)
	queries, _ := noisy(2, 5000, 1, 1, line)
	if share := inside(predicted(t, fitted(t, samples, LWLRConfig{Span: 0.3, Robust: 3}), queries.X, Outputs{Interval: 0.95}), queries.Y); math.Abs(share-0.95) > 0.015 {
		t.Errorf("they hold %v", share)
	}
}

// expiring is a context that is cancelled at its n-th check.
type expiring struct {
	context.Context
	checks chan struct{}
}

func (e expiring) Err() error {
	select {
	case e.checks <- struct{}{}:
		return nil
	default:
		return context.Canceled
	}
}

func TestTuningCanBeCancelledAtAnyPoint(t *testing.T) {
	samples := spectra(1, 40, 50)
	for checks := 0; checks < 20_000; checks = checks*3/2 + 1 {
		_, err := TuneLWLR(expiring{t.Context(), make(chan struct{}, checks)}, samples, LWLRConfig{Robust: checks % 2}, TuneConfig{LearnMetric: true})
		if !errors.Is(err, context.Canceled) && (err != nil || checks < 100) {
			t.Fatalf("after %d checks: %v", checks, err)
		}
	}
}

func TestTuningCopesWithDegenerateTables(t *testing.T) {
	for seed := range uint64(60) {
		rng := rand.New(rand.NewPCG(seed, 9))
		n, features := []int{3, 4, 11, 40}[rng.IntN(4)], []int{1, 2, 5, 45}[rng.IntN(4)]
		s, _ := noisy(seed, n, features, float64(rng.IntN(2)), func(x []float64) float64 { return x[0] * float64(seed%2) })
		for i, levels := 0, float64(rng.IntN(4)); i < len(s.X.Data) && levels < 3; i++ {
			s.X.Data[i] = math.Floor(s.X.Data[i] * levels)
		}
		if rng.IntN(3) == 0 {
			s.Weights = slices.Concat([]float64{1, 1}, make([]float64, n-2))
		}
		how := TuneConfig{LearnMetric: true}
		if n > 10 && rng.IntN(2) == 0 {
			how.Validation = Forward
		}
		m, _ := tuned(t, s, LWLRConfig{Robust: rng.IntN(2)}, how)
		if p := predicted(t, m, s.X, Outputs{Slopes: true, Interval: 0.9}); math.IsNaN(p.Value[0]) && m.Config().Robust == 0 {
			t.Errorf("seed %d: %+v leaves a sample without an answer", seed, m.Config())
		}
	}
}
