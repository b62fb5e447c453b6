package numerics

import (
	"bytes"
	"math"
	"runtime"
	"slices"
	"testing"

	"gonum.org/v1/gonum/stat"
)

var withLevels = TuneConfig{LearnMetric: true, Categories: []bool{false, true}}

// traffic has an hour, a day in a shuffled code, and four features that mean nothing. Weekdays peak twice, and weekends once.
func traffic(seed uint64, n int, noise float64) (Samples, []float64) {
	return noisy(seed, n, 6, noise, func(x []float64) float64 {
		x[0], x[1] = 24*x[0], math.Floor(7*x[1])
		peak := func(hour, width float64) float64 { return math.Exp((x[0] - hour) * (hour - x[0]) / (width * width)) }
		if x[1] == 1 || x[1] == 4 {
			return peak(13, 3.4)
		}
		return peak(8, 1.7) + peak(17, 1.7)
	})
}

func fileOf(t *testing.T, m *LWLR) []byte {
	t.Helper()
	file, err := m.MarshalBinary()
	if err != nil {
		t.Fatal(err)
	}
	return file
}

func TestAMapLearnsLevelsThatDifferOnlyInHowAFeatureActs(t *testing.T) {
	samples, _ := traffic(1, 4500, 0.1)
	queries, truth := traffic(2, 2000, 0.1)
	m, tuning := tuned(t, samples, LWLRConfig{}, withLevels)
	p := predicted(t, m, queries.X, Outputs{Interval: 0.9})
	if got := rmse(p.Value, truth); !m.Config().Metric.Curved() || got > 0.04 {
		t.Errorf("the error from the truth is %v with %+v", got, m.Config())
	}
	if got, share := rmse(p.Value, queries.Y), inside(p, queries.Y); math.Abs(tuning.RMSE/got-1) > 0.1 || math.Abs(share-0.9) > 0.03 {
		t.Errorf("%v was promised, the error is %v, and the intervals hold %v", tuning.RMSE, got, share)
	}
	if shares := m.Config().Metric.Importance(); shares[0]+shares[1] < 0.8 {
		t.Errorf("the importances are %v", shares)
	}
	restored, err := UnmarshalLWLR(fileOf(t, m))
	if err != nil {
		t.Fatal(err)
	}
	agreeWithin(t, "restored bounds", predicted(t, restored, queries.X, Outputs{Interval: 0.9}).Upper, p.Upper, 1e-9)
}

func TestAMapIsTheSameOnAnyNumberOfCores(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	samples, _ := traffic(1, 400, 0.1)
	one, _ := tuned(t, samples, LWLRConfig{}, withLevels)
	runtime.GOMAXPROCS(5)
	if five, _ := tuned(t, samples, LWLRConfig{}, withLevels); !one.Config().Metric.Curved() || !bytes.Equal(fileOf(t, one), fileOf(t, five)) {
		t.Errorf("one core gives %+v, and five give %+v", one.Config(), five.Config())
	}
}

func TestAWindowOfLiveSamplesMovesAMapsAnswers(t *testing.T) {
	samples, _ := traffic(1, 600, 0.05)
	later, _ := traffic(2, 600, 0.05)
	queries, truth := traffic(3, 500, 0)
	for _, y := range [][]float64{later.Y, truth} {
		for i := range y {
			y[i] = 5 + 1.3*y[i]
		}
	}
	m, _ := tuned(t, samples, LWLRConfig{Window: 600}, withLevels)
	for from := 0; from < 600; from += 50 {
		var err error
		if m, err = m.Add(t.Context(), later.slice(from, from+50)); err != nil {
			t.Fatal(err)
		}
	}
	if got := rmse(predicted(t, m, queries.X, Outputs{}).Value, truth); !m.Config().Metric.Curved() || got > 0.07 {
		t.Errorf("the error is %v with %+v", got, m.Config())
	}
}

func TestATunedLineCarriesOnJustPastItsSamples(t *testing.T) {
	for seed := range uint64(30) { // some of which choose a narrow width by chance
		samples, _ := noisy(seed, 100, 1, 1, func(x []float64) float64 { return 200 * x[0] })
		m, _ := tuned(t, samples, LWLRConfig{}, TuneConfig{})
		if got := predicted(t, m, Matrix{2, 1, []float64{-0.05, 1.05}}, Outputs{}).Value; rmse(got, []float64{-10, 210}) > 3.5 {
			t.Errorf("seed %d: %v with %+v", seed, got, m.Config())
		}
	}
}

