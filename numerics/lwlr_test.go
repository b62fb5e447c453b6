package numerics

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
)

func oneFeature(x ...float64) Matrix { return Matrix{Rows: len(x), Cols: 1, Data: x} }

func mustFitLWLR(t testing.TB, samples Samples, config LWLRConfig) *LWLR {
	t.Helper()
	m, err := FitLWLR(t.Context(), samples, config)
	if err != nil {
		t.Fatal(err)
	}
	return m
}

func mustPredict(t testing.TB, m *LWLR, queries Matrix, want Outputs) *Predictions {
	t.Helper()
	p, err := m.Predict(t.Context(), queries, want)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func TestLWLRWorkedCases(t *testing.T) {
	nan := math.NaN()
	line := Samples{X: oneFeature(0, 1, 2, 3), Y: []float64{1, 4, 7, 10}}
	for name, c := range map[string]struct {
		samples       Samples
		config        LWLRConfig
		queries       Matrix
		value, slopes []float64
		status        []Status
	}{
		"a line is reproduced inside and outside": {
			line, LWLRConfig{Bandwidth: 2}, oneFeature(1.5, -4, nan, math.Inf(1), 1e300),
			[]float64{5.5, -11, nan, nan, nan}, []float64{3, 3, nan, nan, nan},
			[]Status{OK, Extrapolated, InvalidInput, InvalidInput, NoSupport},
		},
		"support ends at a weight of 1e-300": {
			line, LWLRConfig{Bandwidth: 0.01}, oneFeature(3.371, 3.372),
			[]float64{10, nan}, []float64{0, nan}, []Status{RankDeficient, NoSupport},
		},
		"tiny weights are as good as large ones": {
			line, LWLRConfig{Bandwidth: 0.0136}, oneFeature(1.5), []float64{5.5}, []float64{3}, []Status{OK},
		},
		"the edge of a compact kernel has no weight": {
			line, LWLRConfig{Bandwidth: 0.5, Kernel: WeightTricube}, oneFeature(0.5, 1),
			[]float64{nan, 4}, []float64{nan, 0}, []Status{NoSupport, RankDeficient},
		},
		"ridge shrinks the slope by variance over variance plus ridge": {
			line, LWLRConfig{Bandwidth: 1e9, Ridge: 1.25}, oneFeature(2.5), []float64{7}, []float64{1.5}, []Status{OK},
		},
		"a parabola is reproduced": {
			Samples{X: line.X, Y: []float64{0, 1, 4, 9}}, LWLRConfig{Bandwidth: 1, Degree: Quadratic}, oneFeature(2.5),
			[]float64{6.25}, []float64{5}, []Status{OK},
		},
		"a window keeps the newest": {
			Samples{X: line.X, Y: []float64{50, 60, 7, 10}}, LWLRConfig{Bandwidth: 2, Window: 2}, oneFeature(1),
			[]float64{4}, []float64{3}, []Status{Extrapolated},
		},
		"collinear features share the slope with the least norm": {
			Samples{X: Matrix{3, 2, []float64{0, 0, 1, 2, 2, 4}}, Y: []float64{0, 5, 10}}, LWLRConfig{Bandwidth: 3},
			Matrix{1, 2, []float64{1, 1}}, []float64{3}, []float64{1, 2}, []Status{RankDeficient},
		},
		"a constant feature has no slope and costs no rank": {
			Samples{X: Matrix{3, 2, []float64{7, 0, 7, 1, 7, 2}}, Y: []float64{0, 5, 10}}, LWLRConfig{Bandwidth: 3},
			Matrix{1, 2, []float64{7, 0.5}}, []float64{2.5}, []float64{0, 5}, []Status{OK},
		},
	} {
		t.Run(name, func(t *testing.T) {
			c.config.Scale = ScaleNone
			underEveryVecSet(t, func(t *testing.T) {
				got := mustPredict(t, mustFitLWLR(t, c.samples, c.config), c.queries, Outputs{Slopes: true})
				want := &Predictions{Value: c.value, Status: c.status, Slopes: Matrix{c.queries.Rows, c.queries.Cols, c.slopes}}
				if diff := cmp.Diff(want, got, cmpopts.EquateNaNs(), cmpopts.EquateApprox(0, 1e-10)); diff != "" {
					t.Error(diff)
				}
			})
		})
	}
}

func TestLWLRRefusesBadInput(t *testing.T) {
	good := Samples{X: oneFeature(0, 1, 2), Y: []float64{1, 2, 3}}
	for want, c := range map[string]struct {
		samples Samples
		config  LWLRConfig
	}{
		"bandwidth is -1":  {good, LWLRConfig{Bandwidth: -1}},
		"bandwidth is NaN": {good, LWLRConfig{Bandwidth: math.NaN()}},
		"unknown kernel":   {good, LWLRConfig{Bandwidth: 1, Kernel: "box"}},
		"unknown degree":   {good, LWLRConfig{Bandwidth: 1, Degree: "cubic"}},
		"ridge is -1":      {good, LWLRConfig{Bandwidth: 1, Ridge: -1}},
		"too few samples":  {Samples{X: oneFeature(1), Y: []float64{1}}, LWLRConfig{Bandwidth: 1}},
		"have 1 targets":   {Samples{X: good.X, Y: []float64{1}}, LWLRConfig{Bandwidth: 1}},
		"sample 2 has":     {Samples{X: oneFeature(0, math.NaN(), 2), Y: good.Y}, LWLRConfig{Bandwidth: 1}},
		"limit is 2000":    {Samples{X: newMatrix(3, 70), Y: good.Y}, LWLRConfig{Bandwidth: 1, Degree: Quadratic}},
	} {
		if _, err := FitLWLR(t.Context(), c.samples, c.config); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got the error %v, want one with %q", err, want)
		}
	}
}

