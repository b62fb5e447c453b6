package table

import (
	"bytes"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/base/setting"
	"github.com/kernflow/kernflow/internal/model/column"
	"github.com/kernflow/kernflow/internal/series"
	"github.com/kernflow/kernflow/internal/table/scalar"
	"github.com/kernflow/kernflow/internal/table/timestamp"
)

// valueType is what a column's text is parsed as. A column has only one, so that
// a date among numbers is an error and not 1.7 billion.
type valueType int8

const (
	unknownType valueType = iota
	numberType
	timeType
	boolType
)

func valueTypeOf(cell []byte) valueType {
	if _, ok := timestamp.Parse(cell); ok {
		return timeType
	} else if _, ok := new(dateStats).addShort(cell); ok {
		return timeType
	} else if _, ok := scalar.ParseBool(cell); ok {
		return boolType
	}
	return numberType
}

// cellReader turns the text cells of one file into numbers.
type cellReader struct {
	decimals
	scalar.Rules
	valueTypes []valueType  // of each column
	formats    []cellFormat // of each column
	// again reads the file once more. It may be nil.
	again func(visit func(cells [][]byte) bool) (sawAll bool)
	// textOnly has the columns whose first rows hold no number at all.
	textOnly map[int]bool
}

// expectNumbers overrides the type of a long table's values, whose first rows may all be of a tag with flags or dates.
func (r *cellReader) expectNumbers(fields []Field) {
	for i := range fields {
		if fields[i].Only != nil {
			r.valueTypes[fields[i].Column], r.formats[fields[i].Column].dates = numberType, ""
		}
	}
}

// part is number for a field that has a Part.
func (r *cellReader) part(f *Field, cell []byte) (float64, scalar.Kind) {
	cell = bytes.TrimSpace(cell)
	if f.Part == Notation {
		return float64(series.NotationOf(r.rewrite(f.Column, cell))), scalar.Number
	} else if seconds, ok := timestamp.ParseClock(cell); ok {
		return seconds, scalar.Number
	} else if scalar.Parse(r.Rewrite(cell)).Kind == scalar.Missing {
		return math.NaN(), scalar.Missing
	}
	return math.NaN(), scalar.Word
}

// field is number for any field of numbers.
func (r *cellReader) field(f *Field, cell []byte) (float64, scalar.Kind) {
	if f.Part != 0 {
		return r.part(f, cell)
	}
	value, kind := r.number(f.Column, cell)
	if kind != scalar.Number && f.Reading && len(cell) > 0 && series.IsOutage(string(cell)) {
		return series.Outage, scalar.Number
	}
	return value, kind
}

// readsPlainly reports whether number would give whatever [scalar.ParseNumber] finds to be one.
func (r *cellReader) readsPlainly(column int) bool {
	return r.valueTypes[column] == numberType && !r.formats[column].special && r.formats[column].stored.Words == nil && !r.Rewrites() && r.plain()
}

// number returns a cell's value, which is NaN unless its kind is scalar.Number.
func (r *cellReader) number(column int, cell []byte) (float64, scalar.Kind) {
	if r.formats[column].stored.Words != nil {
		return r.outcome(column, cell)
	} else if r.valueTypes[column] == numberType {
		if r.formats[column].special {
			return r.amount(column, r.rewrite(column, cell))
		}
		cell = r.Rewrite(cell)
		if r.plain() {
			if value, kind := scalar.ParseNumber(cell); kind != scalar.Word {
				return value, kind
			}
		}
		if value, kind := r.parse(cell, column, &r.formats[column]); kind != scalar.Word {
			return value, kind
		}
		return r.amount(column, cell)
	}
	cell = bytes.TrimSpace(r.rewrite(column, cell))
	value, ok := timestamp.Parse(cell)
	if r.valueTypes[column] == boolType {
		value, ok = scalar.ParseBool(cell)
	}
	switch {
	case ok && r.valueTypes[column] != unknownType:
		return value, scalar.Number
	case scalar.Parse(cell).Kind == scalar.Missing || r.IsGap(cell):
		return math.NaN(), scalar.Missing
	case r.valueTypes[column] == unknownType:
		r.valueTypes[column] = valueTypeOf(cell)
		return r.number(column, cell)
	}
	return math.NaN(), scalar.Word
}

// outcome is number for a yes/no target of two words.
func (r *cellReader) outcome(column int, cell []byte) (float64, scalar.Kind) {
	rule, text := r.formats[column].stored, string(bytes.TrimSpace(cell))
	if value, ok := rule.Outcome(text); ok {
		return value, scalar.Number
	} else if text == "" || r.IsMissingLevel(cell) {
		return math.NaN(), scalar.Missing
	}
	return math.NaN(), scalar.Word
}

