package fit

import (
	"cmp"
	"context"
	"slices"

	"gonum.org/v1/gonum/stat"

	"github.com/kernflow/kernflow/internal/model/estimator"
	"github.com/kernflow/kernflow/numerics"
)

// withBand adds a confidence band to an LWLR, if one is asked for.
//
// The width that predicts best leaves a bias about as large as the standard error, so a band around that fit is too narrow.
// The band therefore comes from a second fit with little bias: a quadratic without a ridge, at less than a tuned quadratic's width.
// That width has a limit. On a nearly straight truth, tuning goes below it only for a bump in the noise, which the band would then follow.
func (c Config) withBand(ctx context.Context, columns estimator.Regression, fit *numerics.LWLR, samples numerics.Samples) (estimator.Learner, error) {
	const mostForQuadratic, narrower, longTail, leastNeighbors = 5, 0.6, 3, 12
	if c.Band == 0 {
		return columns.LWLR(fit), nil
	}
	own, features := fit.Config(), samples.X.Cols-len(c.Near)
	open := numerics.LWLRConfig{Scale: numerics.ScaleZ, Window: own.Window, Near: own.Near, Degree: numerics.Quadratic, Kernel: numerics.WeightGaussian}
	if features > mostForQuadratic {
		open.Degree = numerics.Linear
	}
	open.Family = own.Family
	// A bandwidth that suits the bulk of a skewed feature would hold too few samples in its tail.
	tail := farthest(samples.X)
	if samples.X.Cols == 1 && tail > longTail || own.Family != "" {
		open.Kernel = numerics.WeightTricube
	}
	tuning, err := numerics.TuneLWLR(ctx, samples, open, numerics.TuneConfig{Validation: c.Tune.Validation, KeepRidge: true, LearnMetric: own.Metric != nil && features > 1})
	if err != nil {
		return nil, err
	}
	config := tuning.Config
	// The limit is in deviations. It leaves enough samples to a fit in a small table, and in a long tail.
	widest := max(0.4, 20/float64(fit.Samples()), tail/2-1) * float64(cmp.Or(own.Near, features))
	config.Bandwidth = min(narrower*config.Bandwidth, widest)
	config.Neighbors = min(config.Neighbors, max(config.Neighbors/2, leastNeighbors))
	config.Robust, config.Widening, config.HoldOut = own.Robust, 0, ""
	band, err := numerics.FitLWLR(ctx, samples, config)
	if err != nil {
		return nil, err
	}
	return estimator.Banded(columns.LWLR(fit), columns.ForBand(c.Band).LWLR(band)), nil
}

// farthest returns the most deviations by which a value differs from its column's mean.
func farthest(x numerics.Matrix) (most float64) {
	column := make([]float64, x.Rows)
	for j := range x.Cols {
		for i := range column {
			column[i] = x.Data[i*x.Cols+j]
		}
		if mean, deviation := stat.MeanStdDev(column, nil); deviation > 0 {
			most = max(most, (slices.Max(column)-mean)/deviation, (mean-slices.Min(column))/deviation)
		}
	}
	return most
}
