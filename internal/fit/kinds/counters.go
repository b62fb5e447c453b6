package kinds

import (
	"math"
	"regexp"
	"slices"

	"github.com/kernflow/kernflow/internal/base/setting"
)

var (
	// idName matches names like "sensor_id" and "rowID".
	idName      = regexp.MustCompile(`(?i)^(.*[ ._-])?(id|row|serial)$|(?-i:[a-z]I[dD])$`)
	counterName = regexp.MustCompile(idName.String() + `|(?i)^(.*[ ._-])?(no|nr|num|number|index|idx|seq|sequence|counter|sample|specimen|subject|patient|record|entry|item|line|obs|observation|case|run|#)\.?$|(?-i:[a-z]N[or])$|^unnamed|^rownames?$`)
	axisName    = regexp.MustCompile(`^[tx]$|(?i)time|date|(^|[^a-z])(t|year|yr|quarter|month|week|day|hour|min|minute|sec|second|ms|period|step|cycle|epoch|age|trend)s?($|[^a-z])`)
)

// isCounter reports whether a column only numbers or names the rows, in any order. It fails if that cannot be told, and matters.
func (s *Survey) isCounter(a *amounts) (bool, error) {
	const fewest, many = 5, 20
	seen := s.rows - a.missing
	if seen < fewest || len(a.high) == 0 || slices.ContainsFunc(slices.Concat(a.high, a.low), func(e extreme) bool { return e.count > 1 || e.value != math.Trunc(e.value) }) {
		return false, nil
	} else if idName.MatchString(a.name) {
		return true, nil
	}
	// Some rows may have been deleted since they were numbered, and gaps make a column's ends sparse.
	dense := func(t tail) bool { return (t[0].value-t[len(t)-1].value)*float64(seen) < float64(2*len(t)*s.rows) }
	first, last := -a.low[0].value, a.high[0].value
	switch span := last - first + 1; {
	case span < 0.9*float64(seen) || span > 1.25*float64(s.rows) || !dense(a.high) || !dense(a.low), axisName.MatchString(a.name):
		return false, nil
	case counterName.MatchString(a.name):
		return true, nil
	case seen < many, first >= 1500 && last <= 2200, first >= 1e9 && last < 3e9: // years, or seconds since 1970
		return false, nil
	case s.spec.Label != "" || first >= 1000:
		return true, nil
	case first != 0 && first != 1: // a sweep, such as of the temperatures 20 to 80
		return false, nil
	case s.spec.Target == "":
		return true, nil
	}
	// It may be a dose. If it is not, it does little harm, unless it alone gives away that the table is sorted by the target.
	if target := s.numbers[s.spec.Target]; s.join.Ordered() || len(s.spec.Features) == 1 || !a.sorts(target) || target.high.isSmooth() && target.low.isSmooth() ||
		slices.ContainsFunc(s.spec.Features, func(name string) bool { return name != a.name && a.sorts(s.numbers[name]) }) {
		return false, nil
	}
	return false, setting.Errorf("column %q counts from %.0f to %.0f in the order of %q, so it may be a measure or just number a sorted table; name the features in {features}, with or without it", a.name, first, last, s.spec.Target)
}

// isSmooth reports whether each step is like the last, as along a curve. Those of sorted measurements are not.
func (t tail) isSmooth() bool {
	const most = 10
	for i := 2; i < len(t); i++ {
		if ratio := (t[i-1].value - t[i].value) / (t[i-2].value - t[i-1].value); ratio > most || ratio < 1.0/most {
			return false
		}
	}
	return true
}

// sorts reports whether another column, which may be nil, has its extremes in the same rows and in the same order.
func (a *amounts) sorts(other *amounts) bool {
	same := func(t, u tail) bool {
		return slices.EqualFunc(t, u, func(e, f extreme) bool { return e.row == f.row })
	}
	return other != nil && (same(a.high, other.high) && same(a.low, other.low) || same(a.high, other.low) && same(a.low, other.high))
}
