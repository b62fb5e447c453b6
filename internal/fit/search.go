package fit

import (
	"context"
	"math"
	"strconv"

	"github.com/kernflow/kernflow/internal/model/drift"
	"github.com/kernflow/kernflow/numerics"
)

// search starts from the tuning of the largest group, which judged a model that learns no more. One that does has
// recent samples to lean on, and often does better with a narrower kernel. It returns a config that states its settings.
func (all rehearsals) search(ctx context.Context, open Config, step int) Config {
	best, largest := open, all[0]
	best.LWLR, best.Metric = largest.first.Tuning.Config, NoMetric
	if best.LWLR.Metric != nil {
		best.LWLR.Metric, best.Metric = nil, LearnMetric
	}
	// A span suits any number of samples, as in another group or window.
	if best.LWLR.Neighbors > 0 {
		best.LWLR.Span, best.LWLR.Neighbors = twoDigits(float64(best.LWLR.Neighbors)/float64(largest.first.Report().Samples)), 0
	}
	if open.By != "" {
		best.LWLR.Noise = 0 // groups have their own
	}
	best.searched = true
	type outcome struct {
		loss   float64
		labels int
	}
	tried := map[[2]any]outcome{}
	evaluate := func(c Config) outcome {
		key := [2]any{c.LWLR, c.Metric}
		if _, known := tried[key]; !known {
			c.Interval, c.Quantiles, c.LWLR.HoldOut = 0, nil, ""
			loss, labels := drift.Loss(all.replay(ctx, c, step), drift.Correction{})
			tried[key] = outcome{loss, labels}
		}
		return tried[key]
	}
	// try keeps a change that lowers the error to a share, and leaves no more rows without an answer.
	try := func(share float64, change func(*Config)) bool {
		c := best
		change(&c)
		now, then := evaluate(c), evaluate(best)
		better := now.loss < share*then.loss && now.labels >= then.labels && ctx.Err() == nil
		if better {
			best = c
		}
		return better
	}
	for _, start := range open.starts(len(largest.first.Features)) {
		try(noticeable, start)
	}
	for range 2 {
		for _, change := range open.changes(len(largest.first.Features)) {
			for range 8 {
				if !try(noticeable, change) {
					break
				}
			}
		}
		least := max(100, 10*len(largest.first.Features))
		for window := (largest.before.Rows() + largest.after.Rows()) / 2; window >= least && open.Join.Time != "" && open.LWLR.Window == 0; window /= 2 {
			try(worthwhile, func(c *Config) { c.LWLR.Window = int(twoDigits(float64(window))) })
		}
	}
	return best
}

// mostUnprojected is the number of features above which a model needs its metric.
const mostUnprojected = 40

// starts lists some far-apart settings, as the error has several minima. They have the kernel that reaches every sample.
func (c Config) starts(features int) (starts []func(*Config)) {
	if c.LWLR.Kernel != "" || c.LWLR.Scale == numerics.ScaleNone {
		return nil
	}
	for _, start := range []struct{ span, ridge float64 }{{1, 1e-4}, {0.25, 1e-3}, {0.06, 1e-3}} {
		starts = append(starts, func(next *Config) {
			next.LWLR.Kernel, next.LWLR.Bandwidth, next.LWLR.Span, next.LWLR.Degree = numerics.WeightSharp, 0, start.span, c.LWLR.Degree
			if !c.Tune.KeepRidge && c.LWLR.Degree != numerics.Constant {
				next.LWLR.Ridge = start.ridge
			}
			if c.Metric == "" && features <= mostUnprojected {
				next.Metric = NoMetric
			}
		})
	}
	return starts
}

// changes lists the steps of the search, for the settings that a config leaves open.
func (c Config) changes(features int) (changes []func(*Config)) {
	for _, factor := range []float64{0.5, 2} {
		changes = append(changes, func(c *Config) {
			c.LWLR.Bandwidth = twoDigits(c.LWLR.Bandwidth * math.Sqrt(factor))
			c.LWLR.Span = min(twoDigits(c.LWLR.Span*factor), 1)
		})
		if !c.Tune.KeepRidge && (factor < 1 || !c.Slopes) {
			changes = append(changes, func(c *Config) { c.LWLR.Ridge = twoDigits(c.LWLR.Ridge * factor * factor) })
		}
	}
	if c.Metric == "" && len(c.Near) == 0 && features > 1 && features <= mostUnprojected {
		changes = append(changes, func(c *Config) { c.Metric = NoMetric }, func(c *Config) { c.Metric = LearnMetric })
	}
	return changes
}

func twoDigits(x float64) float64 {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(x, 'g', 2, 64), 64)
	return rounded
}
