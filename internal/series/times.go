package series

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/base/setting"
	"github.com/kernflow/kernflow/internal/base/words"
	"github.com/kernflow/kernflow/internal/model/column"
	"github.com/kernflow/kernflow/internal/table/timestamp"
)

// MostSeconds is the number from which a time is taken to be in a smaller unit.
const MostSeconds = 1e12

// noTime stands for a missing time.
const noTime = math.MinInt64

// Notation is how a time was written. Models store it.
type Notation int8

// The notations. A number is taken beside either of the others.
const (
	AsNumber Notation = iota
	Local
	WithOffset
)

// NotationOf returns that of a time's text.
func NotationOf(text []byte) Notation {
	if timestamp.HasOffset(text) {
		return WithOffset
	}
	for i, c := range text {
		if (c < '0' || c > '9') && c != '.' && c != 'e' && c != 'E' && c != '+' && c != ' ' && (c != '-' || i > 0) {
			return Local
		}
	}
	return AsNumber
}

// placeInTime sets the lines' times as they were written, and their notations.
func (c Config) placeInTime(b *codec.Batch, l *lines) (err error) {
	times, hasTime := find(b, TimeColumn, c.Time)
	clock, hasClock := find(b, ClockColumn, c.TimeOfDay)
	if !hasTime && hasClock { // it has the date too
		times, hasClock = clock, false
	} else if !hasTime {
		return fmt.Errorf("the batch has no column %q, which the model needs for the time", c.Time)
	}
	if l.times, err = readTimes(times.Renamed(c.Time)); err != nil {
		return err
	}
	written := times
	if hasClock {
		if err := addTimeOfDay(l.times, clock); err != nil {
			return err
		} else if clock.Kind() == codec.KindText {
			written = clock
		}
	}
	if noted, ok := find(b, NotationColumn); ok {
		written = noted
	}
	l.notations = readNotations(written)
	return checkOneTime(b, l.times, times.Renamed(c.Time))
}

// Seconds reads the times of rows that a Joiner has made, and says how they are written.
// They are in UTC if they have an offset or the series has a zone. A missing one is NaN.
func (c Config) Seconds(rows *codec.Batch) ([]float64, Notation, error) {
	var l lines
	err := c.placeInTime(rows, &l)
	if err == nil && c.Timezone != "" && l.notations != nil {
		err = l.toUTC(c.Timezone, nil)
	}
	if err != nil {
		return nil, AsNumber, err
	}
	seconds := make([]float64, len(l.times))
	for i, t := range l.times {
		seconds[i] = secondsOf(t)
	}
	return seconds, l.notation(), nil
}

// readNotations returns nil if all times are numbers.
func readNotations(c codec.Column) []Notation {
	notations := make([]Notation, c.Len())
	switch {
	case c.Name() == NotationColumn:
		numbers, _ := c.Floats() // anything else says nothing
		for i, x := range numbers {
			if x == float64(Local) || x == float64(WithOffset) {
				notations[i] = Notation(x)
			}
		}
	case c.Kind() == codec.KindText:
		var text []byte
		for i := range notations {
			text = c.AppendText(text[:0], i)
			notations[i] = NotationOf(text)
		}
	case c.Kind() != codec.KindTime:
		return nil
	case strings.Contains(c.Type(), "tz="):
		return slices.Repeat([]Notation{WithOffset}, c.Len())
	default:
		return slices.Repeat([]Notation{Local}, c.Len())
	}
	return notations
}

func addTimeOfDay(dates []int64, clock codec.Column) error {
	var seconds []float64
	if clock.Kind() == codec.KindFloat && clock.Name() == ClockColumn {
		seconds, _ = clock.Floats() // they are numbers
	}
	for i := len(seconds); i < len(dates); i++ {
		text := column.LabelAt(clock, i)
		s, ok := timestamp.ParseClock([]byte(text))
		if text == "" || words.IsMissing(text) {
			s = math.NaN()
		} else if !ok {
			return fmt.Errorf("row %d, column %q: %.60q is not a time of day like 14:30:00", i+1, clock.Name(), text)
		}
		seconds = append(seconds, s)
	}
	for i, s := range seconds {
		if !(math.Abs(s) < 2*24*60*60) {
			dates[i] = noTime
		} else if dates[i] != noTime {
			dates[i] = floorTo(dates[i], 24*hour) + int64(math.Round(s*1e6))
		}
	}
	return nil
}

// checkOneTime refuses a wide line whose tags were read at different times.
func checkOneTime(b *codec.Batch, times []int64, main codec.Column) error {
	for _, c := range b.Columns() {
		name, isOwn := strings.CutPrefix(c.Name(), OwnTimePrefix)
		if !isOwn {
			continue
		}
		own, err := readTimes(c.Renamed(name))
		if err != nil {
			return err
		}
		for i, t := range own {
			if t != noTime && t != times[i] {
				return setting.Errorf("the tags have time columns of their own, and in row %d, %q differs from %q; "+
					"stack them into one table of time, tag and value, and give {tags}", i+1, name, main.Name())
			}
		}
	}
	return nil
}

