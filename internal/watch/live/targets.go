package live

import (
	"strings"

	"github.com/kernflow/kernflow/internal/model"
)

// Each of several targets is watched as a unit, with its own chart, errors and warnings.

// targets returns the model's several targets, or one empty name.
func (r *Recorder) targets() []string {
	if r.spec.Targets == nil {
		return []string{""}
	}
	return r.spec.Targets
}

func targetsOf(m *model.Model) string { return strings.Join(m.AllTargets(), ", ") }

// unitsBy says what tells a model's units apart.
func unitsBy(m *model.Model) string {
	if m.Targets == nil {
		return m.By
	}
	return strings.TrimPrefix(m.By+" and target", " and ")
}

// unitOf takes a group and a target, of which either may be empty.
func unitOf(group, target string) string {
	if group == "" || target == "" {
		return unitName(group + target)
	}
	return unitName(group) + ", " + target
}
