package model

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/base/feedback"
	"github.com/kernflow/kernflow/internal/fit"
	"github.com/kernflow/kernflow/internal/model/column"
	"github.com/kernflow/kernflow/internal/model/estimator"
	"github.com/kernflow/kernflow/internal/model/recipe"
	"github.com/kernflow/kernflow/numerics"
)

// Regression names the columns that a regression learns from, and says what its results hold.
type Regression struct {
	Features []string
	// Categories are those of the features that have levels in place of numbers.
	Categories []string
	// Impute learns from rows with gaps in their features, and answers such rows.
	Impute bool
	// Near, if set, are the only columns that count in LWLR's distance.
	Near []string
	// Target may be several, as "a,b", whose results are "a_prediction" and so on. For LWLR it may hold two words in place of 0 and 1.
	Target string
	// Periodic has the period of each feature that goes round, such as 360 for a direction.
	Periodic map[string]float64
	// Explain adds "baseline" and "effect_" with each feature's name, which add up to the prediction, and "similar", which has
	// the nearest samples' values in the column "id", or their numbers.
	Explain bool
	// Weight, if set, is the column of each sample's weight.
	Weight string
	// Outputs adds results to "prediction" and "status". An interval's bounds are "lower" and "upper",
	// or with OfMean, "band_lower" and "band_upper".
	Outputs numerics.Outputs
	// Quantiles are shares, such as 0.05. Each adds a result, "q0.05": the target below which that share of new observations lie.
	Quantiles []float64
}

func (r Regression) settings(scale numerics.Scale, window int) recipe.OLS {
	s := recipe.OLS{Slopes: r.Outputs.Slopes, Regression: recipe.Regression{
		Sampling: recipe.Sampling{Features: r.Features, Categories: r.Categories, Impute: &r.Impute, Scale: string(scale)},
		Target:   r.Target, Weight: r.Weight, Window: window, Interval: r.Outputs.Interval, Quantiles: r.Quantiles, Explain: r.Explain,
	}}
	for _, name := range slices.Sorted(maps.Keys(r.Periodic)) {
		s.Periodic = append(s.Periodic, fmt.Sprint(name, "=", r.Periodic[name]))
	}
	if r.Outputs.OfMean {
		s.Interval, s.Band = 0, s.Interval
	}
	return s
}

// FitLWLR fits a locally weighted regression. If the config has no width, one is chosen
// by leaving out a sample at a time, and a metric is learned. Unless it imputes, a fit drops rows with a missing number.
func FitLWLR(ctx context.Context, samples *codec.Batch, columns Regression, config numerics.LWLRConfig) (*Model, error) {
	s := recipe.LWLR{OLS: columns.settings(config.Scale, config.Window), Robust: config.Robust, Diagnostics: columns.Outputs.Diagnostics, Local: recipe.Local{
		Bandwidth: config.Bandwidth, Neighbors: config.Neighbors, Span: config.Span, Kernel: string(config.Kernel), Family: string(config.Family),
		Near: columns.Near, Exact: config.Exact, Tolerance: config.Tolerance,
	}}
	if degree := slices.Index(estimator.Degrees, config.Degree); degree >= 0 {
		s.Degree = &degree
	}
	if config.Ridge != 0 {
		s.Ridge = &config.Ridge
	}
	plan, err := fit.Plan(s)
	if err != nil {
		return nil, err
	}
	if plan.LWLR != config { // it has more than settings can say, such as a metric of its own, so a recipe would give another model
		plan.LWLR, plan.Recipe = config, nil
	}
	return fitBatch(ctx, samples, plan)
}

// FitOLS fits a plane by least squares.
func FitOLS(ctx context.Context, samples *codec.Batch, columns Regression, config numerics.OLSConfig) (*Model, error) {
	if columns.Outputs.Diagnostics || len(columns.Near) > 0 {
		return nil, errors.New("only LWLR has diagnostics and near columns")
	}
	plan, err := fit.Plan(columns.settings(config.Scale, config.Window))
	if err != nil {
		return nil, err
	}
	return fitBatch(ctx, samples, plan)
}

// FitKPCA fits a kernel PCA, whose results are "pc1", "pc2" and so on, and "status".
func FitKPCA(ctx context.Context, samples *codec.Batch, features []string, config numerics.KPCAConfig) (*Model, error) {
	plan, err := fit.Plan(recipe.KPCA{
		Sampling: recipe.Sampling{Features: features, Scale: string(config.Scale)},
		Kernel:   string(config.Kernel), Landmarks: config.Landmarks, Reconstruct: config.Reconstruct, Monitor: config.Monitor, Confidence: config.Confidence,
		KernelShape: recipe.KernelShape{
			Components: config.Components, Variance: config.Variance, Gamma: config.Gamma, Power: config.Power, Degree: config.Degree, Coef0: config.Coef0,
		},
	})
	if err != nil {
		return nil, err
	}
	plan.KPCA = config // with any rows for calibration, which no recipe holds
	return fitBatch(ctx, samples, plan)
}

var errNoBatch = errors.New("the batch is nil")

func fitBatch(ctx context.Context, samples *codec.Batch, config fit.Config) (*Model, error) {
	if err := config.Check(); err != nil {
		return nil, err
	}
	switch names := config.SampleColumns(); {
	case samples == nil:
		return nil, errNoBatch
	case len(config.Features) == 0:
		return nil, errors.New("a fit needs at least one feature")
	case len(column.NameSet(names)) < len(names):
		return nil, errors.New("a column is named twice among the features, target and weight")
	case slices.ContainsFunc(config.Categories, func(name string) bool {
		return !slices.Contains(config.Features, name) || slices.Contains(config.Near, name)
	}):
		return nil, errors.New("each category must be a feature, and none can be a near column")
	}
	for name := range config.Periodic {
		if !slices.Contains(config.Features, name) {
			return nil, fmt.Errorf("%q is periodic, and so must be a feature", name)
		}
	}
	configs, err := config.ByTarget(func(name string) bool {
		_, has := samples.Column(name)
		return has
	})
	if err != nil {
		return nil, err
	}
	result, err := fit.Each(configs, feedback.Discard, func(c fit.Config, to feedback.Reporter) (*fit.Result, error) {
		rows, err := withOutcomes(&c, samples)
		if err != nil {
			return nil, err
		}
		return fit.Fit(ctx, c, fit.Data{Rows: fit.InMemory(rows)}, to)
	})
	if err != nil {
		return nil, err
	}
	return &Model{result.Model}, nil
}

// withOutcomes turns a target of two words into 0 and 1, and notes them in the config.
func withOutcomes(c *fit.Config, samples *codec.Batch) (*codec.Batch, error) {
	target, has := samples.Column(c.Target)
	if !has || target.Kind() != codec.KindText || !c.TakesWords() {
		return samples, nil
	}
	var spellings column.Spellings
	_, found := column.Number(target, func(cells codec.Column, i int) string { return spellings.Add(c.Rules.Level(cells, i)) })
	if err := c.UseWords(slices.DeleteFunc(found, func(word string) bool { return word == "" })); err != nil {
		return nil, err
	}
	return c.Rules.Apply(samples, []string{c.Target}, nil)
}
