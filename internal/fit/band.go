package fit

import (
	"context"
	"math"

	"github.com/kernflow/kernflow/internal/estimator"
	"github.com/kernflow/kernflow/numerics"
)

// withBand adds a confidence band to an LWLR, if one is asked for.
//
// The width that predicts best leaves a bias about as large as the standard error, so a band around that fit is too narrow.
// The band therefore comes from a second fit with little bias: a quadratic without a ridge, at less than a tuned quadratic's width.
func (c Config) withBand(ctx context.Context, columns estimator.Regression, fit *numerics.LWLR, samples numerics.Samples) (estimator.Learner, error) {
	const mostForQuadratic, narrower = 5, 0.65
	if c.Band == 0 {
		return columns.LWLR(fit), nil
	}
	own, features := fit.Config(), samples.X.Cols-len(c.Near)
	open := numerics.LWLRConfig{Scale: own.Scale, Window: own.Window, Near: own.Near, Degree: numerics.Quadratic, Kernel: numerics.WeightGaussian}
	if features > mostForQuadratic {
		open.Degree = numerics.Linear
	}
	tuning, err := numerics.TuneLWLR(ctx, samples, open, numerics.TuneConfig{Validation: c.Tune.Validation, KeepRidge: true, LearnMetric: own.Metric != nil && features > 1})
	if err != nil {
		return nil, err
	}
	config := tuning.Config
	config.Bandwidth, config.Robust, config.Widening = narrower*config.Bandwidth, own.Robust, 0
	// Fewer neighbours narrow the kernel by their root, but a fit must keep enough of them.
	const leastNeighbors = 12
	share := math.Pow(narrower, min(float64(features), 2))
	config.Neighbors = min(config.Neighbors, max(int(share*float64(config.Neighbors)), leastNeighbors))
	config.Span = min(config.Span, max(share*config.Span, leastNeighbors/float64(fit.Samples())))
	band, err := numerics.FitLWLR(ctx, samples, config)
	if err != nil {
		return nil, err
	}
	return estimator.Banded(columns.LWLR(fit), columns.ForBand(c.Band).LWLR(band)), nil
}
