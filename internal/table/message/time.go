package message

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/kernflow/kernflow/internal/series"
	"github.com/kernflow/kernflow/internal/table/jsonrow"
	"github.com/kernflow/kernflow/internal/table/timestamp"
)

// earliestCount is in 1979. A smaller number is from a clock that was never set, or counts units longer than a second.
const earliestCount = 3e8

// timeKeys stand in for the model's time column.
var timeKeys = []string{"timestamp", "ts", "time", "t"}

// otherTime returns a row's time from one of timeKeys. The short ones have other uses, so their value must look like a date.
func (r *Reader) otherTime(row Row) value {
	for i, key := range timeKeys {
		if v := row.values[key]; v.IsNull() {
			continue
		} else if x, _ := r.rules.Number(v.Text); i == 0 || x >= earliestCount && !r.isWanted[key] && !slices.Contains(r.needed, key) {
			return v
		}
	}
	return value{}
}

// setTime gives a series' row its time, in microseconds.
func (r *Reader) setTime(row *Row, m Message, c *Content) error {
	if r.Time == "" {
		return nil
	}
	v, micros := row.values[r.Time], m.Arrived.UnixMicro()
	written := v
	if clock := row.values[r.TimeOfDay]; r.TimeOfDay != "" && v.IsNull() {
		v, written = clock, clock
	} else if r.TimeOfDay != "" && !clock.IsNull() {
		written = clock
	}
	if v.IsNull() {
		v = r.otherTime(*row)
		written = v
	}
	rules := r.rulesOf(r.Time)
	switch x, ok := rules.Number(v.Text); {
	case v.IsNull() && (r.Elapsed || m.Retained || r.kind == Labels && !row.has(arrivalKey)):
		return fmt.Errorf("has no time under the key %q", r.Time)
	case v.IsNull():
		c.Stamped = true
	default:
		var fits bool
		if micros, fits = timestamp.Micros(x); !ok || !fits || !r.Elapsed && x < earliestCount && series.NotationOf([]byte(v.Text)) == series.AsNumber {
			return fmt.Errorf("has %.40q for its time; write it as 2024-01-31T14:30:00Z, or as seconds, milliseconds, microseconds or nanoseconds since 1970", v.Text)
		}
		if written != v {
			const day = 24 * time.Hour
			seconds, ok := timestamp.ParseClock([]byte(written.Text))
			if !ok {
				return fmt.Errorf("has %.40q for its time of day; write it as 14:30:00", written.Text)
			}
			micros = time.UnixMicro(micros).Truncate(day).UnixMicro() + int64(math.Round(seconds*1e6))
		}
	}
	if r.TimeOfDay != "" {
		delete(row.values, r.TimeOfDay) // the time has it now
		row.keys = slices.DeleteFunc(row.keys, func(key string) bool { return key == r.TimeOfDay })
	}
	if r.isFeed() && !r.Elapsed {
		notation := series.NotationOf(rules.Rewrite([]byte(written.Text)))
		stored := series.Config{Settings: series.Settings{Time: r.Time, Timezone: r.Timezone}, Features: r.Features, Near: r.Near, Notation: r.Notation}
		if notation != series.AsNumber && notation != r.Notation && stored.Required(r.kind == Labels) != series.AsNumber {
			return notation.Unlike("those of the history's readings")
		}
		row.set(series.NotationColumn, value{Type: jsonrow.Number, Text: strconv.Itoa(int(notation))})
	}
	row.set(r.Time, value{Type: jsonrow.Number, Text: strconv.FormatInt(micros, 10)})
	return nil
}
