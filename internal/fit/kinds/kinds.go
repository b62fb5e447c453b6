// Package kinds gives each column of a fit its kind and its rules, from all its cells.
// A column is an amount, a category or no feature, and may have its own codes for a gap. The spec records what was decided.
package kinds

import (
	"math"
	"slices"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/base/feedback"
	"github.com/kernflow/kernflow/internal/base/setting"
	"github.com/kernflow/kernflow/internal/base/words"
	"github.com/kernflow/kernflow/internal/model"
	"github.com/kernflow/kernflow/internal/model/column"
	"github.com/kernflow/kernflow/internal/series"
)

// Survey takes one pass over a table, in memory that does not grow with it.
type Survey struct {
	spec    model.Spec
	join    series.Config
	numbers map[string]*amounts
	texts   map[string]*levels
	courses courses
	// rows counts all rows, and usable those that have any target.
	rows, usable int
	// unlisted counts the columns of numbers that need no entry in numbers.
	unlisted int
}

// NewSurvey takes a spec whose features still include the guessed ones.
func NewSurvey(spec model.Spec, join series.Config) *Survey {
	s := &Survey{spec: spec, join: join, numbers: map[string]*amounts{}, texts: map[string]*levels{}, courses: courses{}}
	for _, name := range append(spec.Levels(), spec.Label) {
		if name != "" {
			s.texts[name] = &levels{counts: map[string]int{}, spans: map[string][2]int{}}
		}
	}
	for _, name := range append(spec.Inputs(), spec.Target) {
		if name != "" && name != join.Time && s.texts[name] == nil {
			s.numbers[name] = newAmounts(name)
		}
	}
	return s
}

// Add takes samples, readings or labels. It returns them without the columns that have proved to be free text.
func (s *Survey) Add(b *codec.Batch) (*codec.Batch, error) {
	if s.addLong(b) {
		return b, nil
	}
	var target []float64
	for _, name := range []string{series.LabelColumn, s.spec.Target} {
		if c, ok := b.Column(name); ok && s.spec.Target != "" && target == nil {
			target, _ = c.Floats() // a column of the wrong type is left for the fit to refuse
			s.numbers[s.spec.Target].addAll(target, s.rows, nil)
		}
	}
	var free []string
	for _, c := range b.Columns() {
		if a := s.numbers[c.Name()]; a != nil && c.Name() != s.spec.Target {
			values, _ := c.Floats()
			if a.addAll(values, s.rows, target); s.spec.Alarms {
				s.addCourses(b, values, func(int) string { return a.name })
			}
		} else if l := s.texts[c.Name()]; l != nil {
			if l.addAll(c, target); l.tooMany && slices.Contains(s.spec.Guessed, c.Name()) {
				free = append(free, c.Name())
			}
		}
	}
	s.rows += b.Rows()
	for i := range b.Rows() {
		if target == nil || !math.IsNaN(target[i]) {
			s.usable++
		}
	}
	return without(b, free)
}

// AddLabels takes a table of labels that is apart from the readings.
func (s *Survey) AddLabels(b *codec.Batch) {
	if !s.addLong(b) {
		s.numbers[s.spec.Target].addAll(column.Floats(b, s.spec.Target), 0, nil)
	}
}

// addLong takes each tag of a long table for a column, and reports whether the table is one.
func (s *Survey) addLong(b *codec.Batch) bool {
	if s.join.Tags == nil {
		return false
	}
	cells, isLong := b.Column(s.join.Tags[0])
	if !isLong {
		return false
	}
	numbers, tags := column.Number(cells, series.TagAt)
	own := make([]*amounts, len(tags))
	for number, tag := range tags {
		own[number] = s.numbers[tag]
	}
	values := column.Floats(b, s.join.Tags[1])
	if s.spec.Alarms {
		s.addCourses(b, values, func(i int) string { return tags[numbers[i]] })
	}
	for i, v := range values {
		if a := own[numbers[i]]; a != nil {
			a.add(v, i+1)
		}
	}
	return true
}

