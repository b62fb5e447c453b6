package scalar

import (
	"bytes"
	"math"
	"slices"

	"github.com/kernflow/kernflow/internal/base/words"
	"github.com/kernflow/kernflow/internal/table/timestamp"
)

// Rules are what a user or a model says about the meaning of cells. The zero value has the defaults.
type Rules struct {
	// Dates is a way for [ISODate]. Unit is one that Number accepts.
	Dates, Unit string
	// Outcome, if not nil, reads the two words of a yes/no target.
	Outcome             func(text string) (float64, bool)
	missing, notMissing []string
	codes               []float64
	decimal             byte
}

// NewRules takes further words and numbers that mean a gap, usual ones such as NA that are a level instead,
// the order of dates, and the decimal mark or 0.
func NewRules(missing, notMissing []string, dates string, decimal byte) Rules {
	r := Rules{Dates: dates, missing: missing, notMissing: notMissing, decimal: decimal}
	for _, word := range missing {
		if value, kind := ParseNumber([]byte(word)); kind == Number {
			r.codes = append(r.codes, value)
		}
	}
	return r
}

// Codes returns the numbers that mean a gap. They match by value, so -999 also matches -999.0.
func (r Rules) Codes() []float64 { return r.codes }

// Rewrite empties a cell that is listed as missing, and spells a date as ISO 8601. It comes before parsing.
func (r *Rules) Rewrite(cell []byte) []byte {
	if !r.Rewrites() {
		return cell
	}
	return r.rewrite(cell)
}

// Rewrites reports whether Rewrite can change a cell.
func (r *Rules) Rewrites() bool { return len(r.missing) > 0 || r.Dates != "" }

func (r *Rules) rewrite(cell []byte) []byte {
	if slices.Contains(r.missing, string(bytes.TrimSpace(cell))) {
		return nil
	}
	return ISODate(cell, r.Dates)
}

// IsGap is [IsGapSign], but for the signs that are listed as not missing.
func (r *Rules) IsGap(cell []byte) bool {
	return IsGapSign(cell) && !slices.Contains(r.notMissing, string(bytes.TrimSpace(cell)))
}

// IsMissingLevel reports whether a category's or a label's text is a gap.
func (r *Rules) IsMissingLevel(cell []byte) bool {
	cell = bytes.TrimSpace(cell)
	if r.codes != nil {
		if value, kind := ParseNumber(cell); kind == Number {
			return slices.Contains(r.codes, value)
		}
	}
	return slices.Contains(r.missing, string(cell)) || words.IsMissing(string(cell)) && !slices.Contains(r.notMissing, string(cell))
}

// Number reads a cell that has no column to be compared with, as in a message. A flag is 0 or 1, a date
// is seconds since 1970, and a gap is NaN. For anything else, ok is false and x is NaN.
func (r *Rules) Number(text string) (x float64, ok bool) {
	if r.Outcome != nil {
		if x, ok := r.Outcome(text); ok {
			return x, true
		}
	}
	cell := r.Rewrite([]byte(text))
	x, kind := ParseNumber(cell)
	if ok = kind != Word; !ok {
		x, ok = r.formatted(bytes.TrimSpace(cell))
	}
	if !ok || slices.Contains(r.codes, x) {
		return math.NaN(), ok
	}
	return x, true
}

// formatted reads a flag, a date, or a number with a unit, a comma or separated thousands.
func (r *Rules) formatted(cell []byte) (float64, bool) {
	if x, ok := ParseBool(cell); ok {
		return x, true
	} else if x, ok := timestamp.Parse(cell); ok {
		return x, true
	} else if r.IsGap(cell) {
		return math.NaN(), true
	} else if number, unit, ok := CutUnit(cell); ok && (unit == r.Unit || unit == "") {
		cell = number
		if own := Parse(cell); own.Kind == Number && own.Mark != ',' {
			return own.Value, true
		}
	}
	if r.decimal != 0 {
		x, kind := ParseMarked(cell, r.decimal)
		return x, kind == Number
	}
	// JSON's own mark is the point, so a decimal comma is never guessed.
	parsed := Parse(cell)
	return parsed.Value, parsed.Kind == Number && parsed.Mark != ',' || parsed.Kind == Ambiguous && bytes.IndexByte(cell, ',') < 0
}
