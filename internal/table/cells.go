package table

import (
	"bytes"
	"fmt"
	"math"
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
	if _, ok := parseTime(cell); ok {
		return timeType
	} else if _, ok := parseBool(cell); ok {
		return boolType
	}
	return numberType
}

// cellReader turns the text cells of one file into numbers.
type cellReader struct {
	decimals
	normaliser
	valueTypes []valueType // of each column
	// textOnly has the columns whose first rows hold no number at all.
	textOnly map[int]bool
}

// number returns a cell's value, which is NaN unless its kind is cellNumber.
func (r *cellReader) number(column int, cell []byte) (float64, cellKind) {
	cell = r.apply(cell)
	if r.valueTypes[column] == numberType {
		if r.plain() {
			if value, kind := parseNumber(cell); kind != cellWord {
				return value, kind
			}
		}
		return r.parse(cell)
	}
	cell = bytes.TrimSpace(cell)
	value, ok := parseTime(cell)
	if r.valueTypes[column] == boolType {
		value, ok = parseBool(cell)
	}
	switch {
	case ok && r.valueTypes[column] != unknownType:
		return value, cellNumber
	case parseCell(cell).kind == cellMissing:
		return math.NaN(), cellMissing
	case r.valueTypes[column] == unknownType:
		r.valueTypes[column] = valueTypeOf(cell)
		return r.number(column, cell)
	}
	return math.NaN(), cellWord
}

// parseError explains why number refused a cell.
func (r *cellReader) parseError(place string, column int, name string, cell []byte) error {
	why := "is not a number; correct it, or if it means a missing value, give it to --missing"
	switch own := parseCell(cell); {
	case ambiguousDate.Match(bytes.TrimSpace(cell)) && r.dates == "":
		why = "is a date whose day and month could be swapped; give --dates dmy or --dates mdy, or write it as 2024-01-31"
	case ambiguousDate.Match(bytes.TrimSpace(cell)):
		why = "is not a date in the order " + r.dates + " with a four-digit year and a 24-hour clock, in a column of such dates"
	case r.valueTypes[column] == timeType:
		why = "is not a date like the column's others; write it as 2024-01-31 or 2024-01-31T14:30:00"
	case r.valueTypes[column] == boolType:
		why = "is not true or false like the column's others; correct it"
	case r.textOnly[column] && own.kind == cellWord:
		why = "is not a number, and the column starts with none; text cannot be a feature or a target"
	case own.kind == cellAmbiguous:
		why = "could have a decimal comma or separated thousands, and no other cell tells; give --decimal comma or --decimal point"
	case own.mark != 0:
		why = "has another decimal mark than the file's other numbers; correct it, or give --decimal"
	}
	return fmt.Errorf("%s, column %q: %s %s", place, name, excerpt(string(cell)), why)
}
