package model_test

import (
	"encoding/json"
	"math"
	"slices"
	"testing"

	"github.com/kernflow/kernflow/codec"
	inner "github.com/kernflow/kernflow/internal/model"
	"github.com/kernflow/kernflow/model"
	"github.com/kernflow/kernflow/numerics"
)

// The line through these points is 2.2 + 0.6x, with a residual variance of 0.8 on 3 degrees of freedom.
func fivePoints() *codec.Batch {
	return check(codec.NewBatch(codec.Floats("x", []float64{1, 2, 3, 4, 5}), codec.Floats("y", []float64{2, 4, 5, 4, 5})))
}

func TestOfMeanBoundsTheCurve(t *testing.T) {
	columns := model.Regression{Features: []string{"x"}, Target: "y", Outputs: numerics.Outputs{Interval: 0.95, OfMean: true}}
	results := check(check(model.FitOLS(t.Context(), fivePoints(), columns, numerics.OLSConfig{})).Answer(t.Context(), fivePoints()))
	upper, ok := results.Column("band_upper")
	if !ok {
		t.Fatal("there is no band")
	}
	const studentsT = 3.182446305
	if got, want := check(upper.Floats())[2], 4+studentsT*math.Sqrt(0.8/5); math.Abs(got-want) > 1e-6 {
		t.Errorf("the band at the mean of x ends at %v, want %v", got, want)
	}
	local := check(model.FitLWLR(t.Context(), fivePoints(), columns, numerics.LWLRConfig{Bandwidth: 2}))
	var names []string
	for _, c := range check(local.Answer(t.Context(), fivePoints())).Columns() {
		names = append(names, c.Name())
	}
	if !slices.Contains(names, "band_lower") || slices.Contains(names, "lower") {
		t.Errorf("LWLR gives %v", names)
	}
}

func TestAModelStoresItsRecipe(t *testing.T) {
	recipeOf := func(m *model.Model, err error) string {
		return string(check(json.Marshal(check(inner.Decode(check(check(m, err).Save()))).Recipe)))
	}
	for want, got := range map[string]string{
		`{"method":"lwlr","settings":{"bandwidth":0.5,"degree":0,"features":["a","b"],"impute":false,"target":"y"}}`: recipeOf(
			model.FitLWLR(t.Context(), plane(), ab, numerics.LWLRConfig{Bandwidth: 0.5, Degree: numerics.Constant})),
		`{"method":"ols","settings":{"features":["a","b"],"impute":false,"target":"y","window":50}}`: recipeOf(
			model.FitOLS(t.Context(), plane(), ab, numerics.OLSConfig{Window: 50})),
		`{"method":"kpca","settings":{"components":3,"features":["a","b"]}}`: recipeOf(
			model.FitKPCA(t.Context(), plane(), ab.Features, numerics.KPCAConfig{Components: 3})),
		// No setting says Clamp.
		`null`: recipeOf(model.FitLWLR(t.Context(), plane(), ab, numerics.LWLRConfig{Bandwidth: 0.5, Clamp: true})),
	} {
		if got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestQuantilesOfAPlaneAreItsOneSidedBounds(t *testing.T) {
	columns := model.Regression{Features: []string{"x"}, Target: "y", Quantiles: []float64{0.975, 0.5, 0.025}}
	results := check(check(model.FitOLS(t.Context(), fivePoints(), columns, numerics.OLSConfig{})).Answer(t.Context(), fivePoints()))
	half := 3.182446305 * math.Sqrt(0.8*1.2) // Student's t for 3 degrees of freedom
	for name, want := range map[string]float64{"q0.025": 4 - half, "q0.5": 4, "q0.975": 4 + half} {
		c, _ := results.Column(name)
		if got, err := c.Floats(); err != nil || !(math.Abs(got[2]-want) < 1e-6) {
			t.Errorf("%s is %v, want %v: %v", name, got, want, err)
		}
	}
	columns.Quantiles = []float64{5, 95}
	if _, err := model.FitOLS(t.Context(), fivePoints(), columns, numerics.OLSConfig{}); err == nil {
		t.Error("percentages pass for shares")
	}
}
