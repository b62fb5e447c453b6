// Package column says what the columns of a batch mean, and turns them into numbers and labels.
package column

import (
	"math"
	"slices"

	"github.com/kernflow/kernflow/codec"
)

// Role is what a column means to the stages after the workers.
type Role string

// The roles of results. Each is also its column's name, except that there can be several slopes and scores.
const (
	Prediction Role = "prediction"
	Status     Role = "status"
	Slope      Role = "slope"
	StdError   Role = "std_error"
	Lower      Role = "lower"
	Upper      Role = "upper"
	Distance   Role = "distance"
	EffectiveN Role = "effective_n"
	Score      Role = "score"
	T2         Role = "t2"
	SPE        Role = "spe"
	Alarm      Role = "alarm"
	Suspects   Role = "suspects"
	Class      Role = "class"
)

// The roles of query columns that pass through the workers, to be scored or plotted.
const (
	Feature Role = "feature"
	Target  Role = "target"
	Label   Role = "label"
)

// Field is a column's name and role.
type Field struct {
	Name string
	Role Role
}

// Fields lists columns in order.
type Fields []Field

// Named returns a field for each role, with that role's name.
func Named(roles ...Role) (fields Fields) {
	for _, role := range roles {
		fields = append(fields, Field{string(role), role})
	}
	return fields
}

// Standard is for stages that get results without their model.
var Standard = Named(Prediction, Status, StdError, Lower, Upper, Distance, EffectiveN, T2, SPE, Alarm, Suspects, Class)

// Names returns the names of the fields that have one of the roles, or without roles, of all.
func (f Fields) Names(roles ...Role) (names []string) {
	for _, field := range f {
		if len(roles) == 0 || slices.Contains(roles, field.Role) {
			names = append(names, field.Name)
		}
	}
	return names
}

// Rows is a batch whose columns can be found by role.
type Rows struct {
	*codec.Batch
	Fields Fields
}

// Find returns the first column with a role.
func (r Rows) Find(role Role) (codec.Column, bool) {
	if names := r.Fields.Names(role); len(names) > 0 {
		return r.Column(names[0])
	}
	return codec.Column{}, false
}

// Floats returns the numbers of the first column with a role, or all NaN if there is none.
func (r Rows) Floats(role Role) []float64 {
	if c, ok := r.Find(role); ok {
		if values, err := c.Floats(); err == nil {
			return values
		}
	}
	return slices.Repeat([]float64{math.NaN()}, r.Rows())
}

// Labels returns the first column with a role as by [LabelAt], or all "" if there is none.
func (r Rows) Labels(role Role) []string {
	labels := make([]string, r.Rows())
	if c, ok := r.Find(role); ok {
		for i := range labels {
			labels[i] = LabelAt(c, i)
		}
	}
	return labels
}
