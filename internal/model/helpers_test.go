package model

import (
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/model/classify"
	"github.com/kernflow/kernflow/internal/model/estimator"
	"github.com/kernflow/kernflow/numerics"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func wantError(t *testing.T, err error, words string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), words) {
		t.Fatalf("got the error %v, want one with %q", err, words)
	}
}

// curvedRows is far from a plane, so that every sample changes a fit.
func curvedRows(seed uint64, n int) *codec.Batch {
	random := rand.New(rand.NewPCG(seed, 0))
	a, b, y := make([]float64, n), make([]float64, n), make([]float64, n)
	for i := range n {
		a[i], b[i] = 4*random.Float64(), 2*random.Float64()
		y[i] = math.Sin(2*a[i]) + b[i]*b[i] + 0.1*random.NormFloat64()
	}
	return must(codec.NewBatch(codec.Floats("y", y), codec.Floats("b", b), codec.Floats("a", a)))
}

func fitRows(t *testing.T, method string, rows *codec.Batch, scale numerics.Scale, window int) *Model {
	t.Helper()
	spec := Spec{Features: []string{"a", "b"}, Keep: KeepNone}
	if method != KPCA {
		spec.Target, spec.Slopes = "y", true
	}
	set := NewSampleSet(spec)
	if err := set.Add(rows); err != nil {
		t.Fatal(err)
	}
	switch method {
	case LWLR:
		return fitLWLR(t, spec, set, numerics.LWLRConfig{Scale: scale, Bandwidth: 0.7, Window: window})
	case OLS:
		return fitOLS(t, spec, set, numerics.OLSConfig{Scale: scale, Window: window})
	}
	return fitKPCA(t, spec, set, numerics.KPCAConfig{Scale: scale})
}

func fitLWLR(t testing.TB, spec Spec, set *SampleSet, config numerics.LWLRConfig) *Model {
	spec.Method = LWLR
	return New(spec, nil, nil, spec.Regression(nil).LWLR(must(numerics.FitLWLR(t.Context(), set.Samples, config))))
}

func fitOLS(t testing.TB, spec Spec, set *SampleSet, config numerics.OLSConfig) *Model {
	spec.Method = OLS
	return New(spec, nil, nil, spec.Regression(nil).OLS(must(numerics.FitOLS(t.Context(), set.Samples, config))))
}

func fitKPCA(t testing.TB, spec Spec, set *SampleSet, config numerics.KPCAConfig) *Model {
	return New(Spec{Method: KPCA, Features: spec.Features, Keep: spec.Keep}, nil, nil, estimator.KPCA(spec.Features, must(numerics.FitKPCA(t.Context(), set.X, config))))
}

// everyKind returns a small model for each shape of stored state.
func everyKind(t testing.TB) []*Model {
	ctx, spec := t.Context(), Spec{Features: []string{"a", "b"}, Target: "y", Slopes: true, Interval: 0.9}
	set := NewSampleSet(spec)
	if err := set.Add(curvedRows(1, 12)); err != nil {
		t.Fatal(err)
	}
	set.Weights = slices.Repeat([]float64{1, 2}, 6)
	scores := fitKPCA(t, spec, set, numerics.KPCAConfig{Monitor: true})
	models := []*Model{
		fitLWLR(t, spec, set, numerics.LWLRConfig{Bandwidth: 0.7, Window: 10}),
		fitLWLR(t, spec, set, numerics.LWLRConfig{Span: 0.9, Degree: numerics.Quadratic, Ridge: 0.1}),
		fitOLS(t, spec, set, numerics.OLSConfig{}), fitOLS(t, spec, set, numerics.OLSConfig{Window: 10}),
		fitKPCA(t, spec, set, numerics.KPCAConfig{Kernel: numerics.KernelPolynomial, Landmarks: 6}),
	}
	spec = scores.Spec
	spec.Classes = []string{"u", "v", "w"}
	for _, kind := range []string{classify.SVM, classify.KNN, classify.NaiveBayes} {
		fit := must(classify.Fit(ctx, set.X, slices.Repeat([]int{0, 1, 2}, 4), 3, classify.Config{Kind: kind}))
		models = append(models, New(spec, nil, []Transform{scores.estimator}, estimator.Classifier([]string{"pc1", "pc2"}, spec.Classes, fit)))
	}
	return models
}

// answers returns every number that a model gives for some fixed queries.
func answers(t *testing.T, m *Model) []float64 {
	t.Helper()
	var all []float64
	for _, c := range must(m.Answer(t.Context(), curvedRows(99, 25))).Columns() {
		if c.Name() != "status" {
			all = append(all, must(c.Floats())...)
		}
	}
	return all
}

func wantClose(t *testing.T, got, want []float64, tolerance float64) {
	t.Helper()
	if len(got) != len(want) || len(want) == 0 {
		t.Fatalf("got %d numbers, want %d", len(got), len(want))
	}
	for i := range want {
		if !(math.Abs(got[i]-want[i]) <= tolerance) && (!math.IsNaN(got[i]) || !math.IsNaN(want[i])) {
			t.Fatalf("number %d is %v, want %v", i, got[i], want[i])
		}
	}
}
