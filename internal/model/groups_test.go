package model

import (
	"math"
	"testing"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/model/column"
	"github.com/kernflow/kernflow/numerics"
)

func TestEachRowGoesToItsGroup(t *testing.T) {
	m := grouped(meanModel(t, []float64{1, 3}, 2), meanModel(t, []float64{10, 30}, 2))
	inGroups := func(rows *codec.Batch, names ...string) *codec.Batch {
		return withText(rows, "g", func(i int) string { return names[i] })
	}
	queries, none := inGroups(curvedRows(3, 5), "1", "0", "7", "1.0", ""), math.NaN()
	wantClose(t, result(t, m, queries, "prediction"), []float64{20, 2, none, 20, none}, 1e-9)
	wantStatuses(t, m, queries.Slice(2, 3), "unknown_group")
	wantStatuses(t, m, queries.Slice(4, 5), "invalid_input")

	next, rows, err := m.Learn(t.Context(), inGroups(labelled(50, 9, 9), "1", "7", ""))
	if err != nil || rows != 1 || next.Warning() != `g "7" is unknown, so its samples were not learned` {
		t.Fatalf("learned %d rows, with the warning %q and the error %v", rows, next.Warning(), err)
	}
	wantClose(t, result(t, next, queries, "prediction"), []float64{40, 2, none, 40, none}, 1e-9)
	scores := must(next.Scores(t.Context(), 5))
	if len(scores) != 1 || math.Abs(scores[0].Error-30) > 1e-9 {
		t.Errorf("got the scores %v, want one error of 30", scores)
	}
	if r := next.Report(); r.Samples != 4 || len(r.Groups) != 2 || next.Group("1").LearnedRows() != 1 || next.Group("7") != nil {
		t.Errorf("got the report %+v", r)
	}
}

func TestLiveSamplesDoNotRaiseAFitsPromise(t *testing.T) {
	rows := curvedRows(1, 60)
	fitted := fitRows(t, OLS, rows, numerics.ScaleZ, 0)
	want := fitRows(t, OLS, rows, numerics.ScaleZ, 0).Promised()
	y := must(column.Numbers(curvedRows(2, 60), []string{"y"}))[0]
	drifted := with(curvedRows(2, 60), "y", func(i int) float64 { return y[i] + 3*want })
	alone := taught(t, fitted, drifted)
	inGroup := taught(t, grouped(fitted), withText(drifted, "g", func(int) string { return "0" })).Group("0")
	if alone.residualDeviation() < 1.2*want {
		t.Fatal("the samples did not drift")
	}
	wantClose(t, []float64{alone.Promised(), inGroup.Promised()}, []float64{want, want}, 1e-12)
}
