package training_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/kernflow/kernflow/internal/base/feedback"
	"github.com/kernflow/kernflow/internal/fit/training"
	"github.com/kernflow/kernflow/internal/model"
	"github.com/kernflow/kernflow/internal/model/recipe"
	"github.com/kernflow/kernflow/internal/table/input"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// plant writes readings of two units, a minute apart, in which -999 is a gap.
func plant(t *testing.T) string {
	random := rand.New(rand.NewPCG(1, 2))
	text := "when,unit,a,b,y\n"
	for i := range 240 {
		a, b := random.Float64(), random.Float64()
		y := a*a + b + 0.1*random.NormFloat64()
		if i%50 == 7 {
			b = -999
		}
		text += fmt.Sprintf("2024-01-01T%02d:%02d:00Z,%c,%v,%v,%v\n", i/120, i/2%60, 'p'+i%2, a, b, y)
	}
	path := filepath.Join(t.TempDir(), "plant.csv")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestAModelCanBeFittedAgainFromItsFile(t *testing.T) {
	samples := map[string]any{"samples": plant(t)}
	fitted := func(r recipe.Recipe) []byte {
		plan := must(training.Plan(must(r.With(samples)), input.Format{}))
		return must(must(plan.Fit(t.Context(), feedback.Discard)).Encode())
	}
	for _, first := range []recipe.Recipe{
		{Method: "lwlr", Settings: map[string]any{"target": "y", "span": 0.4, "degree": 0, "ridge": 0, "categories": "unit", "features": "a,b", "impute": true}},
		{Method: "ols", Settings: map[string]any{"target": "y", "time": "when", "by": "unit", "hold": "90s", "lags": []int{2, 1}, "delay": 2, "bias": true, "interval": 0.9}},
		{Method: "kpca", Settings: map[string]any{"features": "a,b", "kernel": "polynomial", "coef0": 0, "label": "unit", "classifier": "knn", "neighbors": 3}},
		{Method: "monitor", Settings: map[string]any{"features": "a,b,y", "clear-after": 0, "smoothing": 0.5}},
	} {
		first.Settings["missing"] = -999
		file := fitted(first)
		m := must(model.Decode(file))
		if !slices.Equal(m.Rules.Missing, []string{"-999"}) {
			t.Errorf("%s has the rules %v", first.Method, m.Rules)
		}
		if _, named := m.Recipe.Settings["samples"]; named {
			t.Errorf("%s stores a path", first.Method)
		}
		if !bytes.Equal(fitted(*m.Recipe), file) {
			t.Errorf("%v gives another model than %v", *m.Recipe, first)
		}
	}
}
