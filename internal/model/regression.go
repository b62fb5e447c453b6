package model

import (
	"context"
	"math"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/numerics"
)

// FitLWLR fits a locally weighted regression.
func FitLWLR(ctx context.Context, spec Spec, samples numerics.Samples, config numerics.LWLRConfig) (*Model, error) {
	fit, err := numerics.FitLWLR(ctx, samples, config)
	if err != nil {
		return nil, err
	}
	spec.Method = LWLR
	return &Model{Spec: spec, fitted: lwlr{fit}}, nil
}

// FitOLS fits a plane.
func FitOLS(ctx context.Context, spec Spec, samples numerics.Samples, config numerics.OLSConfig) (*Model, error) {
	fit, err := numerics.FitOLS(ctx, samples, config)
	if err != nil {
		return nil, err
	}
	spec.Method = OLS
	return &Model{Spec: spec, fitted: ols{fit}}, nil
}

type lwlr struct{ *numerics.LWLR }

func (lwlr) results(spec Spec) []string { return regressionResults(spec) }

func (m lwlr) answer(ctx context.Context, spec Spec, x numerics.Matrix) ([]codec.Column, error) {
	return predict(ctx, m, spec, x)
}

// Degrees lists the polynomials by their degree.
var Degrees = []numerics.Degree{numerics.Constant, numerics.Linear, numerics.Quadratic}

func (m lwlr) describe(_ Spec, r *Report) {
	r.set("scale", m.Config().Scale)
	r.Settings, r.Window = append(r.Settings, LocalSettings(m.Config())...), m.Config().Window
	r.set("path", m.Path())
}

// LocalSettings lists what shapes LWLR's fit around each query.
func LocalSettings(c numerics.LWLRConfig) Settings {
	var r Report
	r.set("kernel", c.Kernel)
	switch {
	case c.Span > 0:
		r.set("span", c.Span)
	case c.Neighbors > 0:
		r.set("neighbors", c.Neighbors)
	default:
		r.set("bandwidth", c.Bandwidth)
	}
	for number, degree := range Degrees {
		if degree == c.Degree {
			r.set("degree", number)
		}
	}
	r.set("ridge", c.Ridge)
	if c.Robust > 0 {
		r.set("robust", c.Robust)
	}
	return r.Settings
}

type ols struct{ *numerics.OLS }

func (ols) results(spec Spec) []string { return regressionResults(spec) }

func (m ols) answer(ctx context.Context, spec Spec, x numerics.Matrix) ([]codec.Column, error) {
	return predict(ctx, m, spec, x)
}

func (m ols) describe(spec Spec, r *Report) {
	r.set("scale", m.Config().Scale)
	r.Window = m.Config().Window
	intercept, slopes := m.Coefficients()
	s := m.Summary()
	r.Coefficients = []Coefficient{{Name: "(intercept)", Value: intercept, StdError: known(s.StdErrors[0])}}
	for j, slope := range slopes {
		r.Coefficients = append(r.Coefficients, Coefficient{Name: spec.Features[j], Value: slope, StdError: known(s.StdErrors[j+1])})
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

func regressionResults(spec Spec) []string {
	results := []string{"prediction", "status"}
	if spec.Slopes {
		results = append(results, slopeNames(spec)...)
	}
	if spec.Interval > 0 {
		results = append(results, "std_error", "lower", "upper")
	}
	if spec.Diagnostics {
		results = append(results, "distance", "effective_n")
	}
	return results
}

func slopeNames(spec Spec) []string {
	list := make([]string, len(spec.Features))
	for j, feature := range spec.Features {
		list[j] = "slope_" + feature
	}
	return list
}

type predictor interface {
	Predict(context.Context, numerics.Matrix, numerics.Outputs) (*numerics.Predictions, error)
}

func predict(ctx context.Context, m predictor, spec Spec, x numerics.Matrix) ([]codec.Column, error) {
	p, err := m.Predict(ctx, x, numerics.Outputs{Slopes: spec.Slopes, Interval: spec.Interval, Diagnostics: spec.Diagnostics})
	if err != nil {
		return nil, err
	}
	columns := []codec.Column{codec.Floats("prediction", p.Value), statusColumn(p.Status)}
	if spec.Slopes {
		columns = append(columns, matrixColumns(p.Slopes, slopeNames(spec))...)
	}
	if spec.Interval > 0 {
		columns = append(columns, codec.Floats("std_error", p.StdError), codec.Floats("lower", p.Lower), codec.Floats("upper", p.Upper))
	}
	if spec.Diagnostics {
		columns = append(columns, codec.Floats("distance", p.Distance), codec.Floats("effective_n", p.EffectiveN))
	}
	return columns, nil
}
