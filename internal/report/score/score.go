// Package score sums up results as they are written: statuses, alarms and accuracy.
package score

import (
	"math"

	"github.com/kernflow/kernflow/internal/model/column"
	"github.com/kernflow/kernflow/numerics"
)

// Statuses counts the rows of each [numerics.Status].
type Statuses [numerics.UnknownGroup + 1]int64

// Add counts a batch of results.
func (s *Statuses) Add(rows column.Rows) {
	statuses, ok := rows.Find(column.Status)
	for status, left := 0, rows.Rows(); ok && left > 0 && status < len(s); status++ {
		n := statuses.Count(numerics.Status(status).String())
		s[status], left = s[status]+int64(n), left-n
	}
}

// Tally is stored in a sink's checkpoint, apart from the accuracy: a sink has no targets.
type Tally struct {
	Rows     int64    `json:"rows"`
	Statuses Statuses `json:"statuses"`
	Alarms   Alarms   `json:"alarms,omitzero"`

	Regression Accuracy  `json:"-"`
	Intervals  Intervals `json:"-"`
	// Labelled counts the rows with both a label and a class, and Right those in which they agree.
	Labelled, Right int64 `json:"-"`
}

// Add counts a batch, and compares it with its targets or labels if it has any.
func (t *Tally) Add(rows column.Rows) {
	t.Rows += int64(rows.Rows())
	t.Statuses.Add(rows)
	t.Intervals.add(rows)
	if _, ok := rows.Find(column.Target); ok {
		t.Regression.add(rows.Floats(column.Prediction), rows.Floats(column.Target))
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

// Intervals counts the rows with a prediction but a Null interval, those with both an interval and a target, and those of them Inside.
type Intervals struct{ Null, Judged, Inside int64 }

func (c *Intervals) add(rows column.Rows) {
	if _, ok := rows.Find(column.Lower); !ok {
		return
	}
	lower, upper, targets := rows.Floats(column.Lower), rows.Floats(column.Upper), rows.Floats(column.Target)
	for i, prediction := range rows.Floats(column.Prediction) {
		switch {
		case math.IsNaN(prediction):
		case math.IsNaN(lower[i]):
			c.Null++
		case lower[i] <= targets[i] && targets[i] <= upper[i]:
			c.Judged, c.Inside = c.Judged+1, c.Inside+1
		case !math.IsNaN(targets[i]):
			c.Judged++
		}
	}
}

// Accuracy compares predictions x with targets y, by Welford's updates.
type Accuracy struct {
	Rows                                   int64
	meanX, meanY, xx, xy, yy, squaredError float64
}

func (a *Accuracy) add(predictions, targets []float64) {
	// Copies stay in registers.
	rows, meanX, meanY, xx, xy, yy, squaredError := a.Rows, a.meanX, a.meanY, a.xx, a.xy, a.yy, a.squaredError
	for i, x := range predictions {
		y := targets[i]
		if !(math.Abs(x-y) <= math.MaxFloat64) {
			continue
		}
		rows++
		dx, dy, share := x-meanX, y-meanY, 1/float64(rows) // the next row need not wait for this division
		meanX, meanY = meanX+dx*share, meanY+dy*share
		xx, xy, yy = xx+dx*(x-meanX), xy+dx*(y-meanY), yy+dy*(y-meanY)
		squaredError += (x - y) * (x - y)
	}
	*a = Accuracy{rows, meanX, meanY, xx, xy, yy, squaredError}
}

// RMSE is the root of the mean squared error.
func (a Accuracy) RMSE() float64 { return math.Sqrt(a.squaredError / float64(a.Rows)) }

// Correlation is NaN if either side is constant.
func (a Accuracy) Correlation() float64 { return a.xy / math.Sqrt(a.xx*a.yy) }
