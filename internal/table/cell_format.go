package table

import (
	"bytes"
	"cmp"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/kernflow/kernflow/internal/model/column"
	"github.com/kernflow/kernflow/internal/table/scalar"
)

// cellFormat is the way in which one column writes its numbers or dates.
type cellFormat struct {
	// special says that the numbers need more than a plain parser.
	special bool
	// unit is what the numbers carry. With needsUnit, only zero may lack it.
	unit      string
	needsUnit bool
	// dates is a way for [scalar.ISODate]. With unordered, it is yet to be found.
	dates     string
	unordered bool
	// open says that no rows were judged, so the first date that fits only one order shows it.
	open bool
	// grouped says that some numbers, such as 1,234, cannot be read without knowing the decimal mark.
	grouped bool
	// stored is what the model says about the column.
	stored column.Rule
}

// unitStats counts the cells of a column that are numbers with a unit.
type unitStats struct {
	cells int
	// unit is the one that most cells have, if any does, and lead is its lead in a running vote.
	unit string
	lead int
	// mixed says that there are several units, and unusual counts those that may be just words.
	mixed   bool
	unusual int
}

func (s *unitStats) add(unit string) {
	s.mixed = s.mixed || s.cells > 0 && unit != s.unit
	s.cells++
	if s.lead == 0 {
		s.unit = unit
	}
	if unit == s.unit {
		s.lead++
	} else {
		s.lead--
	}
	if !scalar.IsUsualUnit(unit) {
		s.unusual++
	}
}

// amounts returns how many of the cells are amounts. Several words after numbers, as in addresses, are no units.
func (s *unitStats) amounts() int {
	if s.mixed {
		return s.cells - s.unusual
	}
	return s.cells
}

// newCellReader decides each column's format and type. again reads the whole file once more, and may be nil.
// It corrects the stats of numbers that turn out to be dates.
func newCellReader(columns []Column, stats []columnStats, o Options, again func(func([][]byte) bool) bool) cellReader {
	r := cellReader{Rules: o.Rules(), again: again, valueTypes: make([]valueType, len(columns)), formats: make([]cellFormat, len(columns))}
	ruleOf := o.columnRules()
	for i, c := range columns {
		f, t := &r.formats[i], &stats[i]
		f.stored = ruleOf(c.Name)
		if o.marksPipe { // which rows have arrived differs between runs
			t = &columnStats{}
		}
		f.unit, f.grouped = f.stored.Unit, t.ambiguous > 0 || t.thousands.likely()
		if 2*t.units.amounts() > t.numbers {
			if f.unit == "" && !o.fitted {
				f.unit = t.units.unit
			}
			f.needsUnit = f.unit != ""
		} else if f.unit == "%" && t.largest > 0 && t.largest <= 1 {
			f.needsUnit = true // a spreadsheet stores 45% as 0.45
		}
		if f.dates = r.numbersAsDates(i, c.Name, t, o); f.dates != "" {
			t.times, t.numbers, t.days = t.numbers, 0, t.whole
		} else if o.Dates != "" && o.Dates != scalar.NoDates && (o.Dates != scalar.YearFirst || t.numbers == 0) {
			f.dates = o.Dates
		} else if t.cells == 0 {
			f.dates, f.open = f.stored.Dates, true
		} else if t.dates.short > 0 {
			f.dates = t.dates.order()
			f.unordered = f.dates == ""
		}
		r.valueTypes[i] = stats[i].valueType()
		f.special = f.unit != "" || t.thousands.likely() || f.dates != "" && t.cells == 0
	}
	return r
}

// eachRow reads the file once more, if it can, until visit returns false.
func (r *cellReader) eachRow(visit func(cells [][]byte) (more bool)) {
	if r.again != nil {
		r.again(visit)
	}
}

// rewrite empties a cell that is listed as missing, and spells a date as ISO 8601.
func (r *cellReader) rewrite(column int, cell []byte) []byte {
	r.findOrder(column)
	f := &r.formats[column]
	if cell = r.Rewrite(cell); f.open && (f.dates == "" || f.dates == scalar.PlainDates) {
		var s dateStats
		if _, ok := s.addShort(cell); ok {
			f.dates = s.order()
		}
	}
	return scalar.ISODate(cell, f.dates)
}

// nines matches a code for a missing value, which among amounts has no unit.
var nines = regexp.MustCompile(`^\s*(-999+|9999+)([.,](9+|0+))?\s*$`)

// amount reads a cell that may have a unit, an accountant's sign or separated thousands.
func (r *cellReader) amount(column int, cell []byte) (float64, scalar.Kind) {
	f := &r.formats[column]
	number, unit, cut := scalar.CutUnit(cell)
	if !cut {
		number, unit = cell, ""
	}
	value, kind := r.parse(number, column, f)
	switch {
	case kind == scalar.Word && r.IsGap(cell):
		return math.NaN(), scalar.Missing
	case kind == scalar.Missing || unit == f.unit:
	case unit == "" && f.needsUnit && nines.Match(cell):
		return math.NaN(), scalar.Missing
	case unit != "" || f.needsUnit && value != 0 && !slices.Contains(r.Codes(), value):
		return math.NaN(), scalar.Word
	}
	return value, kind
}

// withoutUnit returns the number in a cell that has a unit, and any other cell as it is.
func withoutUnit(cell []byte) []byte {
	if number, _, ok := scalar.CutUnit(cell); ok {
		return number
	}
	return bytes.TrimSpace(cell)
}

// hasSign reports whether a cell is a number with a symbol such as $, % or °. One like "1100 nm" is as often a column's name.
func hasSign(cell []byte) bool {
	number, unit, ok := scalar.CutUnit(cell)
	return ok && strings.ContainsAny(unit, "$€£¥₹%°") && scalar.Parse(number).Kind != scalar.Word
}

// decided returns a column's format as a model stores it.
func (r *cellReader) decided(i int) (rule column.Rule) {
	f := &r.formats[i]
	switch r.valueTypes[i] {
	case timeType:
		r.findOrder(i)
		rule.Dates = cmp.Or(f.dates, scalar.PlainDates)
	case numberType:
		rule.Unit = f.unit
		if r.mark == ',' {
			rule.Decimal = "comma"
		} else if r.mark == '.' && f.grouped {
			rule.Decimal = "point"
		}
	default:
	}
	return rule
}

// Decided returns the unit, decimal mark and way of writing dates in which a column is read, for a model to store.
// It is complete once the column has been read as numbers, and empty for plain numbers and for text.
func (r *Reader) Decided(name string) (rule column.Rule) {
	i, err := r.Find(name)
	if err != nil || r.source.columns()[i].Text {
		return rule
	}
	switch s := r.source.(type) {
	case *cellSource:
		rule = s.cells.decided(i)
	case *batchSource:
		rule = s.cells.decided(i)
	}
	return rule
}
