// Package score sums up results as they are written: statuses, alarms and accuracy.
package score

import (
	"math"

	"github.com/kernflow/kernflow/internal/column"
	"github.com/kernflow/kernflow/numerics"
)

// Statuses counts the rows of each [numerics.Status].
type Statuses [numerics.InvalidInput + 1]int64

// Add counts a batch of results.
func (s *Statuses) Add(rows column.Rows) {
	statuses, ok := rows.Find(column.Status)
	var text []byte
	for i := 0; ok && i < statuses.Len(); i++ {
		text = statuses.AppendText(text[:0], i)
		for status := range s {
			if string(text) == numerics.Status(status).String() {
				s[status]++
				break
			}
		}
	}
}

// Tally is stored in a sink's checkpoint, apart from the accuracy: a sink has no targets.
type Tally struct {
	Rows     int64    `json:"rows"`
	Statuses Statuses `json:"statuses"`
	Alarms   Alarms   `json:"alarms,omitzero"`

	Regression Accuracy `json:"-"`
	// Labelled counts the rows with both a label and a class, and Right those in which they agree.
	Labelled, Right int64 `json:"-"`
}

// Add counts a batch, and compares it with its targets or labels if it has any.
func (t *Tally) Add(rows column.Rows) {
	t.Rows += int64(rows.Rows())
	t.Statuses.Add(rows)
	if _, ok := rows.Find(column.Target); ok {
		targets := rows.Floats(column.Target)
		for i, prediction := range rows.Floats(column.Prediction) {
			t.Regression.add(prediction, targets[i])
		}
	}
	if _, ok := rows.Find(column.Label); ok {
		labels := rows.Labels(column.Label)
		for i, class := range rows.Labels(column.Class) {
			if class != "" && labels[i] != "" {
				t.Labelled++
			}
			if class != "" && labels[i] == class {
				t.Right++
			}
		}
	}
}

// Accuracy compares predictions x with targets y, by Welford's updates.
type Accuracy struct {
	Rows                                   int64
	meanX, meanY, xx, xy, yy, squaredError float64
}

func (a *Accuracy) add(x, y float64) {
	if gap := x - y; math.IsNaN(gap) || math.IsInf(gap, 0) {
		return
	}
	a.Rows++
	dx, dy, n := x-a.meanX, y-a.meanY, float64(a.Rows)
	a.meanX, a.meanY = a.meanX+dx/n, a.meanY+dy/n
	a.xx, a.xy, a.yy = a.xx+dx*(x-a.meanX), a.xy+dx*(y-a.meanY), a.yy+dy*(y-a.meanY)
	a.squaredError += (x - y) * (x - y)
}

// RMSE is the root of the mean squared error.
func (a Accuracy) RMSE() float64 { return math.Sqrt(a.squaredError / float64(a.Rows)) }

// Correlation is NaN if either side is constant.
func (a Accuracy) Correlation() float64 { return a.xy / math.Sqrt(a.xx*a.yy) }
