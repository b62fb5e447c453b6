package numerics

import (
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat/distuv"
)

// Outputs asks a regression model for more than the value and status.
type Outputs struct {
	// Slopes fills Predictions.Slopes.
	Slopes bool
	// Interval, such as 0.95, fills StdError, Lower and Upper.
	Interval float64
	// Diagnostics makes LWLR fill Distance and EffectiveN.
	Diagnostics bool
}

func (o Outputs) check() error {
	if !(o.Interval >= 0 && o.Interval < 1) {
		return fmt.Errorf("the interval is %v; it must be a share above 0 and below 1", o.Interval)
	}
	return nil
}

// Predictions holds one entry, or one row, for each query. A missing number is NaN.
type Predictions struct {
	Value  []float64
	Status []Status
	// Slopes has a column for each feature, in target units per feature unit.
	Slopes Matrix
	// StdError is that of Value. Lower and Upper bound a new observation. All
	// three are missing where the fit has less than one degree of freedom.
	StdError, Lower, Upper []float64
	// Distance is to the nearest sample, in scaled units, and EffectiveN is 1/Σw².
	Distance, EffectiveN []float64
}

func newPredictions(queries Matrix, want Outputs) *Predictions {
	p := &Predictions{Value: make([]float64, queries.Rows), Status: make([]Status, queries.Rows)}
	missing := func() []float64 { return slices.Repeat([]float64{math.NaN()}, queries.Rows) }
	if want.Slopes {
		p.Slopes = newMatrix(queries.Rows, queries.Cols)
	}
	if want.Interval > 0 {
		p.StdError, p.Lower, p.Upper = missing(), missing(), missing()
	}
	if want.Diagnostics {
		p.Distance, p.EffectiveN = missing(), missing()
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

// setInterval takes the noise's variance, the prediction's as a multiple of it, and Student's t.
func (p *Predictions) setInterval(i int, variance, reach, t float64) {
	if half := t * math.Sqrt(variance*(1+reach)); half <= math.MaxFloat64 {
		p.StdError[i], p.Lower[i], p.Upper[i] = math.Sqrt(variance*reach), p.Value[i]-half, p.Value[i]+half
	}
}

// studentT returns the half-width of the central interval, or NaN below one degree of freedom.
func studentT(interval, freedom float64) float64 {
	switch tail := (1 + interval) / 2; {
	case !(freedom >= 1-1e-9):
		return math.NaN()
	case freedom > 1000:
		// Fisher's expansion is exact to 1e-11 here, and far quicker than inverting the beta function.
		z := distuv.UnitNormal.Quantile(tail)
		z2, v := z*z, 1/freedom
		return z * (1 + v*((z2+1)/4+v*(((5*z2+16)*z2+3)/96+v*(((3*z2+19)*z2+17)*z2-15)/384)))
	default:
		return distuv.StudentsT{Sigma: 1, Nu: freedom}.Quantile(tail)
	}
}