func TestRepeatedFeaturesLeaveOnlyTunedSlopesInDoubt(t *testing.T) {
	samples, _ := noisy(1, 300, 3, 0, func(x []float64) float64 {
		x[2] = x[0] + x[1]
		return x[0] * x[1]
	})
	m, _ := tuned(t, samples, LWLRConfig{}, TuneConfig{KeepRidge: true})
	if p := predicted(t, m, samples.X, Outputs{}); slices.Contains(p.Status, RankDeficient) {
		t.Errorf("without slopes, the statuses are %v", p.Status)
	}
	if p := predicted(t, m, samples.X, Outputs{Slopes: true}); !slices.Contains(p.Status, RankDeficient) {
		t.Errorf("with slopes, the statuses are %v", p.Status)
	}
}

func TestTuningFitsATrendAlongTheNearFeatures(t *testing.T) {
	field := func(x []float64) float64 { return 25*math.Sin(9*x[0])*math.Cos(6*x[1]) + 10*x[2] }
	samples, _ := noisy(1, 300, 3, 1, field)
	m, _ := tuned(t, samples, LWLRConfig{Near: 2}, TuneConfig{Slopes: true})
	var slopes []float64
	for i, all := 0, predicted(t, m, samples.X, Outputs{Slopes: true}).Slopes; i < all.Rows; i++ {
		slopes = append(slopes, all.Row(i)[2])
	}
	if mean := stat.Mean(slopes, nil); !m.Config().Trend || math.Abs(mean-10) > 1 {
		t.Errorf("the mean slope is %v with %+v", mean, m.Config())
	}
	// A trend would share the slope of a feature that is in both roles.
	samples, _ = noisy(1, 300, 3, 1, func(x []float64) float64 {
		x[2] = x[0]
		return field(x)
	})
	if m, _ := tuned(t, samples, LWLRConfig{Near: 2}, TuneConfig{}); m.Config().Trend {
		t.Error("a near feature is fitted twice")
	}
}

func TestLiveSamplesTeachAMapANewOperatingPoint(t *testing.T) {
	at := func(seed uint64, n int, shift float64) (Samples, []float64) {
		return noisy(seed, n, 4, 0.1, func(x []float64) float64 {
			x[0] += shift
			return 3*min(x[0], 1) - max(x[0]-1, 0) + math.Sin(9*x[1]) + 2*math.Abs(x[2]-0.5)
		})
	}
	samples, _ := at(1, 4100, 0)
	later, _ := at(2, 500, 1.3)
	m, _ := tuned(t, samples, LWLRConfig{}, TuneConfig{LearnMetric: true})
	m, err := m.Add(t.Context(), later)
	if err != nil {
		t.Fatal(err)
	}
	for _, shift := range []float64{0, 1.3} {
		queries, truth := at(3, 500, shift)
		if got := rmse(predicted(t, m, queries.X, Outputs{}).Value, truth); !m.Config().Metric.Curved() || got > 0.06 {
			t.Errorf("at %v the error is %v with %+v", shift, got, m.Config())
		}
	}
}

func TestTunedIntervalsCountRowsByTheirWeight(t *testing.T) {
	line := func(x []float64) float64 { return x[0] }
	samples, _ := noisy(1, 1500, 1, 0.1, line)
	rough, _ := noisy(1, 1500, 1, 3, line)
	samples.Weights = slices.Repeat([]float64{1, 1, 0.001}, 500)
	for i := 2; i < 1500; i += 3 {
		samples.Y[i] = rough.Y[i]
	}
	queries, _ := noisy(2, 2000, 1, 0.1, line)
	m, _ := tuned(t, samples, LWLRConfig{}, TuneConfig{})
	if share := inside(predicted(t, m, queries.X, Outputs{Interval: 0.8}), queries.Y); math.Abs(share-0.8) > 0.1 {
		t.Errorf("the intervals hold %v", share)
	}
}
