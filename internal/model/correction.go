package model

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/model/column"
	"github.com/kernflow/kernflow/internal/model/drift"
	"github.com/kernflow/kernflow/internal/model/estimator"
	"github.com/kernflow/kernflow/internal/series"
	"github.com/kernflow/kernflow/numerics"
)

// correction is the layer that follows a regression's recent errors: it adds a bias to the predictions, and stretches the intervals.
// It also lets a later label replace an earlier one.
//
// A label's error is against the answer that its row had. Workers answer rows in any order and keep no answers,
// so the layer keeps a second estimator that trails by the labels' delay, and asks that again.
// That is one prediction for each label, too many to send through batches, so the layer wraps the base and no other.
type correction struct {
	base
	settings drift.Correction
	// frozen follows the errors, and teaches the estimators nothing.
	frozen bool
	// fitted has learned no label. trailing has learned all but the newest, which number ahead.
	fitted, trailing estimator.Learner
	labels           runs[label]
	ahead            int
	// clock is the highest position of a label.
	clock int64
	// dropped counts the labels that have left the window, and marks are earlier states, oldest first.
	dropped int
	marks   []mark
	// If step is above 1, only every step-th label is scored. added counts them all.
	step, added int
}

// label is a live sample, with its score.
type label struct {
	// numbers and levels are the sample as it came, and x its encoded features. They are nil if it is incomplete.
	numbers   []float64
	levels    []string
	x         []float64
	y, weight float64
	// time is only for its Score.
	time float64
	labelState
}

// labelState is what a snapshot stores of a label, beside its sample.
type labelState struct {
	// Position is the number of the label's row, if Numbered. A label that came without one is placed after all others.
	Position int64
	Numbered bool
	// Usable is the first position whose answer could know the label.
	Usable int64
	drift.Outcome
	// State is the one after this label.
	drift.State
}

func newCorrection(inner base, settings drift.Correction, frozen bool) correction {
	return correction{base: inner, settings: settings, frozen: frozen, fitted: inner.learner(), trailing: inner.learner()}
}

// WithCorrection returns the model with another correction, or with none.
func (m *Model) WithCorrection(c *drift.Correction) *Model {
	return m.rebuilt(func(p *parts) { p.Correction = c })
}

func (c correction) state() drift.State {
	if newest, ok := c.labels.newest(); ok {
		return newest.State
	}
	return c.settings.State
}

func (c correction) answer(ctx context.Context, queries *codec.Batch) ([]codec.Column, error) {
	results, err := c.base.answer(ctx, queries)
	if err != nil {
		return nil, err
	}
	fields, state := c.results(), c.state()
	predictions, _ := results[fields.Index(column.Prediction)].Floats()
	bias := c.settings.Bias(state)
	low, high := c.spec.Family.Range()
	for at, field := range fields {
		stretch := 1.0
		switch field.Role {
		case column.Lower, column.Upper, column.Quantile:
			stretch = math.Exp(state.Stretch)
		case column.Prediction, column.BandLower, column.BandUpper: // a band is for the curve, so labels that miss do not widen it
		default:
			continue
		}
		values, _ := results[at].Floats()
		corrected := make([]float64, len(values))
		for i, value := range values {
			corrected[i] = min(max(predictions[i]+bias+stretch*(value-predictions[i]), low), high)
		}
		results[at] = codec.Floats(field.Name, corrected)
	}
	return results, nil
}

func (c correction) learn(ctx context.Context, s samples) (layer, update, error) {
	labels, complete, err := c.read(s)
	if err != nil {
		return nil, update{}, err
	}
	var scores []Score
	replaces := column.Floats(s.Batch, series.ReplacesColumn)
	for from, to := 0, 0; from < len(labels); from = to {
		for to < len(labels) && (replaces[to] == 1) == (replaces[from] == 1) {
			to++
		}
		if replaces[from] == 1 {
			err = c.replace(ctx, labels[from:to])
		} else {
			err = c.add(ctx, labels[from:to], &scores)
		}
		if err != nil {
			return nil, update{}, err
		}
	}
	newest := func(_ context.Context, n int) ([]Score, error) { return scores[max(len(scores)-n, 0):], nil }
	return c, update{rows: complete, scores: newest}, nil
}

// read returns a label for each row, and counts the complete ones.
func (c *correction) read(s samples) (labels []label, complete int, err error) {
	set := NewSampleSet(*c.spec)
	if err := set.Add(s.Batch); err != nil {
		return nil, 0, err
	}
	labels = make([]label, s.Rows())
	rows, usable := column.Floats(s.Batch, series.RowColumn), column.Floats(s.Batch, series.UsableColumn)
	times := column.Floats(s.Batch, series.TimeColumn)
	for i := range labels {
		labels[i].time = times[i]
		labels[i].Outcome = drift.Outcome{Error: math.NaN(), HalfWidth: math.NaN()}
		if !math.IsNaN(rows[i]) && !math.IsNaN(usable[i]) {
			labels[i].Position, labels[i].Numbered, labels[i].Usable = int64(rows[i]), true, int64(usable[i])
		}
	}
	encoded, numbers, levels := set.Encoded(*c.spec, s.encoding), set.numbers(), set.levels()
	width, categories := len(c.spec.SampleColumns()), len(c.spec.Categories)
	for i, y := range set.Y {
		l := &labels[set.RowOf(i)-1]
		l.numbers, l.levels, l.x, l.y = numbers[i*width:][:width], levels[i*categories:][:categories], encoded.X.Row(i), y
		if set.Weights != nil {
			l.weight = set.Weights[i]
		}
	}
	return labels, set.X.Rows, nil
}

