package kinds

import (
	"math"
	"slices"
)

// A tail holds tailValues distinct values.
const tailValues = 16

// extreme is a value near one end of a column, how many rows have it, and the first of them.
type extreme struct {
	value      float64
	count, row int
}

// tail has the greatest distinct values, greatest first.
type tail []extreme

// add returns the value's place in the tail.
func (t *tail) add(value float64, row int) int {
	list := *t
	at := len(list)
	for at > 0 && list[at-1].value <= value {
		at--
	}
	if at < len(list) && list[at].value == value {
		e := &list[at]
		e.count, e.row = e.count+1, min(e.row, row)
	} else if at < tailValues {
		if len(list) < tailValues {
			list = append(slices.Grow(list, tailValues-len(list)), extreme{})
			*t = list
		}
		copy(list[at+1:], list[at:])
		list[at] = extreme{value, 1, row}
	}
	return at
}

// isPlain reports whether the value at a place is common, and is 0 or a flag or grade beside the next.
// Neither it nor a value further in can then be a stray. sign undoes the tail's negation.
func (t tail) isPlain(at int, sign float64) bool {
	const common = 256
	if at >= len(t) || t[at].count < common {
		return false
	}
	v := sign * t[at].value
	return v == 0 || v > 0 && v < 99 && at+1 < len(t) && t[at].value-t[at+1].value == 1
}

// take adds a value, and returns one up to which no other can matter.
func (t *tail) take(value float64, row int, sign float64) float64 {
	if t.isPlain(t.add(value, row), sign) {
		return value
	} else if len(*t) < tailValues {
		return math.Inf(-1)
	}
	return (*t)[tailValues-1].value // the innermost value is no stray, so its count may fall short
}

// amounts is what a survey keeps of a column of numbers: its two ends. The values in low are negated.
type amounts struct {
	name      string
	high, low tail
	// No value from quietFrom to quietTo can matter to either tail. Nearly all lie there, and cost two comparisons.
	quietFrom, quietTo float64
	// missing counts all gaps, and gaps those in the rows that have any target.
	missing, gaps int
}

func newAmounts(name string) *amounts {
	return &amounts{name: name, quietFrom: math.Inf(1), quietTo: math.Inf(-1)}
}

// addAll takes the values that follow some rows. target may be nil.
func (a *amounts) addAll(values []float64, rows int, target []float64) {
	// The last rows come first, or each row of a sorted column would be a new extreme.
	last := max(len(values)-4*tailValues, 0)
	for _, part := range [][2]int{{last, len(values)}, {0, last}} {
		for i := part[0]; i < part[1]; i++ {
			if v := values[i]; v >= a.quietFrom && v <= a.quietTo || a.add(v, rows+i+1) {
				continue
			} else if a.missing++; target == nil || !math.IsNaN(target[i]) {
				a.gaps++
			}
		}
	}
}

// add takes a value, and reports whether it is a number.
func (a *amounts) add(v float64, row int) bool {
	if !(math.Abs(v) <= math.MaxFloat64) {
		return false
	}
	if v < a.quietFrom {
		a.quietFrom = min(a.quietFrom, -a.low.take(-v, row, -1))
	}
	if v > a.quietTo {
		a.quietTo = max(a.quietTo, a.high.take(v, row, 1))
	}
	return true
}
