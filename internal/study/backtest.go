package study

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"

	"github.com/kernflow/kernflow/numerics"
)

// Timeline is rows in order, in which any number may be NaN. The first History rows are the past, and the rest are replayed.
type Timeline struct {
	numerics.Samples
	History int
}

// BacktestConfig holds the settings of a replay.
type BacktestConfig struct {
	Scale numerics.Scale
	// The label of row i is usable from row i + Delay on. Window, if not 0, keeps the newest usable rows.
	Delay, Window int
	Interval      float64
	// Local gives LWLR's settings, from the rows that are usable at the start and are scaled already. If nil, LWLR is left out.
	Local func(usable numerics.Samples) (numerics.LWLRConfig, error)
	// Progress, if set, hears of each row.
	Progress func()
}

// Replay is the outcome of a backtest.
type Replay struct {
	// Actual has the target of each replayed row.
	Actual  []float64
	Methods []MethodResult
	Local   numerics.LWLRConfig
}

// MethodResult judges one method on the rows that have both a target and a prediction.
type MethodResult struct {
	Method string   `json:"method"`
	RMSE   *float64 `json:"rmse"`
	MAE    *float64 `json:"mae"`
	Rows   int      `json:"rows"`
	// Coverage is the share of the rows with an interval whose target lies in it.
	Coverage *float64 `json:"coverage,omitempty"`
	// Predicted has one for each replayed row, or NaN.
	Predicted []float64 `json:"-"`

	bounded, covered int
}

// liveModel is what a worker holds: LWLR or OLS.
type liveModel[M any] interface {
	Add(context.Context, numerics.Samples) (M, error)
	Predict(context.Context, numerics.Matrix, numerics.Outputs) (*numerics.Predictions, error)
}

// Backtest predicts each replayed row from just the labels that had arrived by then. It scales the timeline in place.
func Backtest(ctx context.Context, t Timeline, config BacktestConfig) (*Replay, error) {
	replay := &Replay{Actual: t.Y[t.History:]}
	if !slices.ContainsFunc(replay.Actual, finite) {
		return nil, errors.New("no replayed row has a target to compare with")
	}
	start := t.complete(0, t.History-config.Delay+1)
	if start.X.Rows < 2 {
		return nil, fmt.Errorf("a delay of %d leaves %d complete rows of the history usable at the start, and a fit needs 2", config.Delay, start.X.Rows)
	}
	if config.Scale != numerics.ScaleNone {
		t.standardise()
		start = t.complete(0, t.History-config.Delay+1)
	}
	if config.Local != nil {
		settings, err := config.Local(start)
		if err != nil {
			return nil, err
		}
		m, err := numerics.FitLWLR(ctx, start, settings)
		if err != nil {
			return nil, err
		}
		result, err := follow(ctx, t, config, "lwlr", m)
		if err != nil {
			return nil, err
		}
		replay.Methods, replay.Local, config.Progress = append(replay.Methods, result), m.Config(), nil
	}
	plane, err := numerics.FitOLS(ctx, start, numerics.OLSConfig{Scale: numerics.ScaleNone, Window: config.Window})
	if err != nil {
		return nil, err
	}
	result, err := follow(ctx, t, config, "ols", plane)
	replay.Methods = append(replay.Methods, result, t.lastLabels(config.Delay))
	for i := range replay.Methods {
		replay.Methods[i].score(replay.Actual)
	}
	return replay, err
}

func finite(x float64) bool { return math.Abs(x) <= math.MaxFloat64 }

// complete copies the rows in a range that lack nothing.
func (t Timeline) complete(from, to int) numerics.Samples {
	s := numerics.Samples{X: numerics.Matrix{Cols: t.X.Cols}}
	for i := from; i < to; i++ {
		if !finite(t.Y[i]) || t.Weights != nil && !finite(t.Weights[i]) || slices.ContainsFunc(t.X.Row(i), func(x float64) bool { return !finite(x) }) {
			continue
		}
		if s.X.Rows, s.X.Data, s.Y = s.X.Rows+1, append(s.X.Data, t.X.Row(i)...), append(s.Y, t.Y[i]); t.Weights != nil {
			s.Weights = append(s.Weights, t.Weights[i])
		}
	}
	return s
}

// standardise scales as a fit on the whole history would, though its last labels have not arrived.
func (t Timeline) standardise() {
	history := t.complete(0, t.History).X
	column := make([]float64, history.Rows)
	for j := range t.X.Cols {
		first := history.Data[j]
		for i := range column {
			column[i] = history.Row(i)[j] - first
		}
		deviation := cmp.Or(stat.StdDev(column, nil), 1)
		for i := range t.X.Rows {
			t.X.Row(i)[j] = (t.X.Row(i)[j] - first) / deviation
		}
	}
}

func follow[M liveModel[M]](ctx context.Context, t Timeline, config BacktestConfig, name string, m M) (MethodResult, error) {
	result := MethodResult{Method: name}
	for i := t.History; i < t.X.Rows; i++ {
		p, err := m.Predict(ctx, numerics.Matrix{Rows: 1, Cols: t.X.Cols, Data: t.X.Row(i)}, numerics.Outputs{Interval: config.Interval})
		if err != nil {
			return result, err
		}
		if result.Predicted = append(result.Predicted, p.Value[0]); finite(p.Lower[0]) && finite(t.Y[i]) {
			if result.bounded++; p.Lower[0] <= t.Y[i] && t.Y[i] <= p.Upper[0] {
				result.covered++
			}
		}
		arrives := i + 1 - config.Delay
		if m, err = m.Add(ctx, t.complete(arrives, arrives+1)); err != nil {
			return result, fmt.Errorf("row %d: %w", arrives+1, err)
		}
		if config.Progress != nil {
			config.Progress()
		}
	}
	return result, nil
}

func (t Timeline) lastLabels(delay int) MethodResult {
	result, last := MethodResult{Method: "last-label"}, math.NaN()
	for i := delay; i < len(t.Y); i++ {
		if finite(t.Y[i-delay]) {
			last = t.Y[i-delay]
		}
		if i >= t.History {
			result.Predicted = append(result.Predicted, last)
		}
	}
	return result
}

func (r *MethodResult) score(actual []float64) {
	var squares, sizes float64
	for i, predicted := range r.Predicted {
		if gap := predicted - actual[i]; finite(gap * gap) {
			r.Rows, squares, sizes = r.Rows+1, squares+gap*gap, sizes+math.Abs(gap)
		}
	}
	if r.Rows > 0 {
		r.RMSE, r.MAE = new(math.Sqrt(squares/float64(r.Rows))), new(sizes/float64(r.Rows))
	}
	if r.bounded > 0 {
		r.Coverage = new(float64(r.covered) / float64(r.bounded))
	}
}
