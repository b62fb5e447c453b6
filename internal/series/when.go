package series

import (
	"math"
	"slices"
	"sort"

	"github.com/kernflow/kernflow/internal/model/condition"
)

// VerdictColumn has each row's verdict by [Config.Condition], which also fails while the plant settles. It never passes through.
const VerdictColumn = "kernflow_counts"

// Condition returns the rule for the rows that count, or nil.
func (c Config) Condition() *condition.Rule { return condition.Of(c.ConditionSource()) }

// ConditionSource is what Condition is made of.
func (c Config) ConditionSource() condition.Source {
	return condition.Source{Text: c.When, Time: c.Time, Timezone: c.Timezone, Target: c.Target}
}

// Further names the inputs that are no features: those of the condition, and the tag of the groups. States are those of them that have levels.
func (c Config) Further() (names, states []string) {
	names, states = c.Condition().Beyond(c.Features, c.Near, []string{c.By, c.ByTag})
	if c.ByTag != "" {
		names, states = append(names, c.ByTag), append(states, c.ByTag)
	}
	return names, states
}

// LevelInputs names the inputs that have levels in place of numbers.
func (c Config) LevelInputs() []string {
	_, states := c.Further()
	return slices.Concat(c.Categories, states)
}

// settling is what a group remembers of its stops.
type settling struct {
	// Stopped says that the condition failed at the last row for which it was known.
	Stopped bool
	// Starts has the times at which it turned true again, as long as a label may come for a row after them.
	Starts []int64
}

// cellsOf returns a row as the condition takes it.
func (j *Joiner) cellsOf(group string, t int64, inputs []float64) *condition.Cells {
	for i, name := range j.rule.Columns() {
		switch input := j.ruleInputs[i]; {
		case name == j.config.Time:
			j.rule.SetNumber(j.ruleCells, i, secondsOf(t))
		case input < 0:
			j.rule.SetText(j.ruleCells, i, group)
		case j.isCategory[input] && !math.IsNaN(inputs[input]):
			j.rule.SetText(j.ruleCells, i, j.Levels[int(inputs[input])])
		default:
			j.rule.SetNumber(j.ruleCells, i, inputs[input])
		}
	}
	return j.ruleCells
}

// judgeRow returns the verdict of a group's next row.
func (j *Joiner) judgeRow(g *group, t int64, inputs []float64) float64 {
	verdict, s := j.rule.OfRow(j.cellsOf(g.Name, t, inputs)), &g.Settling
	if settle := j.config.Settle.Microseconds(); settle > 0 && !math.IsNaN(verdict) {
		if s.Stopped && verdict == condition.Holds {
			// Later ones are from a clock that was wrong.
			s.Starts = append(slices.DeleteFunc(s.Starts, func(start int64) bool { return start >= t || start+settle < t-j.patience() }), t)
		}
		s.Stopped = verdict == condition.Fails
	}
	if j.isSettling(g, t) {
		return condition.Fails
	}
	return verdict
}

func (j *Joiner) isSettling(g *group, t int64) bool {
	starts := g.Settling.Starts
	after := sort.Search(len(starts), func(i int) bool { return starts[i] > t })
	return after > 0 && t < starts[after-1]+j.config.Settle.Microseconds()
}

// counts reports whether a label is to be learned with the row of some time and inputs.
func (j *Joiner) counts(g *group, t int64, inputs []float64, label float64) bool {
	if j.rule == nil || j.rule.OfSample(j.cellsOf(g.Name, t, inputs), label) == condition.Holds && !j.isSettling(g, t) {
		return true
	}
	j.excluded++
	return false
}

// Excluded counts the labels that the condition has kept out since the Joiner was made.
func (j *Joiner) Excluded() int { return j.excluded }

// modelOf names the group whose model takes a row.
func (j *Joiner) modelOf(g *group, inputs []float64) string {
	if j.config.ByTag == "" {
		return g.Name
	} else if level := inputs[len(j.inputs)-1]; !math.IsNaN(level) {
		return j.Levels[int(level)]
	}
	return ""
}
