package numerics

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/stat/distuv"
)

func shareWith(p *Predictions, status Status) (share float64) {
	for _, s := range p.Status {
		if s == status {
			share += 1 / float64(len(p.Status))
		}
	}
	return share
}

func shareBelow(y, bounds []float64) (share float64) {
	for i, v := range y {
		if v < bounds[i] {
			share += 1 / float64(len(y))
		}
	}
	return share
}

func wantBetween(t *testing.T, what string, got, least, most float64) {
	t.Helper()
	if !(got >= least && got <= most) {
		t.Errorf("%s is %.4g, want %v to %v", what, got, least, most)
	}
}

func points(x ...float64) Matrix { return Matrix{Rows: len(x), Cols: 1, Data: x} }

func stored(t *testing.T, m *LWLR) *LWLR {
	t.Helper()
	file, err := m.MarshalBinary()
	if err == nil {
		m, err = UnmarshalLWLR(file)
	}
	if err != nil {
		t.Fatal(err)
	}
	return m
}

func TestAGapGetsTameAnswersUntilSamplesFillIt(t *testing.T) {
	wave := func(x []float64) float64 { return math.Sin(200 * x[0]) }
	all, _ := noisy(1, 3000, 1, 0.05, wave)
	var ends, middle Samples
	for i, x := range all.X.Data {
		s := &ends
		if x > 0.1 && x < 0.9 {
			s = &middle
		}
		s.X, s.Y = points(append(s.X.Data, x)...), append(s.Y, all.Y[i])
	}
	queries := points(0.2, 0.35, 0.5, 0.8, -0.05, 1.09, 1e300)
	for _, kernel := range []Weighting{WeightGaussian, WeightTricube, WeightSharp} {
		m, _ := tuned(t, ends, LWLRConfig{Kernel: kernel}, TuneConfig{})
		p := predicted(t, stored(t, m), queries, Outputs{Interval: 0.9, Slopes: true, Diagnostics: true})
		for i, value := range p.Value {
			if !(math.Abs(value) < 2 && p.Lower[i] < value && p.Upper[i] > value && p.Upper[i]-p.Lower[i] < 20) || math.IsNaN(p.Slopes.Data[i]) || p.Status[i] != Extrapolated {
				t.Errorf("%s at %v: %v in [%v, %v], %v", kernel, queries.Data[i], value, p.Lower[i], p.Upper[i], p.Status[i])
			}
		}
		wantBetween(t, "the distance in the middle of the gap, in deviations", p.Distance[2], 0.85, 0.95)
		filled, err := m.Add(t.Context(), middle)
		if err != nil {
			t.Fatal(err)
		}
		p = predicted(t, filled, queries.slice(0, 4), Outputs{})
		for i, value := range p.Value {
			if math.Abs(value-wave(queries.Row(i))) > 0.2 || p.Status[i] != OK {
				t.Errorf("%s at %v, after samples there: %v, %v", kernel, queries.Data[i], value, p.Status[i])
			}
		}
	}
}

func TestPointsBetweenReplicatedDosesAreOK(t *testing.T) {
	s, _ := noisy(2, 60, 1, 0.1, func([]float64) float64 { return 0 })
	for i := range s.Y {
		s.X.Data[i] = float64(i % 6)
		s.Y[i] += math.Sqrt(s.X.Data[i])
	}
	m, _ := tuned(t, s, LWLRConfig{}, TuneConfig{})
	wantBetween(t, "the share that is extrapolated", shareWith(predicted(t, m, points(0.5, 2, 2.5, 4.7), Outputs{}), Extrapolated), 0, 0)
}

func TestExtrapolatedIsRareButSureForAWildSensor(t *testing.T) {
	const features = 12
	s, _ := noisy(3, 1300, features, 0.1, func(x []float64) float64 { return math.Sin(3*x[0]) + x[1] })
	for i := range s.X.Rows {
		for j := 2; j < features; j++ {
			s.X.Row(i)[j] = distuv.UnitNormal.Quantile(s.X.Row(i)[j])
		}
	}
	m, _ := tuned(t, s.slice(0, 300), LWLRConfig{}, TuneConfig{LearnMetric: true})
	queries := s.X.slice(300, 1300)
	wantBetween(t, "the share of ordinary rows", shareWith(predicted(t, m, queries, Outputs{}), Extrapolated), 0, 0.03)
	for name, spoil := range map[string]func(x []float64){
		"a sensor that matters": func(x []float64) { x[0] = 3 },
		"one that does not":     func(x []float64) { x[5] = -8 },
	} {
		wild := withOffset(queries, 0)
		for i := range wild.Rows {
			spoil(wild.Row(i))
		}
		p := predicted(t, m, wild, Outputs{})
		wantBetween(t, "the share with "+name, shareWith(p, Extrapolated), 0.99, 1.01)
		wantBetween(t, "the greatest answer with "+name, slices.Max(p.Value), 0, 3)
	}
}

