// Package training fits a model on users' files.
package training

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/base/durable"
	"github.com/kernflow/kernflow/internal/base/feedback"
	"github.com/kernflow/kernflow/internal/base/setting"
	"github.com/kernflow/kernflow/internal/fit"
	"github.com/kernflow/kernflow/internal/fit/kinds"
	"github.com/kernflow/kernflow/internal/model"
	"github.com/kernflow/kernflow/internal/model/column"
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
		return cmp.Or(t.Config.Check(), setting.Invalidf("{calibrate} is the samples' own file, which would give far too many alarms; give other rows, or drop it"))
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
	return t.Write(ctx, out, to)
}

// Write is Save, into a file that has been created.
func (t Training) Write(ctx context.Context, out *durable.File, to feedback.Reporter) (*fit.Result, int, error) {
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
	configs, remove, err := ByTarget(ctx, t.Config, &t.Samples, &t.Labels)
	if err != nil {
		return nil, err
	}
	defer remove()
	return fit.Each(configs, to, func(c fit.Config, to feedback.Reporter) (*fit.Result, error) {
		return Training{c, t.Samples, t.Labels, t.Calibration}.fitTarget(ctx, to)
	})
}

func (t Training) fitTarget(ctx context.Context, to feedback.Reporter) (*fit.Result, error) {
	remove, err := SettleWords(ctx, &t.Config, &t.Samples, &t.Labels)
	if err != nil {
		return nil, err
	}
	defer remove()
	read := t.openSamples
	if t.NeedsHistory() || t.Labels.Path != "" {
		read = t.readHistory
	}
	data, done, err := read(ctx, to)
	if err != nil {
		return nil, err
	}
	defer done()
	t.Use.Dates = Dates(ctx, t.Samples)
	result, err := fit.Fit(ctx, t.Config, data, to)
	return result, naming(t.Samples, err)
}

// Dates returns a table's first times, which are read only if a fit asks for them.
func Dates(ctx context.Context, samples input.Source) func() []float64 {
	return sync.OnceValue(func() []float64 { return samples.FirstDates(ctx) })
}

// naming makes sure that any error names its file.
func naming(source input.Source, err error) error {
	if _, named := errors.AsType[input.ReadError](err); err != nil && !named {
		return fmt.Errorf("%s: %w", source.Name(), err)
	}
	return err
}

// forSurvey returns a source that leaves it to the survey whether NA is a level.
func forSurvey(source input.Source) input.Source {
	return source.Under(column.Rules{NotMissing: []string{kinds.Doubtful}})
}

// settledSamples opens a table, and settles the spec's features and rules on it.
func settledSamples(ctx context.Context, source input.Source, spec *model.Spec, again bool, to feedback.Reporter) (data fit.Data, done func(), err error) {
	samples, err := forSurvey(source).Samples(ctx, spec, again, to)
	if err != nil {
		return data, nil, err
	}
	data, err = fit.Table(samples.Each).Settle(ctx, spec, again, to)
	if err != nil {
		samples.Close()
	}
	spec.Rules = spec.Rules.With(samples.Notations)
	return data, samples.Close, naming(source, err)
}

func (t *Training) openSamples(ctx context.Context, to feedback.Reporter) (data fit.Data, done func(), err error) {
	data, closeRows, err := settledSamples(ctx, t.Samples, &t.Spec, t.ReadsTwice(), to)
	if err != nil || t.Calibration.Path == "" {
		return data, closeRows, err
	}
	spec := model.Spec{Features: t.Features, Categories: t.Categories, Impute: t.Impute, Rules: t.Rules, When: t.When, Resolved: true}
	normal, err := t.Calibration.Under(t.Rules).Samples(ctx, &spec, false, to)
	if err != nil {
		closeRows()
		return data, nil, err
	}
	data.Calibration = fit.Table(normal.Each).Counting(spec)
	return data, func() {
		closeRows()
		normal.Close()
	}, nil
}

// ReadHistory returns all readings, and the labels if their source has a Path. It settles the config's features and rules on them.
func ReadHistory(ctx context.Context, history, labelled input.Source, c *fit.Config, to feedback.Reporter) (readings, labels *codec.Batch, err error) {
	if readings, labels, err = forSurvey(history).ReadHistory(ctx, forSurvey(labelled), &c.Spec, &c.Join, to); err != nil {
		return nil, nil, err
	}
	readings, err = kinds.OfHistory(&c.Spec, c.Join, readings, labels, to)
	return readings, labels, naming(history, err)
}

func (t *Training) readHistory(ctx context.Context, to feedback.Reporter) (data fit.Data, done func(), err error) {
	readings, labels, err := ReadHistory(ctx, t.Samples, t.Labels, &t.Config, to)
	if err != nil {
		return data, nil, err
	}
	data = fit.Data{Rows: fit.InMemory(readings), Labels: labels}
	if t.Calibration.Path != "" {
		normal, err := t.Calibration.Under(t.Rules).ReadReadings(ctx, input.Readings{Config: t.WithColumns(t.Join), Keep: model.KeepNone}, to)
		if err != nil {
			return data, nil, err
		}
		data.Calibration = fit.InMemory(normal)
	}
	return data, func() {}, nil
}

// ReadSamples returns all usable rows of a table, and completes the spec's features.
func ReadSamples(ctx context.Context, source input.Source, spec *model.Spec, to feedback.Reporter) (*model.SampleSet, error) {
	data, done, err := settledSamples(ctx, source, spec, false, to)
	if err != nil {
		return nil, err
	}
	defer done()
	return data.Samples(ctx, *spec)
}
