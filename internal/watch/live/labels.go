package live

import (
	"cmp"
	"context"
	"math"
	"slices"
	"time"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/model"
	"github.com/kernflow/kernflow/internal/model/column"
	"github.com/kernflow/kernflow/internal/report/score"
	"github.com/kernflow/kernflow/internal/series"
	"github.com/kernflow/kernflow/numerics"
)

// Accuracy sums up some labels. Bias is the mean of label less prediction.
type Accuracy struct {
	Labels   int      `json:"labels"`
	RMSE     *float64 `json:"rmse,omitempty"`
	Bias     *float64 `json:"bias,omitempty"`
	Coverage *float64 `json:"coverage,omitempty"`
}

// label has its row's Time, and the error that the model made before it learned it. Stored is when it came.
type label struct{ Time, Stored, Label, Error, HalfWidth float64 }

var scoreColumns = []string{"label", "error", "half_width", "time"}

const scoreGroup = "group"

// Scores returns the errors of up to most labels from the model's last Learn, as the batch that [Recorder.Scores] takes.
func Scores(ctx context.Context, m *model.Model, most int) (*codec.Batch, error) {
	scores, err := m.Scores(ctx, most)
	if err != nil {
		return nil, err
	}
	x, groups := numerics.Matrix{Rows: len(scores), Cols: len(scoreColumns)}, make([]string, len(scores))
	for i, s := range scores {
		x.Data, groups[i] = append(x.Data, s.Label, s.Error, s.HalfWidth, s.Time), unitOf(s.Group, s.Target)
	}
	return codec.NewBatch(append(column.Split(x, scoreColumns), codec.Strings(scoreGroup, groups, nil))...)
}

// Scores adds labels, each with the error that the model made before it learned that label.
func (r *Recorder) Scores(scores *codec.Batch, stored time.Time) {
	columns, err := column.Numbers(scores, scoreColumns)
	groups, ok := scores.Column(scoreGroup)
	if err != nil || !ok {
		return
	}
	values, errors, halfWidths, times := columns[0], columns[1], columns[2], columns[3]
	if at := slices.IndexFunc(times, finite); at >= 0 && r.isTimed() && r.Clock.Kind == Arrived {
		r.setClock(r.ownClock(times[at], series.AsNumber))
	}
	added := map[*unit][]label{}
	for i, miss := range errors {
		l := label{times[i], secondsOf(stored), values[i], miss, halfWidths[i]}
		if r.Clock.Kind == Arrived {
			l.Time = l.Stored
		}
		if u := r.units[string(groups.AppendText(nil, i))]; u != nil && miss*miss < 1e300 {
			added[u] = append(added[u], l)
		}
	}
	r.Summary.LastLabel.add(stored, true)
	for u, labels := range added {
		u.LastLabel.add(stored, true)
		u.changed, u.labelled, r.pooled = true, true, false
		const trendPoints = 50 // for a batch that covers a long time
		for some := range slices.Chunk(labels, 1+len(labels)/trendPoints) {
			u.addLabels(some, labelBudget.each(len(r.units)))
			u.judge(r.Summary.Interval)
			u.Trend.addTrend(some[len(some)-1].Time, *u.RMSE, *u.Bias, latest, trendBudget.each(len(r.units)))
		}
	}
}

// addLabels keeps labels for a day, unless that leaves too few.
func (u *unit) addLabels(labels []label, most int) {
	const day = 24 * 60 * 60
	for u.labels = newest(append(u.labels, labels...), most); len(u.labels) > latestLabels && u.labels[0].Stored < labels[0].Stored-day; {
		u.labels = u.labels[1:]
	}
}

func accuracyOf(lists ...[]label) Accuracy {
	var errors score.Regression
	for _, labels := range lists {
		for _, l := range labels {
			// Each label is measured from its prediction, which loses no digits.
			errors.Add(l.Error, 0, -l.HalfWidth, l.HalfWidth)
		}
	}
	return Accuracy{int(errors.Rows), score.Known(errors.RMSE()), score.Known(errors.Bias()), score.Known(errors.Coverage())}
}

const (
	// A warning rests on the latest labels, so that it comes and goes with its cause, however many came before.
	leastLabels, latestLabels = 20, 30
	// The error is too high at this multiple of the promise, and coverage too low when it is so far short.
	tooHigh, coverageSlack = 2, 0.15
	// A warning holds until its figure is down to this share of what raised it, so that it does not flicker.
	holdsTo = 0.7
	// roundingError is no error, although a perfect fit promises less.
	roundingError = 1e-9
)

// judge sets the unit's Accuracy and Misfit from its labels.
func (u *unit) judge(interval float64) {
	labels := newest(u.labels, latestLabels)
	all, last, bar := accuracyOf(u.labels), accuracyOf(labels), 1.0
	if u.Misfit != nil {
		bar = holdsTo
	}
	if u.Accuracy, u.Misfit = all, nil; last.Labels < leastLabels || *last.RMSE <= roundingError {
		return
	}
	// One wild label among many sound ones raises no warning. Half of the latest do.
	limit, large := bar*tooHigh*u.Promised, 0
	for _, l := range labels {
		if math.Abs(l.Error) > 0.75*limit {
			large++
		}
	}
	high := last.isHigh(u.Promised, bar) && (all.isHigh(u.Promised, bar) || 2*large >= len(labels))
	if high || last.isBiased(u.Promised, bar) || last.isUncovered(interval, bar) && all.isUncovered(interval, bar) {
		u.Misfit = &last
	}
}

func (a Accuracy) isHigh(promised, bar float64) bool {
	return promised > 0 && *a.RMSE > bar*tooHigh*promised
}

// isBiased reports whether the labels are off to one side by more than the promised error, and by more than chance.
func (a Accuracy) isBiased(promised, bar float64) bool {
	const standardErrors = 4
	spread := math.Sqrt(max(*a.RMSE**a.RMSE-*a.Bias**a.Bias, 0))
	return math.Abs(*a.Bias) > bar*max(cmp.Or(promised, spread), standardErrors*spread/math.Sqrt(float64(a.Labels)))
}

func (a Accuracy) isUncovered(interval, bar float64) bool {
	return a.Coverage != nil && *a.Coverage < interval-bar*coverageSlack
}
