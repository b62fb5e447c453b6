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
	cell = bytes.TrimSpace(cell)
	if !grouped[mark].Match(cell) {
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

// parsedCell is a cell parsed without knowing the file's decimal mark.
type parsedCell struct {
	value float64 // if ambiguous, with a decimal point
	kind  cellKind
	mark  byte // the decimal mark that the cell needs, if any
}

func parseCell(cell []byte) parsedCell {
	value, kind := parseMarked(cell, '.')
	if bytes.IndexByte(cell, '.') < 0 && bytes.IndexByte(cell, ',') < 0 {
		return parsedCell{value: value, kind: kind}
	}
	switch other, otherKind := parseMarked(cell, ','); {
	case kind == cellNumber && otherKind == cellNumber:
		return parsedCell{value: value, kind: cellAmbiguous}
	case kind == cellNumber:
		return parsedCell{value, kind, '.'}
	case otherKind == cellNumber && bytes.Count(cell, []byte{'.'}) != 3: // not an IP address
		return parsedCell{other, otherKind, ','}
	}
	return parsedCell{value: value, kind: kind}
}

// decimals parses a file's numbers, and infers its decimal mark from them.
type decimals struct {
	mark byte // 0 until a cell shows it
	// assumePoint is set once a number like 1.234 is read with a point though no cell shows the mark.
	assumePoint bool
	// search scans the file for a cell that shows the mark, and returns 0 if none does. It may be nil.
	search func() byte
	// notify is called with ',' for a decimal comma, and with 0 for an assumed point. It may be nil.
	notify func(mark byte)
}

// plain reports whether parseNumber's result is final, because the mark is a point.
func (d *decimals) plain() bool { return d.mark == '.' || d.assumePoint }

func (d *decimals) parse(cell []byte) (float64, cellKind) {
	if d.mark != 0 {
		return parseMarked(cell, d.mark)
	}
	r := parseCell(cell)
	switch {
	case r.mark == ',' && d.assumePoint:
		return math.NaN(), cellWord
	case r.kind != cellAmbiguous:
		d.setMark(r.mark)
		return r.value, r.kind
	case d.search != nil:
		if mark := d.search(); mark == '.' || !d.assumePoint {
			d.setMark(mark)
		}
		d.search = nil
		return d.parse(cell)
	case bytes.IndexByte(cell, ',') >= 0:
		return math.NaN(), cellAmbiguous
	case !d.assumePoint && d.notify != nil:
		d.notify(0)
	}
	d.assumePoint = true
	return r.value, cellNumber
}

func (d *decimals) setMark(mark byte) {
	d.mark = mark
	if mark == ',' && d.notify != nil {
		d.notify(mark)
	}
}
