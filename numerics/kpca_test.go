package numerics

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/kernflow/kernflow/internal/compute/record"
)

func mustFitKPCA(t testing.TB, x Matrix, config KPCAConfig) *KPCA {
	t.Helper()
	m, err := FitKPCA(t.Context(), x, config)
	if err != nil {
		t.Fatal(err)
	}
	return m
}

func mustProject(t testing.TB, m *KPCA, queries Matrix) *Projections {
	t.Helper()
	p, err := m.Project(t.Context(), queries)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func TestKPCAMatchesScikitLearn(t *testing.T) {
	var golden struct {
		Samples, Queries []float64
		Cases            []struct {
			Config              KPCAConfig
			Eigenvalues, Scores []float64
		}
	}
	data, err := os.ReadFile("testdata/kpca_sklearn.json")
	if err := errors.Join(err, json.Unmarshal(data, &golden)); err != nil || len(golden.Cases) == 0 {
		t.Fatal("no cases: ", err)
	}
	for _, c := range golden.Cases {
		t.Run(fmt.Sprint(c.Config.Kernel, "/", c.Config.Scale), func(t *testing.T) {
			m := mustFitKPCA(t, Matrix{12, 3, golden.Samples}, c.Config)
			agreeWithin(t, "eigenvalues", m.Eigenvalues(), c.Eigenvalues, 1e-12)
			agreeWithin(t, "scores", mustProject(t, m, Matrix{3, 3, golden.Queries}).Scores.Data, c.Scores, 1e-12)
		})
	}
}

func TestKPCAKeepsOnlyClearlyPositiveEigenvalues(t *testing.T) {
	line := Matrix{4, 2, []float64{0, 0, 1, 2, 2, 4, 3, 6}}
	m := mustFitKPCA(t, line, KPCAConfig{Scale: ScaleNone, Kernel: KernelLinear, Components: 30})
	step := math.Sqrt(5) // The ends tie, so the first is positive.
	agreeWithin(t, "scores", mustProject(t, m, line).Scores.Data, []float64{1.5 * step, 0.5 * step, -0.5 * step, -1.5 * step}, 1e-14)

	x, copies := taperedRows(rand.New(rand.NewPCG(1, 1)), 700, 3), newMatrix(700, 1)
	for i := range copies.Data {
		copies.Data[i] = float64(max(i-696, 0))
	}
	for _, c := range []struct {
		x      Matrix
		config KPCAConfig
		rank   int
	}{
		{x, KPCAConfig{Kernel: KernelLinear, Components: 8}, 3},
		{x, KPCAConfig{Kernel: KernelLinear, Variance: 1}, 3},
		{x, KPCAConfig{Kernel: KernelPolynomial, Components: 20}, 9},
		{x, KPCAConfig{Gamma: 1e-9, Components: 8}, 3},
		{copies, KPCAConfig{Components: 8}, 3},
	} {
		if got := mustFitKPCA(t, c.x, c.config).Components(); got != c.rank {
			t.Errorf("%+v kept %d components, want %d", c.config, got, c.rank)
		}
	}
}

func TestKPCAOfAnIdentityMatrix(t *testing.T) {
	m := mustFitKPCA(t, taperedRows(rand.New(rand.NewPCG(1, 1)), 400, 20), KPCAConfig{Gamma: 50, Components: 5})
	agreeWithin(t, "eigenvalues and trace", append(m.Eigenvalues(), m.Trace()/399), []float64{1, 1, 1, 1, 1, 1}, 1e-12)
}

func TestKPCAMarksInvalidQueries(t *testing.T) {
	for _, kernel := range []Kernel{KernelGaussian, KernelExponential, KernelPseudoCauchy, KernelPolynomial, KernelTanh, KernelLinear} {
		m := mustFitKPCA(t, Matrix{4, 1, []float64{0, 1, 3, 7}}, KPCAConfig{Kernel: kernel, Components: 1})
		p := mustProject(t, m, Matrix{4, 1, []float64{math.NaN(), 2, math.Inf(-1), 1e6}})
		if !slices.Equal(p.Status, []Status{InvalidInput, OK, InvalidInput, OK}) || !math.IsNaN(p.Scores.Data[0]) || !math.IsNaN(p.Scores.Data[2]) ||
			p.Scores.Data[1] != mustProject(t, m, Matrix{1, 1, []float64{2}}).Scores.Data[0] {
			t.Errorf("%s gave %v", kernel, p)
		}
		if _, err := m.Project(t.Context(), newMatrix(1, 2)); err == nil {
			t.Error("two features were accepted")
		}
		if p := mustProject(t, m, newMatrix(0, 1)); len(p.Status) != 0 {
			t.Errorf("no queries gave %v", p)
		}
	}
}

func TestKPCARefusesBadInput(t *testing.T) {
	x := Matrix{3, 1, []float64{0, 1, 3}}
	for _, c := range []struct {
		x      Matrix
		config KPCAConfig
		want   string
	}{
		{x, KPCAConfig{Kernel: "rbf"}, "unknown kernel"},
		{x, KPCAConfig{Scale: "unit"}, "unknown scale"},
		{x, KPCAConfig{Kernel: KernelLinear, Gamma: 1}, "would ignore gamma"},
		{x, KPCAConfig{Power: 1}, "would ignore power"},
		{x, KPCAConfig{Kernel: KernelTanh, Degree: 2}, "would ignore degree"},
		{x, KPCAConfig{Coef0: new(0.0)}, "would ignore coef0"},
		{x, KPCAConfig{Gamma: math.NaN()}, "gamma is NaN"},
		{x, KPCAConfig{Kernel: KernelPseudoCauchy, Power: 3}, "at most 2"},
		{x, KPCAConfig{Components: -1}, "at least 1"},
		{x, KPCAConfig{Variance: 90}, "at most 1"},
		{x, KPCAConfig{Components: 2, Variance: 0.5}, "choose one"},
		{x, KPCAConfig{Kernel: KernelPolynomial, Degree: 5000}, "overflows"},
		{x.slice(0, 1), KPCAConfig{}, "too few samples"},
		{Matrix{2, 1, []float64{0, math.NaN()}}, KPCAConfig{}, "sample 2"},
		{newMatrix(5, 2), KPCAConfig{}, "all alike"},
		{newMatrix(300, 2), KPCAConfig{Gamma: 1}, "no variance"},
		{newMatrix(100000, 1), KPCAConfig{}, "37.31 GiB"},
		{newMatrix(100000, 1), KPCAConfig{}, "Landmarks"},
		{x, KPCAConfig{Kernel: KernelTanh, Monitor: true}, "positive definite"},
		{x, KPCAConfig{Kernel: KernelTanh, Landmarks: 2}, "positive definite"},
		{x, KPCAConfig{Confidence: 0.9}, "limits of monitor"},
		{x, KPCAConfig{Monitor: true, Confidence: 99}, "below 1"},
		{x, KPCAConfig{Monitor: true, Calibration: &Matrix{Cols: 1}}, "calibration rows"},
		{x, KPCAConfig{Landmarks: 2, Variance: 0.999}, "span only"},
		{x.slice(0, 2), KPCAConfig{Monitor: true}, "holding out"},
		{newMatrix(4000, 1), KPCAConfig{Components: 300}, "at most 256 components"},
	} {
		if _, err := FitKPCA(t.Context(), c.x, c.config); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want %q", err, c.want)
		}
	}
}

