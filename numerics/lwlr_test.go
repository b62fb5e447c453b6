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
			for _, got := range predictOnEverySet(t, mustFitLWLR(t, c.samples, c.config), c.queries, Outputs{Slopes: true}) {
				want := &Predictions{Value: c.value, Status: c.status, Slopes: Matrix{c.queries.Rows, c.queries.Cols, c.slopes}}
				if diff := cmp.Diff(want, got, cmpopts.EquateNaNs(), cmpopts.EquateApprox(0, 1e-10)); diff != "" {
					t.Error(diff)
				}
			}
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
	rng := rand.New(rand.NewPCG(1, 1))
	samples := drawSamples(rng, 100, 3, lwlrShapes[0].draw)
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

func TestLWLRAllocatesNothingPerQuery(t *testing.T) {
	for _, shape := range lwlrShapes {
		rng := rand.New(rand.NewPCG(2, 2))
		samples := drawSamples(rng, 100, 3, shape.draw)
		m, queries := mustFitLWLR(t, samples, LWLRConfig{Bandwidth: 0.5}), drawQueries(rng, 2000, samples.X)
		// The race detector empties pools at random, so scratch space may be made again.
		if n := testing.AllocsPerRun(2, func() { mustPredict(t, m, queries, Outputs{Slopes: true}) }); n > 400 {
			t.Errorf("%s: %v allocations for %d queries", shape.name, n, queries.Rows)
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
