package cli

import (
	"errors"
	"fmt"

	"github.com/kernflow/kernflow/codec"
)

type alarmFlag struct {
	AlarmAfter *int `placeholder:"N" help:"For a KPCA monitor, raise an alarm only from the N-th row in a row that is over a limit."`
}

func (f alarmFlag) check() error {
	if f.AlarmAfter != nil && *f.AlarmAfter < 1 {
		return usagef("--alarm-after is %d; it must be at least 1", *f.AlarmAfter)
	}
	return nil
}

var errNoAlarms = errors.New("--alarm-after needs a KPCA model that was fitted with --monitor")

// alarms follows a monitor's results in their order, which only the last stage knows.
type alarms struct {
	// Streak counts the latest rows that are over a limit. A row with no answer neither adds to it nor ends it.
	Streak int `json:"streak"`
	// First is the number, from 1, of the first row that raised an alarm.
	First  int64 `json:"first"`
	Rows   int64 `json:"rows"`
	Raised int64 `json:"raised"`
}

// filter counts a batch's alarms, and takes back those that the flag does not allow.
func (a *alarms) filter(rows *codec.Batch, flag alarmFlag) (*codec.Batch, error) {
	alarm, hasAlarm := rows.Column("alarm")
	suspects, hasSuspects := rows.Column("suspects")
	over, notNumbers := []float64(nil), errNoAlarms
	if hasAlarm && hasSuspects && alarm.Kind() == codec.KindBool {
		over, notNumbers = alarm.Floats()
	}
	if notNumbers != nil && flag.AlarmAfter != nil {
		return nil, errNoAlarms
	}
	raised, answered, names := make([]bool, len(over)), make([]bool, len(over)), make([]string, len(over))
	for i, v := range over {
		a.Rows++
		if answered[i] = !alarm.IsNull(i); v == 0 {
			a.Streak = 0
		} else if answered[i] {
			a.Streak++
			raised[i] = a.Streak >= valueOf(flag.AlarmAfter)
		}
		if raised[i] {
			names[i] = string(suspects.AppendText(nil, i))
			if a.Raised++; a.First == 0 {
				a.First = a.Rows
			}
		}
	}
	if flag.AlarmAfter == nil {
		return rows, nil
	}
	columns := rows.Columns()
	for i, column := range columns {
		switch column.Name() {
		case "alarm":
			columns[i] = codec.Bools("alarm", raised, answered)
		case "suspects":
			columns[i] = codec.Strings("suspects", names, raised)
		}
	}
	return codec.NewBatch(columns...)
}

func (a *alarms) summarise(g grid) {
	if a.Raised > 0 {
		g.row("alarms", fmt.Sprintf("%s (%.2f%%), the first at row %s", plural(a.Raised, "row"), 100*float64(a.Raised)/float64(a.Rows), count(a.First)))
	} else if a.Rows > 0 {
		g.row("alarms", "none")
	}
}
