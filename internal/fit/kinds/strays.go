package kinds

import (
	"cmp"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"

	"github.com/kernflow/kernflow/internal/base/feedback"
	"github.com/kernflow/kernflow/internal/base/words"
	"github.com/kernflow/kernflow/internal/model"
	"github.com/kernflow/kernflow/internal/model/column"
)

const (
	// At most maxStrays values are cut off each end of a column.
	maxStrays = 4
	// With fewer than richValues, the rest of a column says too little about what is usual.
	richValues = 8

	// Distances from the rest of a column are in units of the rest's range. Unlike a deviation or a quartile,
	// the range grows with a skewed column's own tail, and does not vanish where most values are 0.
	farOff, wild, wildInLongTail = 3, 20, 100
)

var (
	// sureCode matches what hardly anything measures: long runs of nines, the ends of the number types, and the fills of NetCDF and instruments.
	sureCode = regexp.MustCompile(`^(-999+(\.9+|\.25)?|9999+(\.9+)?|-?(3276[78]|214748364[78])|65535|4294967295|-?(3\.40282\d*e\+38|9\.9692\d*e\+36|9\.91?e\+37|1e\+[23]0))$`)
	// usualCode matches what is a code only if it lies well apart: short runs of nines, and negative round numbers.
	usualCode = regexp.MustCompile(`^(-?(99+[789]?(\.9+)?|7777+|8888+)|255|-[1-9]0*)$`)
)

// mayBeCode reports whether either pattern matches a value.
func mayBeCode(v float64) bool {
	if math.Abs(v) < 99 && (v > -1 || v != math.Trunc(v)) {
		return false
	}
	text := number(v)
	return sureCode.MatchString(text) || usualCode.MatchString(text)
}

// number writes v as a user would, also if it was stored in 32 bits.
func number(v float64) string {
	bits := 64
	if float64(float32(v)) == v && v != math.Trunc(v) {
		bits = 32
	}
	if size := math.Abs(v); size == 0 || size >= 1e-4 && size < 1e15 {
		return strconv.FormatFloat(v, 'f', -1, bits)
	}
	return strconv.FormatFloat(v, 'g', -1, bits)
}

// stray is a value that lies apart from the rest of its column.
type stray struct {
	extreme
	column string
	// from and to are the ends of the rest.
	from, to float64
	// A code stands for a missing value.
	code bool
	// wildness is the distance, in units of that at which one value shows a bad row.
	wildness float64
}

// findStrays looks twice, as a code that is plain in one column needs less to be believed in the next.
func (s *Survey) findStrays() (found []stray) {
	known := map[float64]bool{}
	for range 2 {
		found = nil
		for _, name := range append(s.spec.Inputs(), s.spec.Target) {
			if a := s.numbers[name]; a != nil {
				found = append(found, a.strays(known)...)
			}
		}
		for _, f := range found {
			if f.code && math.Abs(f.value) >= 99 {
				known[f.value] = true
			}
		}
		if len(known) == 0 {
			break
		}
	}
	// The user may have said that a code is a value.
	return slices.DeleteFunc(found, func(f stray) bool {
		return slices.ContainsFunc(s.spec.Rules.NotMissing, func(word string) bool {
			v, err := strconv.ParseFloat(word, 64)
			return err == nil && number(v) == number(f.value)
		})
	})
}

// codeRules also counts the codes among their columns' gaps.
func (s *Survey) codeRules(found []stray) column.Rules {
	rules := column.Rules{Columns: map[string]column.Rule{}}
	for _, f := range found {
		if f.code {
			rules.Columns[f.column] = column.Rule{Missing: append(rules.Columns[f.column].Missing, number(f.value))}
			s.numbers[f.column].gaps += f.count * s.usable / max(s.rows, 1)
		}
	}
	return rules
}

// strays cuts as many values off the two ends as lie apart from what then remains. Both ends are cut
// together, as -9999 and 9999 would hide each other.
func (a *amounts) strays(known map[float64]bool) (most []stray) {
	distinct := len(a.high)
	for _, low := range a.low {
		if !slices.ContainsFunc(a.high, func(high extreme) bool { return high.value == -low.value }) {
			distinct++
		}
	}
	for above := range min(maxStrays+1, len(a.high)) {
		for below := range min(maxStrays+1, len(a.low)) {
			r := rest{from: -a.low[below].value, to: a.high[above].value, distinct: distinct - above - below, known: known}
			if r.distinct < 1 || above+below <= len(most) || r.from > r.to {
				continue
			}
			if found := append(r.cut(a.high, above, 1), r.cut(a.low, below, -1)...); len(found) == above+below {
				most = found
			}
		}
	}
	for i := range most {
		most[i].column = a.name
	}
	return most
}

