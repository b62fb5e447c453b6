// Package audit looks at a fit's samples for signs of a dirty table, and gives notices. It changes nothing.
package audit

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strconv"

	"github.com/kernflow/kernflow/internal/base/feedback"
	"github.com/kernflow/kernflow/internal/base/words"
	"github.com/kernflow/kernflow/internal/model"
)

const (
	// maxNamed bounds the notices of one kind, and the cases in one notice.
	maxNamed = 3
	// Labels past the first maxLabels distinct ones are not compared.
	maxLabels = 1000
)

// Samples gives the notices for a whole set, which must not be encoded yet.
func Samples(spec model.Spec, set *model.SampleSet, to feedback.Reporter) {
	s := newSurvey(spec)
	s.add(set)
	s.report(to)
}

// Watch returns the same stream, which gives the notices at the end of its first whole pass.
func Watch(spec model.Spec, samples model.SampleStream, to feedback.Reporter) model.SampleStream {
	done := false
	return func(yield func(*model.SampleSet) error) error {
		if done {
			return samples(yield)
		}
		s := newSurvey(spec)
		err := samples(func(set *model.SampleSet) error {
			s.add(set)
			return yield(set)
		})
		if done = err == nil; done {
			s.report(to)
		}
		return err
	}
}

// survey takes one pass over the samples, in memory that does not grow with them.
type survey struct {
	spec model.Spec
	// columns has the inputs and then any target. Nearly all values lie in their column's quiet range, and cost two comparisons.
	columns []column
	quiet   [][2]float64
	labels  map[string]bool
	levels  map[string][]string
	// kept and dropped count the rows so far, and seen those kept with a weight above 0.
	kept, dropped, seen int
	gaps                []int
}

func newSurvey(spec model.Spec) *survey {
	s, names := &survey{spec: spec, labels: map[string]bool{}, levels: map[string][]string{}}, spec.Inputs()
	if spec.Target != "" {
		names = append(names, spec.Target)
	}
	for _, name := range names {
		quiet := [2]float64{math.Inf(1), math.Inf(-1)}
		if slices.Contains(spec.Categories, name) {
			quiet = [2]float64{math.Inf(-1), math.Inf(1)}
		}
		s.columns, s.quiet = append(s.columns, column{name: name}), append(s.quiet, quiet)
	}
	return s
}

func (s *survey) add(set *model.SampleSet) {
	// The last rows come first, or each row of a sorted column would be a new extreme.
	last := max(set.X.Rows-4*tailValues, 0)
	s.addRows(set, last, set.X.Rows)
	s.addRows(set, 0, last)
	for i, label := range set.Labels {
		if label != "" && len(s.labels) < maxLabels && (i == 0 || label != set.Labels[i-1]) {
			s.labels[label] = true
		}
	}
	for name := range set.Levels {
		s.levels[name] = set.Levels.Of(name)
	}
	s.seen += set.X.Rows
	for _, weight := range set.Weights {
		if weight == 0 {
			s.seen--
		}
	}
	s.kept, s.dropped, s.gaps = s.kept+set.X.Rows, set.Dropped, set.Gaps
}

func (s *survey) addRows(set *model.SampleSet, from, to int) {
	cols := set.X.Cols
	s.scan(set, set.X.Data, 0, cols, from, to)
	if len(s.columns) > cols {
		s.scan(set, set.Y, cols, 1, from, to)
	}
}

// scan takes some rows of a matrix, which holds the survey's columns from first on.
func (s *survey) scan(set *model.SampleSet, values []float64, first, cols, from, to int) {
	quiet := s.quiet[first:][:cols]
	for i := from; i < to; i++ {
		if i += quietRows(values[i*cols:to*cols], quiet); i == to || len(set.Weights) > 0 && set.Weights[i] == 0 {
			continue
		}
		row := s.kept + s.dropped + set.RowOf(i)
		for j, v := range values[i*cols:][:cols] {
			if q := &quiet[j]; v < q[0] || v > q[1] {
				s.columns[first+j].add(v, row, q)
			}
		}
	}
}

