package score

import (
	"math"
	"math/rand/v2"
	"testing"

	"gonum.org/v1/gonum/stat"
)

func TestRegressionByHand(t *testing.T) {
	gap := math.NaN()
	var r Regression
	if Known(r.RMSE()) != nil || Known(r.MAE()) != nil || Known(r.Bias()) != nil || Known(r.Coverage()) != nil {
		t.Errorf("no rows give the figures of %+v", r)
	}
	for _, row := range [][4]float64{{4, 1, 0, 4}, {1, 5, 4, 6}, {2, 2, gap, gap}, {7, 7, 6, 8}, {gap, 1, 0, 2}, {3, gap, gap, gap}, {math.Inf(1), 1, 0, 2}} {
		r.Add(row[0], row[1], row[2], row[3])
	}
	// The errors are 3, -4, 0 and 0.
	if r.Rows != 4 || r.RMSE() != 2.5 || r.MAE() != 1.75 || r.Bias() != -0.25 || r.Intervals != (Intervals{Null: 1, Judged: 3, Inside: 2}) || r.Coverage() != 2.0/3 {
		t.Errorf("got %+v", r)
	}
}

func TestCorrelationSurvivesALargeOffsetAndAnyBatches(t *testing.T) {
	const offset = 1e9
	rng := rand.New(rand.NewPCG(1, 1))
	var x, y []float64
	var r Regression
	for range 50 {
		var labels, predictions []float64
		for range rng.IntN(20) {
			v := rng.NormFloat64()
			x, y = append(x, v), append(y, v+rng.NormFloat64())
			predictions, labels = append(predictions, offset+v), append(labels, offset+y[len(y)-1])
		}
		r.AddAll(labels, predictions, nil, nil)
	}
	if want := stat.Correlation(x, y, nil); !(math.Abs(r.Correlation()-want) < 1e-6) || r.Intervals != (Intervals{}) {
		t.Errorf("got %v, want %v, from %+v", r.Correlation(), want, r)
	}
}
