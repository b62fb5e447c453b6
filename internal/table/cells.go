package table

import (
	"bytes"
	"fmt"
	"math"
)

// spelling is how a column writes the values that are wanted as numbers. A column
// keeps to one, so that a date among numbers is an error and not 1.7 billion.
type spelling int8

const (
	undecided spelling = iota
	asNumber
	asTime
	asTruth
)

func spellingOf(cell []byte) spelling {
	if _, ok := parseTime(cell); ok {
		return asTime
	} else if _, ok := parseTruth(cell); ok {
		return asTruth
	}
	return asNumber
}

// cellReader turns the text cells of one file into numbers.
type cellReader struct {
	decimals
	respelling
	spellings []spelling // of each column
	// wordy has the columns whose first rows hold no number at all.
	wordy map[int]bool
}

// number returns a cell's value, which is NaN unless its kind is cellNumber.
func (r *cellReader) number(column int, cell []byte) (float64, cellKind) {
	if cell = r.apply(cell); r.spellings[column] == asNumber {
		if r.plain() {
			if value, kind := parseNumber(cell); kind != cellWord {
				return value, kind
			}
		}
		return r.parse(cell)
	}
	cell = bytes.TrimSpace(cell)
	value, ok := parseTime(cell)
	if r.spellings[column] == asTruth {
		value, ok = parseTruth(cell)
	}
	switch {
	case ok && r.spellings[column] != undecided:
		return value, cellNumber
	case readingOf(cell).kind == cellMissing:
		return math.NaN(), cellMissing
	case r.spellings[column] == undecided:
		r.spellings[column] = spellingOf(cell)
		return r.number(column, cell)
	}
	return math.NaN(), cellWord
}

// fault explains why number refused a cell.
func (r *cellReader) fault(place string, column int, name string, cell []byte) error {
	why := "is not a number; correct it, or if it means a missing value, give it to --missing"
	switch own := readingOf(cell); {
	case swappableDate.Match(bytes.TrimSpace(cell)) && r.dates == "":
		why = "is a date whose day and month could be swapped; give --dates dmy or --dates mdy, or write it as 2024-01-31"
	case swappableDate.Match(bytes.TrimSpace(cell)):
		why = "is not a date in the order " + r.dates + " with a four-digit year and a 24-hour clock, in a column of such dates"
	case r.spellings[column] == asTime:
		why = "is not a date like the column's others; write it as 2024-01-31 or 2024-01-31T14:30:00"
	case r.spellings[column] == asTruth:
		why = "is not true or false like the column's others; correct it"
	case r.wordy[column] && own.kind == cellWord:
		why = "is not a number, and the column starts with none; text cannot be a feature or a target"
	case own.kind == cellAmbiguous:
		why = "could have a decimal comma or separated thousands, and no other cell tells; give --decimal comma or --decimal point"
	case own.mark != 0:
		why = "has another decimal mark than the file's other numbers; correct it, or give --decimal"
	}
	return fmt.Errorf("%s, column %q: %s %s", place, name, excerpt(string(cell)), why)
}
