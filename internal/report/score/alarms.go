package score

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/kernflow/kernflow/internal/base/words"
	"github.com/kernflow/kernflow/internal/model/column"
	"github.com/kernflow/kernflow/internal/report/alarm"
)

// Alarms counts the rows of a monitor, or of a KPCA that monitors.
type Alarms struct {
	// First is the number, from 1, of the first row in alarm, and Raised counts all such rows.
	First  int64 `json:"first"`
	Rows   int64 `json:"rows"`
	Raised int64 `json:"raised"`
	// Unjudged counts the rows with no answer. Missing counts, for each sensor, the rows in which it was estimated.
	Unjudged int64            `json:"unjudged,omitempty"`
	Missing  map[string]int64 `json:"missing,omitempty"`

	// Streak and Streaks are only read, from older checkpoints: how many of the latest rows were over a limit, in all or by group.
	Streak  int            `json:"streak,omitempty"`
	Streaks map[string]int `json:"streaks,omitempty"`
}

// Add counts a batch, if it has alarms.
func (a *Alarms) Add(rows column.Rows) {
	if !alarm.Present(rows) {
		return
	}
	for _, raised := range rows.Floats(column.Alarm) {
		if a.Rows++; math.IsNaN(raised) {
			a.Unjudged++
		} else if raised == 1 {
			a.Raised, a.First = a.Raised+1, cmp.Or(a.First, a.Rows)
		}
	}
	a.countMissing(rows)
}

func (a *Alarms) countMissing(rows column.Rows) {
	missing, ok := rows.Find(column.Absent)
	if _, isMonitor := rows.Find(column.Episode); !ok || !isMonitor {
		return
	}
	counts := map[string]int64{} // a new map, as a copy of the tally may be needed to undo this batch
	maps.Copy(counts, a.Missing)
	for i := range rows.Rows() {
		for name := range strings.FieldsFuncSeq(string(missing.AppendText(nil, i)), func(r rune) bool { return r == ';' }) {
			counts[name]++
		}
	}
	a.Missing = counts
}

// MissingSensors names each sensor that was estimated, with its number of rows.
func (a Alarms) MissingSensors() (names []string) {
	for _, name := range slices.Sorted(maps.Keys(a.Missing)) {
		names = append(names, fmt.Sprintf("%s (%s)", name, words.Plural(a.Missing[name], "row")))
	}
	return names
}
