package model

import (
	"context"
	"errors"
	"math"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/model/column"
	"github.com/kernflow/kernflow/internal/model/drift"
	"github.com/kernflow/kernflow/internal/series"
	"github.com/kernflow/kernflow/numerics"
)

// This file has what a refit needs. An estimator cannot give its samples back, so a model keeps the newest ones of its fit as they came.
// All of it is for a model without groups, or for one group's.

// HoldsAll is the value of Spec.Holds for a model that forgets no live sample.
const HoldsAll = -1

// MostHeld is how many samples a refit looks at.
func (s Spec) MostHeld() int {
	const rows, cells = 10_000, 500_000
	return min(rows, cells/len(s.SampleColumns()))
}

// holds returns how many live samples stay beside an estimator with some window, or 0 for all.
func (s Spec) holds(window int) int {
	if window == 0 || s.Holds == HoldsAll {
		return 0
	}
	return max(window, s.Holds)
}

// Newest returns up to n of a set's first rows, the newest of them, as they came.
func (s *SampleSet) Newest(n, first int) (*codec.Batch, error) {
	from, tail := max(first-n, 0), *s
	tail.X = numerics.Matrix{Rows: first - from, Cols: s.X.Cols, Data: s.X.Data[from*s.X.Cols : first*s.X.Cols]}
	if tail.Y = s.Y[from:first]; s.Weights != nil {
		tail.Weights = s.Weights[from:first]
	}
	return sampleLog{}.with(&tail, 0).batch(&s.spec)
}

// WithHistory returns the same model, with samples that came before all live ones. They may be nil.
func (m *Model) WithHistory(samples *codec.Batch) *Model {
	changed := *m
	changed.history = samples
	return &changed
}

// History returns the samples that came before all live ones, or nil.
func (m *Model) History() *codec.Batch { return m.history }

// Live returns the live samples that the model holds, oldest first, or nil. Those of a series say when they were usable.
func (m *Model) Live() (*codec.Batch, error) {
	var s state
	if err := m.layers.snapshot(&s); err != nil || s.Labels == nil {
		return s.samples.Batch, err
	}
	rows, usable := make([]float64, len(s.Labels)), make([]float64, len(s.Labels))
	for i, l := range s.Labels {
		if rows[i], usable[i] = math.NaN(), math.NaN(); l.Numbered {
			rows[i], usable[i] = float64(l.Position), float64(l.Usable)
		}
	}
	return codec.NewBatch(append(s.samples.Columns(), codec.Floats(series.RowColumn, rows), codec.Floats(series.UsableColumn, usable))...)
}

// storedHistory returns what a file has of the samples. The live ones count as fitted there.
func (m *Model) storedHistory() ([]byte, error) {
	if m.history == nil {
		return nil, nil
	}
	all := m.history
	live, err := m.Live()
	if live != nil && !m.IsFrozen {
		all, err = column.Stack(m.SampleColumns(), all, live)
	}
	if err != nil {
		return nil, err
	}
	return codec.Encode(all.Slice(max(all.Rows()-m.MostHeld(), 0), all.Rows()))
}

// Rehearse learns some of the Live samples, and returns the error on each of the later ones, as it would have been live.
func (m *Model) Rehearse(ctx context.Context, earlier, later *codec.Batch) (errs []float64, err error) {
	stack := m.rebuilt(func(p *parts) { p.labels = drift.Range{} }).layers // a guard has let them all through before
	var done update
	for _, rows := range []*codec.Batch{earlier, later} {
		if stack, done, err = stack.learn(ctx, samples{Batch: rows}); err != nil {
			return nil, err
		}
	}
	scores, err := done.score(ctx, later.Rows())
	if err == nil && len(scores) != later.Rows() {
		err = errors.New("some of the model's live samples are incomplete")
	}
	for _, s := range scores {
		errs = append(errs, s.Error)
	}
	return errs, err
}
