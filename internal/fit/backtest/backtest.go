// Package backtest replays a period with late labels, through the same models that workers hold.
package backtest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/base/feedback"
	"github.com/kernflow/kernflow/internal/base/setting"
	"github.com/kernflow/kernflow/internal/fit"
	"github.com/kernflow/kernflow/internal/fit/training"
	"github.com/kernflow/kernflow/internal/model"
	"github.com/kernflow/kernflow/internal/model/column"
	"github.com/kernflow/kernflow/internal/report/score"
	"github.com/kernflow/kernflow/internal/series"
	"github.com/kernflow/kernflow/internal/table/input"
	"github.com/kernflow/kernflow/internal/table/output"
	"github.com/kernflow/kernflow/numerics"
)

// Files are a backtest's.
type Files struct {
	// Labels has no Path if they are among the readings.
	History, Later, Labels input.Source
	// Out, if it has a Path, takes the results of the model under test.
	Out output.Target
	// Save, if not empty, is the path for the model of the history, as a fit would write it.
	Save string
}

// Check finds the settings that are wrong whatever the samples.
func Check(c fit.Config) error {
	if c.Join.Delay < 1 {
		return cmp.Or(c.Check(), setting.Invalidf("{delay} is %d; it must be at least 1, or each row would know its own label", c.Join.Delay))
	}
	return c.Check()
}

// Executor answers a Joiner's rows and learns its samples, in their order.
type Executor interface {
	Follow(ctx context.Context, m *model.Model, joined series.Output, write func(*codec.Batch) error, to feedback.Reporter) error
}

// Replay is the outcome of a backtest.
type Replay struct {
	// Fit is the model under test, as it was at the start.
	Fit *fit.Result
	// Actual has the target of each replayed row.
	Actual  []float64
	Methods []Method

	executor Executor
}

// Method holds one method's errors on the rows that have both a target and a prediction.
type Method struct {
	Name string   `json:"method"`
	RMSE *float64 `json:"rmse"`
	MAE  *float64 `json:"mae"`
	Rows int      `json:"rows"`
	// LogLoss is for a yes/no target.
	LogLoss *float64 `json:"log_loss,omitempty"`
	// Coverage is the share of the rows with an interval whose target lies in it.
	Coverage *float64 `json:"coverage,omitempty"`
	// Predicted has a prediction, or NaN, for each replayed row.
	Predicted []float64 `json:"-"`
}

// Run fits on the history, and predicts each later row from just the labels that had arrived by then.
// It compares the model with itself without bias and without lags, with an OLS of the same features and window, and with the last label.
// There is a Replay for each target.
func Run(ctx context.Context, c fit.Config, files Files, executor Executor, to feedback.Reporter) ([]*Replay, error) {
	switch files.Save {
	case "-":
		return nil, setting.Invalidf("{save} must be a file, as the comparison goes to standard output")
	case "":
		return writeResults(ctx, c, files, executor, to)
	}
	out, err := output.CreateBeside("save", files.Save, files.History.Path, files.Later.Path, files.Labels.Path, files.Out.Path)
	if err != nil {
		return nil, err
	}
	defer out.Discard()
	for _, source := range []*input.Source{&files.History, &files.Labels} {
		var remove func()
		if *source, remove, err = source.Rereadable(ctx); err != nil {
			return nil, err
		}
		defer remove()
	}
	replays, err := writeResults(ctx, c, files, executor, to)
	if err != nil {
		return nil, err
	}
	// The replayed model lacked the history's last labels, and had an interval whether or not one was asked for.
	quiet := feedback.Discard
	quiet.Progress = to.Progress
	_, _, err = training.Training{Config: c, Samples: files.History, Labels: files.Labels}.Write(ctx, out, quiet)
	return replays, err
}

func writeResults(ctx context.Context, c fit.Config, files Files, executor Executor, to feedback.Reporter) (_ []*Replay, err error) {
	var out *output.Table
	var write func(*codec.Batch) error
	switch files.Out.Path {
	case "":
		c.Keep = model.KeepNone
	case "-":
		return nil, setting.Invalidf("{out} must be a file, as the comparison goes to standard output")
	default:
		if out, err = files.Out.Create(files.History.Path, files.Later.Path, files.Labels.Path); err != nil {
			return nil, err
		}
		defer out.Discard()
		write = out.Write
	}
	configs, remove, err := training.ByTarget(ctx, c, &files.History, &files.Labels, &files.Later)
	if err != nil {
		return nil, err
	}
	defer remove()
	replays, err := compareEach(ctx, configs, files, executor, write, to)
	if err != nil || out == nil {
		return replays, err
	}
	return replays, out.Commit()
}

func compareMethods(ctx context.Context, c fit.Config, files Files, executor Executor, write func(*codec.Batch) error, to feedback.Reporter) (*Replay, error) {
	remove, err := training.SettleWords(ctx, &c, &files.History, &files.Labels)
	if err != nil {
		return nil, err
	}
	defer remove()
	c.Interval, c.Use.Dates = cmp.Or(c.Interval, 0.95), training.Dates(ctx, files.History)
	t, err := readTimeline(ctx, &c, files, to)
	if err != nil {
		return nil, err
	}
	replay := &Replay{executor: executor}
	if err := replay.run(ctx, c, t, write, to); err != nil {
		return nil, fmt.Errorf("%s, then %s: %w", files.History.Name(), files.Later.Name(), err)
	}
	return replay, nil
}

