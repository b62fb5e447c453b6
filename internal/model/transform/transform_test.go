package transform

import (
	"encoding/json"
	"math"
	"slices"
	"testing"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/model/column"
	"github.com/kernflow/kernflow/numerics"
)

// census has read the columns x and shift.
func census(t *testing.T, x []float64, shifts []string) (*Census, numerics.Matrix, Levels) {
	t.Helper()
	names, levels := []string{"x", "shift"}, NewLevels([]string{"shift"})
	rows, _ := codec.NewBatch(codec.Floats("x", x), codec.Strings("shift", shifts, nil))
	columns, err := levels.Numbers(rows, names)
	if err != nil {
		t.Fatal(err)
	}
	c, matrix := NewCensus(names, true), column.ToRows(columns, len(x))
	c.Add(matrix, levels)
	return c, matrix, levels
}

func TestIndicatorsFillGapsWithMediansAndShares(t *testing.T) {
	c, x, levels := census(t, []float64{1, 2, 9, math.NaN(), 2}, []string{"2.0", "1", "2", " 2", ""})
	fitted, err := c.Indicators(true)
	if err != nil {
		t.Fatal(err)
	}
	stored, _ := json.Marshal(fitted)
	e, err := Unmarshal(stored, []string{"x", "shift"}, []string{"shift"})
	if err != nil {
		t.Fatal(err)
	}
	got, statuses := e.Encode(x, levels)
	if !slices.Equal(e.Outputs(), []string{"x", "shift=2"}) || !slices.Equal(got.Data, []float64{1, 1, 2, 0, 9, 1, 2, 1, 2, 0.75}) {
		t.Errorf("got %v of %v", got.Data, e.Outputs())
	}
	if want := []numerics.Status{numerics.OK, numerics.OK, numerics.OK, numerics.Imputed, numerics.Imputed}; !slices.Equal(statuses, want) {
		t.Errorf("got the statuses %v, want %v", statuses, want)
	}
	if _, err := Unmarshal(stored, []string{"x", "shift"}, nil); err == nil {
		t.Error("took an encoding of other columns")
	}
}

func TestEffectsPutLevelsThatActAlikeTogether(t *testing.T) {
	var x, y []float64
	var shifts []string
	for i := range 400 {
		x, shifts = append(x, float64(i/4)), append(shifts, []string{"a", "b", "c", "d"}[i%4])
		y = append(y, x[i]+[]float64{0, 10, 0, 10}[i%4])
	}
	c, matrix, levels := census(t, x, shifts)
	e, err := c.Effects(numerics.Samples{X: matrix, Y: y}, levels)
	if err != nil {
		t.Fatal(err)
	}
	if got := e.Inputs[1].Effects; !slices.EqualFunc(got, []float64{-1, 1, -1, 1}, func(a, b float64) bool { return math.Abs(a-b) < 1e-6 }) {
		t.Errorf("the effects are %v", got)
	}
}
