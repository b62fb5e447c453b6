package model

import (
	"math"
	"slices"
	"time"

	"github.com/kernflow/kernflow/internal/model/column"
	"github.com/kernflow/kernflow/internal/model/estimator"
)

// Report describes a model.
type Report struct {
	Spec
	estimator.Report
	// Promised is the RMSE that the fit measured on rows that it had not seen, or 0.
	Promised float64 `json:"promised_rmse,omitempty"`
	// WhenColumns are those that the condition reads.
	WhenColumns []string `json:"when_columns,omitempty"`
	// Groups has each group's own report. The other fields then have what the groups share.
	Groups []GroupReport `json:"groups,omitempty"`
	// ByTarget has each target's own report, if there are several.
	ByTarget []Report `json:"by_target,omitempty"`

	learnedRows int
}

// GroupReport describes one group's model.
type GroupReport struct {
	Name string `json:"name"`
	estimator.Report
}

// Report describes the model.
func (m *Model) Report() Report {
	r := Report{Spec: m.Spec, Promised: m.promised, WhenColumns: m.Condition().Columns(), Report: estimator.Report{Results: m.Results().Names()}}
	m.layers.describe(&r)
	return r
}

// Results lists the columns that the model adds.
func (m *Model) Results() column.Fields {
	return slices.DeleteFunc(m.layers.results(), func(f column.Field) bool { return f.Role == column.Evidence && !m.withEvidence })
}

// Cost estimates the time for one query on one core.
func (m *Model) Cost() time.Duration { return m.layers.cost() }

// LearnedRows counts the samples that the model has learned since it was fitted or read, and that are still in its window.
func (m *Model) LearnedRows() int { return m.Report().learnedRows }

// Promising returns the same model, with the RMSE that its fit measured on rows that it had not seen.
func (m *Model) Promising(rmse float64) *Model {
	changed := *m
	if rmse <= math.MaxFloat64 {
		changed.promised = rmse
	}
	return &changed
}

// Promised returns the RMSE that the fit measured. Without one, it returns the residual deviation of an OLS fit, or else 0.
func (m *Model) Promised() float64 {
	if m.promised == 0 && m.fitDeviation != nil {
		return m.fitDeviation()
	}
	return m.promised
}

func (m *Model) residualDeviation() float64 {
	if residuals := m.Report().Residuals; residuals != nil && residuals.Deviation != nil {
		return *residuals.Deviation
	}
	return 0
}
