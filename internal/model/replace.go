package model

import (
	"context"
	"maps"
	"slices"

	"github.com/kernflow/kernflow/internal/model/estimator"
)

// An estimator cannot unlearn, so a correction layer replaces a label by going back to a state before it, and learning the rest again.
// It keeps a few such states, further apart the older they are. Replacing a label then costs in step with its age, and not with all labels.

// mark is a correction's state after some labels.
type mark struct {
	// total counts those labels, with the ones that have left the window.
	total               int
	estimator, trailing estimator.Learner
	ahead               int
	clock               int64
}

// Marks are at least leastMarkGap labels apart, and each is about markGrowth times as old as the next.
const leastMarkGap, markGrowth = 64, 4

func (c *correction) total() int { return c.dropped + c.labels.size() }

// setMark adds the present state, and thins out the older ones.
func (c *correction) setMark() {
	now := c.total()
	if len(c.marks) > 0 && now-c.marks[len(c.marks)-1].total < leastMarkGap {
		return
	}
	all := append(slices.Clip(c.marks), mark{now, c.learner(), c.trailing, c.ahead, c.clock})
	c.marks = nil
	before := 0 // the total of the last mark that stays; the fit itself is one
	for i, m := range all {
		needed := i == len(all)-1 || now-before > markGrowth*(now-all[i+1].total)
		if needed && m.total-m.ahead > c.dropped { // add needs the labels that trailing lacks, and one more
			c.marks, before = append(c.marks, m), m.total
		}
	}
}

// rewind goes back to a state with at most some of the labels that it holds, and returns the others.
func (c *correction) rewind(most int) []label {
	for i, m := range slices.Backward(c.marks) {
		if kept := m.total - c.dropped; kept <= most && kept > m.ahead {
			rest := c.labels.last(c.labels.size() - kept)
			c.estimator, c.trailing, c.ahead, c.clock = m.estimator, m.trailing, m.ahead, m.clock
			c.labels, c.marks = c.labels.first(kept), c.marks[:i+1]
			return rest
		}
	}
	rest := c.labels.all()
	*c = newCorrection(base{spec: c.spec, estimator: c.fitted}, c.settings, c.frozen)
	return rest
}

// relearn adds labels that have their scores, in shrinking pieces so that each leaves a mark.
func (c *correction) relearn(ctx context.Context, labels []label) error {
	for len(labels) > 0 {
		piece := len(labels)
		if piece > markGrowth*leastMarkGap {
			piece -= piece / markGrowth
		}
		if err := c.add(ctx, labels[:piece], nil); err != nil {
			return err
		}
		labels = labels[piece:]
	}
	return nil
}

// replace changes or withdraws the labels of some rows. A label that has left the window stays out.
func (c *correction) replace(ctx context.Context, changes []label) error {
	ages := c.agesOf(changes)
	if len(ages) == 0 {
		return nil
	}
	oldest := slices.Max(slices.Collect(maps.Values(ages)))
	keep := c.labels.size() - oldest
	if c.fitted.Window() > 0 && slices.ContainsFunc(changes, isIncomplete) {
		keep = 0 // a mark's window could bring back labels that no snapshot has, and workers would then disagree
	}
	labels := c.rewind(keep)
	first := len(labels) - oldest
	for _, change := range changes {
		if age, found := ages[change.Position]; found && change.Numbered {
			old := &labels[len(labels)-age]
			change.labelState = old.labelState
			change.Error += change.y - old.y
			*old = change
		}
	}
	labels = slices.DeleteFunc(labels, isIncomplete)
	for at := first; at < len(labels); at++ {
		before := c.state()
		if at > 0 {
			before = labels[at-1].State
		}
		before.Stretch = labels[at].Stretch // the intervals that were given out do not change
		labels[at].State = c.settings.WithError(before, labels[at].Error)
	}
	return c.relearn(ctx, labels)
}

// agesOf finds the labels that some changes replace, by their position. The newest label has the age 1.
func (c *correction) agesOf(changes []label) map[int64]int {
	wanted, ages, age := map[int64]bool{}, map[int64]int{}, 0
	for _, change := range changes {
		if change.Numbered {
			wanted[change.Position] = true
		}
	}
	for _, run := range slices.Backward(c.labels) {
		for i := len(run) - 1; i >= 0 && len(wanted) > 0; i-- {
			if age++; run[i].Numbered && wanted[run[i].Position] {
				ages[run[i].Position] = age
				delete(wanted, run[i].Position)
			}
		}
	}
	return ages
}
