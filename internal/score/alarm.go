package score

import (
	"cmp"
	"errors"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/column"
)

// ErrNoAlarms says that a delay of alarms was asked of results that have none.
var ErrNoAlarms = errors.New("--alarm-after needs a KPCA model that was fitted with --monitor")

// Alarms follows a monitor's results in their order, which workers do not know.
type Alarms struct {
	// Streak counts the latest rows that are over a limit. A row with no answer neither adds to it nor ends it.
	Streak int `json:"streak"`
	// First is the number, from 1, of the first row that raised an alarm.
	First  int64 `json:"first"`
	Rows   int64 `json:"rows"`
	Raised int64 `json:"raised"`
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
	for i, over := range rows.Floats(column.Alarm) {
		a.Rows++
		answered[i] = !alarm.IsNull(i)
		if over == 0 {
			a.Streak = 0
		} else if answered[i] {
			a.Streak++
			raised[i] = a.Streak >= after
		}
		if raised[i] {
			names[i] = string(suspects.AppendText(nil, i))
			a.Raised++
			a.First = cmp.Or(a.First, a.Rows)
		}
	}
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
