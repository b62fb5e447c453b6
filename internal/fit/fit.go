package fit

import (
	"cmp"
	"context"
	"fmt"
	"math"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/base/feedback"
	"github.com/kernflow/kernflow/internal/base/words"
	"github.com/kernflow/kernflow/internal/model"
	"github.com/kernflow/kernflow/internal/model/transform"
	"github.com/kernflow/kernflow/internal/series"
	"github.com/kernflow/kernflow/numerics"
)

// Result is a new model, and how it was made.
type Result struct {
	*model.Model
	// Dropped counts the samples that had a missing number, and Imputed those whose gaps were filled.
	Dropped, Imputed int
	// Lone numbers, from 1, the rows that a tuned LWLR left out for a value far from all others.
	Lone []int
	// Tuning is nil unless the width was chosen, by Validation.
	Tuning     *numerics.Tuning
	Validation numerics.Validation
	// Replayed counts the history's last labels that were answered as if live, with the error ReplayRMSE.
	Replayed   int
	ReplayRMSE float64
	// Whole, if not nil, has the numbers of every row of a clean table, just as they were read.
	Whole *model.SampleSet
	// Joiner is at the end of the history, if the fit had one, and can go on with later readings.
	Joiner *series.Joiner
	// parts has the result for each of several targets.
	parts []*Result
}

// Fit is the one way to a model. It takes a config that has its features, and has passed Check.
func Fit(ctx context.Context, c Config, d Data, to feedback.Reporter) (*Result, error) {
	if c.NeedsHistory() || d.Labels != nil || d.Continues {
		return fitHistory(ctx, c, d, to)
	}
	return fitRows(ctx, c, d, to)
}

// fitRows fits one model on rows that are samples as they stand.
func fitRows(ctx context.Context, c Config, d Data, to feedback.Reporter) (result *Result, err error) {
	if d.Calibration != nil {
		if c.calibration, err = d.Calibration.Samples(ctx, model.Spec{Features: c.Features, Categories: c.Categories, Impute: c.Impute, Rules: c.Rules}); err != nil {
			return nil, err
		}
	}
	var samples *model.SampleSet
	if c.ReadsTwice() {
		result, err = fitKPCA(ctx, c, func(yield func(*model.SampleSet) error) error {
			samples = model.NewSampleSet(c.Spec)
			return d.Rows.stream(ctx, samples, yield, to)
		}, to)
	} else if samples, err = d.Samples(ctx, c.Spec); err != nil {
		return nil, err
	} else {
		result, err = fitSamples(ctx, c, samples, to)
	}
	if err == nil && c.When == "" {
		result.Whole = d.collected
	} else if err != nil && samples != nil && samples.Dropped > 0 {
		return nil, fmt.Errorf("%w (after dropping %s with a missing value)", err, words.Plural(samples.Dropped, "row"))
	}
	return result, err
}

func fitSamples(ctx context.Context, c Config, samples *model.SampleSet, to feedback.Reporter) (*Result, error) {
	switch c.Method {
	case model.KPCA:
		return fitKPCA(ctx, c, samples.Stream, to)
	case model.Monitor:
		return fitMonitor(ctx, c, samples, to)
	}
	if err := c.settleFamily(samples.Y, samples.RowOf); err != nil {
		return nil, err
	}
	result, err := fitRegression(ctx, c, samples, to)
	if usable := samples.X.Rows - c.pending; err == nil && c.Explain {
		var cases *codec.Batch
		cases, err = samples.Cases(max(usable-cmp.Or(result.Report().Window, usable), 0), usable)
		result.Model = result.Explaining(cases)
	}
	// A plane without a window has only sums, and its file is to show no more of the data.
	if err != nil || !result.Learns() || c.Method == model.OLS && c.OLS.Window == 0 {
		return result, err
	}
	history, err := samples.Newest(min(c.MostHeld(), cmp.Or(result.Report().Window, math.MaxInt)), samples.X.Rows-c.pending)
	result.Model = result.WithHistory(history)
	return result, err
}

// Encoding learns how a spec's method takes categories and gaps, or returns nil if it has neither. For LWLR, the stream must be one set.
func Encoding(spec model.Spec, samples model.SampleStream) (*transform.Encoding, error) {
	if !spec.Encodes() {
		return nil, nil
	}
	census := transform.NewCensus(spec.Inputs(), spec.Impute)
	census.Spreads = spec.Interval > 0 || spec.Quantiles != nil
	for j := 0; len(spec.Periodic) > 0 && j < len(spec.Inputs()); j++ {
		census.Periods = append(census.Periods, spec.Period(spec.Inputs()[j]))
	}
	var last *model.SampleSet
	if err := samples(func(set *model.SampleSet) error {
		census.Add(set.X, set.Levels)
		last = set
		return nil
	}); err != nil {
		return nil, err
	}
	if spec.Method == model.LWLR {
		return census.Effects(last.Samples, last.Levels)
	}
	return census.Indicators(spec.Method == model.OLS)
}
