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
	"github.com/kernflow/kernflow/internal/model"
	"github.com/kernflow/kernflow/internal/model/column"
	"github.com/kernflow/kernflow/internal/series"
	"github.com/kernflow/kernflow/internal/table/input"
	"github.com/kernflow/kernflow/internal/table/output"
)

// Files are a backtest's.
type Files struct {
	// Labels has no Path if they are among the readings.
	History, Later, Labels input.Source
	// Out, if it has a Path, takes the results of the model under test.
	Out output.Target
}

// Check finds the settings that are wrong whatever the samples.
func Check(c fit.Config) error {
	if c.Join.Delay < 1 {
		return cmp.Or(c.Check(), setting.Invalidf("{delay} is %d; it must be at least 1, or each row would know its own label", c.Join.Delay))
	}
	return c.Check()
}

// Replay is the outcome of a backtest.
type Replay struct {
	// Fit is the model under test, as it was at the start.
	Fit *fit.Result
	// Actual has the target of each replayed row.
	Actual  []float64
	Methods []Method
}

// Method holds one method's errors on the rows that have both a target and a prediction.
type Method struct {
	Name string   `json:"method"`
	RMSE *float64 `json:"rmse"`
	MAE  *float64 `json:"mae"`
	Rows int      `json:"rows"`
	// Coverage is the share of the rows with an interval whose target lies in it.
	Coverage *float64 `json:"coverage,omitempty"`
	// Predicted has a prediction, or NaN, for each replayed row.
	Predicted []float64 `json:"-"`
}

// Run fits on the history, and predicts each later row from just the labels that had arrived by then.
// It compares the model with itself without bias and without lags, with an OLS of the same features and window, and with the last label.
func Run(ctx context.Context, c fit.Config, files Files, to feedback.Reporter) (*Replay, error) {
	c.Interval = cmp.Or(c.Interval, 0.95)
	var out *output.Table
	var write func(*codec.Batch) error
	switch files.Out.Path {
	case "":
		c.Keep = model.KeepNone
	case "-":
		return nil, setting.Invalidf("{out} must be a file, as the comparison goes to standard output")
	default:
		var err error
		if out, err = files.Out.Create(files.History.Path, files.Later.Path, files.Labels.Path); err != nil {
			return nil, err
		}
		defer out.Discard()
		write = out.Write
	}
	t, err := readTimeline(ctx, &c, files, to)
	if err != nil {
		return nil, err
	}
	replay := &Replay{}
	if err := replay.run(ctx, c, t, write, to); err != nil {
		return nil, fmt.Errorf("%s, then %s: %w", files.History.Name(), files.Later.Name(), err)
	} else if out != nil {
		return replay, out.Commit()
	}
	return replay, nil
}

func (r *Replay) run(ctx context.Context, c fit.Config, t timeline, write func(*codec.Batch) error, to feedback.Reporter) (err error) {
	if !c.NeedsHistory() {
		if err := t.preparePlain(&c, to); err != nil {
			return err
		}
	}
	fitted, j, err := fit.FromHistory(ctx, c, t.history, to)
	if err != nil {
		return err
	}
	joined, err := t.continueFrom(j)
	if err != nil {
		return err
	}
	for _, note := range j.Notes() {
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
	c.AutoLags, c.Audited, c.Join.Lags, c.Join.Recent = false, true, chosen.Lags, chosen.Recent
	c.OLS.Window = r.Fit.Report().Window
	add := func(name string, c fit.Config) error {
		fitted, j, err := fit.FromHistory(ctx, c, t.history, quiet)
		if err != nil {
			return err
		}
		joined, err := t.continueFrom(j)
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
	last.Lags, last.Recent, last.Pace = nil, 1, r.Fit.JoinConfig().Pace
	last.Features, last.Near = slices.DeleteFunc(slices.Clone(last.Inputs()), func(name string) bool { return name == last.RecentLabels()[0] }), nil
	_, j, err := t.history.Join(last, nil)
	if err != nil {
		return err
	}
	joined, err := t.continueFrom(j)
	if err == nil {
		r.add(Method{Name: "last-label", Predicted: column.Floats(joined.Rows, last.RecentLabels()[0])})
	}
	return err
}

func finite(x float64) bool { return math.Abs(x) <= math.MaxFloat64 }

// follow adds a model's errors.
func (r *Replay) follow(ctx context.Context, name string, m *model.Model, joined series.Output, write func(*codec.Batch) error, to feedback.Reporter) error {
	method, fields, bar := Method{Name: name}, m.Results(), to.Progress("rows")
	defer bar.Finish()
	var bounded, covered float64
	if _, err := m.Follow(ctx, joined, func(results *codec.Batch) (err error) {
		rows, actual := column.Rows{Batch: results, Fields: fields}, r.Actual[len(method.Predicted):][:results.Rows()]
		method.Predicted = append(method.Predicted, rows.Floats(column.Prediction)...)
		upper := rows.Floats(column.Upper)
		for i, lower := range rows.Floats(column.Lower) {
			if finite(lower) && finite(actual[i]) {
				bounded++
			}
			if lower <= actual[i] && actual[i] <= upper[i] {
				covered++
			}
		}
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
	}); err != nil {
		return err
	}
	if bounded > 0 {
		method.Coverage = new(covered / bounded)
	}
	r.add(method)
	return nil
}

func (r *Replay) add(m Method) {
	if rows, rmse, mae := Errors(m.Predicted, r.Actual); rows > 0 {
		m.Rows, m.RMSE, m.MAE = rows, &rmse, &mae
	}
	r.Methods = append(r.Methods, m)
}

// Errors compares the rows that have both a prediction and a target. If there are none, both errors are NaN.
func Errors(predicted, actual []float64) (rows int, rmse, mae float64) {
	var squares, sizes float64
	for i, value := range predicted {
		if gap := value - actual[i]; finite(gap * gap) {
			rows, squares, sizes = rows+1, squares+gap*gap, sizes+math.Abs(gap)
		}
	}
	return rows, math.Sqrt(squares / float64(rows)), sizes / float64(rows)
}
