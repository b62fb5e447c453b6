package score

import (
	"math"
	"slices"
	"testing"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/model/column"
)

func rowsOf(t *testing.T, columns ...codec.Column) (rows column.Rows) {
	t.Helper()
	for _, c := range columns {
		rows.Fields = append(rows.Fields, column.Named(column.Role(c.Name()))...)
	}
	var err error
	if rows.Batch, err = codec.NewBatch(columns...); err != nil {
		t.Fatal(err)
	}
	return rows
}

func texts(name string, values ...string) codec.Column { return codec.Strings(name, values, nil) }

func TestATallyCountsStatusesErrorsAndClasses(t *testing.T) {
	var tally Tally
	tally.Add(rowsOf(t, texts("status", "ok", "no_support", "unknown_group", "ok"),
		codec.Floats("prediction", []float64{1, math.NaN(), math.NaN(), 2}), codec.Floats("target", []float64{2, 5, 5, 9})))
	tally.Add(rowsOf(t, texts("class", "a", "b", "", "a"), texts("label", "a", "a", "a", "")))
	// The errors are 1 and 7.
	if tally.Rows != 8 || tally.Statuses != (Statuses{0: 2, 3: 1, 7: 1}) || tally.RMSE() != 5 || tally.Labelled != 2 || tally.Right != 1 {
		t.Errorf("got %+v", tally)
	}
}

func TestAlarmsCountAcrossBatches(t *testing.T) {
	batch := rowsOf(t, codec.Bools("alarm", []bool{false, false, true}, []bool{true, false, true}), texts("suspects", "", "", "a"),
		texts("missing", "b;c", "", "b"), codec.Ints("episode", []int64{0, 0, 1}, nil))
	var a Alarms
	a.Add(batch)
	earlier := a
	a.Add(batch)
	a.Add(rowsOf(t, texts("alarm", "true"), texts("suspects", "a user's own columns")))
	if a.Rows != 6 || a.Raised != 2 || a.First != 3 || a.Unjudged != 2 || !slices.Equal(a.MissingSensors(), []string{"b (4 rows)", "c (2 rows)"}) {
		t.Errorf("got %+v", a)
	}
	if earlier.Missing["b"] != 2 {
		t.Errorf("a later batch changed the copy %+v", earlier)
	}
}
