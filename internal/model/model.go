// Package model holds a fitted model: stored transforms and then an estimator, on named columns. It reads and writes model files.
package model

import (
	"context"
	"slices"
	"time"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/column"
	"github.com/kernflow/kernflow/internal/estimator"
	"github.com/kernflow/kernflow/numerics"
)

// The methods.
const (
	LWLR = "lwlr"
	OLS  = "ols"
	KPCA = "kpca"
)

// The values of Spec.Keep, beside "" for all columns but the features.
const (
	KeepAll  = "all"
	KeepNone = "none"
)

// Spec names a model's columns, and says what its results hold.
type Spec struct {
	Method   string   `json:"method"`
	Features []string `json:"features"`
	Target   string   `json:"target,omitempty"`
	Weight   string   `json:"weight,omitempty"`
	// Label names the column of classes, and Classes lists them if the model classifies.
	Label       string   `json:"label,omitempty"`
	Classes     []string `json:"classes,omitempty"`
	Keep        string   `json:"keep,omitempty"`
	Slopes      bool     `json:"slopes,omitempty"`
	Interval    float64  `json:"interval,omitempty"`
	Diagnostics bool     `json:"diagnostics,omitempty"`
}

// Regression returns what a regression's estimator needs of the spec.
func (s Spec) Regression() estimator.Regression {
	return estimator.Regression{Features: s.Features, Outputs: numerics.Outputs{Slopes: s.Slopes, Interval: s.Interval, Diagnostics: s.Diagnostics}}
}

// Transform is a stored step before the estimator. Later steps see the columns of its Answer, in place
// of any query columns with the same names. The first of them, which its Results lists, are also results of the model.
type Transform interface{ estimator.Estimator }

// Model answers batches of queries. It never changes.
type Model struct {
	Spec
	transforms []Transform
	estimator  estimator.Estimator
	learned    learnedRows
}

// New puts a model together from fitted parts.
func New(spec Spec, transforms []Transform, last estimator.Estimator) *Model {
	return &Model{Spec: spec, transforms: transforms, estimator: last}
}

func (m *Model) steps() []Transform { return append(slices.Clip(m.transforms), m.estimator) }

// WithKeep returns the same model with another choice of columns to pass through.
func (m *Model) WithKeep(keep string) *Model {
	changed := *m
	changed.Keep = keep
	return &changed
}

// Results lists the columns that the model adds.
func (m *Model) Results() (fields column.Fields) {
	for _, step := range m.steps() {
		fields = append(fields, step.Results()...)
	}
	return fields
}

// Cost estimates the time for one query on one core.
func (m *Model) Cost() (cost time.Duration) {
	for _, step := range m.steps() {
		cost += step.Cost()
	}
	return cost
}

// Report describes a model.
type Report struct {
	Spec
	estimator.Report
}

// Report describes the model.
func (m *Model) Report() Report {
	r := Report{m.Spec, estimator.Report{Results: m.Results().Names()}}
	for _, step := range m.steps() {
		step.Describe(&r.Report)
	}
	return r
}

// Answer returns the columns that pass through, and then the results.
func (m *Model) Answer(ctx context.Context, queries *codec.Batch) (*codec.Batch, error) {
	var results []codec.Column
	input := queries
	for _, transform := range m.transforms {
		added, err := transform.Answer(ctx, input)
		if err != nil {
			return nil, err
		}
		if input, err = codec.NewBatch(append(column.Without(input, column.Names(added)), added...)...); err != nil {
			return nil, err
		}
		results = append(results, added[:len(transform.Results())]...)
	}
	answers, err := m.estimator.Answer(ctx, input)
	if err != nil {
		return nil, err
	}
	return column.Join(m.passThrough(queries), append(results, answers...))
}

func (m *Model) passThrough(queries *codec.Batch) []codec.Column {
	switch m.Keep {
	case KeepNone:
		return nil
	case KeepAll:
		return queries.Columns()
	}
	return column.Without(queries, m.Features)
}