// parseError explains why number refused a cell.
func (r *cellReader) parseError(place string, f *Field, name string, cell []byte) error {
	column := f.Column
	why := "is not a number; correct it, or if it means a missing value, give it to {missing}"
	format, own := &r.formats[column], scalar.Parse(withoutUnit(cell))
	_, isShort := scalar.CutDate(bytes.TrimSpace(cell))
	isShort = isShort && r.valueTypes[column] != numberType
	_, unit, hasUnit := scalar.CutUnit(cell)
	hasUnit = hasUnit && unit != "" && own.Kind != scalar.Word
	switch {
	case format.stored.Words != nil:
		return setting.Errorf("%s, column %q: %s is neither %s nor %s, the target's two classes; correct it, or if it means a missing value, give it to {missing}",
			place, name, excerpt(string(cell)), excerpt(format.stored.Words[0]), excerpt(format.stored.Words[1]))
	case f.Part == TimeOfDay:
		why = "is not a time of day like 14:30:00"
	case isShort && format.dates != scalar.DayFirst && format.dates != scalar.MonthFirst:
		why = "is a date whose day and month could be swapped, or its day and year; give {dates} dmy, mdy or ymd, or write it as 2024-01-31"
	case isShort:
		why = "is not a date in the order " + format.dates + ", like the column's others; correct it, or give {dates}"
	case r.valueTypes[column] == timeType && own.Kind == scalar.Number && (format.dates == scalar.YearFirst || format.dates == scalar.SerialDays):
		why = "is not a date like the column's others; correct it, give it to {missing}, or if they are amounts, give {dates} none"
	case r.valueTypes[column] == timeType:
		why = "is not a date like the column's others; write it as 2024-01-31 or 2024-01-31T14:30:00"
	case r.valueTypes[column] == boolType:
		why = "is not true or false like the column's others; correct it"
	case hasUnit && format.unit == "":
		why = "is not a number like the column's others, or the model's, which have no unit; write them all alike"
	case hasUnit && unit != format.unit, !hasUnit && format.needsUnit && own.Kind != scalar.Word:
		return setting.Errorf("%s, column %q: %s is not in %q, the unit of the column's other numbers or the model's; write them all in that unit", place, name, excerpt(string(cell)), format.unit)
	case r.textOnly[column] && own.Kind == scalar.Word:
		why = "is not a number, and the column starts with none; text can be a category, but not an amount"
	case own.Kind == scalar.Ambiguous:
		why = "could have a decimal comma or point, or separated thousands, and no other cell tells; give {decimal} comma or {decimal} point"
	case own.Mark != 0:
		why = "has another decimal mark than the file's other numbers; correct it, or give {decimal}"
	}
	return setting.Errorf("%s, column %q: %s "+why, place, name, excerpt(string(cell)))
}

// Rules returns the options that decide what a cell means in any column.
func (o Options) Rules() scalar.Rules {
	return scalar.NewRules(o.Missing, o.NotMissing, "", o.Decimal)
}

// numbersWithout returns a copy of a number field, with nulls also in the rows to drop.
func numbersWithout(c codec.Column, drop func(row int, value float64) bool) codec.Column {
	values, _ := c.Floats() // they were read as numbers
	values = slices.Clone(values)
	for row, value := range values {
		if drop(row, value) {
			values[row] = math.NaN()
		}
	}
	return codec.Floats(c.Name(), values)
}

// levelsWithout returns a category as text, with nulls also in the rows to drop.
func levelsWithout(c codec.Column, drop func(row int, text []byte) bool) codec.Column {
	levels, valid := make([]string, c.Len()), make([]bool, c.Len())
	for row := range levels {
		text := c.AppendText(nil, row)
		levels[row], valid[row] = string(text), !c.IsNull(row) && !drop(row, text)
	}
	return codec.Strings(c.Name(), levels, valid)
}

// columnRules returns a function that finds a column's stored rule by its name, as Find would.
func (o Options) columnRules() func(name string) column.Rule {
	folded := make(map[string]column.Rule, len(o.Columns))
	for _, name := range slices.Sorted(maps.Keys(o.Columns)) {
		folded[foldName(name)] = o.Columns[name]
	}
	return func(name string) column.Rule {
		if rule, ok := o.Columns[name]; ok || len(folded) == 0 {
			return rule
		}
		return folded[foldName(name)]
	}
}

// gapRules returns the value for Reader.gaps.
func (r *Reader) gapRules() (all []scalar.Rules) {
	o, ruleOf := r.options, r.options.columnRules()
	unusual := len(o.Missing) > 0
	for _, rule := range o.Columns {
		unusual = unusual || len(rule.Missing)+len(rule.NotMissing) > 0
	}
	if !unusual {
		return nil
	}
	for _, c := range r.source.columns() {
		own := ruleOf(c.Name)
		all = append(all, scalar.NewRules(slices.Concat(o.Missing, own.Missing), slices.Concat(o.NotMissing, own.NotMissing), "", 0))
	}
	return all
}

// replaceMissingCodes sets the codes to null in the number fields and the categories.
func (r *Reader) replaceMissingCodes(b *codec.Batch) (*codec.Batch, error) {
	columns, rules := b.Columns(), r.options.Rules()
	for i, c := range columns {
		f := r.fields[i]
		if r.gaps != nil {
			rules = r.gaps[f.Column]
		}
		if f.Number && f.Part == 0 && rules.Codes() != nil {
			codes := r.codesIn(f.Column)
			columns[i] = numbersWithout(c, func(_ int, value float64) bool { return slices.Contains(codes, value) })
		}
		if f.Level && (c.Kind() == codec.KindText || r.options.Missing != nil || rules.Codes() != nil) {
			columns[i] = levelsWithout(c, func(_ int, text []byte) bool { return rules.IsMissingLevel(text) })
		}
	}
	return codec.NewBatch(columns...)
}

// codesIn returns the numeric codes as a column stores them: in 32 bits, -999.9 is -999.9000244.
func (r *Reader) codesIn(column int) []float64 {
	codes := slices.Clone(r.gaps[column].Codes())
	if strings.Contains(r.source.empty(column).Type(), "float32") {
		for i, code := range codes {
			codes[i] = float64(float32(code))
		}
	}
	return codes
}
