package table

import (
	"bytes"
	"math"
	"regexp"
	"slices"

	"github.com/kernflow/kernflow/internal/table/scalar"
)

// judgedColumns is how many of the first columns tell a heading or a sum from a sample.
const judgedColumns = 24

// looseNumber reads a cell before its column's rules are known, or returns NaN. The mark decides only where the cell does not.
func looseNumber(cell []byte, mark byte) (value float64, shown byte) {
	if len(cell) > 0 && (!startsWithDigit(cell) || !startsWithDigit(cell[len(cell)-1:])) {
		cell = bytes.Trim(cell, "$€£¥%' ")
	}
	if len(cell) == 0 || cell[0] > '9' && cell[0] < 0x80 {
		return math.NaN(), 0
	}
	if mark == '.' {
		if value, kind := scalar.ParseNumber(cell); kind == scalar.Number {
			return value, 0
		}
	}
	switch r := scalar.Parse(cell); r.Kind {
	case scalar.Number:
		return r.Value, r.Mark
	case scalar.Ambiguous:
		value, _ = scalar.ParseMarked(cell, mark)
		return value, 0
	default:
		return math.NaN(), 0
	}
}

// likelyMark is the decimal mark to assume until a cell shows one.
func (d dialect) likelyMark() byte {
	if d.delimiter == ';' {
		return ','
	}
	return '.'
}

// numberRun is the numbers of a record that only rise or only fall, as wavelengths and channels do.
type numberRun struct {
	columns []int
	// step is the difference between neighbours, or 0 if it varies.
	step float64
}

// runOf returns no columns unless the record's numbers, from a column on, are such a run.
func runOf(k recordSummary, from int) (run numberRun) {
	var steps []float64
	for j := from; j < len(k.numbers); j++ {
		if math.IsNaN(k.numbers[j]) {
			continue
		} else if run.columns != nil {
			steps = append(steps, k.numbers[j]-k.numbers[run.columns[len(run.columns)-1]])
		}
		run.columns = append(run.columns, j)
	}
	if steps == nil || slices.Min(steps)*slices.Max(steps) <= 0 {
		return numberRun{}
	} else if slices.Min(steps) == slices.Max(steps) {
		run.step = steps[0]
	}
	return run
}

var headingLabel = regexp.MustCompile(`(?i)^(channels?|kanal|canal|wave ?(length|number)s?)( ?(no\.?|number|#|[(\[].*))?$`)

// isHeading reports whether a record numbers the columns, and is nothing like the rows below it.
func isHeading(k recordSummary, rows []recordSummary) bool {
	const fewestRows, longRun = 4, 6
	run := runOf(k, 0)
	if run.columns == nil {
		run = runOf(k, 1) // after an index
	}
	named := headingLabel.MatchString(k.first)
	if named && run.columns == nil { // channels may be wired in any order
		for j, x := range k.numbers {
			if !math.IsNaN(x) {
				run.columns = append(run.columns, j)
			}
		}
	}
	if len(run.columns) < 2 || len(rows) < fewestRows {
		return false
	}
	var outside, far, rounder int
	for _, j := range run.columns {
		var values []float64
		whole := 0
		for _, row := range rows {
			if j < len(row.numbers) && !math.IsNaN(row.numbers[j]) {
				values = append(values, row.numbers[j])
				whole += count(row.numbers[j] == math.Trunc(row.numbers[j]))
			}
		}
		if len(values) < fewestRows {
			continue
		}
		slices.Sort(values)
		low, high, x := values[len(values)/10], values[len(values)-1-len(values)/10], k.numbers[j]
		distance := max(low-x, x-high)
		outside += count(distance > high-low && high > low)
		far += count(distance > 20*(high-low) && high > low)
		rounder += count(x == math.Trunc(x) && 4*whole < len(values))
	}
	most := len(run.columns)/2 + 1
	// A label or an empty cell stands where each row has something else.
	labelled := k.shapes[0] != shapeValue && !slices.ContainsFunc(rows[:fewestRows], func(row recordSummary) bool {
		return len(row.shapes) > 0 && row.shapes[0] == k.shapes[0]
	})
	switch {
	case named:
		return max(outside, rounder) >= most
	case len(run.columns) >= longRun:
		return far >= most || run.step != 0 && max(outside, rounder) >= most
	case labelled:
		return run.step == 1 && max(outside, rounder) >= most || len(run.columns) > 2 && far >= most
	}
	return len(run.columns) > 2 && run.step == 1 && (outside >= most || len(run.columns) > 3 && rounder == len(run.columns))
}

func count(yes bool) int {
	if yes {
		return 1
	}
	return 0
}

// headsColumns reports whether the first record is numbers after an empty corner, above rows that have labels.
func headsColumns(table []recordSummary) bool {
	top, rows := table[0], table[1:]
	if top.first != "" || top.values < 2 || len(rows) == 0 || top.values != top.used-1 {
		return false
	}
	named := !slices.ContainsFunc(rows[:min(len(rows), minLayoutRows)], func(k recordSummary) bool { return len(k.shapes) == 0 || k.shapes[0] != shapeWord })
	return named && len(runOf(top, 1).columns) > 2 || isHeading(top, rows)
}

// findHeadings notes the rows of numbers under the header that are no samples, and returns the first record after them.
func (l *layout) findHeadings(rows []recordSummary) (next int) {
	for i, k := range rows[:min(len(rows), maxUnitsRows)] {
		if k.values > 0 && !isHeading(k, rows[i+1:]) {
			break
		} else if k.values > 0 {
			l.headings, next = append(l.headings, k.start.lines+1), i+1
		}
	}
	for next > 0 && next < len(rows)-1 && rows[next].values == 0 {
		next++
	}
	return next
}
