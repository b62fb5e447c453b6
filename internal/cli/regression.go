package cli

import (
	"cmp"
	"fmt"

	"github.com/kernflow/kernflow/internal/model"
	"github.com/kernflow/kernflow/numerics"
)

// targetFlags say what a regression learns.
type targetFlags struct {
	sampleFlags
	Target   string   `required:"" placeholder:"COLUMN" help:"Column to predict."`
	Weight   string   `placeholder:"COLUMN" help:"Column with each sample's weight, 0 or more."`
	Window   *int     `placeholder:"N" help:"Use only the newest N samples, also as live samples arrive."`
	Interval *float64 `placeholder:"F" help:"Add std_error, and the lower and upper bounds that hold this share of new observations, such as 0.95. A backtest reports how often they held (default 0.95)."`
}

func (f *targetFlags) check() error {
	switch {
	case f.Target == "":
		return usagef("--target is empty; name the column to predict")
	case f.Window != nil && *f.Window < 2:
		return usagef("--window is %d; it must be at least 2", *f.Window)
	case f.Interval != nil && !(*f.Interval > 0 && *f.Interval < 1):
		return usagef("--interval is %v; it must be a share above 0 and below 1, such as 0.95", *f.Interval)
	}
	return nil
}

func (f *targetFlags) spec() model.Spec {
	return model.Spec{Target: f.Target, Weight: f.Weight, Interval: valueOf(f.Interval)}
}

type regressionFlags struct {
	targetFlags
	keepFlag
	Slopes bool `help:"Add each feature's slope, in its own units."`
}

func (f *regressionFlags) spec() model.Spec {
	spec := f.targetFlags.spec()
	spec.Slopes, spec.Keep = f.Slopes, f.keep()
	return spec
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

// localFlags shape LWLR's fit around each query.
type localFlags struct {
	Bandwidth *float64 `xor:"width" placeholder:"H" help:"Width of the kernel, in scaled units. Default: a width is chosen by --cv."`
	Neighbors *int     `xor:"width" placeholder:"K" help:"Instead let the width reach each query's K-th nearest sample."`
	Span      *float64 `xor:"width" placeholder:"F" help:"Instead let K be this share of the samples, as in R's loess."`
	CV        string   `xor:"width" name:"cv" placeholder:"loo|time" help:"Choose the width and ridge by leaving out one sample at a time (loo, default), or by predicting later samples from earlier ones (time)."`
	Kernel    string   `enum:",gaussian,exponential,tricube,epanechnikov" default:"" placeholder:"NAME" help:"Weights: gaussian, exponential, tricube or epanechnikov. Default: tricube with neighbours or a span, else gaussian."`
	Degree    int      `enum:"0,1,2" default:"1" placeholder:"0|1|2" help:"Degree of the local polynomial (default 1)."`
	Ridge     *float64 `placeholder:"R" help:"Penalty on the squared slopes. Default: 0 with a given width, else chosen with it."`
	Exact     bool     `help:"Sum over every sample. By default those that cannot move an answer by 1e-8 of the target's deviation are skipped."`
}

func (f *localFlags) check(window *int) error {
	switch {
	case f.CV != "" && f.CV != string(numerics.LeaveOneOut) && f.CV != string(numerics.Forward):
		return usagef("--cv is %q; use loo or time", f.CV)
	case f.Neighbors != nil && window != nil && *f.Neighbors > *window:
		return usagef("--neighbors %d is more than --window %d holds", *f.Neighbors, *window)
	case f.Degree == 0 && valueOf(f.Ridge) > 0:
		return usagef("--degree 0 has no slopes for --ridge to act on; drop one of the two")
	}
	return cmp.Or(
		checkEach("--bandwidth", given(f.Bandwidth), "above 0", positive),
		checkEach("--neighbors", given(f.Neighbors), "at least 1", func(k int) bool { return k >= 1 }),
		checkEach("--span", given(f.Span), "a share above 0 and at most 1, such as 0.3", func(s float64) bool { return s > 0 && s <= 1 }),
		checkEach("--ridge", given(f.Ridge), "0 or more", func(r float64) bool { return r == 0 || positive(r) }))
}

// settle returns the settings, and if it had to choose the width, a line that says how.
func (f *localFlags) settle(e *env, samples numerics.Samples, scale string, window *int) (_ numerics.LWLRConfig, tuned string, err error) {
	config := numerics.LWLRConfig{
		Scale: numerics.Scale(scale), Kernel: numerics.Weighting(f.Kernel), Degree: model.Degrees[f.Degree], Ridge: valueOf(f.Ridge),
		Bandwidth: valueOf(f.Bandwidth), Neighbors: valueOf(f.Neighbors), Span: valueOf(f.Span), Window: valueOf(window), Exact: f.Exact,
	}
	if f.Bandwidth != nil || f.Neighbors != nil || f.Span != nil {
		return config, "", nil
	}
	validation := cmp.Or(numerics.Validation(f.CV), numerics.LeaveOneOut)
	t, err := numerics.TuneLWLR(e.ctx, samples, config, numerics.TuneConfig{Validation: validation, KeepRidge: f.Ridge != nil})
	if err != nil {
		return config, "", err
	}
	if t.Serial && validation == numerics.LeaveOneOut {
		e.notice("neighbouring rows have strongly correlated errors, as in a time series, so leaving one out flatters; to predict later rows, use --cv time")
	}
	return t.Config, fmt.Sprintf("--cv %s on %s: RMSE %.4g, against %.4g for OLS", validation, plural(t.Rows, "row"), t.RMSE, t.OLSRMSE), nil
}

type lwlrFlags struct {
	regressionFlags
	localFlags
	Robust      int  `placeholder:"N" help:"Weigh down outliers in N rounds; 3 is usual. Such a model takes no live samples."`
	Diagnostics bool `help:"Add distance, to the nearest sample, and effective_n, the samples that an answer rests on."`
}

func (f *lwlrFlags) check() error {
	switch {
	case f.Degree == 0 && f.Slopes:
		return usagef("--degree 0 fits no slopes; drop --slopes, or use degree 1 or 2")
	case f.Robust < 0 || f.Robust > 100:
		return usagef("--robust is %d; it must be from 0 to 100", f.Robust)
	}
	return cmp.Or(f.regressionFlags.check(), f.localFlags.check(f.Window))
}

func (f *lwlrFlags) fit(e *env) (*fit, error) {
	spec := f.spec()
	spec.Diagnostics = f.Diagnostics
	set, err := f.read(e, &spec)
	if err != nil {
		return nil, err
	}
	var m *model.Model
	config, tuned, err := f.settle(e, set.Samples, f.Scale, f.Window)
	if config.Robust = f.Robust; err == nil {
		m, err = model.FitLWLR(e.ctx, spec, set.Samples, config)
	}
	fit, err := f.fitted(m, set.Dropped, err)
	if err == nil {
		fit.tuned = tuned
	}
	return fit, err
}