func TestValuesThatNeverCameTogetherAreExtrapolated(t *testing.T) {
	s, _ := noisy(10, 1000, 3, 0.05, func(x []float64) float64 { return math.Sin(20 * x[0]) })
	for i := range s.X.Rows { // the last sensor follows the one before it, and neither matters
		s.X.Row(i)[2] = s.X.Row(i)[1] + 0.01*s.X.Row(i)[2]
	}
	m, _ := tuned(t, s, LWLRConfig{}, TuneConfig{LearnMetric: true})
	p := predicted(t, m, Matrix{Rows: 2, Cols: 3, Data: []float64{0.5, 0.1, 0.105, 0.5, 0.1, 0.9}}, Outputs{})
	if !slices.Equal(p.Status, []Status{OK, Extrapolated}) || !(math.Abs(p.Value[1]) < 2) {
		t.Errorf("got %v, %v", p.Value, p.Status)
	}
}

// skewed has a mean that grows with x, times lognormal noise.
func skewed(seed uint64, n int) Samples {
	rng := rand.New(rand.NewPCG(seed, 1))
	s, _ := noisy(seed, n, 1, 0, func(x []float64) float64 { return (1 + 4*x[0]) * math.Exp(0.7*rng.NormFloat64()) })
	return s
}

func TestEachTailHoldsItsShare(t *testing.T) {
	m, _ := tuned(t, skewed(4, 3000), LWLRConfig{Window: 3000}, TuneConfig{})
	later, err := m.Add(t.Context(), skewed(5, 3000))
	if err != nil {
		t.Fatal(err)
	}
	test := skewed(6, 4000)
	for name, m := range map[string]*LWLR{"fitted": m, "after a window of live samples": stored(t, later)} {
		p := predicted(t, m, test.X, Outputs{Interval: 0.9})
		wantBetween(t, name+": the share below", shareBelow(test.Y, p.Lower), 0.025, 0.075)
		wantBetween(t, name+": the share above", 1-shareBelow(test.Y, p.Upper), 0.025, 0.075)
		wantBetween(t, name+": the least bound", slices.Min(p.Lower), 0, 1)
	}
}

func TestIntervalsFollowTheNoiseOfLiveSamples(t *testing.T) {
	curve := func(x []float64) float64 { return math.Sin(5 * x[0]) }
	quiet, _ := noisy(7, 1500, 1, 0.1, curve)
	loud, _ := noisy(8, 3500, 1, 0.5, curve)
	m, _ := tuned(t, quiet, LWLRConfig{Window: 1500}, TuneConfig{})
	m, err := m.Add(t.Context(), loud.slice(0, 1500))
	if err != nil {
		t.Fatal(err)
	}
	test := loud.slice(1500, 3500)
	wantBetween(t, "the share inside", inside(predicted(t, m, test.X, Outputs{Interval: 0.9}), test.Y), 0.83, 0.94)
}

func TestQuantilesMatchTheTruthAndNeverCross(t *testing.T) {
	s, queries := skewed(9, 4000), points(0.15, 0.3, 0.5, 0.7, 0.85)
	shares := []float64{1e-6, 0.1, 0.5, 0.501, 0.9, 1 - 1e-6}
	own, _ := tuned(t, s, LWLRConfig{}, TuneConfig{})
	given := fitted(t, s, LWLRConfig{Span: 0.4, HoldOut: LeaveOneOut})
	for _, m := range []*LWLR{own, given, stored(t, given)} {
		p, err := m.PredictQuantiles(t.Context(), queries, Outputs{}, shares)
		if err != nil {
			t.Fatal(err)
		}
		for k, share := range shares {
			for i, x := range queries.Data {
				if k > 0 && !(p.Quantiles[k][i] >= p.Quantiles[k-1][i]) {
					t.Errorf("at %v, the quantile %v is below the one before", x, share)
				} else if k > 0 && k < len(shares)-1 {
					wantBetween(t, "a quantile over the true one", p.Quantiles[k][i]/((1+4*x)*math.Exp(0.7*distuv.UnitNormal.Quantile(share))), 0.75, 1.25)
				}
			}
		}
	}
	plain := fitted(t, s, LWLRConfig{Span: 0.4})
	both, err := given.PredictQuantiles(t.Context(), queries, Outputs{Interval: 0.9}, shares)
	if want := predicted(t, plain, queries, Outputs{Interval: 0.9}); err != nil || !slices.Equal(both.Value, want.Value) || !slices.Equal(both.Lower, want.Lower) {
		t.Errorf("quantiles change the numbers of a given width: %v", err)
	}
	if _, err := plain.PredictQuantiles(t.Context(), queries, Outputs{}, shares); err == nil {
		t.Error("a fit that held out nothing gives quantiles")
	}
	for _, bad := range [][]float64{{0}, {1}, {math.NaN()}, {0.5, 0.5}} {
		if _, err := own.PredictQuantiles(t.Context(), queries, Outputs{}, bad); err == nil {
			t.Errorf("the shares %v pass", bad)
		}
	}
}
