package table

import (
	"bytes"
	"math"
	"regexp"
)

// grouped matches a number with separated thousands, for each decimal mark.
var grouped = map[byte]*regexp.Regexp{
	'.': regexp.MustCompile(`^[-+−]?[1-9]\d{0,2}(?:(?:,\d{3})+|(?:[\p{Zs}'’]\d{3})+)(?:\.\d+)?$`),
	',': regexp.MustCompile(`^[-+−]?[1-9]\d{0,2}(?:(?:\.\d{3})+|(?:[\p{Zs}'’]\d{3})+)(?:,\d+)?$`),
}

// parseMarked reads a number that has the given decimal mark, and may have separated thousands.
func parseMarked(cell []byte, mark byte) (float64, cellKind) {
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
	if value, kind := parseNumber(plain); kind != cellWord {
		return value, kind
	}
	if cell = bytes.TrimSpace(cell); !grouped[mark].Match(cell) {
		return math.NaN(), cellWord
	}
	return parseNumber(bytes.Map(func(r rune) rune {
		switch {
		case r == rune(mark):
			return '.'
		case r >= '0' && r <= '9', r == '-', r == '−':
			return r
		}
		return -1
	}, cell))
}

// reading is what a cell says by itself, before the file's decimal mark is known.
type reading struct {
	value float64 // if ambiguous, with a decimal point
	kind  cellKind
	mark  byte // the only one under which the cell is a number, if any
}

func readingOf(cell []byte) reading {
	value, kind := parseMarked(cell, '.')
	if bytes.IndexByte(cell, '.') < 0 && bytes.IndexByte(cell, ',') < 0 {
		return reading{value: value, kind: kind}
	}
	switch other, otherKind := parseMarked(cell, ','); {
	case kind == cellNumber && otherKind == cellNumber:
		return reading{value: value, kind: cellAmbiguous}
	case kind == cellNumber:
		return reading{value, kind, '.'}
	case otherKind == cellNumber && bytes.Count(cell, []byte{'.'}) != 3: // not an IP address
		return reading{other, otherKind, ','}
	}
	return reading{value: value, kind: kind}
}

// decimals reads a file's numbers, and learns its decimal mark on the way.
type decimals struct {
	mark byte // 0 until a cell shows it
	// presumed says that 1.234 has been read with a decimal point, for want of evidence.
	presumed bool
	// search returns the first mark that any cell of the file shows, or 0. It is nil if there is no looking.
	search func() byte
	// announce hears of a decimal comma, and of a presumed point as 0. It may be nil.
	announce func(mark byte)
}

// plain says whether a cell that parseNumber accepts needs no second thought.
func (d *decimals) plain() bool { return d.mark == '.' || d.presumed }

func (d *decimals) parse(cell []byte) (float64, cellKind) {
	if d.mark != 0 {
		return parseMarked(cell, d.mark)
	}
	r := readingOf(cell)
	switch {
	case r.mark == ',' && d.presumed:
		return math.NaN(), cellWord
	case r.kind != cellAmbiguous:
		d.settle(r.mark)
		return r.value, r.kind
	case d.search != nil:
		if mark := d.search(); mark == '.' || !d.presumed {
			d.settle(mark)
		}
		d.search = nil
		return d.parse(cell)
	case bytes.IndexByte(cell, ',') >= 0:
		return math.NaN(), cellAmbiguous
	case !d.presumed && d.announce != nil:
		d.announce(0)
	}
	d.presumed = true
	return r.value, cellNumber
}

func (d *decimals) settle(mark byte) {
	if d.mark = mark; mark == ',' && d.announce != nil {
		d.announce(mark)
	}
}
