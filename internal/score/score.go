// Package score sums up results as they are written: statuses, alarms and accuracy.
package score

import (
	"cmp"
	"errors"
	"maps"
	"math"
	"strings"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/column"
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

// ErrNoAlarms says that a delay of alarms was asked of results that have none.
var ErrNoAlarms = errors.New("--alarm-after needs a monitor, or a KPCA model that was fitted with --monitor")

// Alarms counts a monitor's alarms in row order. Workers cannot, as each sees only some batches.
type Alarms struct {
	// Streak counts the latest rows that are over a limit. A row with no answer neither adds to it nor ends it.
	Streak int `json:"streak"`
	// Streaks has those that are not 0, if the rows have groups.
	Streaks map[string]int `json:"streaks,omitempty"`
	// First is the number, from 1, of the first row that raised an alarm.
	First  int64 `json:"first"`
	Rows   int64 `json:"rows"`
	Raised int64 `json:"raised"`
	// Unjudged counts the rows with no answer, and Missing those for which each sensor was estimated.
	Unjudged int64            `json:"unjudged,omitempty"`
	Missing  map[string]int64 `json:"missing,omitempty"`
}

// Delay counts a batch's alarms. If after is above 0, it clears those that come earlier in a streak.
func (a *Alarms) Delay(rows column.Rows, after int) (*codec.Batch, error) {
	alarm, hasAlarm := rows.Find(column.Alarm)
	suspects, hasSuspects := rows.Find(column.Suspects)
	if !hasAlarm || !hasSuspects || alarm.Kind() != codec.KindBool {
		if after > 0 {
			return nil, ErrNoAlarms
		}
		return rows.Batch, nil
	}
	n := rows.Rows()
	raised, answered, names := make([]bool, n), make([]bool, n), make([]string, n)
	groups, grouped := rows.Find(column.GroupOf)
	for i, over := range rows.Floats(column.Alarm) {
		a.Rows++
		if grouped {
			a.Streak = a.Streaks[column.LevelAt(groups, i)]
		}
		answered[i] = !alarm.IsNull(i)
		switch {
		case !answered[i]:
			a.Unjudged++
		case over == 0:
			a.Streak = 0
		default:
			a.Streak++
			raised[i] = a.Streak >= after
		}
		if grouped {
			a.keepStreak(column.LevelAt(groups, i))
		}
		if raised[i] {
			names[i] = string(suspects.AppendText(nil, i))
			a.Raised++
			a.First = cmp.Or(a.First, a.Rows)
		}
	}
	a.countMissing(rows)
	if after == 0 {
		return rows.Batch, nil
	}
	columns := rows.Columns()
	for i, c := range columns {
		switch c.Name() {
		case alarm.Name():
			columns[i] = codec.Bools(c.Name(), raised, answered)
		case suspects.Name():
			columns[i] = codec.Strings(c.Name(), names, raised)
		}
	}
	return codec.NewBatch(columns...)
}

func (a *Alarms) keepStreak(group string) {
	if a.Streak == 0 {
		delete(a.Streaks, group)
	} else if a.Streaks == nil {
		a.Streaks = map[string]int{group: a.Streak}
	} else {
		a.Streaks[group] = a.Streak
	}
}

func (a *Alarms) countMissing(rows column.Rows) {
	missing, ok := rows.Find(column.Absent)
	if _, isMonitor := rows.Find(column.Episode); !ok || !isMonitor {
		return
	}
	counts := map[string]int64{}
	maps.Copy(counts, a.Missing)
	for i := range rows.Rows() {
		for name := range strings.FieldsFuncSeq(string(missing.AppendText(nil, i)), func(r rune) bool { return r == ';' }) {
			counts[name]++
		}
	}
	a.Missing = counts
}
