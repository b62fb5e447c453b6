// Package training fits a model on users' files.
package training

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/kernflow/kernflow/internal/base/feedback"
	"github.com/kernflow/kernflow/internal/base/setting"
	"github.com/kernflow/kernflow/internal/base/words"
	"github.com/kernflow/kernflow/internal/fit"
	"github.com/kernflow/kernflow/internal/model"
	"github.com/kernflow/kernflow/internal/table/input"
	"github.com/kernflow/kernflow/internal/table/output"
	"github.com/kernflow/kernflow/numerics"
)

// Training is a fit on files.
type Training struct {
	fit.Config
	Samples input.Source
	// Labels, if it has a Path, holds the labels apart from the readings.
	Labels input.Source
	// Calibration, if it has a Path, holds the normal rows that set a monitor's limits.
	Calibration input.Source
}

// Inputs has the paths of the files that a fit reads.
func (t Training) Inputs() []string {
	return []string{t.Samples.Path, t.Samples.Options.Classes, t.Calibration.Path, t.Labels.Path}
}

// Check finds the settings that are wrong whatever the files hold.
func (t Training) Check() error {
	if t.Calibration.Path != "" {
		t.KPCA.Calibration = &numerics.Matrix{} // stands for the rows, which are not read yet
	}
	if output.SameFile(t.Calibration.Path, t.Samples.Path) {
		return cmp.Or(t.Config.Check(), setting.Invalidf("--calibrate is the samples' own file, which would give far too many alarms; give other rows, or drop it"))
	}
	return t.Config.Check()
}

// Save fits the model and writes its file. It also returns the file's size.
func (t Training) Save(ctx context.Context, path string, to feedback.Reporter) (*fit.Result, int, error) {
	out, err := output.CreateFile(path, t.Inputs()...)
	if err != nil {
		return nil, 0, err
	}
	defer out.Discard()
	result, err := t.Fit(ctx, to)
	if err != nil {
		return nil, 0, err
	}
	file, err := result.Encode()
	if err != nil {
		return nil, 0, err
	}
	if _, err := out.Write(file); err != nil {
		return nil, 0, err
	}
	return result, len(file), out.Commit()
}

// Fit reads the samples, and chooses the features if none are named.
func (t Training) Fit(ctx context.Context, to feedback.Reporter) (*fit.Result, error) {
	if t.NeedsHistory() || t.Labels.Path != "" {
		return t.fitHistory(ctx, to)
	} else if t.KPCA.Landmarks > 0 {
		return t.fitStreaming(ctx, to)
	}
	set, err := t.Samples.ReadSamples(ctx, &t.Spec, to)
	if err != nil {
		return nil, err
	}
	if err := t.readCalibration(ctx, to); err != nil {
		return nil, err
	}
	result, err := fit.Fit(ctx, t.Config, set, to)
	return result, t.explain(err, set.Dropped)
}

func (t Training) fitHistory(ctx context.Context, to feedback.Reporter) (_ *fit.Result, err error) {
	var h fit.History
	if h.Readings, h.Labels, err = t.Samples.ReadHistory(ctx, t.Labels, &t.Spec, &t.Join, to); err != nil {
		return nil, err
	}
	if t.Calibration.Path != "" {
		if h.Calibration, err = t.Calibration.ReadReadings(ctx, input.Readings{Config: t.WithColumns(t.Join), Keep: model.KeepNone}, to); err != nil {
			return nil, err
		}
	}
	result, _, err := fit.FromHistory(ctx, t.Config, h, to)
	return result, t.explain(err, 0)
}

func (t Training) fitStreaming(ctx context.Context, to feedback.Reporter) (*fit.Result, error) {
	source, remove, err := t.Samples.Rereadable(ctx)
	if err != nil {
		return nil, err
	}
	defer remove()
	r, err := source.OpenSamples(ctx, &t.Spec, to)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	if err := t.readCalibration(ctx, to); err != nil {
		return nil, err
	}
	stream, dropped := source.StreamSamples(ctx, t.Spec, to), 0
	result, err := fit.Stream(ctx, t.Config, func(yield func(*model.SampleSet) error) error {
		return stream(func(set *model.SampleSet) error {
			dropped = set.Dropped
			return yield(set)
		})
	}, to)
	return result, t.explain(err, dropped)
}

func (t *Training) readCalibration(ctx context.Context, to feedback.Reporter) error {
	if t.Calibration.Path == "" {
		return nil
	}
	set, err := t.Calibration.ReadSamples(ctx, &model.Spec{Features: t.Features, Categories: t.Categories, Impute: t.Impute, Resolved: true}, to)
	t.Config.Calibration = set
	return err
}

// explain names the samples in the error of a fit.
func (t Training) explain(err error, dropped int) error {
	if _, named := errors.AsType[input.ReadError](err); named || err == nil {
		return err
	} else if dropped > 0 {
		return fmt.Errorf("%s: %w (after dropping %s with a missing value)", t.Samples.Name(), err, words.Plural(dropped, "row"))
	}
	return fmt.Errorf("%s: %w", t.Samples.Name(), err)
}
