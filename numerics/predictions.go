package numerics

import "math"

// Outputs asks a regression model for more than the value and status.
type Outputs struct {
	// Slopes fills Predictions.Slopes.
	Slopes bool
}

// Predictions holds one entry, or one row, for each query.
type Predictions struct {
	Value  []float64
	Status []Status
	// Slopes has a column for each feature, in target units per feature unit.
	Slopes Matrix
}

func newPredictions(queries Matrix, want Outputs) *Predictions {
	p := &Predictions{Value: make([]float64, queries.Rows), Status: make([]Status, queries.Rows)}
	if want.Slopes {
		p.Slopes = newMatrix(queries.Rows, queries.Cols)
	}
	return p
}

// setMissing records that query i has no answer.
func (p *Predictions) setMissing(i int, why Status) {
	p.Value[i], p.Status[i] = math.NaN(), why
	for j := range p.Slopes.Row(i) {
		p.Slopes.Row(i)[j] = math.NaN()
	}
}
