package numerics

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"
)

func mustFitOLS(t testing.TB, samples Samples, config OLSConfig) *OLS {
	t.Helper()
	m, err := FitOLS(t.Context(), samples, config)
	if err != nil {
		t.Fatal(err)
	}
	return m
}

func mustPredictOLS(t testing.TB, m *OLS, queries Matrix) *Predictions {
	t.Helper()
	p, err := m.Predict(t.Context(), queries, Outputs{Slopes: true})
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func mustAddOLS(t testing.TB, m *OLS, samples Samples) *OLS {
	t.Helper()
	m, err := m.Add(t.Context(), samples)
	if err != nil {
		t.Fatal(err)
	}
	return m
}

func olsCoefficients(m *OLS) []float64 {
	intercept, slopes := m.Coefficients()
	return append([]float64{intercept}, slopes...)
}

func noisyPlane(rng *rand.Rand, rows, cols int) Samples {
	s := Samples{X: taperedRows(rng, rows, cols)}
	for i := range rows {
		s.Y = append(s.Y, 3+floats.Sum(s.X.Row(i))+rng.NormFloat64())
	}
	return s
}

// plainOLS returns the intercept and the slopes of least norm, from the SVD of the centred features.
func plainOLS(t *testing.T, s Samples, scale Scale) (coefficients []float64, rank int) {
	x := mat.NewDense(s.X.Rows, s.X.Cols, slices.Clone(s.X.Data))
	means, units := make([]float64, s.X.Cols), make([]float64, s.X.Cols)
	for j := range means {
		means[j], units[j] = stat.MeanStdDev(mat.Col(nil, j, x), nil)
		if scale == ScaleNone || units[j] == 0 {
			units[j] = 1
		}
	}
	x.Apply(func(_, j int, v float64) float64 { return (v - means[j]) / units[j] }, x)
	var svd mat.SVD
	if !svd.Factorize(x, mat.SVDThin) {
		t.Fatal("gonum failed")
	}
	var b mat.VecDense
	rank = svd.Rank(1e-10)
	svd.SolveVecTo(&b, mat.NewVecDense(len(s.Y), s.Y), rank)
	slopes := floats.DivTo(make([]float64, len(units)), b.RawVector().Data, units)
	return append([]float64{stat.Mean(s.Y, nil) - floats.Dot(slopes, means)}, slopes...), rank
}

func TestOLSMatchesTheSVD(t *testing.T) {
	underEveryVecSet(t, func(t *testing.T) {
		for seed := range 120 {
			rng := rand.New(rand.NewPCG(uint64(seed), 7))
			s := noisyPlane(rng, []int{2, 5, 40, 256, 700}[seed%5], 4+rng.IntN(9))
			collinear, constant, scale := rng.IntN(2) == 0, rng.IntN(2), []Scale{ScaleZ, ScaleNone}[rng.IntN(2)]
			for i := range s.X.Rows {
				row := s.X.Row(i)
				if collinear {
					row[3] = 100*row[0] - row[2]/3 + 5
				}
				if constant == 1 {
					row[1] = 7
				}
			}
			want, rank := plainOLS(t, s, scale)
			m := mustFitOLS(t, s, OLSConfig{Scale: scale})
			agreeWithin(t, fmt.Sprint("coefficients of seed ", seed), olsCoefficients(m), want, 1e-10)
			p := mustPredictOLS(t, m, s.X.slice(0, 1))
			agreeWithin(t, "slopes", p.Slopes.Data, want[1:], 1e-9)
			agreeWithin(t, "value", p.Value, []float64{want[0] + floats.Dot(want[1:], s.X.Row(0))}, 1e-9)
			if (p.Status[0] == RankDeficient) != (rank < s.X.Cols-constant) || constant == 1 && p.Slopes.Data[1] != 0 {
				t.Errorf("seed %d: rank %d gave %v and slopes %v", seed, rank, p.Status[0], p.Slopes.Data)
			}
		}
	})
}

func TestOLSStatuses(t *testing.T) {
	m := mustFitOLS(t, Samples{X: Matrix{3, 2, []float64{0, 0.1, 1, 0.1, 2, 0.1}}, Y: []float64{1, 3, 5}}, OLSConfig{})
	p := mustPredictOLS(t, m, Matrix{5, 2, []float64{2, 0.1, 3, 0.1, 1, 9, math.NaN(), 0.1, 1, math.Inf(1)}})
	agreeWithin(t, "values", p.Value[:3], []float64{5, 7, 3}, 1e-14)
	if !slices.Equal(p.Status, []Status{OK, Extrapolated, Extrapolated, InvalidInput, InvalidInput}) || !math.IsNaN(p.Value[4]) || !math.IsNaN(p.Slopes.Row(4)[0]) {
		t.Errorf("got %v", p)
	}
	flat := mustFitOLS(t, Samples{X: newMatrix(2, 1), Y: []float64{1, 3}}, OLSConfig{})
	agreeWithin(t, "coefficients of a constant feature", olsCoefficients(flat), []float64{2, 0}, 1e-15)
	agreeWithin(t, "coefficients once it varies", olsCoefficients(mustAddOLS(t, flat, Samples{X: Matrix{1, 1, []float64{2}}, Y: []float64{8}})), []float64{2, 3}, 1e-14)
}

func TestOLSIgnoresAnOffset(t *testing.T) {
	s := noisyPlane(rand.New(rand.NewPCG(1, 1)), 50, 3)
	for _, scale := range []Scale{ScaleZ, ScaleNone} {
		moved := Samples{X: withOffset(s.X, 1.75e9), Y: s.Y}
		got := mustPredictOLS(t, mustFitOLS(t, moved, OLSConfig{Scale: scale}), moved.X)
		agreeWithin(t, "values", got.Value, mustPredictOLS(t, mustFitOLS(t, s, OLSConfig{Scale: scale}), s.X).Value, 1e-13)
	}
}

func TestOLSAddEqualsOneFit(t *testing.T) {
	underEveryVecSet(t, func(t *testing.T) {
		for _, window := range []int{0, 30, 400} {
			rng := rand.New(rand.NewPCG(uint64(window), 2))
			s, end := noisyPlane(rng, 2000, 3), 50
			m := mustFitOLS(t, s.slice(0, end), OLSConfig{Window: window})
			for _, more := range []int{0, 1, 7, 600, 1, 29, 300} {
				before := mustPredictOLS(t, m, s.X)
				next := mustAddOLS(t, m, s.slice(end, end+more))
				if !reflect.DeepEqual(mustPredictOLS(t, m, s.X), before) {
					t.Fatal("Add changed the older model")
				}
				m, end = next, end+more
				counted := s.slice(0, end)
				if window > 0 {
					counted = s.slice(max(end-window, 0), end)
				}
				want, _ := plainOLS(t, counted, ScaleZ)
				agreeWithin(t, "coefficients", olsCoefficients(m), want, 1e-12)
				if m.Samples() != len(counted.Y) || !slices.Equal(mustPredictOLS(t, m, s.X).Status, mustPredictOLS(t, mustFitOLS(t, counted, OLSConfig{}), s.X).Status) {
					t.Fatalf("window %d: wrong count or statuses after %d samples", window, end)
				}
			}
		}
	})
}

func TestOLSWindowForgetsEntirely(t *testing.T) {
	s := noisyPlane(rand.New(rand.NewPCG(3, 3)), 20, 2)
	wild := Samples{X: withOffset(s.X, 1e14), Y: slices.Repeat([]float64{1e20}, 20)}
	want, _ := plainOLS(t, s, ScaleZ)
	agreeWithin(t, "coefficients", olsCoefficients(mustAddOLS(t, mustFitOLS(t, wild, OLSConfig{Window: 20}), s)), want, 1e-13)
}

func TestOLSSurvivesStorage(t *testing.T) {
	s := noisyPlane(rand.New(rand.NewPCG(4, 4)), 1000, 3)
	for _, window := range []int{0, 10} {
		m := mustFitOLS(t, s, OLSConfig{Window: window})
		data, err := m.MarshalBinary()
		if err != nil || len(data) > 1000 {
			t.Fatalf("%d bytes, %v", len(data), err)
		}
		back, err := UnmarshalOLS(data)
		if err != nil {
			t.Fatal(err)
		}
		more := s.slice(0, 3)
		if !reflect.DeepEqual(back, m) || !reflect.DeepEqual(mustAddOLS(t, back, more), mustAddOLS(t, m, more)) {
			t.Errorf("window %d: the model changed", window)
		}
		checkDamageIsRefused(t, data, &OLSConfig{}, UnmarshalOLS)
	}
}

func TestOLSRefusesBadInput(t *testing.T) {
	s := Samples{X: Matrix{3, 1, []float64{0, 1, 2}}, Y: []float64{1, 3, 5}}
	m := mustFitOLS(t, s, OLSConfig{})
	fit := func(s Samples, c OLSConfig) error { _, err := FitOLS(t.Context(), s, c); return err }
	add := func(s Samples) error { _, err := m.Add(t.Context(), s); return err }
	for want, err := range map[string]error{
		"too few samples":       fit(s.slice(0, 1), OLSConfig{}),
		"window is 1":           fit(s, OLSConfig{Window: 1}),
		"unknown scale":         fit(s, OLSConfig{Scale: "unit"}),
		"at most 2000 features": fit(Samples{X: newMatrix(2, 2001), Y: []float64{0, 1}}, OLSConfig{}),
		"has 1 features":        add(Samples{X: newMatrix(1, 2), Y: []float64{0}}),
		"must be finite":        add(Samples{X: newMatrix(1, 1), Y: []float64{math.NaN()}}),
		"too widely":            add(Samples{X: newMatrix(1, 1), Y: []float64{1e300}}),
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	_, fitErr := FitOLS(ended, s, OLSConfig{})
	_, predictErr := m.Predict(ended, s.X, Outputs{})
	if !errors.Is(fitErr, context.Canceled) || !errors.Is(predictErr, context.Canceled) {
		t.Errorf("an ended context gave %v and %v", fitErr, predictErr)
	}
}

func BenchmarkOLS(b *testing.B) {
	s := noisyPlane(rand.New(rand.NewPCG(1, 1)), 1_000_000, 8)
	all, windowed, one := mustFitOLS(b, s, OLSConfig{}), mustFitOLS(b, s, OLSConfig{Window: 2000}), s.slice(0, 1)
	run := func(name string, work func(*testing.B)) {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				work(b)
			}
		})
	}
	run("fit", func(b *testing.B) { mustFitOLS(b, s, OLSConfig{}) })
	run("predict", func(b *testing.B) { mustPredictOLS(b, all, s.X) })
	run("add", func(b *testing.B) { mustAddOLS(b, all, one) })
	run("add to a window", func(b *testing.B) { mustAddOLS(b, windowed, one) })
}

