package table

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"strconv"
)

// cellKind is what a text cell holds.
type cellKind int

const (
	cellNumber cellKind = iota
	cellMissing
	cellWord
)

var powersOfTen = [...]float64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19}

// parseNumber returns the nearest float64, or NaN if the cell is not a number.
func parseNumber(cell []byte) (float64, cellKind) {
	digits, sign := cell, 1.0
	if len(digits) > 0 && digits[0] == '-' {
		digits, sign = digits[1:], -1
	}
	if len(digits) == 0 || len(digits) >= len(powersOfTen) {
		return parseAnyNumber(cell)
	}
	var mantissa uint64
	point := -1
	for i, c := range digits {
		switch {
		case c-'0' <= 9:
			mantissa = mantissa*10 + uint64(c-'0')
		case c == '.' && point < 0 && len(digits) > 1:
			point = i
		default:
			return parseAnyNumber(cell)
		}
	}
	if mantissa > 1<<53 {
		return parseAnyNumber(cell)
	}
	// Both operands are exact, so the one division rounds correctly.
	value := sign * float64(int64(mantissa))
	if point >= 0 {
		value /= powersOfTen[len(digits)-1-point]
	}
	return value, cellNumber
}

func parseAnyNumber(cell []byte) (float64, cellKind) {
	cell = bytes.TrimSpace(cell)
	switch string(cell) {
	case "", "NA", "NaN", "nan", "NAN", "-nan", "null", "NULL", "#N/A":
		return math.NaN(), cellMissing
	}
	// Go's own spellings, 1_000 and 0x1p4, are labels in a table.
	if bytes.IndexByte(cell, '_') >= 0 || bytes.IndexByte(cell, 'p') >= 0 || bytes.IndexByte(cell, 'P') >= 0 {
		return math.NaN(), cellWord
	}
	value, err := strconv.ParseFloat(string(cell), 64)
	switch {
	case err != nil && !errors.Is(err, strconv.ErrRange):
		return math.NaN(), cellWord
	case math.IsNaN(value):
		return value, cellMissing
	}
	return value, cellNumber
}

func wordError(place, column string, cell []byte) error {
	return fmt.Errorf("%s, column %q: %s is not a number; correct it, or leave the cell empty if it is missing", place, column, excerpt(string(cell)))
}
