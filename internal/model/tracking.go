package model

import (
	"context"
	"math"
	"slices"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/model/column"
	"github.com/kernflow/kernflow/internal/model/drift"
	"github.com/kernflow/kernflow/internal/model/estimator"
	"github.com/kernflow/kernflow/internal/series"
	"github.com/kernflow/kernflow/numerics"
)

// tracking compares each label with the answer that its row had. Workers answer rows in any order and keep no answers,
// so it keeps a second estimator that trails by the labels' delay, and asks that again. It never changes.
type tracking struct {
	// fitted has learned nothing. trailing has learned all labels but the newest ahead.
	fitted, trailing estimator.Learner
	labels           runs[trackedLabel]
	ahead            int
	// newestRow is the highest number of a labelled row.
	newestRow float64
	// frozen follows the errors, and learns nothing else.
	frozen bool
	// Only every step-th label is compared, if that is above 1. added counts them all.
	step, added int
}

type trackedLabel struct {
	// numbers and levels are the sample as it came, and x its encoded features.
	numbers   []float64
	levels    []string
	x         []float64
	y, weight float64
	// row and usable are as in series.RowColumn and series.UsableColumn.
	row, usable float64
	drift.Outcome
	// State is the one after this label.
	drift.State
}

// trackedColumns are what a snapshot stores of a label, beside its sample.
var trackedColumns = []string{series.RowColumn, series.UsableColumn, "kernflow_error", "kernflow_half_width", "kernflow_mean", "kernflow_size", "kernflow_stretch"}

func (l *trackedLabel) tracked() []*float64 {
	return []*float64{&l.row, &l.usable, &l.Error, &l.HalfWidth, &l.Mean, &l.Size, &l.Stretch}
}

// WithCorrection returns a model that has learned nothing yet, with another correction or none.
func (m *Model) WithCorrection(c *drift.Correction) *Model {
	changed := *m
	changed.Correction, changed.tracking = c, nil
	if m.groups != nil {
		changed.groups = m.groups.each(func(group *Model) *Model {
			if c == m.Correction {
				return group // it has a state of its own
			}
			return group.WithCorrection(c)
		})
	} else if learner, ok := m.estimator.(estimator.Learner); ok && c != nil {
		changed.tracking = &tracking{fitted: learner, trailing: learner}
	}
	return &changed
}

// Frozen returns a model whose samples only tell it its errors. It must have a Correction.
func (m *Model) Frozen() *Model {
	frozen := *m
	frozen.Weight = ""
	if m.groups != nil {
		frozen.groups = m.groups.each((*Model).Frozen)
	} else {
		frozen.tracking = new(*m.tracking)
		frozen.tracking.frozen = true
	}
	return &frozen
}

func (m *Model) errorState() drift.State {
	if runs := m.tracking.labels; len(runs) > 0 {
		newest := runs[len(runs)-1]
		return newest[len(newest)-1].State
	}
	return m.Correction.State
}

// correct changes an estimator's results by the recent errors.
func (m *Model) correct(results []codec.Column) {
	state, fields := m.errorState(), m.Results()
	bias, stretch := m.Correction.Bias(state), math.Exp(state.Stretch)
	predictions, _ := results[0].Floats() // a regression's first result
	for at, field := range fields {
		if field.Role != column.Prediction && field.Role != column.Lower && field.Role != column.Upper {
			continue
		}
		values, _ := results[at].Floats()
		corrected := make([]float64, len(values))
		for i, value := range values {
			corrected[i] = predictions[i] + bias + stretch*(value-predictions[i])
		}
		results[at] = codec.Floats(field.Name, corrected)
	}
}

