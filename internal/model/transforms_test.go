package model

import (
	"math"
	"slices"
	"testing"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/model/column"
	"github.com/kernflow/kernflow/numerics"
)

func TestTheEncodingMarksItsGuessesAndEncodesSamples(t *testing.T) {
	rows := func(x []float64, shifts []string, y ...float64) *codec.Batch {
		return batch(codec.Floats("x", x), codec.Strings("shift", shifts, nil), codec.Floats("y", y))
	}
	// y is x, and 10 more at night.
	m := plane(t, Spec{Features: []string{"x", "shift"}, Categories: []string{"shift"}, Impute: true},
		rows([]float64{0, 2, 0, 2}, []string{"day", "day", "night", "night"}, 0, 2, 10, 12))
	queries := rows([]float64{2, math.NaN(), 2, math.NaN()}, []string{"night", "day", "dawn", ""}, 0, 0, 0, 0)
	wantStatuses(t, m, queries, "ok", "imputed", "unseen_level", "invalid_input")
	wantClose(t, result(t, m, queries, "prediction"), []float64{12, 1, 7, math.NaN()}, 1e-9)

	m = taught(t, m, rows([]float64{0, 2}, []string{"night", "night"}, 20, 22))
	wantClose(t, result(t, m, queries.Slice(0, 2), "prediction"), []float64{17, 1}, 1e-9)
}

func TestAFilledGapDoesNotHideThatARowIsFarOutside(t *testing.T) {
	m := plane(t, Spec{Features: []string{"a", "b"}, Impute: true},
		batch(codec.Floats("a", []float64{0, 2, 0, 2}), codec.Floats("b", []float64{0, 0, 2, 2}), codec.Floats("y", []float64{0, 2, 2, 4})))
	queries := batch(codec.Floats("a", []float64{1, 50, 1, 50}), codec.Floats("b", []float64{1, 1, math.NaN(), math.NaN()}))
	wantStatuses(t, m, queries, "ok", "extrapolated", "imputed", "imputed_extrapolated")
}

func TestATransformGivesItsColumnsToTheEstimatorAndToTheResults(t *testing.T) {
	history, queries := curvedRows(1, 30), curvedRows(2, 5)
	projection := fitRows(t, KPCA, history, numerics.ScaleZ, 0)
	scores := func(rows *codec.Batch) *codec.Batch {
		return must(projection.WithKeep(KeepAll).Answer(t.Context(), rows))
	}
	last := plane(t, Spec{Features: []string{"pc1"}}, scores(history))
	stack := transformed{last.layers, projection.parts().estimator}

	results := must(stack.answer(t.Context(), queries))
	if !slices.Equal(column.Names(results), stack.results().Names()) || stack.learns() {
		t.Fatalf("got the columns %v, want %v", column.Names(results), stack.results())
	}
	wantClose(t, must(results[0].Floats()), result(t, projection, queries, "pc1"), 0)
	wantClose(t, must(results[len(projection.Results())].Floats()), result(t, last, scores(queries), "prediction"), 0)
}
