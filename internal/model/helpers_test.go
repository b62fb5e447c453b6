package model

import (
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/kernflow/kernflow/codec"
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
		return must(FitLWLR(t.Context(), spec, set.Samples, numerics.LWLRConfig{Scale: scale, Bandwidth: 0.7, Window: window}))
	case OLS:
		return must(FitOLS(t.Context(), spec, set.Samples, numerics.OLSConfig{Scale: scale, Window: window}))
	}
	return must(FitKPCA(t.Context(), spec, set.Stream, numerics.KPCAConfig{Scale: scale}))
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
		if !(math.Abs(got[i]-want[i]) <= tolerance) {
			t.Fatalf("number %d is %v, want %v", i, got[i], want[i])
		}
	}
}
