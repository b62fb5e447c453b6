package table

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math"
	"math/bits"
	"strconv"
)

// cellKind is what a text cell holds.
type cellKind int

const (
	cellNumber cellKind = iota
	cellMissing
	cellWord
	// cellAmbiguous is a number such as 1,234, in a file that does not show its decimal mark.
	cellAmbiguous
)

// eachByte times a byte repeats it through a word, to work on eight at once.
const eachByte = 0x0101010101010101

var powersOfTen = [...]uint64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19}

// parseNumber returns the nearest float64, or NaN if the cell is not a number.
// Plain decimals that fit in 64 bits skip strconv, which takes twice as long.
func parseNumber(cell []byte) (float64, cellKind) {
	rest, sign := cell, 1.0
	if len(rest) > 0 && rest[0] == '-' {
		rest, sign = rest[1:], -1
	}
	var mantissa uint64
	whole, decimals := 0, 0
	for ; whole < len(rest) && rest[whole]-'0' <= 9; whole++ {
		mantissa = mantissa*10 + uint64(rest[whole]-'0')
	}
	if whole == 0 {
		return parseAnyNumber(cell)
	}
	rest = rest[whole:]
	if whole == 1 && mantissa == 0 {
		whole = 0 // the zero in 0.5 takes no room
	}
	if len(rest) > 0 && rest[0] == '.' {
		decimals = len(rest) - 1
		mantissa, rest = takeDigits(mantissa, rest[1:])
	}
	if len(rest) > 0 || whole+decimals >= len(powersOfTen) {
		return parseAnyNumber(cell)
	}
	return sign * nearestQuotient(mantissa, powersOfTen[decimals]), cellNumber
}

// takeDigits appends the leading digits of text to n, and returns the rest.
func takeDigits(n uint64, text []byte) (uint64, []byte) {
	for ; len(text) >= 8; text = text[8:] {
		word := binary.LittleEndian.Uint64(text) ^ '0'*eachByte
		if (word|(word+6*eachByte))&(0xf0*eachByte) != 0 {
			break
		}
		word = (word*10 + word>>8) & 0x00ff00ff00ff00ff
		word = (word*100 + word>>16) & 0x0000ffff0000ffff
		n = n*1e8 + (word*10000+word>>32)&0xffffffff
	}
	for ; len(text) > 0 && text[0]-'0' <= 9; text = text[1:] {
		n = n*10 + uint64(text[0]-'0')
	}
	return n, text
}

// nearestQuotient returns n/d correctly rounded. d must be exact as a float64.
func nearestQuotient(n, d uint64) float64 {
	if n <= 1<<53 {
		return float64(int64(n)) / float64(d)
	}
	// Take 62 or 63 bits of the quotient. Its last bit records a remainder, so
	// that the conversion sees a tie only where there is one.
	nShift, dShift := bits.LeadingZeros64(n), bits.LeadingZeros64(d)
	n, d = n<<nShift, d<<dShift
	quotient, remainder := bits.Div64(n>>2, n<<62, d)
	scale := math.Float64frombits(uint64(1023-62+dShift-nShift) << 52)
	return float64(int64(quotient|min(remainder, 1))) * scale
}

func parseAnyNumber(cell []byte) (float64, cellKind) {
	cell = bytes.TrimSpace(cell)
	switch string(cell) {
	case "", "NA", "na", "N/A", "n/a", "#N/A", "<NA>", "NaN", "-nan", "NaT", "null", "Null", "NULL", "None":
		return math.NaN(), cellMissing
	}
	if digits, typographic := bytes.CutPrefix(cell, []byte("−")); typographic {
		cell = append([]byte{'-'}, digits...)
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