// rest is what remains of a column without its strays. known has the codes of the table's other columns.
type rest struct {
	from, to float64
	distinct int
	known    map[float64]bool
}

// cut returns the first count values of a tail, or none unless all are strays. sign undoes the tail's negation.
func (r rest) cut(t tail, count int, sign float64) (strays []stray) {
	edge := t[count].value
	// nearby is the share of the rest's range that its outermost values span.
	nearby := (edge - t[min(count+richValues-1, len(t)-1)].value) / (r.to - r.from)
	for _, e := range slices.Backward(t[:count]) {
		distance := (e.value - edge) / (r.to - r.from)
		e.value *= sign
		s := stray{extreme: e, from: r.from, to: r.to, code: r.isCode(e, distance, nearby)}
		if !s.code && (r.distinct < richValues || distance < farOff) {
			return nil
		}
		if s.wildness = distance / wild; nearby >= 0.75 {
			s.wildness = distance / wildInLongTail
		}
		strays = append(strays, s)
	}
	return strays
}

func (r rest) isCode(e extreme, distance, nearby float64) bool {
	onlyNegative, rich, size := e.value < 0 && r.from >= 0, r.distinct >= richValues, math.Abs(e.value)
	if distance < 0.1 && !onlyNegative {
		return false
	}
	text, clearGap := number(e.value), rich && distance > 2*nearby
	switch sure := sureCode.MatchString(text); {
	case (sure || r.known[e.value]) && onlyNegative:
		return true
	case r.distinct < 2: // a switch, such as one that is 0 or 65535
		return sure && e.value < 0 && size > 3*math.Abs(r.from)
	case (sure || r.known[e.value]) && (distance >= farOff && (rich || sure) || clearGap && distance >= 0.5 && e.count > 1):
		return true
	case distance < 0.1 || !usualCode.MatchString(text):
		return false
	case e.count == 1:
		return rich && distance >= wild && size >= 99
	case !rich: // 99 is a code beside grades, but 999 is a price beside 199 and 299
		return distance >= farOff && size >= 9 && 9*max(r.to, -r.from) <= size && e.value != 255
	}
	return distance >= farOff || clearGap && (onlyNegative || distance >= 0.5 && size >= 99)
}

// reportWildRows names the rows that are wild in one column, or far off in most. They may be real, so they stay.
func (s *Survey) reportWildRows(found []stray, to feedback.Reporter) {
	const maxNamed = 3
	rows := map[int][]stray{}
	for _, f := range found {
		if f.count <= 2 {
			rows[f.row] = append(rows[f.row], f)
		}
	}
	columns := len(s.numbers) + s.unlisted
	most, named := max(3, (columns+1)/2), 0
	// Among thousands of columns, such as genes, some lone value is always far off.
	enough := math.Sqrt(max(float64(columns)/100, 1))
	for _, row := range slices.Sorted(maps.Keys(rows)) {
		strays := rows[row]
		worst := slices.MaxFunc(strays, func(a, b stray) int { return cmp.Compare(a.wildness, b.wildness) })
		if worst.wildness < enough && len(strays) < most {
			continue
		}
		if named++; named > maxNamed {
			continue
		}
		also := ""
		if len(strays) > 1 {
			also = ", and it is far off in " + words.Plural(len(strays)-1, "more column")
		}
		to.Noticef("row %d is far from all others: its %q is %s, against %.6g to %.6g%s; if it is no real sample, correct or delete it",
			row, worst.column, number(worst.value), worst.from, worst.to, also)
	}
	if named > maxNamed {
		to.Noticef("%s like these will be named once these are mended", words.Plural(named-maxNamed, "more row"))
	}
}

// floors finds, for each column, the highest of the low codes that would be a stray in it. A code that the user calls a value sets none.
func (s *Survey) floors(spec model.Spec) map[string]float64 {
	if slices.ContainsFunc(spec.Rules.NotMissing, func(word string) bool {
		v, err := strconv.ParseFloat(word, 64)
		return err == nil && slices.Contains(column.LowCodes, v)
	}) {
		return nil
	}
	floors := map[string]float64{}
	for _, name := range append(spec.Inputs(), spec.Target) {
		a := s.numbers[name]
		if a == nil {
			continue
		}
		codes := spec.Rules.Of(name).Missing
		end := func(t tail, sign float64) float64 {
			for _, e := range t {
				if len(codes) == 0 || !slices.Contains(codes, number(sign*e.value)) {
					return sign * e.value
				}
			}
			return math.NaN()
		}
		low, high := end(a.low, -1), end(a.high, 1)
		if at := slices.IndexFunc(column.LowCodes, func(code float64) bool { return low >= 0 || low-code > farOff*(high-low) }); at >= 0 {
			floors[name] = column.LowCodes[at]
		}
	}
	return floors
}
