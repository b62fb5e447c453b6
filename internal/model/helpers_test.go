package model

import (
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/model/classify"
	"github.com/kernflow/kernflow/internal/model/column"
	"github.com/kernflow/kernflow/internal/model/estimator"
	"github.com/kernflow/kernflow/internal/model/transform"
	"github.com/kernflow/kernflow/internal/series"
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
	spec.Weight, set.Weights = "w", slices.Repeat([]float64{1, 2}, 6)
	scores := fitKPCA(t, spec, set, numerics.KPCAConfig{Monitor: true, Components: 2})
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
		models = append(models, New(spec, nil, []Transform{scores.parts().estimator}, estimator.Classifier([]string{"pc1", "pc2"}, spec.Classes, fit)))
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

func with(rows *codec.Batch, name string, value func(i int) float64) *codec.Batch {
	values := make([]float64, rows.Rows())
	for i := range values {
		values[i] = value(i)
	}
	return must(codec.NewBatch(append(column.Without(rows, []string{name}), codec.Floats(name, values))...))
}

// numbered gives rows the numbers from first on, and labels that are usable some rows later.
func numbered(rows *codec.Batch, first, delay int) *codec.Batch {
	rows = with(rows, series.RowColumn, func(i int) float64 { return float64(first + i) })
	return with(rows, series.UsableColumn, func(i int) float64 { return float64(first + i + delay) })
}

func taught(t *testing.T, m *Model, batches ...*codec.Batch) *Model {
	t.Helper()
	for _, rows := range batches {
		var err error
		if m, _, err = m.Learn(t.Context(), rows); err != nil {
			t.Fatal(err)
		}
	}
	return m
}

// meanModel predicts the mean of its window, which can be worked out by hand.
func meanModel(t *testing.T, labels []float64, window int) *Model {
	spec := Spec{Features: []string{"a", "b"}, Target: "y", Keep: KeepNone}
	set := NewSampleSet(spec)
	if err := set.Add(with(curvedRows(1, len(labels)), "y", func(i int) float64 { return labels[i] })); err != nil {
		t.Fatal(err)
	}
	return fitLWLR(t, spec, set, numerics.LWLRConfig{Bandwidth: 1e9, Degree: numerics.Constant, Window: window})
}

func reloaded(m *Model) *Model { return must(Decode(must(m.Encode()))) }

func batch(columns ...codec.Column) *codec.Batch { return must(codec.NewBatch(columns...)) }

func withText(rows *codec.Batch, name string, value func(i int) string) *codec.Batch {
	values := make([]string, rows.Rows())
	for i := range values {
		values[i] = value(i)
	}
	return batch(append(column.Without(rows, []string{name}), codec.Strings(name, values, nil))...)
}

// labelled returns a sample for each label.
func labelled(labels ...float64) *codec.Batch {
	return with(curvedRows(2, len(labels)), "y", func(i int) float64 { return labels[i] })
}

// plane fits OLS with whatever encoding and band the spec asks for.
func plane(t testing.TB, spec Spec, rows *codec.Batch) *Model {
	t.Helper()
	spec.Method, spec.Target, spec.Keep = OLS, "y", KeepNone
	return regression(t, spec, rows, 0)
}

func regression(t testing.TB, spec Spec, rows *codec.Batch, window int) *Model {
	t.Helper()
	set := NewSampleSet(spec)
	if err := set.Add(rows); err != nil {
		t.Fatal(err)
	}
	var encoding *transform.Encoding
	if spec.Encodes() {
		census := transform.NewCensus(spec.Inputs(), spec.Impute)
		census.Add(set.X, set.Levels)
		encoding = must(census.Indicators(true))
	}
	x, columns := set.Encoded(spec, encoding).Samples, spec.Regression(encoding)
	fit := func(columns estimator.Regression) estimator.Learner {
		if spec.Method == OLS {
			return columns.OLS(must(numerics.FitOLS(t.Context(), x, numerics.OLSConfig{Window: window})))
		}
		return columns.LWLR(must(numerics.FitLWLR(t.Context(), x, numerics.LWLRConfig{Family: spec.Family, Bandwidth: 1.5, Window: window})))
	}
	if spec.Band > 0 {
		return New(spec, encoding, nil, estimator.Banded(fit(columns), fit(columns.ForBand(spec.Band))))
	}
	return New(spec, encoding, nil, fit(columns))
}

// grouped has the models as the groups "0", "1" and so on of the column g.
func grouped(models ...*Model) *Model {
	spec, byName := models[0].Spec, map[string]*Model{}
	spec.By = "g"
	for i, m := range models {
		byName[strconv.Itoa(i)] = m
	}
	return Grouped(spec, byName)
}

func result(t *testing.T, m *Model, queries *codec.Batch, name string) []float64 {
	t.Helper()
	return column.Floats(must(m.Answer(t.Context(), queries)), name)
}

func wantStatuses(t *testing.T, m *Model, queries *codec.Batch, want ...string) {
	t.Helper()
	if got := (column.Rows{Batch: must(m.Answer(t.Context(), queries)), Fields: m.Results()}).Labels(column.Status); !slices.Equal(got, want) {
		t.Errorf("got the statuses %v, want %v", got, want)
	}
}