// quietRows counts the leading rows that lie within the quiet ranges. A gap does, as NaN fails every comparison.
func quietRows(values []float64, quiet [][2]float64) int {
	j := 0
	for i, v := range values {
		if q := &quiet[j]; v < q[0] || v > q[1] {
			return i / len(quiet)
		}
		if j++; j == len(quiet) {
			j = 0
		}
	}
	return len(values) / len(quiet)
}

// reportGaps names a feature that costs most of the rows.
func (s *survey) reportGaps(to feedback.Reporter) {
	for j, name := range s.spec.Inputs() {
		if j < len(s.gaps) && s.gaps[j] > s.kept && !s.spec.Impute {
			to.Noticef("column %q has no value in %s, which leaves %s; give {impute}, or name the other columns in {features}",
				name, words.Plural(s.gaps[j], "row"), words.Count(s.kept))
			return
		}
	}
}

func (s *survey) report(to feedback.Reporter) {
	s.reportGaps(to)
	codes, rows := map[float64][]stray{}, map[int][]stray{}
	for j := range s.columns {
		for _, found := range s.columns[j].strays() {
			if found.code {
				codes[found.value] = append(codes[found.value], found)
			} else if found.count <= 2 {
				rows[found.row] = append(rows[found.row], found)
			}
		}
	}
	reportCodes(codes, to)
	s.reportRows(rows, to)
	s.reportCounters(to)
	s.reportSpellings(to)
}

func reportCodes(codes map[float64][]stray, to feedback.Reporter) {
	values := slices.SortedFunc(maps.Keys(codes), func(a, b float64) int {
		return cmp.Or(len(codes[b])-len(codes[a]), codes[b][0].count-codes[a][0].count, cmp.Compare(a, b))
	})
	for _, value := range values[:min(len(values), maxNamed)] {
		first, also := codes[value][0], ""
		var others []string
		for _, other := range codes[value][1:] {
			others = append(others, strconv.Quote(other.column))
		}
		if others != nil {
			also = ", and so it is in " + words.SomeOf(others)
		}
		to.Noticef("column %q is %s in %s (the first is row %d), far from its other values, %.6g to %.6g%s; if that means a missing value, give {missing}=%[2]s",
			first.column, number(value), words.Plural(first.count, "row"), first.row, first.from, first.to, also)
	}
	if len(values) > maxNamed {
		to.Noticef("%s like these will be named once these are mended", words.Plural(len(values)-maxNamed, "more value"))
	}
}

// number writes v in full, as a user would.
func number(v float64) string {
	if size := math.Abs(v); size == 0 || size >= 1e-4 && size < 1e15 {
		return strconv.FormatFloat(v, 'f', -1, 64)
	}
	return strconv.FormatFloat(v, 'g', -1, 64)
}

// reportRows names the rows that are wild in one column, or far off in most.
func (s *survey) reportRows(rows map[int][]stray, to feedback.Reporter) {
	most, named := max(3, (len(s.columns)-len(s.spec.Categories)+1)/2), 0
	// Among thousands of columns, such as genes, some lone value is always far off.
	enough := math.Sqrt(max(float64(len(s.columns))/100, 1))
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

func (s *survey) reportCounters(to feedback.Reporter) {
	var names []string
	for j, name := range s.spec.Features {
		// A trend in time is a fair thing to fit, but it gives away classes that were recorded one after another.
		c := &s.columns[j]
		if c.counts(s.seen, s.kept+s.dropped) && !slices.Contains(s.spec.Near, name) && (s.spec.Label != "" || !c.isTime()) {
			names = append(names, strconv.Quote(name))
		}
	}
	if names != nil && len(s.spec.Features) > 1 {
		to.Noticef("features that only count the rows: %s; a fit can learn the table's order from them, so unless that is meant, name the others in {features}", words.SomeOf(names))
	}
}