// R: predict(lm(y ~ x, weights = w), data.frame(x = 6), se.fit = TRUE, interval = "prediction", weights = 2)
func TestWeightedOLSMatchesR(t *testing.T) {
	samples := Samples{X: oneFeature(1, 2, 3, 4, 5, 9), Y: []float64{1.1, 1.9, 3.4, 3.8, 5.3, -50}, Weights: []float64{1, 2, 3, 2, 2, 0}}
	for _, window := range []int{0, 6} {
		m, err := mustFitOLS(t, samples.slice(0, 3), OLSConfig{Window: window}).Add(t.Context(), samples.slice(3, 6))
		if err != nil {
			t.Fatal(err)
		}
		stored, _ := m.MarshalBinary()
		if m, err = UnmarshalOLS(stored); err != nil {
			t.Fatal(err)
		}
		p, err := m.Predict(t.Context(), oneFeature(6), Outputs{Interval: 0.95})
		if err != nil {
			t.Fatal(err)
		}
		agreeWithin(t, "fit", append([]float64{p.Value[0], p.Lower[0], p.Upper[0], p.StdError[0], m.Summary().RSquared}, m.Summary().StdErrors...),
			[]float64{6.22692307692, 4.75468296741, 7.69916318644, 0.341993036982, 0.9663035882, 0.383172507211, 0.111545829406}, 1e-9)
	}
}
