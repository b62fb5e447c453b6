package model

import (
	"context"
	"errors"
	"slices"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/base/feedback"
	"github.com/kernflow/kernflow/internal/fit"
	"github.com/kernflow/kernflow/internal/model"
	"github.com/kernflow/kernflow/internal/model/column"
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
	Near   []string
	Target string
	// Weight, if set, is the column of each sample's weight.
	Weight string
	// Outputs adds results to "prediction" and "status".
	Outputs numerics.Outputs
}

func (r Regression) spec(method string) model.Spec {
	return model.Spec{
		Method: method, Features: r.Features, Categories: slices.Clone(r.Categories), Impute: r.Impute, Near: slices.Clone(r.Near), Target: r.Target, Weight: r.Weight,
		Slopes: r.Outputs.Slopes, Interval: r.Outputs.Interval, Diagnostics: r.Outputs.Diagnostics,
	}
}

// FitLWLR fits a locally weighted regression. If the config has no width, one is chosen
// by leaving out a sample at a time, and a metric is learned. Unless it imputes, a fit drops rows with a missing number.
func FitLWLR(ctx context.Context, samples *codec.Batch, columns Regression, config numerics.LWLRConfig) (*Model, error) {
	return fitBatch(ctx, samples, fit.Config{Spec: columns.spec(model.LWLR), LWLR: config, Tune: numerics.TuneConfig{KeepRidge: config.Ridge != 0}})
}

// FitOLS fits a plane by least squares.
func FitOLS(ctx context.Context, samples *codec.Batch, columns Regression, config numerics.OLSConfig) (*Model, error) {
	if columns.Outputs.Diagnostics || len(columns.Near) > 0 {
		return nil, errors.New("only LWLR has diagnostics and near columns")
	}
	return fitBatch(ctx, samples, fit.Config{Spec: columns.spec(model.OLS), OLS: config})
}

// FitKPCA fits a kernel PCA, whose results are "pc1", "pc2" and so on, and "status".
func FitKPCA(ctx context.Context, samples *codec.Batch, features []string, config numerics.KPCAConfig) (*Model, error) {
	return fitBatch(ctx, samples, fit.Config{Spec: model.Spec{Method: model.KPCA, Features: features}, KPCA: config})
}

var errNoBatch = errors.New("the batch is nil")

func fitBatch(ctx context.Context, samples *codec.Batch, config fit.Config) (*Model, error) {
	config.Features = slices.Clone(config.Features)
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
	set := model.NewSampleSet(config.Spec)
	if err := set.Add(samples); err != nil {
		return nil, err
	}
	result, err := fit.Fit(ctx, config, set, feedback.Discard)
	if err != nil {
		return nil, err
	}
	return &Model{result.Model}, nil
}
