package kinds

import (
	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/compute/alike"
	"github.com/kernflow/kernflow/internal/model/column"
)

// courses follows each column in each unit, to find the clocks, counters and running totals.
// The second of a pair has the values negated, as a table with times may have its newest row first.
type courses map[string]map[string]*[2]alike.Rising

// addCourses takes some values of a table, with the column or tag of each.
func (s *Survey) addCourses(b *codec.Batch, values []float64, nameOf func(row int) string) {
	units, hasUnits := b.Column(s.spec.By)
	for i, v := range values {
		name, unit := nameOf(i), ""
		if hasUnits && s.spec.By != "" {
			unit = column.LevelAt(units, i)
		}
		if s.courses[name] == nil {
			s.courses[name] = map[string]*[2]alike.Rising{}
		}
		course := s.courses[name][unit]
		if course == nil {
			course = new([2]alike.Rising)
			s.courses[name][unit] = course
		}
		course[0].Add(v)
		course[1].Add(-v)
	}
}

// isTotal reports whether a column only rises in most units.
func (s *Survey) isTotal(name string) bool {
	rising := 0
	for _, course := range s.courses[name] {
		if course[0].OnlyRises() || s.join.Time != "" && course[1].OnlyRises() {
			rising++
		}
	}
	return 2*rising > len(s.courses[name])
}
