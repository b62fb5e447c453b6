// Package fit turns settings and samples into a model. It chooses what the settings leave open.
package fit

import (
	"cmp"
	"context"
	"errors"
	"math"

	"github.com/kernflow/kernflow/internal/classify"
	"github.com/kernflow/kernflow/internal/column"
	"github.com/kernflow/kernflow/internal/estimator"
	"github.com/kernflow/kernflow/internal/feedback"
	"github.com/kernflow/kernflow/internal/model"
	"github.com/kernflow/kernflow/internal/setting"
	"github.com/kernflow/kernflow/internal/words"
	"github.com/kernflow/kernflow/numerics"
)

// Config holds every setting of a fit, and can be stored as JSON. Only the part of its Method counts.
type Config struct {
	model.Spec
	// LWLR is tuned, as Tune says, if it has no width.
	LWLR numerics.LWLRConfig `json:"lwlr,omitzero"`
	Tune numerics.TuneConfig `json:"tune,omitzero"`
	OLS  numerics.OLSConfig  `json:"ols,omitzero"`
	KPCA numerics.KPCAConfig `json:"kpca,omitzero"`
	// Classifier, if it has a Kind, learns the Label from the KPCA's scores.
	Classifier classify.Config `json:"classifier,omitzero"`
}

// Check finds the settings that are wrong whatever the samples, so that they show before any is read.
// Each method checks its own ranges, and this adds the rules between the parts.
func (c Config) Check() error {
	switch {
	case c.Method == model.KPCA && c.Classifier.Kind == "":
		return c.KPCA.Check()
	case c.Method == model.KPCA && c.Label == "":
		return setting.Invalidf("{classifier} needs {label}, the column with the classes")
	case c.Method == model.KPCA:
		return cmp.Or(c.KPCA.Check(), c.Classifier.Check())
	case c.Target == "":
		return setting.Invalidf("{target} is empty; name the column to predict")
	case c.Method == model.OLS:
		return cmp.Or(c.OLS.Check(), c.Regression().Outputs.Check())
	case c.LWLR.Degree == numerics.Constant && c.Slopes:
		return setting.Invalidf("{degree} 0 fits no slopes; drop {slopes}, or use degree 1 or 2")
	case c.LWLR.Degree == numerics.Constant && c.LWLR.Ridge > 0:
		return setting.Invalidf("{degree} 0 has no slopes for {ridge} to act on; drop one of the two")
	case c.LWLR.Window > 1 && c.LWLR.Neighbors > c.LWLR.Window:
		return setting.Invalidf("{neighbors} %d is more than {window} %d holds", c.LWLR.Neighbors, c.LWLR.Window)
	}
	return cmp.Or(c.LWLR.Check(), c.Tune.Check(), c.Regression().Outputs.Check())
}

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

// Stream is Fit for a KPCA. With landmarks, it never holds all samples.
func Stream(ctx context.Context, c Config, samples model.SampleStream, to feedback.Reporter) (*Result, error) {
	result := &Result{}
	kpca, err := numerics.FitKPCAStream(ctx, func(yield func(numerics.Matrix) error) error {
		return samples(func(set *model.SampleSet) error {
			result.Dropped = set.Dropped
			return yield(set.X)
		})
	}, c.KPCA)
	if errors.Is(err, numerics.ErrKernelTooLarge) {
		return nil, setting.WithAdvice(err, "try --landmarks 1000")
	} else if err != nil {
		return nil, err
	}
	if err := adviseOnKPCA(ctx, c.KPCA, kpca, to); err != nil {
		return nil, err
	}
	projection := estimator.KPCA(c.Features, kpca)
	if c.Classifier.Kind == "" {
		result.Model = model.New(c.Spec, nil, projection)
		return result, nil
	}
	scores, labels, err := labelledScores(ctx, kpca, samples)
	if err != nil {
		return nil, err
	}
	var numbers []int
	if c.Classes, numbers, err = classify.Number(labels); err != nil {
		return nil, err
	}
	classifier, err := classify.Fit(ctx, scores, numbers, len(c.Classes), c.Classifier)
	if err != nil {
		return nil, err
	}
	if unlabelled := kpca.Samples() - scores.Rows; unlabelled > 0 {
		to.Noticef("the classifier leaves out %s with no label", words.Plural(unlabelled, "row"))
	}
	result.Model = model.New(c.Spec, []model.Transform{projection}, estimator.Classifier(projection.Results().Names(column.Score), c.Classes, classifier))
	return result, nil
}

func labelledScores(ctx context.Context, kpca *numerics.KPCA, samples model.SampleStream) (scores numerics.Matrix, labels []string, err error) {
	scores.Cols = kpca.Components()
	err = samples(func(set *model.SampleSet) error {
		x, names := set.Labelled()
		p, err := kpca.Project(ctx, x)
		if err != nil {
			return err
		}
		scores.Rows += x.Rows
		scores.Data = append(scores.Data, p.Scores.Data...)
		labels = append(labels, names...)
		return nil
	})
	return scores, labels, err
}

func adviseOnKPCA(ctx context.Context, asked numerics.KPCAConfig, kpca *numerics.KPCA, to feedback.Reporter) error {
	if wanted := cmp.Or(asked.Components, 2); asked.Variance == 0 && kpca.Components() < wanted {
		to.Noticef("keeping %s of the %d asked for, as no other eigenvalue is clearly positive", words.Plural(kpca.Components(), "component"), wanted)
	}
	rows, needed := kpca.Limits().Rows, math.Round(1/(1-kpca.Config().Confidence))
	if asked.Monitor && float64(rows) < needed {
		to.Noticef("the limits rest on %s, and this confidence needs at least %.0f; expect more false alarms", words.Plural(rows, "row"), needed)
	}
	collapse, err := kpca.Collapse(ctx)
	if collapse != nil {
		to.Noticef("the kernel is so narrow that new rows will collapse towards the origin, with about %.0f%% of the samples' scores; try --gamma %.3g",
			100*collapse.Kept, collapse.Gamma)
	}
	return err
}
