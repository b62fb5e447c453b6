package table

import (
	"bytes"
	"math"
	"math/bits"
	"regexp"
	"slices"
	"strconv"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/table/scalar"
	"github.com/kernflow/kernflow/internal/table/timestamp"
)

// withTimes turns the seconds of the AsTime fields into timestamps.
func (r *Reader) withTimes(b *codec.Batch) (*codec.Batch, error) {
	if !slices.ContainsFunc(r.fields, func(f Field) bool { return f.AsTime }) {
		return b, nil
	}
	columns := b.Columns()
	for i, f := range r.fields {
		if !f.AsTime {
			continue
		}
		seconds, _ := columns[i].Floats() // they were read as numbers
		micros, valid := make([]int64, len(seconds)), make([]bool, len(seconds))
		for row, s := range seconds {
			if valid[row] = math.Abs(s) < math.MaxInt64/1e6; valid[row] {
				micros[row] = int64(math.Round(s * 1e6))
			}
		}
		columns[i] = codec.Times(f.Name, micros, valid)
	}
	return codec.NewBatch(columns...)
}

// dateName matches the name of a column of dates, but not "update". toDate matches that of a sum such as "sales to date".
var (
	dateName = regexp.MustCompile(`(?i)(?:^|\PL)(?:date(?:time)?|day|when|fecha)(?:\PL|$)|datum|日期|日付|(?-i:[a-z]Date(?:[^a-z]|$))`)
	toDate   = regexp.MustCompile(`(?i)(?:[ _.-]|(?-i:[a-z]))to[ _.-]?date`)
)

// dateStats counts the cells of a column that are dates in some way of writing them.
type dateStats struct {
	// short counts the cells like 1/2/24, and the next three those of them that fit each order.
	short, dayFirst, monthFirst, yearFirst int
	// firsts and lasts have a bit for each value that the first and the last part take, where the year could be either.
	firsts, lasts uint64
	// compact counts numbers like 20240131, and serial those that are from 1970 to 2069 as a spreadsheet's days.
	compact, serial int
}

func (s *dateStats) addNumber(x float64) {
	if x >= scalar.SerialOf1970 && x < scalar.SerialOf1970+36525 {
		s.serial++
	} else if isCompactDate(x) {
		s.compact++
	}
}

func isCompactDate(x float64) bool {
	if !(x >= 19000101) {
		return false
	}
	_, ok := timestamp.ParseCompact(strconv.FormatFloat(x, 'f', -1, 64))
	return ok
}

// addShort counts a cell if it is a short date, and returns its time in some order.
func (s *dateStats) addShort(cell []byte) (seconds float64, ok bool) {
	d, isShort := scalar.CutDate(bytes.TrimSpace(cell))
	if !isShort {
		return 0, false
	}
	fits := func(order string) int {
		if t, valid := timestamp.Parse(d.In(order)); valid {
			seconds, ok = t, true
			return 1
		}
		return 0
	}
	s.dayFirst += fits(scalar.DayFirst)
	s.monthFirst += fits(scalar.MonthFirst)
	if ok {
		s.short++
		s.yearFirst += fits(scalar.YearFirst)
		s.firsts, s.lasts = s.firsts|1<<d.Parts[0], s.lasts|1<<d.Parts[2]
	}
	return seconds, ok
}

// mayStartWithYear reports whether dates like 24-01-31 span fewer years if the year is first.
func (s *dateStats) mayStartWithYear() bool {
	return s.yearFirst == s.short && bits.OnesCount64(s.firsts) < bits.OnesCount64(s.lasts)
}

// order returns the order that fits more of the short dates than any other, or "".
func (s *dateStats) order() string {
	switch {
	case s.dayFirst == s.monthFirst || s.mayStartWithYear():
		return ""
	case s.dayFirst > s.monthFirst:
		return scalar.DayFirst
	}
	return scalar.MonthFirst
}

// numbersAsDates returns the way in which a column's numbers are dates, or "" if they are amounts.
func (r *cellReader) numbersAsDates(column int, name string, t *columnStats, o Options) string {
	compact, serial := 2*t.dates.compact > t.cells, t.dates.serial == t.numbers && t.numbers > 0 && t.units.cells == 0
	stored := r.formats[column].stored.Dates
	if !compact && !serial || o.Dates == scalar.NoDates {
		return ""
	}
	named := dateName.MatchString(name) && !toDate.MatchString(name)
	switch {
	case compact && (o.Dates == scalar.YearFirst || stored != ""):
		return scalar.YearFirst
	case serial && (stored == scalar.SerialDays || stored != "" && named):
		return scalar.SerialDays
	case o.fitted || o.typed: // numbers stay what they were to the model, or to the file's writer
	case serial && named:
		return scalar.SerialDays
	case compact && (named || t.dates.compact == t.cells && t.cells >= 5 && r.allCompact(column, t)):
		return scalar.YearFirst
	}
	return ""
}

// allCompact reports whether the numbers below the first rows are like 20240131 too.
func (r *cellReader) allCompact(column int, t *columnStats) bool {
	all := true
	if t.cells >= inferenceRows/2 {
		r.eachRow(func(cells [][]byte) bool {
			x, kind := scalar.ParseNumber(r.Rewrite(cells[column]))
			all = kind != scalar.Number || isCompactDate(x)
			return all
		})
	}
	return all
}

// findOrder settles the order of a column's short dates when its first rows did not: by the rest of the file, or else by the model.
func (r *cellReader) findOrder(column int) {
	f := &r.formats[column]
	if !f.unordered {
		return
	}
	var s dateStats
	r.eachRow(func(cells [][]byte) bool {
		s.addShort(cells[column])
		return s.short < inferenceRows || s.order() == ""
	})
	f.dates, f.unordered = s.order(), false
	if stored := f.stored.Dates; f.dates == "" && (stored == scalar.DayFirst || stored == scalar.MonthFirst || stored == scalar.YearFirst) {
		f.dates = stored
	}
}