func TestLWLRSurvivesStorage(t *testing.T) {
	samples := uniformSamples(1, 100, 3)
	m := mustFitLWLR(t, samples, LWLRConfig{Bandwidth: 1, Degree: Quadratic, Ridge: 0.1, Window: 90})
	data, err := m.MarshalBinary()
	if err != nil {
		t.Fatal(err)
	}
	restored, err := UnmarshalLWLR(data)
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(mustPredict(t, m, samples.X, Outputs{}), mustPredict(t, restored, samples.X, Outputs{})); diff != "" {
		t.Error(diff)
	}
	for cut := range data {
		if _, err := UnmarshalLWLR(data[:cut]); err == nil {
			t.Fatalf("a model cut to %d bytes was accepted", cut)
		}
	}
}

func TestLWLRStopsWithItsContext(t *testing.T) {
	m := mustFitLWLR(t, Samples{X: oneFeature(0, 1), Y: []float64{0, 1}}, LWLRConfig{Bandwidth: 1})
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := m.Predict(ctx, oneFeature(0.5), Outputs{}); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, want the context's error", err)
	}
}

func TestRobustRoundsIgnoreOutliers(t *testing.T) {
	rng := rand.New(rand.NewPCG(2, 9))
	samples := Samples{X: newMatrix(400, 1), Y: make([]float64, 400)}
	for i := range samples.Y {
		samples.X.Data[i], samples.Y[i] = float64(i), float64(i)+0.1*rng.NormFloat64()
		if i%25 == 7 {
			samples.Y[i] += 1000
		}
	}
	stored, _ := mustFitLWLR(t, samples, LWLRConfig{Span: 0.3, Robust: 3}).MarshalBinary()
	m, err := UnmarshalLWLR(stored)
	if err != nil {
		t.Fatal(err)
	}
	agreeWithin(t, "line", mustPredict(t, m, samples.X, Outputs{}).Value, samples.X.Data, 0.1/400)
	if _, err := m.Add(t.Context(), samples); err == nil {
		t.Error("a robust model took more samples")
	}
}

func TestAddRefusesASampleThatOverflowsWhenScaled(t *testing.T) {
	first, far := uniformSamples(1, 50, 2), Samples{X: Matrix{Rows: 2, Cols: 2, Data: []float64{0, 0, 0, 1.7e308}}, Y: []float64{1, 2}}
	_, err := mustFitLWLR(t, first, LWLRConfig{Bandwidth: 1}).Add(t.Context(), far)
	if want := "sample 2 has 1.7e+308 as feature 2"; err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want %q", err, want)
	}
	for _, window := range []int{0, 30} {
		line, err := FitOLS(t.Context(), first, OLSConfig{Window: window})
		if err != nil {
			t.Fatal(err)
		}
		if _, err := line.Add(t.Context(), far); err == nil {
			t.Errorf("OLS with the window %d took it", window)
		}
	}
}

func TestTuneLWLRChangesOnlyWhatItChooses(t *testing.T) {
	samples := uniformSamples(1, 200, 2)
	got, err := TuneLWLR(t.Context(), samples, LWLRConfig{Kernel: WeightTricube, Degree: Linear, Ridge: 0.0123, Window: 150}, TuneConfig{Validation: Forward, KeepRidge: true})
	if err != nil {
		t.Fatal(err)
	}
	// Forward validation holds out the last four of five blocks.
	want := LWLRConfig{Kernel: WeightTricube, Degree: Linear, Ridge: 0.0123, Window: 150, Neighbors: max(got.Config.Neighbors, 2), Clamp: true, HoldOut: Forward, Noise: got.RMSE}
	if got.Config != want || got.Rows != 160 || !(got.RMSE < got.OLSRMSE) {
		t.Errorf("got %+v", got)
	}
	for want, c := range map[string]struct {
		config LWLRConfig
		how    TuneConfig
	}{
		"chooses the width":  {config: LWLRConfig{Span: 0.5}},
		"unknown kernel":     {config: LWLRConfig{Kernel: "box"}},
		"unknown validation": {how: TuneConfig{Validation: "random"}},
	} {
		if _, err := TuneLWLR(t.Context(), samples, c.config, c.how); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got the error %v, want one with %q", err, want)
		}
	}
}
