package fit

import (
	"cmp"
	"context"

	"github.com/kernflow/kernflow/internal/estimator"
	"github.com/kernflow/kernflow/numerics"
)

// withBand adds a confidence band to an LWLR, if one is asked for.
//
// The width that predicts best leaves a bias about as large as the standard error, so a band around that fit is too narrow.
// The band therefore comes from a second fit with little bias: a quadratic without a ridge, at less than a tuned quadratic's width.
// That width has a limit. On a nearly straight truth, tuning goes below it only for a bump in the noise, which the band would then follow.
func (c Config) withBand(ctx context.Context, columns estimator.Regression, fit *numerics.LWLR, samples numerics.Samples) (estimator.Learner, error) {
	const mostForQuadratic, narrower = 5, 0.6
	if c.Band == 0 {
		return columns.LWLR(fit), nil
	}
	own, features := fit.Config(), samples.X.Cols-len(c.Near)
	open := numerics.LWLRConfig{Scale: numerics.ScaleZ, Window: own.Window, Near: own.Near, Degree: numerics.Quadratic, Kernel: numerics.WeightGaussian}
	if features > mostForQuadratic {
		open.Degree = numerics.Linear
	}
	tuning, err := numerics.TuneLWLR(ctx, samples, open, numerics.TuneConfig{Validation: c.Tune.Validation, KeepRidge: true, LearnMetric: own.Metric != nil && features > 1})
	if err != nil {
		return nil, err
	}
	config := tuning.Config
	// The limit is in deviations, and leaves a fit to few samples enough of them.
	widest := max(0.4, 20/float64(fit.Samples())) * float64(cmp.Or(own.Near, features))
	config.Bandwidth = min(narrower*config.Bandwidth, widest)
	config.Robust, config.Widening = own.Robust, 0
	band, err := numerics.FitLWLR(ctx, samples, config)
	if err != nil {
		return nil, err
	}
	return estimator.Banded(columns.LWLR(fit), columns.ForBand(c.Band).LWLR(band)), nil
}
