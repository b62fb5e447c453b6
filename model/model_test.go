package model_test

import (
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/model"
	"github.com/kernflow/kernflow/numerics"
)

// plane has y = 3 + a − 2b, which LWLR reproduces at any width.
func plane() *codec.Batch {
	var a, b, y []float64
	for i := range 100 {
		a, b = append(a, float64(i%10)), append(b, float64(i/10))
		y = append(y, 3+a[i]-2*b[i])
	}
	return check(codec.NewBatch(codec.Floats("a", a), codec.Floats("b", b), codec.Floats("y", y)))
}

var ab = model.Regression{Features: []string{"a", "b"}, Target: "y"}

func TestLWLRChoosesAWidth(t *testing.T) {
	m := check(model.Load(check(check(model.FitLWLR(t.Context(), plane(), ab, numerics.LWLRConfig{})).Save())))
	results := check(m.Answer(t.Context(), plane()))
	y, _ := results.Column("y")
	predictions, _ := results.Column("prediction")
	if !slices.EqualFunc(check(predictions.Floats()), check(y.Floats()), func(got, want float64) bool { return math.Abs(got-want) < 1e-6 }) {
		t.Errorf("got %v, want the plane", check(predictions.Floats()))
	}
}

func TestEveryReleasedFileLoadsAndCanBeSaved(t *testing.T) {
	paths, _ := filepath.Glob("../testdata/compat/*/models/*.kfm")
	if len(paths) == 0 {
		t.Fatal("no model files")
	}
	for _, path := range paths {
		file := check(os.ReadFile(path))
		m := check(model.Load(file))
		results := check(m.Answer(t.Context(), plane()))
		if _, ok := results.Column("status"); !ok || results.Rows() != 100 {
			t.Errorf("%s gives %d rows, or no status", path, results.Rows())
		}
		again := check(check(model.Load(check(m.Save()))).Answer(t.Context(), plane()))
		if !slices.Equal(check(codec.Encode(again)), check(codec.Encode(results))) {
			t.Errorf("%s has other answers once it is saved", path)
		}
	}
}

func TestErrorsNameTheCauseAndNoFlag(t *testing.T) {
	ctx, second := t.Context(), func(_ *model.Model, err error) error { return err }
	_, _, cannotLearn := check(model.FitKPCA(ctx, plane(), ab.Features, numerics.KPCAConfig{})).Learn(ctx, plane())
	for want, err := range map[string]error{
		"bandwidth is -1":      second(model.FitLWLR(ctx, plane(), ab, numerics.LWLRConfig{Bandwidth: -1})),
		"target is empty":      second(model.FitOLS(ctx, plane(), model.Regression{Features: ab.Features}, numerics.OLSConfig{})),
		"named twice":          second(model.FitOLS(ctx, plane(), model.Regression{Features: []string{"y"}, Target: "y"}, numerics.OLSConfig{})),
		"would ignore power":   second(model.FitKPCA(ctx, plane(), ab.Features, numerics.KPCAConfig{Power: 1})),
		`no column "c"`:        second(model.FitKPCA(ctx, plane(), []string{"c"}, numerics.KPCAConfig{})),
		"at least one feature": second(model.FitKPCA(ctx, plane(), nil, numerics.KPCAConfig{})),
		"is nil":               second(model.FitOLS(ctx, nil, ab, numerics.OLSConfig{})),
		"not a kernflow model": second(model.Load([]byte("x,y"))),
		"cannot learn":         cannotLearn,
	} {
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "--") {
			t.Errorf("got the error %v, want one with %q", err, want)
		}
	}
}
