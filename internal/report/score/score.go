// Package score sums up results as they are written: statuses, alarms and accuracy.
package score

import (
	"github.com/kernflow/kernflow/internal/model/column"
	"github.com/kernflow/kernflow/numerics"
)

// Statuses counts the rows of each [numerics.Status].
type Statuses [numerics.ImputedExtrapolated + 1]int64

// Add counts a batch of results.
func (s *Statuses) Add(rows column.Rows) {
	statuses, ok := rows.Find(column.Status)
	for status, left := 0, rows.Rows(); ok && left > 0 && status < len(s); status++ {
		n := statuses.Count(numerics.Status(status).String())
		s[status], left = s[status]+int64(n), left-n
	}
}

// Tally sums up a job's results. A sink stores it in its checkpoint, apart from the errors and classes, as a sink has no labels.
type Tally struct {
	Rows     int64    `json:"rows"`
	Statuses Statuses `json:"statuses"`
	Alarms   Alarms   `json:"alarms,omitzero"`

	Regression `json:"-"`
	// Labelled counts the rows with both a label and a class, and Right the rows in which the two agree.
	Labelled, Right int64 `json:"-"`
}

// Add counts a batch, and compares it with its targets or labels if it has any.
func (t *Tally) Add(rows column.Rows) {
	t.Rows += int64(rows.Rows())
	t.Statuses.Add(rows)
	var lower, upper []float64
	if _, ok := rows.Find(column.Lower); ok {
		lower, upper = rows.Floats(column.Lower), rows.Floats(column.Upper)
	}
	if _, ok := rows.Find(column.Target); ok || lower != nil {
		t.AddAll(rows.Floats(column.Target), rows.Floats(column.Prediction), lower, upper)
	}
	if _, ok := rows.Find(column.Label); ok {
		labels := rows.Labels(column.Label)
		for i, class := range rows.Labels(column.Class) {
			if class != "" && labels[i] != "" {
				t.Labelled++
			}
			if class != "" && column.SameLevel(labels[i], class) {
				t.Right++
			}
		}
	}
}
