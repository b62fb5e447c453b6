package fit

import (
	"cmp"
	"context"

	"github.com/kernflow/kernflow/internal/feedback"
	"github.com/kernflow/kernflow/internal/model"
	"github.com/kernflow/kernflow/numerics"
)

// Result is a new model, and how it was made.
type Result struct {
	*model.Model
	// Dropped counts the samples that had a missing number.
	Dropped int
	// Tuning is nil unless the width was chosen, by Validation.
	Tuning     *numerics.Tuning
	Validation numerics.Validation
}

// Fit takes a config that has its features, and has passed Check.
func Fit(ctx context.Context, c Config, samples *model.SampleSet, to feedback.Reporter) (*Result, error) {
	switch c.Method {
	case model.KPCA:
		return Stream(ctx, c, samples.Stream, to)
	case model.OLS:
		plane, err := numerics.FitOLS(ctx, samples.Samples, c.OLS)
		if err != nil {
			return nil, err
		}
		return &Result{Model: model.New(c.Spec, nil, c.Regression().OLS(plane)), Dropped: samples.Dropped}, nil
	}
	return fitLWLR(ctx, c, samples, to)
}

func fitLWLR(ctx context.Context, c Config, samples *model.SampleSet, to feedback.Reporter) (_ *Result, err error) {
	result, config := &Result{Dropped: samples.Dropped}, c.LWLR
	if config.Bandwidth == 0 && config.Neighbors == 0 && config.Span == 0 {
		config.Robust = 0 // the width is chosen for the plain fit
		if result.Tuning, err = numerics.TuneLWLR(ctx, samples.Samples, config, c.Tune); err != nil {
			return nil, err
		}
		result.Validation = cmp.Or(c.Tune.Validation, numerics.LeaveOneOut)
		if result.Tuning.Serial && result.Validation == numerics.LeaveOneOut {
			to.Notice("neighbouring rows have strongly correlated errors, as in a time series, so leaving one out flatters; to predict later rows, use --cv time")
		}
		config = result.Tuning.Config
		config.Robust = c.LWLR.Robust
	}
	local, err := numerics.FitLWLR(ctx, samples.Samples, config)
	if err != nil {
		return nil, err
	}
	result.Model = model.New(c.Spec, nil, c.Regression().LWLR(local))
	return result, nil
}
