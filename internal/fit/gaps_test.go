package fit

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/base/feedback"
	"github.com/kernflow/kernflow/internal/model"
	"github.com/kernflow/kernflow/internal/model/column"
	"github.com/kernflow/kernflow/internal/model/recipe"
)

// gappyRows hides one column in a share of its rows. The column idle does not matter.
func gappyRows(seed uint64, n int, hidden string, share float64) *codec.Batch {
	random := rand.New(rand.NewPCG(seed, 1))
	numbers, shifts := map[string][]float64{}, make([]string, n)
	for i := range n {
		a, b, shift := random.NormFloat64(), random.NormFloat64(), random.IntN(4)
		row := map[string]float64{"a": a, "b": b, "idle": random.NormFloat64(), "y": 2*a + b + float64(shift) + random.NormFloat64()/4}
		if shifts[i] = "wxyz"[shift : shift+1]; random.Float64() < share {
			if row[hidden] = math.NaN(); hidden == "shift" {
				shifts[i] = "new"
			}
		}
		for name, value := range row {
			numbers[name] = append(numbers[name], value)
		}
	}
	return sure(codec.NewBatch(codec.Floats("a", numbers["a"]), codec.Floats("b", numbers["b"]), codec.Floats("idle", numbers["idle"]),
		codec.Strings("shift", shifts, nil), codec.Floats("y", numbers["y"])))
}

func TestBoundsHoldTheirShareWhereAGapWasFilled(t *testing.T) {
	t.Parallel()
	settings := map[string]any{"samples": "-", "target": "y", "features": "a,b,idle,shift", "categories": "shift", "interval": 0.9, "quantiles": "0.1,0.9"}
	for _, method := range []string{model.OLS, model.LWLR} {
		for _, fittedGaps := range []float64{0, 0.1} {
			c := sure(Plan(sure(recipe.Recipe{Method: method}.With(settings))))
			m := sure(Fit(t.Context(), c, Data{Rows: InMemory(gappyRows(1, 500, "a", fittedGaps))}, feedback.Discard)).Model
			m = sure(model.Decode(sure(m.Encode())))
			for _, hidden := range []string{"a", "idle", "shift"} {
				queries := gappyRows(2, 600, hidden, 1)
				results := sure(m.Answer(t.Context(), queries))
				for _, b := range []struct {
					lower, upper string
					want         float64
				}{{"lower", "upper", 0.9}, {"q0.1", "q0.9", 0.8}} {
					lower, upper, inside := column.Floats(results, b.lower), column.Floats(results, b.upper), 0.0
					for i, y := range column.Floats(queries, "y") {
						if lower[i] <= y && y <= upper[i] {
							inside++
						}
					}
					share, slack := inside/float64(queries.Rows()), 0.04
					if hidden == "shift" { // four levels are far from the normal distribution that the bounds take them for
						slack = 0.11
					}
					// Gaps among the samples count as noise, which widens every row's bounds.
					if share < b.want-slack || share > b.want+slack && fittedGaps == 0 {
						t.Errorf("%s with %v of gaps, without %s: %.2f lie between %s and %s", method, fittedGaps, hidden, share, b.lower, b.upper)
					}
				}
			}
		}
	}
}
