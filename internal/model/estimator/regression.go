package estimator

import (
	"context"
	"math"
	"slices"
	"strconv"
	"time"

	"gonum.org/v1/gonum/stat/distuv"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/model/column"
	"github.com/kernflow/kernflow/numerics"
)

// Regression is what LWLR and OLS share: the columns that they read and add.
type Regression struct {
	Features []string
	// Near are further columns, which come first in the fit's rows.
	Near []string
	// Effects are the features that stand for categories or gaps, and so have no slope in any unit.
	Effects []string
	Outputs numerics.Outputs
	// Quantiles are shares, of which each adds a column.
	Quantiles []float64
	// OfProbability says that the interval bounds the prediction, and so is not to be judged by labels.
	OfProbability bool
}

// LWLR is a locally weighted regression.
func (r Regression) LWLR(fit *numerics.LWLR) Learner { return lwlr{regression{r, fit}, fit} }

// OLS is a least-squares plane.
func (r Regression) OLS(fit *numerics.OLS) Learner { return ols{regression{r, fit}, fit} }

type lwlr struct {
	regression
	fit *numerics.LWLR
}

func (m lwlr) Learns() bool { return m.fit.Config().Robust == 0 }
func (m lwlr) Window() int  { return m.fit.Config().Window }

func (m lwlr) Samples() int { return m.fit.Samples() }

func (m lwlr) Recall(dst []float64, column, from int) { m.fit.Recall(dst, column, from) }

func (m lwlr) Learn(ctx context.Context, samples numerics.Samples) (Learner, error) {
	next, err := m.fit.Add(ctx, samples)
	return m.LWLR(next), err
}

// Degrees lists the polynomials by their degree.
var Degrees = []numerics.Degree{numerics.Constant, numerics.Linear, numerics.Quadratic}

func (m lwlr) Describe(r *Report) {
	c := m.fit.Config()
	r.Samples, r.Window = m.fit.Samples(), c.Window
	r.set("scale", c.Scale)
	if c.Family != "" {
		r.set("family", c.Family)
	}
	r.set("kernel", c.Kernel)
	// A fitted model has exactly one of these widths.
	setIfUsed(r, "span", c.Span)
	setIfUsed(r, "neighbors", c.Neighbors)
	setIfUsed(r, "bandwidth", c.Bandwidth)
	r.set("degree", slices.Index(Degrees, c.Degree))
	r.set("ridge", c.Ridge)
	setIfUsed(r, "prior", c.Prior)
	setIfUsed(r, "robust", c.Robust)
	setIfUsed(r, "tolerance", c.Tolerance)
	if c.Trend {
		r.set("trend", "along near")
	}
	if c.Metric != nil {
		r.set("metric", "learn")
		for j, share := range c.Metric.Importance() {
			r.Importance = append(r.Importance, Importance{m.Features[j], share})
		}
		Ranked(r.Importance)
		if c.Metric.Dimensions() < len(m.Features) {
			r.set("dimensions", c.Metric.Dimensions())
		}
	}
	r.set("path", m.fit.Path())
	features := len(m.Near) + len(m.Features)
	onGrid := c.Kernel == numerics.WeightGaussian && c.Bandwidth > 0 && c.Near == 0 && c.Family == ""
	r.CouldInterpolate = (features == 2 || features == 3 || features == 1 && c.Family != "") && c.Tolerance == 0 && !c.Exact && !onGrid
}

type ols struct {
	regression
	fit *numerics.OLS
}

func (m ols) Learns() bool { return true }
func (m ols) Window() int  { return m.fit.Config().Window }

func (m ols) Learn(ctx context.Context, samples numerics.Samples) (Learner, error) {
	next, err := m.fit.Add(ctx, samples)
	return m.OLS(next), err
}

func (m ols) Describe(r *Report) {
	r.Samples, r.Window = m.fit.Samples(), m.Window()
	r.set("scale", m.fit.Config().Scale)
	intercept, slopes := m.fit.Coefficients()
	s := m.fit.Summary()
	names := append([]string{"(intercept)"}, m.Features...)
	for j, value := range append([]float64{intercept}, slopes...) {
		c := Coefficient{Name: names[j], Value: value, StdError: known(s.StdErrors[j]), T: known(value / s.StdErrors[j])}
		if c.T != nil && s.Freedom > 0 {
			c.P = known(2 * distuv.StudentsT{Sigma: 1, Nu: float64(s.Freedom)}.CDF(-math.Abs(*c.T)))
		}
		r.Coefficients = append(r.Coefficients, c)
	}
	r.Residuals = &Residuals{RSquared: known(s.RSquared), Deviation: known(s.Deviation), Freedom: s.Freedom}
}

