package table

import (
	"bytes"
	"context"
	"errors"
	"io"
	"math"
	"regexp"
	"time"

	"github.com/kernflow/kernflow/internal/table/scalar"
	"github.com/kernflow/kernflow/internal/table/timestamp"
)

// Column types are inferred from this many rows, or from fewer if they fill inferenceBytes.
const (
	inferenceRows  = 1000
	inferenceBytes = 8 << 20
)

// indexName matches what pandas and readr call an index column that has no name.
var indexName = regexp.MustCompile(`^(Unnamed: 0(\.\d+)?|__index_level_\d+__|\.\.\.1)$`)

// columnStats counts the cells of a column that are not missing.
type columnStats struct {
	cells                 int
	numbers, times, bools int
	// days counts the times that are at midnight, and clocks those that have no date.
	days, clocks int
	// Numbers that need a decimal point or comma, that could have either, that are whole, and that are padded like 007.
	points, commas, ambiguous, whole, padded int
	// largest is the largest size of a number that has no unit.
	largest   float64
	units     unitStats
	dates     dateStats
	thousands thousandsStats
}

func (t *columnStats) add(cell []byte) {
	if t.cells >= inferenceRows {
		return
	}
	r := scalar.Parse(cell)
	if r.Kind == scalar.Missing || r.Kind == scalar.Word && scalar.IsGapSign(cell) {
		return
	}
	t.cells++
	if r.Kind != scalar.Word {
		t.numbers++
		t.largest = max(t.largest, math.Abs(r.Value))
		t.dates.addNumber(r.Value)
		t.addNumber(cell, r)
	} else if !t.addTimeOrFlag(cell) {
		number, unit, ok := scalar.CutUnit(cell)
		if r = scalar.Parse(number); !ok || r.Kind == scalar.Word || r.Kind == scalar.Missing {
			return
		} else if t.addNumber(number, r); unit == "" {
			t.numbers++
		} else {
			t.units.add(unit)
		}
	}
}

func (t *columnStats) addNumber(cell []byte, r scalar.Parsed) {
	t.thousands.add(cell, r)
	if r.Value == math.Trunc(r.Value) {
		t.whole++
	}
	switch {
	case r.Mark == '.':
		t.points++
	case r.Mark == ',':
		t.commas++
	case r.Kind == scalar.Ambiguous && bytes.IndexByte(cell, ',') >= 0:
		t.ambiguous++
	case len(cell) > 1 && cell[0] == '0':
		t.padded++
	}
}

func (t *columnStats) addTimeOrFlag(cell []byte) bool {
	_, isClock := timestamp.ParseClock(cell)
	if isClock {
		t.clocks++
	}
	seconds, isTime := timestamp.Parse(cell)
	if !isTime {
		seconds, isTime = t.dates.addShort(cell)
	}
	_, isFlag := scalar.ParseBool(cell)
	if isFlag {
		t.bools++
	} else if isTime {
		t.times++
		if math.Mod(seconds, 24*60*60) == 0 {
			t.days++
		}
	}
	return isClock || isTime || isFlag
}

func (t *columnStats) areDays() bool {
	return !t.areClocks() && t.valueType() == timeType && t.days == t.times
}

// areClocks is false for 01.02.24 if the whole column can be such dates.
func (t *columnStats) areClocks() bool { return 2*t.clocks > t.cells && t.dates.dayFirst < t.cells }

func (t *columnStats) amounts() int { return t.numbers + t.units.amounts() }

// numeric leans towards numbers: a word in a number column is an error, whereas
// a number column taken for text would drop out of the features.
func (t *columnStats) numeric() bool { return 2*t.amounts() >= t.cells }

func (t *columnStats) text() bool { return !t.numeric() && t.valueType() == numberType }

func (t *columnStats) valueType() valueType {
	switch {
	case t.cells == 0:
		return unknownType
	case t.times > t.numbers && (t.dates.short == 0 || 2*t.times >= t.cells && !t.areClocks()):
		return timeType
	case t.bools > t.numbers:
		return boolType
	}
	return numberType
}

// eachFirstRow calls visit for the rows that types are inferred from, rewinds, and reports
// whether they were all the rows. On a pipe it waits for the first row, and for others until deadline.
func eachFirstRow(s *scanner, rows cellRows, deadline <-chan time.Time, visit func()) (sawAll bool, err error) {
	start := s.hold()
	defer s.restore(start)
	return s.scanWhile(rows, deadline, func() bool { return s.row < inferenceRows && (s.row == 0 || s.used-start.used < inferenceBytes) }, visit)
}

// scanWhile calls visit for each good row while more allows, and reports whether it reached the end.
// The deadline, which may be nil, applies only after the first row.
func (s *scanner) scanWhile(rows cellRows, deadline <-chan time.Time, more func() bool, visit func()) (sawAll bool, err error) {
	var timeout <-chan time.Time
	for more() {
		switch err := rows.scan(context.Background(), timeout); {
		case errors.Is(err, io.EOF):
			return true, nil
		case errors.Is(err, errTimeout), errors.Is(err, ErrUnfinished):
			return false, nil
		case s.marking && isBadRow(err):
			continue
		case err != nil:
			return false, err
		}
		timeout = deadline
		visit()
	}
	return false, nil
}

// inferColumns sets each column's type, and returns the reader for their cells. With no rows, all are numeric.
func inferColumns(columns []Column, stats []columnStats, sawAll, noRows bool, o Options, again func(func([][]byte) bool) bool) cellReader {
	r := newCellReader(columns, stats, o, again)
	r.textOnly = map[int]bool{}
	var empty, unknown, mixed []string
	var points, commas int
	for i, t := range stats {
		c := &columns[i]
		c.Numeric, c.Time = t.numeric(), t.valueType() == timeType
		c.Text, c.Flag = t.text() && !c.Quoted && !indexName.MatchString(c.Name), t.valueType() == boolType
		c.Day, c.Clock = t.areDays(), t.areClocks()
		if t.cells > 1 && t.amounts() == 0 {
			r.textOnly[i] = true
		}
		switch {
		case indexName.MatchString(c.Name):
			c.Numeric = false
		case noRows:
		case t.cells == 0 && sawAll:
			c.Numeric = false
			empty = append(empty, c.Name)
		case t.cells == 0:
			unknown = append(unknown, c.Name)
		case c.Numeric:
			points, commas = points+t.points, commas+t.commas
		case t.numbers > 0 || 2*t.units.cells > t.cells:
			mixed = append(mixed, c.Name)
		}
	}
	if commas > points {
		r.mark = ','
	} else if points > 0 {
		r.mark = '.'
	}
	noticeNames(o.Notice, "columns with no values are not counted as numeric", empty)
	noticeNames(o.Notice, "columns with no values in the first rows are counted as numeric", unknown)
	noticeNames(o.Notice, "columns with numbers among more words are counted as text", mixed)
	return r
}

func noticeNames(notice func(string), text string, names []string) {
	if len(names) > 0 {
		notice(text + ": " + listNames(names))
	}
}
