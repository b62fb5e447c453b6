// Package model holds a fitted model: an encoding of its inputs, stored transforms, and then an estimator, on named columns. It reads and writes model files.
package model

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/base/words"
	"github.com/kernflow/kernflow/internal/model/column"
	"github.com/kernflow/kernflow/internal/model/estimator"
	"github.com/kernflow/kernflow/internal/model/transform"
	"github.com/kernflow/kernflow/numerics"
)

// Transform is a stored step before the estimator. Later steps see the columns of its Answer, in place
// of any query columns with the same names. The first of them, which its Results lists, are also results of the model.
type Transform interface{ estimator.Estimator }

// Model answers batches of queries. It never changes.
type Model struct {
	Spec
	encoding   *transform.Encoding // or nil
	transforms []Transform
	estimator  estimator.Estimator
	learned    learnedRows
	guard      labelGuard
	// tracking is nil without a Correction.
	tracking *tracking
	// groups is nil without By. Otherwise it has all that is fitted.
	groups *groups
	remark string
	lesson lesson
	// promised is the fit's RMSE, or 0.
	promised float64
	// evidence says that answers keep the column of that role.
	evidence bool
}

// New puts a model together from fitted parts.
func New(spec Spec, encoding *transform.Encoding, transforms []Transform, last estimator.Estimator) *Model {
	return (&Model{Spec: spec, encoding: encoding, transforms: transforms, estimator: last}).WithCorrection(spec.Correction)
}

func (m *Model) steps() []Transform { return append(slices.Clip(m.transforms), m.estimator) }

// WithKeep returns the same model with another choice of columns to pass through.
func (m *Model) WithKeep(keep string) *Model {
	changed := *m
	changed.Keep = keep
	return &changed
}

// WithEvidence returns the same model. If that is a monitor, its answers also have what it takes to judge them over time.
func (m *Model) WithEvidence() *Model {
	changed := *m
	changed.evidence = true
	return &changed
}

// Results lists the columns that the model adds.
func (m *Model) Results() column.Fields {
	return slices.DeleteFunc(m.computed(), func(f column.Field) bool { return f.Role == column.Evidence && !m.evidence })
}

func (m *Model) computed() (fields column.Fields) {
	if m.groups != nil {
		return slices.Clone(m.groups.results)
	}
	for _, step := range m.steps() {
		fields = append(fields, step.Results()...)
	}
	return fields
}

// Cost estimates the time for one query on one core.
func (m *Model) Cost() (cost time.Duration) {
	if m.groups != nil {
		return m.groups.cost()
	}
	for _, step := range m.steps() {
		cost += step.Cost()
	}
	return cost
}

// Report describes a model.
type Report struct {
	Spec
	estimator.Report
	// Promised is the RMSE that the fit measured on rows that it had not seen, or 0.
	Promised float64 `json:"promised_rmse,omitempty"`
	// Groups has each one's own report, if the model has groups. The rest then has what they share.
	Groups []GroupReport `json:"groups,omitempty"`
}

// Report describes the model.
func (m *Model) Report() Report {
	r := Report{Spec: m.Spec, Promised: m.promised, Report: estimator.Report{Results: m.Results().Names()}}
	if m.groups != nil {
		m.groups.describe(&r)
		return r
	}
	for _, step := range m.steps() {
		step.Describe(&r.Report)
	}
	return r
}

// Answer returns the columns that pass through, and then the results.
func (m *Model) Answer(ctx context.Context, queries *codec.Batch) (*codec.Batch, error) {
	if s := m.Series; s != nil && s.LooksBack() {
		if _, ok := queries.Column(s.Derived()[0]); !ok {
			return nil, fmt.Errorf("the model needs earlier rows, which a lone query does not have; send readings, or give each query the columns %s", words.SomeOf(s.Derived()))
		}
	}
	results, err := m.answer(ctx, queries)
	if err != nil {
		return nil, err
	}
	if !m.evidence {
		results = slices.DeleteFunc(results, func(c codec.Column) bool { return c.Name() == string(column.Evidence) })
	}
	return column.Join(m.passThrough(queries), results)
}

func (m *Model) answer(ctx context.Context, queries *codec.Batch) (results []codec.Column, err error) {
	if m.groups != nil {
		return m.answerGroups(ctx, queries)
	}
	var guesses []numerics.Status
	input := queries
	if m.encoding != nil {
		input, guesses, err = m.encoding.Apply(queries)
		if err != nil {
			return nil, err
		}
	}
	for _, step := range m.transforms {
		added, err := step.Answer(ctx, input)
		if err != nil {
			return nil, err
		}
		input, err = codec.NewBatch(append(column.Without(input, column.Names(added)), added...)...)
		if err != nil {
			return nil, err
		}
		results = append(results, added[:len(step.Results())]...)
	}
	answers, err := m.estimator.Answer(ctx, input)
	if err != nil {
		return nil, err
	}
	results = append(results, answers...)
	if guesses != nil {
		at := slices.IndexFunc(m.Results(), func(f column.Field) bool { return f.Role == column.Status })
		results[at] = withGuesses(results[at], guesses)
	}
	if m.tracking != nil {
		m.correct(results)
	}
	return results, nil
}

// withGuesses gives each row that has an answer the encoding's status, unless that is OK.
func withGuesses(statuses codec.Column, guesses []numerics.Status) codec.Column {
	text := make([]string, len(guesses))
	for i, guess := range guesses {
		text[i] = string(statuses.AppendText(nil, i))
		if guess != numerics.OK && text[i] != numerics.NoSupport.String() && text[i] != numerics.InvalidInput.String() {
			text[i] = guess.String()
		}
	}
	return codec.Strings(statuses.Name(), text, nil)
}

func (m *Model) passThrough(queries *codec.Batch) []codec.Column {
	var dropped []string
	switch m.Keep {
	case KeepNone:
		dropped = column.Names(queries.Columns())
	case "":
		dropped = slices.Clone(m.Inputs())
	}
	keys := m.Keys()
	return column.Without(queries, slices.DeleteFunc(dropped, func(name string) bool { return slices.Contains(keys, name) }))
}
