package fit

import (
	"math"
	"math/rand/v2"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/base/feedback"
	"github.com/kernflow/kernflow/internal/model/column"
	"github.com/kernflow/kernflow/internal/model/recipe"
	"github.com/kernflow/kernflow/internal/series"
)

// shiftedRows follow a line that is raised by shift. Their labels all come after the last of them.
func shiftedRows(first, n int, shift float64) *codec.Batch {
	random := rand.New(rand.NewPCG(uint64(first), 2))
	var ts, xs, ys, usable []float64
	for i := range n {
		x := random.NormFloat64()
		ts, xs, ys, usable = append(ts, float64(first+i)), append(xs, x), append(ys, 3*x+shift+random.NormFloat64()/10), append(usable, float64(first+n))
	}
	return sure(codec.NewBatch(codec.Floats("t", ts), codec.Floats("x", xs), codec.Floats("y", ys),
		codec.Floats(series.RowColumn, ts), codec.Floats(series.UsableColumn, usable)))
}

// The estimator widens its intervals as it learns labels that miss, and so does the correction. They must not both make up for all of it.
func TestLabelsThatComeLateAndTogetherWidenAnIntervalOnce(t *testing.T) {
	c := sure(Plan(sure(recipe.Recipe{Method: "ols"}.With(map[string]any{"samples": "-", "target": "y", "features": "x", "time": "t", "interval": 0.95}))))
	history := sure(column.Select(shiftedRows(0, 400, 0), []string{"t", "x", "y"}))
	fitted, queries := sure(Fit(t.Context(), c, Data{Rows: InMemory(history)}, feedback.Discard)).Model, shiftedRows(1000, 200, 2)
	for _, together := range []int{40, 200} {
		labels := shiftedRows(400, together, 2)
		var widths []float64
		for _, size := range []int{together, 1} { // workers must agree, however the labels are cut into batches
			m := fitted
			for from := 0; from < together; from += size {
				next, _, err := m.Learn(t.Context(), labels.Slice(from, from+size))
				m = sure(next, err)
			}
			results := sure(m.Answer(t.Context(), queries))
			predictions := column.Floats(results, "prediction")
			errs := floats.SubTo(make([]float64, queries.Rows()), column.Floats(queries, "y"), predictions)
			widths = append(widths, (column.Floats(results, "upper")[0]-predictions[0])/rmse(errs))
		}
		if widths[0] < 1.2 || widths[0] > 4 || math.Abs(widths[0]-widths[1]) > 1e-6 {
			t.Errorf("after %d labels, an interval reaches %.3g times the error, and %.3g times if they come one by one", together, widths[0], widths[1])
		}
	}
}
