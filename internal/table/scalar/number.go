// Package scalar reads one cell of text as a number, a flag, a date or a gap. Files and messages share it.
package scalar

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math"
	"math/bits"
	"regexp"
	"strconv"
)

// Kind is what a text cell holds.
type Kind int

// The kinds. Those from Word on cannot be used as a number.
const (
	Number Kind = iota
	Missing
	Word
	// Ambiguous is a number such as 1,234, in a file that does not show its decimal mark.
	Ambiguous
)

// eachByte times a byte repeats it through a word, to work on eight at once.
const eachByte = 0x0101010101010101

var powersOfTen = [...]uint64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19}

// ParseNumber returns the nearest float64, or NaN if the cell is not a number.
// Plain decimals that fit in 64 bits skip strconv, which takes twice as long.
func ParseNumber(cell []byte) (float64, Kind) {
	negative := 0 // as a number, since a branch on the sign would often be mispredicted
	if len(cell) == 0 {
		return parseAnyNumber(cell)
	} else if cell[0] == '-' {
		negative = 1
	}
	rest := cell[negative:]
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
		whole = 0 // the zero in 0.5 is not a significant digit
	}
	valid := len(rest) == 0
	if !valid && rest[0] == '.' {
		decimals = len(rest) - 1
		mantissa, valid = takeDigits(mantissa, cell, decimals)
	}
	if !valid || whole+decimals >= len(powersOfTen) {
		return parseAnyNumber(cell)
	}
	var size float64
	if whole+decimals > 15 && mantissa > 0 { // it may not be exact as a float64
		if size, valid = nearestQuotient(mantissa, decimals); !valid {
			return parseAnyNumber(cell)
		}
	} else {
		size = float64(int64(mantissa)) / float64(powersOfTen[decimals])
	}
	return math.Float64frombits(math.Float64bits(size) | uint64(negative)<<63), Number
}

// takeDigits appends the last count bytes of a cell to n, and reports whether they are digits.
func takeDigits(n uint64, cell []byte, count int) (uint64, bool) {
	text, others := cell[len(cell)-count:], uint64(0)
	if len(cell) < 8 {
		for _, c := range text {
			n, others = n*10+uint64(c-'0'), max(others, uint64(c-'0'))
		}
		return n, others <= 9
	}
	valueOf := func(word uint64) uint64 {
		others |= word | (word + 6*eachByte)
		word = (word*10 + word>>8) & 0x00ff00ff00ff00ff
		word = (word*100 + word>>16) & 0x0000ffff0000ffff
		return (word*10000 + word>>32) & 0xffffffff
	}
	for ; len(text) >= 8; text = text[8:] {
		n = n*1e8 + valueOf(binary.LittleEndian.Uint64(text)^'0'*eachByte)
	}
	// The cell's last eight bytes hold the rest, with no branch on its length.
	last := (binary.LittleEndian.Uint64(cell[len(cell)-8:]) ^ '0'*eachByte) &^ (math.MaxUint64 >> (8 * uint(len(text))))
	n = n*powersOfTen[len(text)] + valueOf(last)
	return n, others&(0xf0*eachByte) == 0
}

// inverse is the leading 64 bits of one over a power of ten, and the exponent of the last of them.
type inverse struct {
	bits  uint64
	place int
}

var inverses = func() (all [len(powersOfTen)]inverse) {
	for i, power := range powersOfTen {
		shift := bits.LeadingZeros64(power)
		all[i].bits, _ = bits.Div64(math.MaxInt64, math.MaxUint64, power<<shift)
		all[i].place = shift - 127
	}
	return all
}()

// nearestQuotient returns n over a power of ten, as Eisel and Lemire do. n is not 0.
// It reports false for the one in 170 whose rounding the leading bits leave in doubt.
func nearestQuotient(n uint64, decimals int) (float64, bool) {
	shift, inverse := bits.LeadingZeros64(n), inverses[decimals]
	leading, _ := bits.Mul64(n<<(shift&63), inverse.bits) // which falls short by less than 2
	scale := math.Float64frombits(uint64(1023+65+inverse.place-shift) << 52)
	return float64(int64(leading>>1|1)) * scale, (leading+2)&0x1ff > 2
}