// notation returns that of the first line whose time is no number.
func (l *lines) notation() Notation {
	for i, n := range l.notations {
		if n != AsNumber && l.times[i] != noTime {
			return n
		}
	}
	return AsNumber
}

// Required returns the notation that readings or labels must have whatever came before them, or AsNumber if either will do.
// A feed need not be written as the history was, unless the time is a feature. But after a history with offsets,
// local labels are surely a mistake, and are best refused while their sender can still be told.
func (c Config) Required(areLabels bool) Notation {
	if c.Timezone == "" && (slices.Contains(c.Inputs(), c.Time) || areLabels && c.Notation == WithOffset) {
		return c.Notation
	}
	return AsNumber
}

// takeNotation refuses lines that are written unlike those before, and notes how they are written.
func (j *Joiner) takeNotation(l *lines, areLabels bool) error {
	want := j.Habits.Notation
	switch own := l.notation(); {
	case areLabels:
		want = cmp.Or(want, j.config.Notation)
	case own == j.config.Notation && own != AsNumber:
		want = own // so that one stray message at the start cannot shut out the usual ones
	}
	want = cmp.Or(j.config.Required(areLabels), want, l.notation())
	if err := j.config.checkNotation(l, want); err != nil {
		return err
	} else if l.notation() != AsNumber {
		j.Habits.Notation = want
	}
	return nil
}

// checkNotation refuses times with an offset beside local ones, which would be joined hours apart.
func (c Config) checkNotation(l *lines, want Notation) error {
	if c.Timezone != "" {
		return nil
	}
	for i, n := range l.notations {
		if n != AsNumber && n != want && l.times[i] != noTime {
			return setting.Errorf("row %d %w", i+1, n.Unlike("earlier ones"))
		}
	}
	return nil
}

// Unlike is the error for a time in this notation, beside others in the opposite one. It reads on from the row's name.
func (n Notation) Unlike(others string) error {
	has := "has a time with an offset from UTC, and %s have none"
	if n == Local {
		has = "has a time with no offset from UTC, and %s have one"
	}
	return setting.Errorf(has+"; write all alike, or fit with {timezone} to say which zone the local times are in", others)
}

// readTimes returns microseconds since 1970.
func readTimes(c codec.Column) ([]int64, error) {
	seconds, err := readSeconds(c)
	if err != nil {
		return nil, err
	}
	times := make([]int64, len(seconds))
	for i, s := range seconds {
		var ok bool
		if times[i], ok = timestamp.Micros(s); math.IsNaN(s) {
			times[i] = noTime
		} else if !ok {
			return nil, fmt.Errorf("row %d, column %q: %.0f is no time in seconds, milliseconds, microseconds or nanoseconds since 1970; write it as 2024-01-31T14:30:00", i+1, c.Name(), s)
		}
	}
	return times, nil
}

func readSeconds(c codec.Column) ([]float64, error) {
	if c.Kind() != codec.KindText {
		return c.Floats()
	}
	seconds := make([]float64, c.Len())
	for i := range seconds {
		text, ok := column.LabelAt(c, i), false
		if text == "" || words.IsMissing(text) {
			seconds[i] = math.NaN()
		} else if seconds[i], ok = timestamp.Parse([]byte(text)); !ok {
			return nil, fmt.Errorf("row %d, column %q: %.60q is not a time like 2024-01-31T14:30:00", i+1, c.Name(), text)
		}
	}
	return seconds, nil
}

// timeColumn is the reverse of readTimes.
func (c Config) timeColumn(times []int64) codec.Column {
	micros, valid, seconds := make([]int64, len(times)), make([]bool, len(times)), make([]float64, len(times))
	for i, t := range times {
		micros[i] = c.summer.local(t)
		valid[i], seconds[i] = t != noTime, secondsOf(t)
	}
	if c.Elapsed {
		return codec.Floats(c.Time, seconds)
	}
	return codec.Times(c.Time, micros, valid)
}

func secondsOf(t int64) float64 {
	if t == noTime {
		return math.NaN()
	}
	return float64(t) / 1e6
}

// spell writes a time for a message.
func (c Config) spell(t int64) string {
	switch {
	case c.Time == "":
		return fmt.Sprint("row ", t/rowTime+1)
	case c.Elapsed:
		return strconv.FormatFloat(secondsOf(t), 'f', -1, 64)
	}
	const layout = "2006-01-02 15:04:05.999999"
	if zone, err := timestamp.Zone(c.Timezone); c.Timezone != "" && err == nil {
		return time.UnixMicro(t).In(zone).Format(layout + "Z07:00")
	}
	return time.UnixMicro(c.summer.local(t)).UTC().Format(layout)
}
