// Package model joins named columns to numerics, and stores fitted models as files.
package model

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/kernflow/kernflow/codec"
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

// Model answers batches of queries. It never changes.
type Model struct {
	Spec
	fitted  fitted
	learned learnedRows
}

// fitted is one method's state.
type fitted interface {
	// results names the columns that answer returns.
	results(Spec) []string
	answer(context.Context, Spec, numerics.Matrix) ([]codec.Column, error)
	describe(Spec, *Report)
	Samples() int
	Cost() time.Duration
	MarshalBinary() ([]byte, error)
}

// WithKeep returns the same model with another choice of columns to pass through.
func (m *Model) WithKeep(keep string) *Model {
	changed := *m
	changed.Keep = keep
	return &changed
}

// Results names the columns that the model adds.
func (m *Model) Results() []string { return m.fitted.results(m.Spec) }

// Cost estimates the time for one query on one core.
func (m *Model) Cost() time.Duration {
	if m.Interval > 0 || m.Diagnostics {
		return 4 * m.fitted.Cost() // they take a second pass, one query at a time
	}
	return m.fitted.Cost()
}

// Answer returns the columns that pass through, and then the results.
func (m *Model) Answer(ctx context.Context, queries *codec.Batch) (*codec.Batch, error) {
	x, err := Gather(queries, m.Features)
	if err != nil {
		return nil, err
	}
	results, err := m.fitted.answer(ctx, m.Spec, x)
	if err != nil {
		return nil, err
	}
	return codec.NewBatch(append(m.passThrough(queries, results), results...)...)
}

func (m *Model) passThrough(queries *codec.Batch, results []codec.Column) []codec.Column {
	if m.Keep == KeepNone {
		return nil
	}
	kept := queries.Columns()
	if m.Keep != KeepAll {
		features := nameSet(m.Features)
		kept = slices.DeleteFunc(kept, func(c codec.Column) bool { return features[c.Name()] })
	}
	for i, name := range PassedNames(names(kept), names(results)) {
		kept[i] = kept[i].Renamed(name)
	}
	return kept
}

// PassedNames returns the names under which columns pass through: one that is
// named like a result gets the prefix input_, as often as it takes.
func PassedNames(columns, results []string) []string {
	isResult, taken := nameSet(results), nameSet(slices.Concat(columns, results))
	passed := slices.Clone(columns)
	for i, name := range columns {
		if isResult[name] {
			for taken[name] {
				name = "input_" + name
			}
			passed[i], taken[name] = name, true
		}
	}
	return passed
}

func names(columns []codec.Column) []string {
	list := make([]string, len(columns))
	for i, c := range columns {
		list[i] = c.Name()
	}
	return list
}

func nameSet(list []string) map[string]bool {
	set := make(map[string]bool, len(list))
	for _, name := range list {
		set[name] = true
	}
	return set
}

func statusColumn(statuses []numerics.Status) codec.Column {
	text := make([]string, len(statuses))
	for i, s := range statuses {
		text[i] = s.String()
	}
	return codec.Strings("status", text, nil)
}

// matrixColumns splits a matrix into columns with the given names.
func matrixColumns(m numerics.Matrix, names []string) []codec.Column {
	columns := make([]codec.Column, m.Cols)
	for j := range columns {
		values := make([]float64, m.Rows)
		for i := range values {
			values[i] = m.Data[i*m.Cols+j]
		}
		columns[j] = codec.Floats(names[j], values)
	}
	return columns
}

func numbered(prefix string, n int) []string {
	list := make([]string, n)
	for i := range list {
		list[i] = fmt.Sprintf("%s%d", prefix, i+1)
	}
	return list
}
