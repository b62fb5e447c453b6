package data

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat/distuv"

	"github.com/kernflow/kernflow/internal/base/setting"
)

// Status says how far an answer can be trusted.
type Status uint8

// The statuses, which package numerics explains. Checkpoints store counts in this order.
const (
	OK Status = iota
	Extrapolated
	RankDeficient
	NoSupport
	InvalidInput
	Imputed
	UnseenLevel
	UnknownGroup
	Excluded
	ImputedExtrapolated
)

var statusNames = [...]string{"ok", "extrapolated", "rank_deficient", "no_support", "invalid_input", "imputed", "unseen_level", "unknown_group", "excluded", "imputed_extrapolated"}

// String returns the name used in the status column of results.
func (s Status) String() string {
	if int(s) < len(statusNames) {
		return statusNames[s]
	}
	return fmt.Sprintf("Status(%d)", s)
}

// Outputs selects the optional fields of Predictions.
type Outputs struct {
	Slopes      bool
	Interval    float64
	OfMean      bool
	Diagnostics bool
	// Spread makes any interval about one deviation wide on each side, which is quick, and a scale for held-out errors.
	Spread bool
	// Dispersion, with Interval, makes a fit by likelihood fill that column.
	Dispersion bool
}

// StudentT returns the interval's half-width in deviations, or NaN below one degree of freedom.
func (o Outputs) StudentT(freedom float64) float64 {
	if o.Spread && freedom >= 1 {
		return 1 + 0.5/freedom
	}
	return StudentT(o.Interval, freedom)
}

// Check refuses an interval that is out of range.
func (o Outputs) Check() error {
	if !(o.Interval >= 0 && o.Interval < 1) {
		return setting.Invalidf("{interval} is %v; it must be a share above 0 and below 1, such as 0.95", o.Interval)
	}
	return nil
}

// Predictions holds one entry, or one row, for each query. A missing number is NaN.
type Predictions struct {
	Status                                              []Status
	Slopes                                              Matrix
	Value, StdError, Lower, Upper, Distance, EffectiveN []float64
	// Dispersion is how many times its family's variance a target has.
	Dispersion []float64
	// Quantiles has a column for each share that was asked for.
	Quantiles [][]float64
	// Unlike marks the queries that a fit found far from its samples, or answered beyond their targets.
	Unlike []bool
	ofMean bool
}

// NewPredictions checks the queries and the outputs wanted of a model, and makes room for the answers.
func NewPredictions(features int, queries Matrix, want Outputs) (*Predictions, error) {
	if err := cmp.Or(queries.CheckQueries(features), want.Check()); err != nil {
		return nil, err
	}
	p := &Predictions{Value: make([]float64, queries.Rows), Status: make([]Status, queries.Rows), Unlike: make([]bool, queries.Rows), ofMean: want.OfMean}
	missing := func() []float64 { return slices.Repeat([]float64{math.NaN()}, queries.Rows) }
	if want.Slopes {
		p.Slopes = NewMatrix(queries.Rows, queries.Cols)
	}
	if want.Interval > 0 {
		p.StdError, p.Lower, p.Upper = missing(), missing(), missing()
	}
	if want.Dispersion {
		p.Dispersion = missing()
	}
	if want.Diagnostics {
		p.Distance, p.EffectiveN = missing(), missing()
	}
	return p, nil
}

// SetMissing records that query i has no answer.
func (p *Predictions) SetMissing(i int, why Status) {
	p.Value[i], p.Status[i] = math.NaN(), why
	for j := range p.Slopes.Row(i) {
		p.Slopes.Row(i)[j] = math.NaN()
	}
}

// CopyRow gives a query the answer of another.
func (p *Predictions) CopyRow(to, from int) {
	p.Status[to] = p.Status[from]
	copy(p.Slopes.Row(to), p.Slopes.Row(from))
	for _, column := range [...][]float64{p.Value, p.StdError, p.Lower, p.Upper, p.Distance, p.EffectiveN, p.Dispersion} {
		if column != nil {
			column[to] = column[from]
		}
	}
}

// SetInterval takes the noise variance, the prediction's variance as a multiple of it, and Student's t.
func (p *Predictions) SetInterval(i int, variance, leverage, t float64) {
	p.StdError[i], p.Lower[i], p.Upper[i] = math.NaN(), math.NaN(), math.NaN()
	spread := 1 + leverage
	if p.ofMean {
		spread = leverage
	}
	if half := t * math.Sqrt(variance*spread); half <= math.MaxFloat64 {
		p.StdError[i], p.Lower[i], p.Upper[i] = math.Sqrt(variance*leverage), p.Value[i]-half, p.Value[i]+half
	}
}

// StudentT returns the half-width of the central interval, or NaN below one degree of freedom.
func StudentT(interval, freedom float64) float64 {
	tail := (1 + interval) / 2
	switch {
	case !(freedom >= 1-1e-9):
		return math.NaN()
	case freedom > 200:
		// Fisher's expansion is exact to 1e-10 here, and far quicker than inverting the beta function.
		z := distuv.UnitNormal.Quantile(tail)
		z2, v := z*z, 1/freedom
		return z * (1 + v*((z2+1)/4+v*(((5*z2+16)*z2+3)/96+v*((((3*z2+19)*z2+17)*z2-15)/384+v*((((79*z2+776)*z2+1482)*z2-1920)*z2-945)/92160))))
	default:
		return distuv.StudentsT{Sigma: 1, Nu: freedom}.Quantile(tail)
	}
}
