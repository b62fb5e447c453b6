package cli

import (
	"errors"
	"fmt"
	"math"

	"github.com/kernflow/kernflow/internal/model"
	"github.com/kernflow/kernflow/numerics"
)

// method is the flags of one way to fit. M is their struct.
type method[M any] interface {
	*M
	source() *sampleFlags
	inputs() []string
	// check refuses wrong flags before any file is read.
	check() error
	fit(e *env) (*fit, error)
}

// fit is a new model, and what the summary says about its making.
type fit struct {
	*model.Model
	dropped int
}

// fitted names the samples in the error of a fit.
func (f *sampleFlags) fitted(m *model.Model, dropped int, err error) (*fit, error) {
	switch _, ours := errors.AsType[readError](err); {
	case ours:
		return nil, err
	case err != nil && dropped > 0:
		return nil, fmt.Errorf("%s: %w (after dropping %s with a missing value)", fileName(f.Samples), err, plural(dropped, "row"))
	case err != nil:
		return nil, fmt.Errorf("%s: %w", fileName(f.Samples), err)
	}
	return &fit{Model: m, dropped: dropped}, nil
}

func positive(v float64) bool { return v > 0 && !math.IsInf(v, 0) }

// valueOf returns a flag's value, or zero if it was not given.
func valueOf[T any](flag *T) (value T) {
	if flag != nil {
		value = *flag
	}
	return value
}

type regressionFlags struct {
	sampleFlags
	keepFlag
	Target string `required:"" placeholder:"COLUMN" help:"Column to predict."`
	Slopes bool   `help:"Add each feature's slope, in its own units."`
	Window *int   `placeholder:"N" help:"Use only the newest N samples, also as live samples arrive."`
}

func (f *regressionFlags) check() error {
	if f.Target == "" {
		return usagef("--target is empty; name the column to predict")
	}
	if f.Window != nil && *f.Window < 2 {
		return usagef("--window is %d; it must be at least 2", *f.Window)
	}
	return nil
}

func (f *regressionFlags) spec() model.Spec {
	return model.Spec{Target: f.Target, Slopes: f.Slopes, Keep: f.keep()}
}

type olsFlags struct{ regressionFlags }

func (f *olsFlags) fit(e *env) (*fit, error) {
	spec := f.spec()
	set, err := f.read(e, &spec)
	if err != nil {
		return nil, err
	}
	m, err := model.FitOLS(e.ctx, spec, set.Samples, numerics.OLSConfig{Scale: numerics.Scale(f.Scale), Window: valueOf(f.Window)})
	return f.fitted(m, set.Dropped, err)
}

type lwlrFlags struct {
	regressionFlags
	Bandwidth *float64 `xor:"width" placeholder:"H" help:"Width of the kernel, in scaled units."`
	Neighbors *int     `xor:"width" placeholder:"K" help:"Instead let the width reach each query's K-th nearest sample."`
	Span      *float64 `xor:"width" placeholder:"F" help:"Instead let K be this share of the samples, as in R's loess."`
	Kernel    string   `enum:",gaussian,exponential,tricube,epanechnikov" default:"" placeholder:"NAME" help:"Weights: gaussian, exponential, tricube or epanechnikov. Default: tricube with --neighbors or --span, else gaussian."`
	Degree    int      `enum:"0,1,2" default:"1" placeholder:"0|1|2" help:"Degree of the local polynomial (default 1)."`
	Ridge     *float64 `placeholder:"R" help:"Penalty on the squared slopes (default 0)."`
	Exact     bool     `help:"Sum over every sample. By default those that cannot move an answer by 1e-8 of the target's deviation are skipped."`
}

func (f *lwlrFlags) check() error {
	switch {
	case f.Bandwidth == nil && f.Neighbors == nil && f.Span == nil:
		return usagef("lwlr needs a width; give --bandwidth, for example 0.3")
	case f.Neighbors != nil && *f.Neighbors < 1:
		return usagef("--neighbors is %d; it must be at least 1", *f.Neighbors)
	case f.Span != nil && !(*f.Span > 0 && *f.Span <= 1):
		return usagef("--span is %v; it must be a share above 0 and at most 1, such as 0.3", *f.Span)
	case f.Bandwidth != nil && !positive(*f.Bandwidth):
		return usagef("--bandwidth is %v; it must be above 0", *f.Bandwidth)
	case f.Ridge != nil && *f.Ridge != 0 && !positive(*f.Ridge):
		return usagef("--ridge is %v; it must be 0 or more", *f.Ridge)
	case f.Degree == 0 && f.Slopes:
		return usagef("--degree 0 fits no slopes; drop --slopes, or use degree 1 or 2")
	case f.Degree == 0 && valueOf(f.Ridge) > 0:
		return usagef("--degree 0 has no slopes for --ridge to act on; drop one of the two")
	}
	return f.regressionFlags.check()
}

func (f *lwlrFlags) config() numerics.LWLRConfig {
	return numerics.LWLRConfig{
		Scale: numerics.Scale(f.Scale), Kernel: numerics.Weighting(f.Kernel), Bandwidth: valueOf(f.Bandwidth),
		Neighbors: valueOf(f.Neighbors), Span: valueOf(f.Span), Exact: f.Exact,
		Degree: model.Degrees[f.Degree], Ridge: valueOf(f.Ridge), Window: valueOf(f.Window),
	}
}

func (f *lwlrFlags) fit(e *env) (*fit, error) {
	spec := f.spec()
	set, err := f.read(e, &spec)
	if err != nil {
		return nil, err
	}
	m, err := model.FitLWLR(e.ctx, spec, set.Samples, f.config())
	return f.fitted(m, set.Dropped, err)
}
