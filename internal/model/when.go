package model

import (
	"context"
	"math"
	"slices"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/model/column"
	"github.com/kernflow/kernflow/internal/model/condition"
	"github.com/kernflow/kernflow/internal/series"
	"github.com/kernflow/kernflow/numerics"
)

// when is the layer that keeps out the rows which do not count. A Joiner asks the same rule first, as only it
// knows whether the plant has settled, and as a label must be judged before it becomes a feature of later rows.
type when struct {
	layer
	spec *Spec
}

// Condition returns the rule for the rows that count, or nil.
func (s Spec) Condition() *condition.Rule { return condition.Of(s.conditionSource()) }

func (s Spec) conditionSource() condition.Source {
	if s.Series != nil {
		return condition.Source{Text: s.When, Time: s.Series.Time, Timezone: s.Series.Timezone, Target: s.Target}
	}
	return condition.Source{Text: s.When, Target: s.Target}
}

// Further names the columns that only the condition needs, and those of them that have levels.
func (s Spec) Further() (names, states []string) {
	return s.Condition().Beyond(s.SampleColumns(), []string{s.By, s.Label})
}

func (w when) verdicts(queries *codec.Batch) ([]float64, error) {
	if given, ok := queries.Column(series.VerdictColumn); ok {
		return given.Floats()
	} else if rule := w.spec.Condition(); rule != nil && queries.Rows() > 0 {
		return rule.Judge(queries, w.spec.Rules, false)
	}
	return nil, nil
}

func (w when) answer(ctx context.Context, queries *codec.Batch) ([]codec.Column, error) {
	verdicts, err := w.verdicts(queries)
	if err != nil {
		return nil, err
	}
	counting := condition.Holding(verdicts)
	if len(counting) == len(verdicts) {
		return w.layer.answer(ctx, queries)
	} else if queries, err = queries.Take(counting); err != nil {
		return nil, err
	}
	results, err := w.layer.answer(ctx, queries)
	if err != nil {
		return nil, err
	}
	answered, err := codec.NewBatch(results...)
	if err != nil {
		return nil, err
	}
	// A row that cannot be judged is not taken for a stop, or a dead sensor would switch a monitor off unnoticed.
	unanswered, _ := codec.NewBatch(codec.Strings(string(column.Status), []string{numerics.Excluded.String(), numerics.InvalidInput.String()}, nil))
	places := make([]int, len(verdicts))
	for row, verdict := range verdicts {
		if places[row] = len(counting); math.IsNaN(verdict) {
			places[row]++
		}
	}
	for at, row := range counting {
		places[row] = at
	}
	all, err := column.Stack(column.Names(results), answered, unanswered)
	if err == nil {
		all, err = all.Take(places)
	}
	if err != nil {
		return nil, err
	}
	return all.Columns(), nil
}

func (w when) learn(ctx context.Context, s samples) (_ layer, done update, err error) {
	if _, joined := s.Column(series.UsableColumn); !joined || w.judgesStored() {
		s.Batch, err = w.screen(s.Batch)
	}
	if err == nil {
		w.layer, done, err = w.layer.learn(ctx, s)
	}
	return w, done, err
}

// restore judges the samples, which may have been learned under another rule, if they have the columns for that.
func (w when) restore(ctx context.Context, s state) (_ layer, err error) {
	if w.judgesStored() {
		s, err = s.withSamples(w.screen)
	}
	if err == nil {
		w.layer, err = w.layer.restore(ctx, s)
	}
	return w, err
}

// judgesStored reports whether the rule reads only what a snapshot holds of a sample.
func (w when) judgesStored() bool {
	return !slices.ContainsFunc(w.spec.Condition().Columns(), func(name string) bool { return !slices.Contains(w.spec.Inputs(), name) })
}

// screen takes the label from each sample that does not count.
func (w when) screen(rows *codec.Batch) (*codec.Batch, error) {
	rule := w.spec.Condition()
	if rule == nil || w.spec.Targets != nil { // each target's model has this layer too
		return rows, nil
	}
	verdicts, err := rule.Judge(rows, w.spec.Rules, true)
	if err != nil {
		return nil, err
	}
	target, err := column.Numbers(rows, []string{w.spec.Target})
	if err != nil {
		return nil, err
	}
	labels := slices.Repeat([]float64{math.NaN()}, rows.Rows())
	for _, row := range condition.Holding(verdicts) {
		labels[row] = target[0][row]
	}
	return codec.NewBatch(append(column.Without(rows, []string{w.spec.Target}), codec.Floats(w.spec.Target, labels))...)
}