func (r *Replay) run(ctx context.Context, c fit.Config, t timeline, write func(*codec.Batch) error, to feedback.Reporter) (err error) {
	if !c.NeedsHistory() {
		if err := t.preparePlain(&c); err != nil {
			return err
		}
	}
	fitted, err := fit.Fit(ctx, c, t.history(), to)
	if err != nil {
		return err
	}
	joined, err := t.continueFrom(fitted.Joiner)
	if err != nil {
		return err
	}
	for _, note := range fitted.Joiner.Notes() {
		to.Notice(note)
	}
	r.Fit, r.Actual = fitted, joined.Labels(c.Target)
	if !slices.ContainsFunc(r.Actual, finite) {
		return errors.New("no replayed row has a target to compare with; the labels must cover the queries too")
	}
	if err := r.follow(ctx, c.Method, fitted.Model, joined, write, to); err != nil {
		return err
	}
	if fitted.Correction != nil && fitted.Correction.Share > 0 {
		plain := *fitted.Correction
		plain.Share = 0
		if err := r.follow(ctx, c.Method+"-no-bias", fitted.WithCorrection(&plain), joined, nil, to); err != nil {
			return err
		}
	}
	return r.compare(ctx, c, t, to)
}

// compare adds the methods that need a fit of their own, on what was chosen for the model under test.
func (r *Replay) compare(ctx context.Context, c fit.Config, t timeline, to feedback.Reporter) error {
	quiet, chosen := feedback.Discard, r.Fit.JoinConfig()
	quiet.Progress = to.Progress
	c.AutoLags, c.Join.Lags, c.Join.Recent = false, chosen.Lags, chosen.Recent
	c.Join.Labelling, c.Explain = chosen.Labelling, false
	c.OLS.Window = r.Fit.Report().Window
	add := func(name string, c fit.Config) error {
		fitted, err := fit.Fit(ctx, c, t.history(), quiet)
		if err != nil {
			return err
		}
		joined, err := t.continueFrom(fitted.Joiner)
		if err != nil {
			return err
		}
		return r.follow(ctx, name, fitted.Model, joined, nil, quiet)
	}
	if noLags := c; chosen.LooksBack() {
		noLags.Join.Lags, noLags.Join.Recent = nil, 0
		if err := add(c.Method+"-no-lags", noLags); err != nil {
			return err
		}
	}
	if plane := c; c.Method != model.OLS {
		plane.Method, plane.Near = model.OLS, nil
		if err := add(model.OLS, plane); err != nil {
			return err
		}
	}
	last := c.WithColumns(c.Join)
	last.Lags, last.Recent, last.Pace = nil, 1, chosen.Pace
	last.Features, last.Near = slices.DeleteFunc(slices.Clone(c.Inputs()), func(name string) bool { return name == last.RecentLabels()[0] }), nil
	_, j, err := t.history().Join(ctx, last, nil)
	if err != nil {
		return err
	}
	joined, err := t.continueFrom(j)
	if err != nil {
		return err
	}
	var tally score.Regression
	predicted := column.Floats(joined.Rows, last.RecentLabels()[0])
	tally.AddAll(r.Actual, predicted, nil, nil)
	r.add(Method{Name: "last-label", Predicted: predicted}, tally)
	return nil
}

func finite(x float64) bool { return math.Abs(x) <= math.MaxFloat64 }

// follow adds a model's errors.
func (r *Replay) follow(ctx context.Context, name string, m *model.Model, joined series.Output, write func(*codec.Batch) error, to feedback.Reporter) error {
	method, fields, bar := Method{Name: name}, m.Results(), to.Progress("rows")
	defer bar.Finish()
	var tally score.Regression
	if err := r.executor.Follow(ctx, m, joined, func(results *codec.Batch) (err error) {
		rows, actual := column.Rows{Batch: results, Fields: fields}, r.Actual[len(method.Predicted):][:results.Rows()]
		method.Predicted = append(method.Predicted, rows.Floats(column.Prediction)...)
		tally.AddAll(actual, rows.Floats(column.Prediction), rows.Floats(column.Lower), rows.Floats(column.Upper))
		bar.Set(int64(len(method.Predicted)), int64(len(r.Actual)))
		if write == nil {
			return nil
		}
		// The label takes the place of the target as it was typed, and comes before the prediction.
		passed := column.Without(results, append(fields.Names(), m.Target))
		if results, err = column.Join(append(passed, codec.Floats(m.Target, actual)), results.Columns()[len(results.Columns())-len(fields):]); err != nil {
			return err
		}
		return write(results)
	}, to); err != nil {
		return err
	}
	r.add(method, tally)
	return nil
}

func (r *Replay) add(m Method, tally score.Regression) {
	m.Rows, m.RMSE, m.MAE, m.Coverage = int(tally.Rows), score.Known(tally.RMSE()), score.Known(tally.MAE()), score.Known(tally.Coverage())
	if r.Fit.Family == numerics.Binomial {
		m.LogLoss = score.Known(tally.LogLoss())
	}
	r.Methods = append(r.Methods, m)
}
