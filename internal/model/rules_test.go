package model

import (
	"slices"
	"testing"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/model/column"
	"github.com/kernflow/kernflow/internal/series"
)

// byShift has y = x, and 10 more in the shift NA.
func byShift(t *testing.T, rules column.Rules, shifts ...string) *Model {
	rows := batch(codec.Floats("x", []float64{0, 1, 2, 3}), codec.Strings("shift", shifts, nil), codec.Floats("y", []float64{0, 1, 12, 13}))
	return reloaded(plane(t, Spec{Features: []string{"x", "shift"}, Categories: []string{"shift"}, Rules: rules}, rows))
}

func TestRulesMakeGapsInQueriesAndSamples(t *testing.T) {
	m := byShift(t, column.Rules{Missing: []string{"-999", "Bad"}}, "day", "day", "night", "night")
	rows := batch(
		codec.Ints("x", []int64{1, -999, 1, 1, 1, 1}, nil),
		codec.Strings("shift", []string{"day", "day", " Bad", "NA", "-999.0", "day"}, nil),
		codec.Floats("y", []float64{1, 1, 1, 1, 1, -999}))
	wantStatuses(t, m, rows, "ok", "invalid_input", "invalid_input", "invalid_input", "invalid_input", "ok")
	if learned := taught(t, m, rows).LearnedRows(); learned != 1 {
		t.Errorf("learned %d rows, want 1", learned)
	}
	wantClose(t, result(t, m.WithKeep(KeepAll), rows, "x")[1:2], []float64{-999}, 0) // cells pass through as they came

	lax := taught(t, byShift(t, column.Rules{}, "day", "day", "night", "night"), rows)
	if learned := must(m.Restore(t.Context(), must(lax.Snapshot()))).LearnedRows(); learned != 1 {
		t.Errorf("took over %d rows, want 1", learned)
	}
}

func TestALevelThatWasFittedIsNoGap(t *testing.T) {
	m := byShift(t, column.Rules{}, "EU", "EU", "NA", "NA")
	wantClose(t, result(t, m, batch(codec.Floats("x", []float64{1}), codec.Strings("shift", []string{"NA"}, nil)), "prediction"), []float64{11}, 1e-9)
}

func TestRulesHoldForGroups(t *testing.T) {
	one := features{}.fit(t)
	spec := one.Spec
	spec.By, spec.Rules.Missing = "g", []string{"Bad"}
	m := reloaded(Grouped(spec, map[string]*Model{"NA": one}))
	wantStatuses(t, m, withText(plantRows(1, 4), "g", func(i int) string { return []string{"NA", "Bad", "null", "EU"}[i] }), "ok", "invalid_input", "invalid_input", "unknown_group")
}

func TestASeriesHasTheRulesOfItsModel(t *testing.T) {
	spec := Spec{Features: []string{"a", "b"}, Target: "y"}
	spec.Series = new(spec.WithColumns(series.Config{Settings: series.Settings{Time: "t"}}))
	m := plane(t, spec, curvedRows(1, 10))
	m.Rules.Missing = []string{"-999"}
	for _, config := range []series.Config{m.JoinConfig(), *reloaded(m).Series} {
		if !slices.Equal(config.Missing, m.Rules.Missing) {
			t.Errorf("the series has the codes %v", config.Missing)
		}
	}
}