func isIncomplete(l label) bool { return l.x == nil }

// add learns the complete labels. It places and scores each, and appends to scores; if that is nil, they have their labelState already.
func (c *correction) add(ctx context.Context, added []label, scores *[]Score) (err error) {
	// The trailing estimator has queue[:learned], and should have queue[:usable] to answer the next label's row.
	old := min(c.ahead+1, c.labels.size())
	queue, usable := append(c.labels.last(old), slices.DeleteFunc(added, isIncomplete)...), old-c.ahead
	learned, taught := usable, old // the estimator has queue[:taught]
	stateAfter := func(n int) drift.State {
		if n == 0 {
			return c.settings.State
		}
		return queue[n-1].State
	}
	for i := old; i < len(queue); i++ {
		l := &queue[i]
		if scores != nil && !l.Numbered {
			l.Position = c.clock + 1
			l.Usable = l.Position + int64(max(c.settings.Delay, 1))
		}
		c.clock = max(c.clock, l.Position)
		for usable < i && queue[usable].Usable <= c.clock {
			usable++
		}
		c.added++
		if scores == nil {
			continue
		} else if c.step > 1 && c.added%c.step > 0 {
			l.State = stateAfter(i)
			continue
		}
		if c.trailing, err = c.teach(ctx, c.trailing, queue[learned:usable]); err != nil {
			return err
		}
		row, err := c.trailing.PredictRow(ctx, l.x)
		if err != nil {
			return err
		}
		then := stateAfter(usable)
		halfWidth := row.Towards(l.y - c.settings.Bias(then))
		learned, l.Outcome = usable, drift.Outcome{Error: l.y - row.Prediction, HalfWidth: halfWidth}
		present := 0.0
		if usable < i && c.settings.Misses(then, l.Outcome) { // few labels do, so this costs little
			if present, err = c.halfWidthAfter(ctx, queue[taught:i], l.x, l.Error-c.settings.Bias(then)); err != nil {
				return err
			}
			taught = i
		}
		l.State = c.settings.Next(stateAfter(i), then, l.Outcome, present, c.spec.Interval)
		*scores = append(*scores, Score{Label: l.y, Time: l.time, Outcome: drift.Outcome{Error: l.Error - c.settings.Bias(then), HalfWidth: halfWidth * math.Exp(then.Stretch)}})
	}
	if c.trailing, err = c.teach(ctx, c.trailing, queue[learned:usable]); err != nil {
		return err
	}
	if c.estimator, err = c.teach(ctx, c.learner(), queue[taught:]); err != nil {
		return err
	}
	c.ahead = len(queue) - usable
	limit := c.spec.holds(c.fitted.Window())
	if limit > 0 || c.frozen {
		limit += c.ahead + spareLabels
	}
	total := c.total() + len(queue) - old
	c.labels = c.labels.with(queue[old:], limit)
	c.dropped = total - c.labels.size()
	c.setMark()
	return nil
}

// halfWidthAfter teaches the estimator some labels, and returns how far a row's interval then reaches on the side of an error.
func (c *correction) halfWidthAfter(ctx context.Context, labels []label, x []float64, side float64) (_ float64, err error) {
	if c.estimator, err = c.teach(ctx, c.learner(), labels); err != nil {
		return 0, err
	}
	row, err := c.learner().PredictRow(ctx, x)
	return row.Towards(row.Prediction + side), err
}

// spareLabels are kept beyond the window. They come back into it when newer labels are withdrawn.
const spareLabels = 64

func (c *correction) teach(ctx context.Context, learner estimator.Learner, labels []label) (estimator.Learner, error) {
	if len(labels) == 0 || c.frozen {
		return learner, nil
	}
	samples := numerics.Samples{X: numerics.Matrix{Rows: len(labels), Cols: len(labels[0].x)}}
	for _, l := range labels {
		samples.X.Data, samples.Y = append(samples.X.Data, l.x...), append(samples.Y, l.y)
		if c.spec.Weight != "" {
			samples.Weights = append(samples.Weights, l.weight)
		}
	}
	return learner.Learn(ctx, samples)
}

func (c correction) snapshot(s *state) (err error) {
	var numbers []float64
	var levels []string
	for _, l := range c.labels.all() {
		numbers, levels, s.Labels = append(numbers, l.numbers...), append(levels, l.levels...), append(s.Labels, l.labelState)
	}
	s.samples.Batch, err = sampleLog{numbers: runs[float64]{numbers}, levels: runs[string]{levels}}.batch(c.spec)
	return err
}

func (c correction) restore(ctx context.Context, s state) (layer, error) {
	if s.samples.Batch == nil {
		return c, nil
	} else if s.Labels == nil { // the samples are from a model without a correction
		restored, _, err := c.learn(ctx, s.samples)
		return restored, err
	}
	labels, _, err := c.read(s.samples)
	if err != nil {
		return nil, err
	} else if len(labels) != len(s.Labels) {
		return nil, fmt.Errorf("the snapshot is damaged: it has %d samples, and the errors of %d", len(labels), len(s.Labels))
	}
	for i := range labels {
		labels[i].labelState = s.Labels[i]
	}
	if s.outdated {
		err = c.add(ctx, labels, new([]Score))
	} else {
		err = c.relearn(ctx, labels)
	}
	return c, err
}

func (c correction) describe(r *Report) {
	c.base.describe(r)
	r.learnedRows = min(c.labels.size(), cmp.Or(c.spec.holds(c.fitted.Window()), math.MaxInt))
}

func (c correction) store(p *parts) {
	p.Correction = new(c.settings)
	p.Correction.State = c.state()
	c.base.store(p)
}
