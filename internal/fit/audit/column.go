package audit

import (
	"math"
	"regexp"
	"slices"
	"strconv"
)

const (
	// A tail holds tailValues distinct values, of which at most maxStrays can be cut off from the rest.
	tailValues, maxStrays = 16, 4
	// With fewer than richValues, the rest of a column says too little about what is usual.
	richValues = 8

	// Distances from the rest of a column are in units of the rest's range. Unlike a deviation or a quartile,
	// the range grows with a skewed column's own tail, and does not vanish where most values are 0.
	farOff, wild, wildInLongTail = 3, 20, 100
)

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

// column is what a survey keeps of a column: its two ends. The values in low are negated.
type column struct {
	name      string
	high, low tail
}

// add takes a value, and widens the quiet range, in which no value can matter to either tail.
func (c *column) add(v float64, row int, quiet *[2]float64) {
	if v < quiet[0] {
		quiet[0] = min(quiet[0], -c.low.take(-v, row, -1))
	}
	if v > quiet[1] {
		quiet[1] = max(quiet[1], c.high.take(v, row, 1))
	}
}

// stray is a value that lies apart from the rest of its column.
type stray struct {
	extreme
	column string
	// from and to are the ends of the rest.
	from, to float64
	// A code seems to stand for a missing value.
	code bool
	// wildness is the distance, in units of that at which one value shows a bad row.
	wildness float64
}

// strays cuts as many values off the two ends as lie apart from what then remains. Both ends are cut
// together, as -9999 and 9999 would hide each other.
func (c *column) strays() (most []stray) {
	distinct := len(c.high)
	for _, low := range c.low {
		if !slices.ContainsFunc(c.high, func(high extreme) bool { return high.value == -low.value }) {
			distinct++
		}
	}
	for above := range min(maxStrays+1, len(c.high)) {
		for below := range min(maxStrays+1, len(c.low)) {
			rest := distinct - above - below
			if rest < 2 || above+below <= len(most) {
				continue
			}
			from, to := -c.low[below].value, c.high[above].value
			if from >= to {
				continue
			}
			if found := append(c.cut(c.high, above, 1, from, to, rest), c.cut(c.low, below, -1, from, to, rest)...); len(found) == above+below {
				most = found
			}
		}
	}
	return most
}

// cut returns the first count values of a tail, or none unless all are strays. sign undoes the tail's negation.
func (c *column) cut(t tail, count int, sign, from, to float64, rest int) (strays []stray) {
	edge, rich := t[count].value, rest >= richValues
	// nearby is the share of the rest's range that its outermost values span.
	nearby := (edge - t[min(count+richValues-1, len(t)-1)].value) / (to - from)
	for _, e := range slices.Backward(t[:count]) {
		distance := (e.value - edge) / (to - from)
		if distance < 0.1 {
			return nil
		}
		e.value *= sign
		s := stray{extreme: e, column: c.name, from: from, to: to}
		switch usual := isUsualCode(e.value); {
		case usual && e.count == 1:
			s.code = rich && distance >= wild
		case usual:
			// A negative code in a column that is otherwise never negative needs only a clear gap.
			s.code = distance >= farOff || rich && distance > 2*nearby && (e.value < 0 && from >= 0 || distance >= 0.5 && math.Abs(e.value) >= 99)
		default:
			// Many a column is 0 when there is nothing to measure, and a share stops at 1.
			s.code = rich && distance >= farOff && e.count > 2 && e.value != 0 && e.value != 1
		}
		s.code = s.code && (e.count > 1 || math.Abs(e.value) >= 99)
		if !s.code && !(rich && distance >= farOff) {
			return nil
		}
		if s.wildness = distance / wild; nearby >= 0.75 {
			s.wildness = distance / wildInLongTail
		}
		strays = append(strays, s)
	}
	return strays
}

// usualCode matches nines, the ends of the integer types, and negative round numbers.
var usualCode = regexp.MustCompile(`^(-?(99+[789]?(\.9+)?|3276[78]|214748364[78])|255|65535|4294967295|-[1-9]0*)$`)

func isUsualCode(v float64) bool { return usualCode.MatchString(strconv.FormatFloat(v, 'f', -1, 64)) }

// counts reports whether the column seems to number the rows, in any order. Of all rows, it has seen some.
func (c *column) counts(seen, all int) bool {
	const leastRows = 20
	if seen < leastRows || min(len(c.high), len(c.low)) < tailValues {
		return false
	}
	for _, e := range slices.Concat(c.high, c.low) {
		if e.count > 1 || e.value != math.Trunc(e.value) {
			return false
		}
	}
	// Some rows may have been deleted since they were numbered, and gaps make a column's ends sparse.
	dense := func(t tail) bool { return (t[0].value-t[tailValues-1].value)*float64(seen) < 2*tailValues*float64(all) }
	numbers := c.high[0].value + c.low[0].value + 1
	return numbers >= 0.9*float64(seen) && numbers <= 1.25*float64(all) && dense(c.high) && dense(c.low)
}

var axisName = regexp.MustCompile(`^[tx]$|(?i)time|date|(^|[^a-z])(t|year|yr|quarter|month|week|day|hour|min|minute|sec|second|ms|period|step|cycle|epoch|age|trend)s?($|[^a-z])`)

// isTime reports whether a counting column has the name of an axis, or holds years or seconds since 1970.
func (c *column) isTime() bool {
	first, last := -c.low[0].value, c.high[0].value
	return axisName.MatchString(c.name) || first >= 1500 && last <= 2200 || first >= 1e9 && last < 3e9
}
