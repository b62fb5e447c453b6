package model

import (
	"context"
	"math"

	"github.com/kernflow/kernflow/internal/model/drift"
	"github.com/kernflow/kernflow/internal/model/estimator"
	"github.com/kernflow/kernflow/numerics"
)

// Score compares a label with what the model said of its row before it learned that label.
type Score struct {
	Label float64
	drift.Outcome
}

// lesson is what the last Learn took. A model that tracks its errors has their scores already.
// For any other they cost a prediction each, so they are worked out only on request.
type lesson struct {
	rows    int
	scores  []Score
	before  estimator.Learner
	samples numerics.Samples
	groups  []*Model
}

// Scores returns those of the newest labels, up to about most, that the Learn which made this model took.
// Labels that came together count as one after another, as in a backtest.
func (m *Model) Scores(ctx context.Context, most int) (scores []Score, err error) {
	l := m.lesson
	for _, group := range l.groups {
		own, err := group.Scores(ctx, int(math.Ceil(float64(most)*float64(group.lesson.rows)/float64(max(l.rows, 1)))))
		if err != nil {
			return nil, err
		}
		scores = append(scores, own...)
	}
	if l.before == nil {
		return append(scores, l.scores[max(len(l.scores)-most, 0):]...), nil
	}
	learner, learned, s := l.before, 0, l.samples
	for i := max(len(s.Y)-most, 0); i < len(s.Y); i++ {
		if i > learned {
			earlier := numerics.Samples{X: numerics.Matrix{Rows: i - learned, Cols: s.X.Cols, Data: s.X.Data[learned*s.X.Cols : i*s.X.Cols]}, Y: s.Y[learned:i]}
			if s.Weights != nil {
				earlier.Weights = s.Weights[learned:i]
			}
			if learner, err = learner.Learn(ctx, earlier); err != nil {
				return nil, err
			}
		}
		prediction, halfWidth, err := learner.PredictRow(ctx, s.X.Row(i))
		if err != nil {
			return nil, err
		}
		learned, scores = i, append(scores, Score{s.Y[i], drift.Outcome{Error: s.Y[i] - prediction, HalfWidth: halfWidth}})
	}
	return scores, nil
}

// Promising returns the same model, with the error that its fit measured on rows that it had not seen.
func (m *Model) Promising(rmse float64) *Model {
	changed := *m
	if rmse <= math.MaxFloat64 {
		changed.promised = rmse
	}
	return &changed
}

// Promised returns that error, or a plane's residual deviation, or 0 if there is neither.
func (m *Model) Promised() float64 {
	if m.promised == 0 && m.Method == OLS && m.groups == nil {
		if deviation := m.Report().Residuals.Deviation; deviation != nil {
			return *deviation
		}
	}
	return m.promised
}
