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

// withUnit matches a number with a currency, a unit or an accountant's sign.
var withUnit = regexp.MustCompile(`^[-(<>]?\p{Sc}? ?-?\d+(?:[.,]\d+){0,2}(?: ?[%\p{Sc})-]| ?°.| [\pL/]{1,5}[23²³]?)?$`)

// columnStats counts the cells of a column that are not missing.
type columnStats struct {
	cells                 int
	numbers, times, bools int
	// days counts the times that are at midnight, and clocks those that have no date.
	days, clocks int
	// unordered counts dates whose day and month could be swapped.
	unordered int
	// Cells like "12%", numbers that need a decimal point or comma, and numbers that could have either.
	withUnit, points, commas, ambiguous int
}

func (t *columnStats) add(cell []byte) {
	if t.cells >= inferenceRows {
		return
	}
	r := scalar.Parse(cell)
	if r.Kind == scalar.Missing {
		return
	}
	t.cells++
	if r.Kind != scalar.Word {
		t.numbers++
	} else if _, ok := timestamp.ParseClock(cell); ok {
		t.clocks++
	}
	switch {
	case r.Mark == '.':
		t.points++
	case r.Mark == ',':
		t.commas++
	case r.Kind == scalar.Ambiguous && bytes.IndexByte(cell, ',') >= 0:
		t.ambiguous++
	case r.Kind != scalar.Word:
	case valueTypeOf(cell) == timeType:
		t.times++
		if seconds, _ := timestamp.Parse(cell); math.Mod(seconds, 24*60*60) == 0 {
			t.days++
		}
	case valueTypeOf(cell) == boolType:
		t.bools++
	case ambiguousDate.Match(cell):
		t.unordered++
	case len(cell) < 40 && withUnit.Match(cell):
		t.withUnit++
	}
}

func (t *columnStats) areDays() bool {
	return !t.areClocks() && (t.valueType() == timeType && t.days == t.times || 2*t.unordered > t.cells)
}
func (t *columnStats) areClocks() bool { return 2*t.clocks > t.cells }

// numeric leans towards numbers: a word in a number column is an error, whereas
// a number column taken for text would drop out of the features.
func (t *columnStats) numeric() bool { return 2*t.numbers >= t.cells }

// text is false also for numbers with units and dates like 01/02/2024, which are better refused than taken for categories.
func (t *columnStats) text() bool {
	return 2*(t.numbers+t.withUnit+t.unordered) < t.cells && t.valueType() == numberType
}

func (t *columnStats) valueType() valueType {
	switch {
	case t.cells == 0:
		return unknownType
	case t.times > t.numbers:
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
func inferColumns(columns []Column, stats []columnStats, sawAll, noRows bool, o Options) cellReader {
	r := cellReader{Rules: o.Rules(), valueTypes: make([]valueType, len(columns)), textOnly: map[int]bool{}}
	var empty, unknown, mixed []string
	var points, commas int
	for i, t := range stats {
		c := &columns[i]
		c.Numeric, c.Time, r.valueTypes[i] = t.numeric(), t.valueType() == timeType, t.valueType()
		c.Text, c.Flag = t.text() && !c.Quoted && !indexName.MatchString(c.Name), t.valueType() == boolType
		c.Day, c.Clock = t.areDays(), t.areClocks()
		if t.cells > 1 && t.numbers+t.withUnit == 0 {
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
		case t.numbers > 0 || 2*t.withUnit > t.cells:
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
	noticeNames(o.Notice, "columns with numbers among more words, units or signs are counted as text", mixed)
	return r
}

func noticeNames(notice func(string), text string, names []string) {
	if len(names) > 0 {
		notice(text + ": " + listNames(names))
	}
}
