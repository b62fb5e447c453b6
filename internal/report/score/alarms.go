package score

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/base/words"
	"github.com/kernflow/kernflow/internal/model/column"
)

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

// MissingSensors names each with its count of rows.
func (a Alarms) MissingSensors() (names []string) {
	for _, name := range slices.Sorted(maps.Keys(a.Missing)) {
		names = append(names, fmt.Sprintf("%s (%s)", name, words.Plural(a.Missing[name], "row")))
	}
	return names
}