// Decide returns the spec with its final features and rules.
func (s *Survey) Decide(to feedback.Reporter) (model.Spec, error) {
	spec := s.spec
	found := s.findStrays()
	spec.Rules = spec.Rules.With(s.codeRules(found))
	why, err := s.reasons()
	if err != nil {
		return spec, err
	}
	isOut := func(name string) bool { return why[name] != "" }
	for _, name := range spec.Features {
		if isOut(name) {
			spec.LeaveOut(name, why[name])
			delete(spec.Rules.Columns, name)
			delete(s.texts, name)
		}
	}
	spec.Features, spec.Categories = slices.DeleteFunc(slices.Clone(spec.Features), isOut), slices.DeleteFunc(slices.Clone(spec.Categories), isOut)
	spec.Rules, spec.Guessed = spec.Rules.With(s.levelRules()), nil
	if spec.Predicts() { // to a monitor, a sensor that starts to fail is an alarm
		spec.Rules.Floors = s.floors(spec)
	}
	if len(spec.Features) == 0 {
		return spec, setting.Errorf("there is no numeric column to use as a feature, and no category, among %s; check the file, or name the columns with {features}", words.SomeOf(s.spec.Features))
	} else if spec.Method != model.Monitor { // a monitor leaves out wild readings, and says so itself
		s.reportWildRows(slices.DeleteFunc(found, func(f stray) bool { return f.code || isOut(f.column) }), to)
	}
	return spec, nil
}

// reasons says why some of the guessed features are none.
func (s *Survey) reasons() (map[string]string, error) {
	why := map[string]string{}
	if s.spec.Method == model.Monitor { // it passes over empty and rising sensors itself
		for _, name := range s.spec.Guessed {
			if l := s.texts[name]; l != nil && (!l.isState() || 2*l.gaps > s.usable && s.join.ByLine() && s.join.Hold == 0) {
				why[name] = model.Text
			}
		}
		return why, nil
	}
	var counters, totals, empty []string
	left := 0
	for _, name := range s.spec.Guessed {
		switch a, l := s.numbers[name], s.texts[name]; {
		case l != nil && !l.isCategory(s.spec.ManyLevels):
			why[name] = model.Text
		case l != nil && !s.spec.Impute && 2*l.gaps >= s.usable:
			why[name] = model.MostlyEmpty
		case a == nil:
		case s.isTooEmpty(a):
			empty = append(empty, name)
		default:
			if isCounter, err := s.isCounter(a); err != nil {
				return nil, err
			} else if isCounter {
				counters = append(counters, name)
			} else if s.isTotal(name) {
				totals = append(totals, name)
			} else {
				left++
			}
		}
	}
	hasOthers := len(s.spec.Features) > len(why)+len(counters)+len(empty)
	for _, name := range counters {
		// The only amount in a table is its axis, unless it is named as a counter.
		if left > 0 || hasOthers && counterName.MatchString(name) {
			why[name] = model.Counter
		}
	}
	for _, name := range totals {
		if left > 0 {
			why[name] = model.Total
		}
	}
	for _, name := range empty {
		if hasOthers || len(counters) > 0 {
			why[name] = model.MostlyEmpty
		}
	}
	return why, nil
}

// isTooEmpty reports whether a column would cost most rows, or has too few values to learn from.
func (s *Survey) isTooEmpty(a *amounts) bool {
	const enough = 20
	if !s.join.ByLine() || s.join.Hold > 0 { // sensors have their own rates
		return false
	}
	return 2*a.gaps > s.usable && (!s.spec.Impute || s.usable-a.gaps < enough)
}

func without(b *codec.Batch, names []string) (*codec.Batch, error) {
	if rest := column.Without(b, names); len(names) > 0 && len(rest) > 0 {
		return codec.NewBatch(rest...)
	}
	return b, nil
}

// OfHistory settles a spec on the readings of a series, and returns them without the columns that are left out. labels may be nil.
func OfHistory(spec *model.Spec, join series.Config, readings, labels *codec.Batch, to feedback.Reporter) (_ *codec.Batch, err error) {
	s, guessed := NewSurvey(*spec, join), spec.Guessed
	if readings, err = s.Add(readings); err != nil {
		return nil, err
	} else if labels != nil {
		s.AddLabels(labels)
	}
	if *spec, err = s.Decide(to); err != nil {
		return nil, err
	}
	used := column.NameSet(spec.Features)
	return without(readings, slices.DeleteFunc(slices.Clone(guessed), func(name string) bool { return used[name] }))
}
