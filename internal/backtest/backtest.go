// Package backtest replays a period with late labels, through the same models that workers hold.
package backtest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/kernflow/kernflow/internal/audit"
	"github.com/kernflow/kernflow/internal/column"
	"github.com/kernflow/kernflow/internal/feedback"
	"github.com/kernflow/kernflow/internal/fit"
	"github.com/kernflow/kernflow/internal/input"
	"github.com/kernflow/kernflow/internal/model"
	"github.com/kernflow/kernflow/internal/setting"
	"github.com/kernflow/kernflow/numerics"
)

// Config holds the settings of a replay.
type Config struct {
	// Fit describes the model under test. An LWLR is compared with an OLS of the same window.
	Fit fit.Config
	// The label of row i is usable from row i + Delay on.
	Delay int
}

// Check finds the settings that are wrong whatever the samples.
func (c Config) Check() error {
	if c.Delay < 1 {
		return cmp.Or(c.Fit.Check(), setting.Invalidf("{delay} is %d; it must be at least 1, or each row would know its own label", c.Delay))
	}
	return c.Fit.Check()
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
func Run(ctx context.Context, config Config, history, later input.Source, to feedback.Reporter) (*Replay, error) {
	config.Fit.Keep, config.Fit.Interval = model.KeepNone, cmp.Or(config.Fit.Interval, 0.95)
	t, err := readTimeline(ctx, &config.Fit.Spec, history, later, to)
	if err != nil {
		return nil, err
	}
	replay, err := t.replay(ctx, config, to)
	if err != nil {
		return nil, fmt.Errorf("%s, then %s: %w", history.Name(), later.Name(), err)
	}
	return replay, nil
}

func (t *timeline) replay(ctx context.Context, config Config, to feedback.Reporter) (*Replay, error) {
	replay, c := &Replay{Actual: t.targets[t.history:]}, config.Fit
	if !slices.ContainsFunc(replay.Actual, finite) {
		return nil, errors.New("no replayed row has a target to compare with")
	}
	// Check all rows together first, so that the error for a negative weight has the right row number.
	all, err := t.samples(len(t.targets))
	if err != nil {
		return nil, err
	}
	// The fits would see only the history, and in other units.
	audit.Samples(t.spec, all, to)
	c.Audited = true
	if c.OLS.Scale != numerics.ScaleNone {
		if err := t.standardise(); err != nil {
			return nil, err
		}
	}
	c.LWLR.Scale, c.OLS.Scale = numerics.ScaleNone, numerics.ScaleNone
	for _, name := range slices.Compact([]string{c.Method, model.OLS}) {
		c.Method = name
		if name == model.OLS {
			c.Near = nil
		}
		t.spec = c.Spec
		start, err := t.samples(t.history - config.Delay + 1)
		if err != nil {
			return nil, err
		} else if start.X.Rows < 2 {
			return nil, fmt.Errorf("a delay of %d leaves %d complete rows of the history usable at the start, and a fit needs 2", config.Delay, start.X.Rows)
		}
		fitted, err := fit.Fit(ctx, c, start, to)
		if err != nil {
			return nil, err
		}
		method, err := t.follow(ctx, fitted.Model, config.Delay, to)
		if err != nil {
			return nil, err
		}
		replay.Fit, replay.Methods = cmp.Or(replay.Fit, fitted), append(replay.Methods, method)
	}
	replay.Methods = append(replay.Methods, t.lastLabels(config.Delay))
	for i := range replay.Methods {
		m := &replay.Methods[i]
		if rows, rmse, mae := Errors(m.Predicted, replay.Actual); rows > 0 {
			m.Rows, m.RMSE, m.MAE = rows, &rmse, &mae
		}
	}
	return replay, nil
}

func finite(x float64) bool { return math.Abs(x) <= math.MaxFloat64 }

// follow answers each replayed row, and then learns the label that arrives with it.
func (t *timeline) follow(ctx context.Context, m *model.Model, delay int, to feedback.Reporter) (Method, error) {
	method, results, bar := Method{Name: m.Method}, m.Results(), to.Progress("rows")
	defer bar.Finish()
	var bounded, covered float64
	for i := t.history; i < len(t.targets); i++ {
		answer, err := m.Answer(ctx, t.rows.Slice(i, i+1))
		if err != nil {
			return method, err
		}
		row, actual := column.Rows{Batch: answer, Fields: results}, t.targets[i]
		method.Predicted = append(method.Predicted, row.Floats(column.Prediction)[0])
		if lower, upper := row.Floats(column.Lower)[0], row.Floats(column.Upper)[0]; finite(lower) && finite(actual) {
			bounded++
			if lower <= actual && actual <= upper {
				covered++
			}
		}
		arrives := i + 1 - delay
		if m, _, err = m.Learn(ctx, t.rows.Slice(arrives, arrives+1)); err != nil {
			return method, fmt.Errorf("row %d: %w", arrives+1, err)
		}
		bar.Set(int64(i+1-t.history), int64(len(t.targets)-t.history))
	}
	if bounded > 0 {
		method.Coverage = new(covered / bounded)
	}
	return method, nil
}

func (t *timeline) lastLabels(delay int) Method {
	method, last := Method{Name: "last-label"}, math.NaN()
	for i := delay; i < len(t.targets); i++ {
		if finite(t.targets[i-delay]) {
			last = t.targets[i-delay]
		}
		if i >= t.history {
			method.Predicted = append(method.Predicted, last)
		}
	}
	return method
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
