package fit

import (
	"context"
	"errors"
	"math"

	"github.com/kernflow/kernflow/internal/base/feedback"
	"github.com/kernflow/kernflow/internal/base/setting"
	"github.com/kernflow/kernflow/internal/base/words"
	"github.com/kernflow/kernflow/internal/model"
	"github.com/kernflow/kernflow/internal/model/classify"
	"github.com/kernflow/kernflow/internal/model/column"
	"github.com/kernflow/kernflow/internal/model/estimator"
	"github.com/kernflow/kernflow/numerics"
)

// fitKPCA never holds all samples, if it has landmarks.
func fitKPCA(ctx context.Context, c Config, raw model.SampleStream, to feedback.Reporter) (*Result, error) {
	encoding, err := Encoding(c.Spec, raw)
	if err != nil {
		return nil, err
	}
	samples := func(yield func(*model.SampleSet) error) error {
		return raw(func(set *model.SampleSet) error { return yield(set.Encoded(c.Spec, encoding)) })
	}
	if c.calibration != nil {
		c.KPCA.Calibration = &c.calibration.Encoded(c.Spec, encoding).X
	}
	result := &Result{}
	kpca, err := numerics.FitKPCAStream(ctx, func(yield func(numerics.Matrix) error) error {
		return samples(func(set *model.SampleSet) error {
			result.Dropped, result.Imputed = set.Dropped, set.Imputed
			return yield(set.X)
		})
	}, c.KPCA)
	if errors.Is(err, numerics.ErrKernelTooLarge) {
		return nil, setting.WithAdvice(err, "try {landmarks} 1000")
	} else if err != nil {
		return nil, err
	}
	if err := adviseOnKPCA(ctx, c.KPCA, kpca, to); err != nil {
		return nil, err
	}
	projection := estimator.KPCA(c.Encoded(encoding), kpca)
	if c.Classifier.Kind == "" {
		result.Model = model.New(c.Spec, encoding, nil, projection)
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
	if unlabelled := kpca.Samples() + len(kpca.Glitches()) - scores.Rows; unlabelled > 0 {
		to.Noticef("the classifier leaves out %s with no label", words.Plural(unlabelled, "row"))
	}
	result.Model = model.New(c.Spec, encoding, []model.Transform{projection}, estimator.Classifier(projection.Results().Names(column.Score), c.Classes, classifier))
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
	if wanted := kpca.Config().Components; kpca.Components() < wanted {
		to.Noticef("keeping %s of the %d asked for, as no other eigenvalue is clearly positive", words.Plural(kpca.Components(), "component"), wanted)
	}
	if n := len(kpca.Glitches()); n > 0 {
		to.Noticef("leaving out %s with a value far from all others, which would hide faults in that feature", words.Plural(n, "sample"))
	}
	rows, needed := kpca.Limits().Rows, math.Round(1/(1-kpca.Config().Confidence))
	if asked.Monitor && float64(rows) < needed {
		to.Noticef("the limits rest on %s, and this confidence needs at least %.0f; expect more false alarms", words.Plural(rows, "row"), needed)
	}
	if asked.Gamma == 0 && asked.Landmarks == 0 { // it has the gamma that the advice would give
		return nil
	}
	collapse, err := kpca.Collapse(ctx)
	if collapse != nil {
		to.Noticef("the kernel is so narrow that new rows will collapse towards the origin, with about %.0f%% of the samples' scores; try {gamma} %.3g",
			100*collapse.Kept, collapse.Gamma)
	}
	return err
}