func parseAnyNumber(cell []byte) (float64, Kind) {
	cell = bytes.TrimSpace(cell)
	switch string(cell) {
	case "", "NA", "na", "N/A", "n/a", "#N/A", "<NA>", "NaN", "-nan", "NaT", "null", "Null", "NULL", "None",
		"#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!", "#SPILL!", "#CALC!":
		return math.NaN(), Missing
	}
	if len(cell) > 2 && cell[0] == '\'' && (cell[1] == '-' || cell[1] == '+') { // guarded, lest a spreadsheet run it
		cell = cell[1:]
	}
	if digits, typographic := bytes.CutPrefix(cell, []byte("−")); typographic {
		cell = append([]byte{'-'}, digits...)
	}
	// Go's own spellings, 1_000 and 0x1p4, are labels in a table.
	if bytes.IndexByte(cell, '_') >= 0 || bytes.IndexByte(cell, 'p') >= 0 || bytes.IndexByte(cell, 'P') >= 0 {
		return math.NaN(), Word
	}
	value, err := strconv.ParseFloat(string(cell), 64)
	switch {
	case err != nil && !errors.Is(err, strconv.ErrRange):
		return math.NaN(), Word
	case math.IsNaN(value):
		return value, Missing
	}
	return value, Number
}

// grouped matches a number with separated thousands, for each decimal mark.
var grouped = map[byte]*regexp.Regexp{
	'.': regexp.MustCompile(`^(?:'?[-+−])?[1-9]\d{0,2}(?:(?:,\d{3})+|(?:[\p{Zs}'’]\d{3})+)(?:\.\d+)?$`),
	',': regexp.MustCompile(`^(?:'?[-+−])?[1-9]\d{0,2}(?:(?:\.\d{3})+|(?:[\p{Zs}'’]\d{3})+)(?:,\d+)?$`),
}

// ParseMarked reads a number that has the given decimal mark, and may have separated thousands.
func ParseMarked(cell []byte, mark byte) (float64, Kind) {
	var room [40]byte
	plain := cell
	if mark == ',' {
		plain = append(room[:0], cell...)
		for i, c := range plain {
			if c == '.' {
				plain[i] = ','
			} else if c == ',' && i+1 < len(plain) {
				plain[i] = '.'
			}
		}
	}
	if value, kind := ParseNumber(plain); kind != Word {
		return value, kind
	}
	cell = bytes.TrimSpace(cell)
	if !grouped[mark].Match(cell) {
		return math.NaN(), Word
	}
	return ParseNumber(bytes.Map(func(r rune) rune {
		switch {
		case r == rune(mark):
			return '.'
		case r >= '0' && r <= '9', r == '-', r == '−':
			return r
		}
		return -1
	}, cell))
}

// Parsed is a cell parsed without knowing the file's decimal mark.
type Parsed struct {
	Value float64 // if ambiguous, with a decimal point
	Kind  Kind
	Mark  byte // the decimal mark that the cell needs, if any
}

// Parse tries both decimal marks.
func Parse(cell []byte) Parsed {
	value, kind := ParseMarked(cell, '.')
	if bytes.IndexByte(cell, '.') < 0 && bytes.IndexByte(cell, ',') < 0 {
		return Parsed{Value: value, Kind: kind}
	}
	switch other, otherKind := ParseMarked(cell, ','); {
	case kind == Number && otherKind == Number:
		return Parsed{Value: value, Kind: Ambiguous}
	case kind == Number:
		return Parsed{value, kind, '.'}
	case otherKind == Number && bytes.Count(cell, []byte{'.'}) != 3: // not an IP address
		return Parsed{other, otherKind, ','}
	}
	return Parsed{Value: value, Kind: kind}
}

// ParseBool returns false as 0 and true as 1.
func ParseBool(cell []byte) (float64, bool) {
	if bytes.EqualFold(cell, []byte("true")) {
		return 1, true
	}
	return 0, bytes.EqualFold(cell, []byte("false"))
}