// track learns a batch, of which set has the complete rows.
func (m *Model) track(ctx context.Context, samples *codec.Batch, set *SampleSet) error {
	labels, scored := m.trackedLabels(samples, set)
	replaces := column.Floats(samples, series.ReplacesColumn)
	for from, to := 0, 0; from < len(labels); from = to {
		for to < len(labels) && (replaces[to] == 1) == (replaces[from] == 1) {
			to++
		}
		var err error
		if replaces[from] == 1 {
			err = m.replace(ctx, labels[from:to])
		} else {
			err = m.add(ctx, slices.DeleteFunc(labels[from:to], func(l trackedLabel) bool { return l.x == nil }), scored)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// trackedLabels has one for each row of a batch; that of an incomplete row has no x. scored says that they are a snapshot's.
func (m *Model) trackedLabels(samples *codec.Batch, set *SampleSet) (labels []trackedLabel, scored bool) {
	labels, stored := make([]trackedLabel, samples.Rows()), make([][]float64, len(trackedColumns))
	for j, name := range trackedColumns {
		stored[j] = column.Floats(samples, name)
	}
	for i := range labels {
		for j, field := range labels[i].tracked() {
			*field = stored[j][i]
		}
	}
	encoded, numbers, levels := set.Encoded(m.Spec, m.encoding), set.numbers(), set.levels()
	width, categories := len(m.SampleColumns()), len(m.Categories)
	for i, y := range set.Y {
		l := &labels[set.RowOf(i)-1]
		l.numbers, l.levels, l.x, l.y = numbers[i*width:][:width], levels[i*categories:][:categories], encoded.X.Row(i), y
		if set.Weights != nil {
			l.weight = set.Weights[i]
		}
		scored = !math.IsNaN(l.Mean)
	}
	return labels, scored
}

// add learns new labels, and unless they are scored already, compares each with its row's answer.
func (m *Model) add(ctx context.Context, added []trackedLabel, scored bool) (err error) {
	t := *m.tracking
	// The trailing estimator has queue[:learned], and should have queue[:usable] to answer the next label's row.
	old := min(t.ahead+1, t.labels.size())
	queue, usable := append(t.labels.last(old), added...), old-t.ahead
	learned := usable
	stateAfter := func(n int) drift.State {
		if n == 0 {
			return m.Correction.State
		}
		return queue[n-1].State
	}
	for i := old; i < len(queue); i++ {
		l := &queue[i]
		if math.IsNaN(l.row) || math.IsNaN(l.usable) {
			l.row = math.Floor(t.newestRow) + 1.5 // no row of a series has this number
			l.usable = l.row + float64(max(m.Correction.Delay, 1))
		}
		t.newestRow = max(t.newestRow, l.row)
		for usable < i && queue[usable].usable <= t.newestRow {
			usable++
		}
		t.added++
		if scored || t.step > 1 && t.added%t.step > 0 {
			continue
		}
		if t.trailing, err = m.teach(ctx, t.trailing, queue[learned:usable]); err != nil {
			return err
		}
		prediction, halfWidth, err := t.trailing.PredictRow(ctx, l.x)
		if err != nil {
			return err
		}
		learned, l.Outcome = usable, drift.Outcome{Error: l.y - prediction, HalfWidth: halfWidth}
		l.State = m.Correction.Next(stateAfter(i), stateAfter(usable), l.Outcome, m.Interval)
		then := stateAfter(usable)
		m.lesson.scores = append(m.lesson.scores, Score{l.y, drift.Outcome{Error: l.Error - m.Correction.Bias(then), HalfWidth: halfWidth * math.Exp(then.Stretch)}})
	}
	if t.trailing, err = m.teach(ctx, t.trailing, queue[learned:usable]); err != nil {
		return err
	}
	if m.estimator, err = m.teach(ctx, m.estimator.(estimator.Learner), queue[old:]); err != nil {
		return err
	}
	const spare = 64 // they come back into the window when labels are withdrawn
	t.ahead = len(queue) - usable
	limit := t.fitted.Window()
	if limit > 0 || t.frozen {
		limit += t.ahead + spare
	}
	t.labels, m.tracking = t.labels.with(queue[old:], limit), &t
	return nil
}

func (m *Model) teach(ctx context.Context, learner estimator.Learner, labels []trackedLabel) (estimator.Learner, error) {
	if len(labels) == 0 || m.tracking.frozen {
		return learner, nil
	}
	samples := numerics.Samples{X: numerics.Matrix{Rows: len(labels), Cols: len(labels[0].x)}}
	for _, l := range labels {
		samples.X.Data, samples.Y = append(samples.X.Data, l.x...), append(samples.Y, l.y)
		if m.Weight != "" {
			samples.Weights = append(samples.Weights, l.weight)
		}
	}
	return learner.Learn(ctx, samples)
}

// replace changes or withdraws the labels of some rows, and learns all again. A label that has left the window stays out.
func (m *Model) replace(ctx context.Context, changes []trackedLabel) error {
	t := m.tracking
	labels := t.labels.last(t.labels.size())
	places, first := map[float64]int{}, len(labels)
	for at, l := range labels {
		places[l.row] = at
	}
	for _, change := range changes {
		if at, found := places[change.row]; found {
			old := labels[at]
			change.usable, change.Outcome, change.State = old.usable, drift.Outcome{Error: old.Error + change.y - old.y, HalfWidth: old.HalfWidth}, old.State
			labels[at], first = change, min(first, at)
		}
	}
	if first == len(labels) {
		return nil
	}
	labels = slices.DeleteFunc(labels, func(l trackedLabel) bool { return l.x == nil })
	for at := first; at < len(labels); at++ {
		before := m.Correction.State
		if at > 0 {
			before = labels[at-1].State
		}
		before.Stretch = labels[at].Stretch // the intervals were what they were
		labels[at].State = m.Correction.WithError(before, labels[at].Error)
	}
	m.estimator, m.tracking = t.fitted, &tracking{fitted: t.fitted, trailing: t.fitted, frozen: t.frozen}
	return m.add(ctx, labels, true)
}

func (t *tracking) columns(spec Spec) []codec.Column {
	var numbers, tracked []float64
	var levels []string
	labels := t.labels.last(t.labels.size())
	for _, l := range labels {
		numbers, levels = append(numbers, l.numbers...), append(levels, l.levels...)
		for _, field := range l.tracked() {
			tracked = append(tracked, *field)
		}
	}
	samples := learnedRows{runs[float64]{numbers}, runs[string]{levels}}.columns(spec)
	return append(samples, column.Split(numerics.Matrix{Rows: len(labels), Cols: len(trackedColumns), Data: tracked}, trackedColumns)...)
}

// Replay answers every step-th of a history's samples as a live model would have, and unless frozen, learns them all. The model must have no groups.
func (m *Model) Replay(ctx context.Context, samples *codec.Batch, step int, frozen bool) (replay drift.Replay, err error) {
	const chunk = 32 // fewer than the labels that a model keeps
	m = m.WithCorrection(&drift.Correction{})
	m.tracking.step, m.tracking.frozen, m.guard = step, frozen, labelGuard{}
	var usable []float64
	for from := 0; from < samples.Rows(); from += chunk {
		var rows int
		if m, rows, err = m.Learn(ctx, samples.Slice(from, min(from+chunk, samples.Rows()))); err != nil {
			return replay, err
		}
		for _, l := range m.tracking.labels.last(rows) {
			known, _ := slices.BinarySearch(usable, l.row+0.25)
			replay.Outcomes, replay.Known, usable = append(replay.Outcomes, l.Outcome), append(replay.Known, known), append(usable, l.usable)
		}
	}
	return replay, nil
}
