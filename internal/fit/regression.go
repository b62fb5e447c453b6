package fit

import (
	"cmp"
	"context"
	"slices"

	"github.com/kernflow/kernflow/internal/base/feedback"
	"github.com/kernflow/kernflow/internal/model"
	"github.com/kernflow/kernflow/internal/model/drift"
	"github.com/kernflow/kernflow/internal/model/estimator"
	"github.com/kernflow/kernflow/numerics"
)

func fitRegression(ctx context.Context, c Config, samples *model.SampleSet, to feedback.Reporter) (*Result, error) {
	if count := min(samples.X.Rows, cmp.Or(c.LWLR.Window, samples.X.Rows)); c.searched && c.LWLR.Span > 0 && count > 0 {
		const leastNeighbors = 8 // the span may have been chosen for a larger group
		c.LWLR.Span = min(max(c.LWLR.Span, leastNeighbors/float64(count)), 1)
	}
	encoding, err := Encoding(c.Spec, samples.Stream)
	if err != nil {
		return nil, err
	}
	if c.Method == model.LWLR && (c.learnsMetric() || c.LWLR.Metric != nil) {
		encoding = encoding.ForMetric(samples.X, len(c.Features))
	}
	result, rows := &Result{Dropped: samples.Dropped, Imputed: samples.Imputed}, samples.Encoded(c.Spec, encoding).Samples
	if c.Method == model.OLS {
		plane, err := numerics.FitOLS(ctx, rows, c.OLS)
		if err != nil {
			return nil, err
		}
		last := c.Regression(encoding).OLS(plane)
		if c.Band > 0 {
			last = estimator.Banded(last, c.Regression(encoding).ForBand(c.Band).OLS(plane))
		}
		result.Model = model.New(c.Spec, encoding, nil, last)
		return result.guarded(c, rows.Y), nil
	}
	for _, name := range slices.Concat(c.Near, c.Encoded(encoding)) {
		c.Tune.Categories = append(c.Tune.Categories, slices.Contains(c.Categories, name))
	}
	if !c.hasWidth() && c.learnsMetric() && rows.X.Cols > 1 && c.pending == 0 && !c.Join.Ordered() && c.By == "" {
		if lone := findLone(rows.X, c.Tune.Categories); lone != nil {
			rows = without(rows, lone)
			for _, i := range lone {
				result.Lone = append(result.Lone, samples.RowOf(i))
			}
		}
	}
	asked := c.Tune.Validation
	config, err := result.tuneForUse(ctx, &c, samples, rows)
	if err != nil {
		return nil, err
	} else if c.Tune.Validation != asked {
		to.Noticef("the rows are in time order and their errors are correlated, so the model is chosen and judged for later rows; to fill gaps between them, use {cv} loo")
	}
	if result.Tuning != nil && result.Tuning.Serial && result.Validation == numerics.LeaveOneOut {
		to.Noticef("neighbouring rows have strongly correlated errors, as in a time series, so leaving one out flatters; to predict later rows, use {cv} time")
	}
	if t := result.Tuning; t != nil && encoding != nil && !config.Metric.Curved() {
		optimism := encoding.Optimism(rows.X.Rows)
		t.RMSE, t.OLSRMSE = optimism*t.RMSE, optimism*t.OLSRMSE
		config.Noise, config.Widening = t.RMSE, optimism*(1+config.Widening)-1
	}
	if c.pending > 0 {
		config.Pending, config.Neighbors = c.pending, min(config.Neighbors, max(rows.X.Rows-c.pending, 1))
	}
	if c.Quantiles != nil && c.Family == "" {
		config.HoldOut = cmp.Or(config.HoldOut, c.Tune.Validation, numerics.LeaveOneOut)
	}
	warnOfSlowRounds(ctx, c.Regression(encoding), rows, config, to)
	local, err := numerics.FitLWLR(ctx, rows, config)
	if err == nil { // a fit may have too few samples for quantiles
		_, err = local.PredictQuantiles(ctx, numerics.Matrix{Cols: rows.X.Cols}, numerics.Outputs{}, c.Quantiles)
	}
	if err != nil {
		return nil, err
	}
	if result.Tuning != nil && asked == numerics.Forward && c.Interval > 0 && c.LWLR.Robust == 0 && c.Family != numerics.Binomial {
		c.Correction = &drift.Correction{Delay: c.Join.Delay}
	}
	last, err := c.withBand(ctx, c.Regression(encoding), local, rows)
	if err != nil {
		return nil, err
	}
	result.Model = model.New(c.Spec, encoding, nil, last)
	if result.Tuning != nil {
		result.Model = result.Promising(result.Tuning.RMSE)
	}
	return result.guarded(c, rows.Y), nil
}

// guarded makes a model hold back wild labels, unless a series does that for it.
func (r *Result) guarded(c Config, labels []float64) *Result {
	if r.Learns() && !c.Join.Ordered() {
		r.Model = r.Guarding(labels)
	}
	return r
}

// tune returns LWLR's settings, with what they left open chosen.
func (r *Result) tune(ctx context.Context, c Config, samples numerics.Samples) (numerics.LWLRConfig, error) {
	c.LWLR.Near = len(c.Near)
	open := c.LWLR
	open.Bandwidth, open.Neighbors, open.Span = 0, 0, 0
	if c.hasWidth() && c.Metric != LearnMetric {
		return c.LWLR, nil
	}
	c.Tune.LearnMetric, c.Tune.Slopes = c.learnsMetric(), c.Slopes
	tuning, err := numerics.TuneLWLR(ctx, samples, open, c.Tune)
	if err != nil {
		return c.LWLR, err
	} else if c.hasWidth() {
		c.LWLR.Metric = tuning.Config.Metric
		return c.LWLR, nil
	}
	r.Tuning, r.Validation = tuning, cmp.Or(c.Tune.Validation, numerics.LeaveOneOut)
	return tuning.Config, nil
}
