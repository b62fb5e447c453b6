// Package model holds a fitted model on named columns, and reads and writes its file and its snapshots.
// A model is an estimator inside a stack of layers, one for each feature: see layer.go.
package model

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/base/words"
	"github.com/kernflow/kernflow/internal/model/column"
	"github.com/kernflow/kernflow/internal/model/drift"
	"github.com/kernflow/kernflow/internal/model/estimator"
	"github.com/kernflow/kernflow/internal/model/transform"
	"github.com/kernflow/kernflow/internal/series"
)

// Model answers batches of queries, and may learn samples. It never changes.
type Model struct {
	Spec
	layers layer
	// last is from the Learn that returned this model.
	last update
	// promised is the RMSE that the fit measured, or 0.
	promised float64
	// fitDeviation, for OLS, gives that of the fit's residuals. Live samples would raise it with the very drift that it is to show.
	fitDeviation func() float64
	// history has the newest samples of the first fit, or is nil.
	history *codec.Batch
	// overlaps are the live samples that it has not learned, as the fit had them.
	overlaps []overlap
	// withEvidence keeps the results that have the role [column.Evidence].
	withEvidence bool
}

// New puts a model together from fitted parts. The encoding may be nil.
func New(spec Spec, encoding *transform.Encoding, transforms []Transform, last estimator.Estimator) *Model {
	return newModel(parts{Spec: spec, encoding: encoding, transforms: transforms, estimator: last})
}

// Grouped puts together at least one model of the same columns, each for the rows that have its name in the column spec.By.
func Grouped(spec Spec, models map[string]*Model) *Model {
	return newModel(parts{Spec: spec, groups: models})
}

func newModel(p parts) *Model {
	p.settleRules()
	p.labelRanges = p.guardedRanges()
	m := &Model{Spec: p.Spec, layers: p.assemble()}
	if m.Method == OLS && m.Targets == nil {
		m.fitDeviation = sync.OnceValue(m.residualDeviation)
	}
	return m
}

// stack returns all layers. The rules and the condition have no state, so they come straight from the spec.
func (m *Model) stack() layer { return rules{when{m.layers, &m.Spec}, &m.Spec} }

func (m *Model) parts() parts {
	p := parts{Spec: m.Spec}
	m.layers.store(&p)
	return p
}

// rebuilt returns the model after a change to its parts, and to those of each group.
// What it has learned then counts as fitted, and is no longer in its snapshots.
func (m *Model) rebuilt(change func(*parts)) *Model {
	p := m.parts()
	change(&p)
	for name, group := range p.groups {
		p.groups[name] = group.rebuilt(change)
	}
	for i, target := range p.targets {
		p.targets[i] = target.rebuilt(change)
	}
	changed := newModel(p)
	changed.promised, changed.history, changed.withEvidence = m.promised, m.history, m.withEvidence
	return changed
}

// WithKeep returns the same model with another choice of columns to pass through.
func (m *Model) WithKeep(keep string) *Model {
	changed := *m
	changed.Keep = keep
	return &changed
}

// WithEvidence returns the same model. If it is a monitor, its answers also have the column from which a later stage finds alarm episodes.
func (m *Model) WithEvidence() *Model {
	changed := *m
	changed.withEvidence = true
	return &changed
}

// Answer returns the columns that pass through, and then the results.
func (m *Model) Answer(ctx context.Context, queries *codec.Batch) (*codec.Batch, error) {
	if s := m.Series; s != nil && s.LooksBack() {
		if _, ok := queries.Column(s.Derived()[0]); !ok {
			return nil, fmt.Errorf("the model needs earlier rows, which a lone query does not have; send readings, or give each query the columns %s", words.SomeOf(s.Derived()))
		}
	}
	results, err := m.stack().answer(ctx, queries)
	if err != nil {
		return nil, err
	}
	if !m.withEvidence {
		results = slices.DeleteFunc(results, func(c codec.Column) bool { return c.Name() == string(column.Evidence) })
	}
	if g, ok := m.ByTarget()[0].layers.(groups); ok { // later stages follow each group by its name
		if queries, err = column.Respell(queries, m.By, column.LevelAt, g.spellings.Find); err != nil {
			return nil, err
		}
	}
	return column.Join(m.passThrough(queries), results)
}

func (m *Model) passThrough(queries *codec.Batch) []codec.Column {
	if names, _, more := queries.Matrix(); len(m.Keys())+len(m.Categories) == 0 && m.Keep != KeepAll && slices.Equal(names, m.Inputs()) {
		return slices.DeleteFunc(slices.Clone(more), func(c codec.Column) bool { return m.Keep == KeepNone || c.Name() == series.VerdictColumn })
	}
	var dropped []string
	switch m.Keep {
	case KeepNone:
		dropped = column.Names(queries.Columns())
	case "":
		dropped = slices.Clone(m.Inputs())
	}
	keys, dropped := m.Keys(), append(dropped, series.VerdictColumn)
	if m.Method == Monitor && m.Keep == "" { // its results say nothing of a state's level
		keys = append(keys, m.Categories...)
		if m.Series != nil {
			keys = append(m.Keys(), m.Series.Categories...)
		}
	}
	return column.Without(queries, slices.DeleteFunc(dropped, func(name string) bool { return slices.Contains(keys, name) }))
}

var errCannotLearn = errors.New("this model cannot learn from samples; fit it again with the new rows")

// Learns reports whether the model takes live samples.
func (m *Model) Learns() bool { return m.layers.learns() }

// Learn returns a model that also holds the batch's usable rows, and their number.
func (m *Model) Learn(ctx context.Context, batch *codec.Batch) (_ *Model, rows int, err error) {
	if !m.Learns() {
		return nil, 0, errCannotLearn
	}
	stack, done, err := m.stack().learn(ctx, samples{Batch: batch})
	if err != nil && m.Series != nil && m.Targets == nil {
		return nil, 0, fmt.Errorf("%w; labels that are to be joined to their rows go to the model's subject for labels", err)
	} else if err != nil {
		return nil, 0, err
	}
	return m.after(stack, done), done.rows, nil
}

// after returns the model with the layers that its stack became by learning or restoring.
func (m *Model) after(stack layer, done update) *Model {
	next := *m
	next.layers, next.last = stack.(rules).layer.(when).layer, done
	return &next
}

// Warning names the complete samples that the last Learn held back or skipped. It may be empty.
func (m *Model) Warning() string { return m.last.warning }

// Score compares a label with the answer that its row had before the model learned it.
type Score struct {
	Label float64
	drift.Outcome
	// Time is the row's in seconds, or NaN if it has none. Group is empty for a model without groups.
	Time  float64
	Group string
	// Target is set if the model has several.
	Target string
}

// Scores returns the errors of up to about n labels from the last Learn: the newest ones, in their order.
// The labels of one batch count as learned one after another, as in a backtest.
func (m *Model) Scores(ctx context.Context, n int) ([]Score, error) { return m.last.score(ctx, n) }

func (u update) score(ctx context.Context, n int) ([]Score, error) {
	if u.scores == nil {
		return nil, nil
	}
	return u.scores(ctx, n)
}