func TestTooManySamplesGiveErrKernelTooLarge(t *testing.T) {
	x := newMatrix(100000, 1)
	_, fitErr := FitKPCA(t.Context(), x, KPCAConfig{})
	_, sweepErr := NewKPCASweep(t.Context(), x, Matrix{Cols: 1}, ScaleZ)
	for _, err := range []error{fitErr, sweepErr} {
		if !errors.Is(err, ErrKernelTooLarge) || strings.Contains(err.Error(), "--") {
			t.Errorf("got %v, want ErrKernelTooLarge and no flag", err)
		}
	}
}

func TestKPCASurvivesStorage(t *testing.T) {
	x := taperedRows(rand.New(rand.NewPCG(1, 1)), 20, 3)
	for _, config := range []KPCAConfig{{Variance: 0.8}, {Kernel: KernelLinear}, {Landmarks: 10, Monitor: true}, {Kernel: KernelPolynomial, Scale: ScaleNone, Coef0: new(0.0)}} {
		m := mustFitKPCA(t, x, config)
		data, err := m.MarshalBinary()
		if err != nil {
			t.Fatal(err)
		}
		back, err := UnmarshalKPCA(data)
		if err != nil {
			t.Fatal(err)
		}
		if !reflect.DeepEqual(back.Config(), m.Config()) || back.Trace() != m.Trace() || !reflect.DeepEqual(mustProject(t, back, x), mustProject(t, m, x)) {
			t.Errorf("%+v changed", config)
		}
		checkDamageIsRefused(t, data, &KPCAConfig{}, UnmarshalKPCA)
	}
}

// checkDamageIsRefused shortens each stored array in turn, and puts a NaN in it.
func checkDamageIsRefused[Model any](t *testing.T, data []byte, config any, unmarshal func([]byte) (Model, error)) {
	t.Helper()
	arrays, err := record.Decode(data, config)
	if err != nil {
		t.Fatal(err)
	}
	for name, whole := range arrays {
		for _, arrays[name] = range [][]float64{nil, whole[1:], append([]float64{math.NaN()}, whole[1:]...)} {
			damaged, err := record.Encode(config, arrays)
			if err != nil {
				t.Fatal(err)
			}
			if _, err := unmarshal(damaged); err == nil {
				t.Errorf("a damaged %q was accepted", name)
			}
		}
		arrays[name] = whole
	}
}

func TestKPCAAllocatesNothingPerQuery(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	m, queries := mustFitKPCA(t, taperedRows(rng, 50, 3), KPCAConfig{}), taperedRows(rng, 2000, 3)
	if allocations := testing.AllocsPerRun(5, func() { mustProject(t, m, queries) }); allocations > 200 {
		t.Errorf("2,000 queries made %v allocations", allocations)
	}
}

func TestKPCAStopsWithItsContext(t *testing.T) {
	x := Matrix{3, 1, []float64{0, 1, 3}}
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	_, fitErr := FitKPCA(ended, x, KPCAConfig{Gamma: 1})
	_, projectErr := mustFitKPCA(t, x, KPCAConfig{}).Project(ended, x)
	if !errors.Is(fitErr, context.Canceled) || !errors.Is(projectErr, context.Canceled) {
		t.Errorf("got %v and %v", fitErr, projectErr)
	}
}