// known is nil for a number that JSON cannot hold.
func known(x float64) *float64 {
	if math.IsNaN(x) || math.IsInf(x, 0) {
		return nil
	}
	return &x
}

type regression struct {
	Regression
	predictor
}

type predictor interface {
	Predict(context.Context, numerics.Matrix, numerics.Outputs) (*numerics.Predictions, error)
	PredictQuantiles(context.Context, numerics.Matrix, numerics.Outputs, []float64) (*numerics.Predictions, error)
	NewCases() numerics.Cases
	Cost() time.Duration
	MarshalBinary() ([]byte, error)
}

func (m regression) Cost() time.Duration {
	if m.Outputs.Interval > 0 || m.Outputs.Diagnostics || m.Quantiles != nil {
		return 2 * m.predictor.Cost() // they take more moments, or a second pass
	}
	return m.predictor.Cost()
}

func (m regression) PredictRow(ctx context.Context, row []float64) (Row, error) {
	p, err := m.Predict(ctx, numerics.Matrix{Rows: 1, Cols: len(row), Data: row}, numerics.Outputs{Interval: m.Outputs.Interval})
	if err != nil {
		return Row{}, err
	} else if m.Outputs.Interval == 0 || m.OfProbability {
		return Row{p.Value[0], math.NaN(), math.NaN()}, nil
	}
	return Row{p.Value[0], p.Value[0] - p.Lower[0], p.Upper[0] - p.Value[0]}, nil
}

func (m regression) PredictRows(ctx context.Context, rows numerics.Matrix) ([]float64, error) {
	p, err := m.Predict(ctx, rows, numerics.Outputs{})
	if err != nil {
		return nil, err
	}
	return p.Value, nil
}

func quantileName(share float64) string { return "q" + strconv.FormatFloat(share, 'g', -1, 64) }

func (m regression) Results() column.Fields {
	fields := column.Named(column.Prediction, column.Status)
	if m.Outputs.Slopes {
		for _, feature := range m.Features {
			if !slices.Contains(m.Effects, feature) {
				fields = append(fields, column.Field{Name: "slope_" + feature, Role: column.Slope})
			}
		}
	}
	if m.Outputs.Interval > 0 {
		fields = append(fields, column.Named(column.StdError, column.Lower, column.Upper)...)
		if m.OfProbability {
			fields[len(fields)-2].Role, fields[len(fields)-1].Role = column.BandLower, column.BandUpper
		}
	}
	for _, share := range m.Quantiles {
		fields = append(fields, column.Field{Name: quantileName(share), Role: column.Quantile})
	}
	if m.Outputs.Diagnostics {
		fields = append(fields, column.Named(column.Distance, column.EffectiveN)...)
	}
	return fields
}

func (m regression) Answer(ctx context.Context, queries *codec.Batch) ([]codec.Column, error) {
	x, err := column.Gather(queries, slices.Concat(m.Near, m.Features))
	if err != nil {
		return nil, err
	}
	p, err := m.PredictQuantiles(ctx, x, m.Outputs, m.Quantiles)
	if err != nil {
		return nil, err
	}
	columns := []codec.Column{floats(column.Prediction, p.Value), statusColumn(p.Status)}
	if m.Outputs.Slopes {
		for _, slopes := range column.Split(p.Slopes, slices.Concat(m.Near, m.Features))[len(m.Near):] {
			if !slices.Contains(m.Effects, slopes.Name()) {
				columns = append(columns, slopes.Renamed("slope_"+slopes.Name()))
			}
		}
	}
	if m.Outputs.Interval > 0 {
		columns = append(columns, floats(column.StdError, p.StdError), floats(column.Lower, p.Lower), floats(column.Upper, p.Upper))
	}
	for k, share := range m.Quantiles {
		columns = append(columns, codec.Floats(quantileName(share), p.Quantiles[k]))
	}
	if m.Outputs.Diagnostics {
		columns = append(columns, floats(column.Distance, p.Distance), floats(column.EffectiveN, p.EffectiveN))
	}
	return columns, nil
}
