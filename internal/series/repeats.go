package series

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"sort"
	"time"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/base/words"
)

// Labelling is what a history showed about its labels.
type Labelling struct {
	// RepeatedFor is set if each result is repeated until the next, as a historian does with a laboratory's.
	// It is the usual time between results. Only the first of the repeats is then a label.
	RepeatedFor time.Duration `json:"repeated_for_ns,omitempty"`
}

// Ordered is that of the settings, and also true if it takes a Joiner to tell labels from their repeats.
func (c Config) Ordered() bool { return c.Settings.Ordered() || c.RepeatedFor > 0 }

// run is a result, from when it first came.
type run struct {
	Time  int64
	Value float64
	// Repeated says that it has come again.
	Repeated bool
}

// isRepeat reports whether a label only repeats the result before it, and notes it if not.
func (j *Joiner) isRepeat(p *past, t int64, value float64) bool {
	if j.config.RepeatedFor == 0 || math.IsNaN(value) {
		return false
	}
	after := sort.Search(len(p.Runs), func(i int) bool { return p.Runs[i].Time > t })
	if after > 0 {
		switch last := &p.Runs[after-1]; {
		case last.Time == t:
			last.Value = value
			return false
		// Results that are sent once each, as by the laboratory itself, may be equal by chance.
		case last.Value == value && (last.Repeated || t-last.Time <= j.config.RepeatedFor.Microseconds()/2):
			last.Repeated = true
			return true
		}
	}
	p.Runs = slices.Insert(p.Runs, after, run{Time: t, Value: value})
	return false
}

// MeasureLabelling finds out whether a history's labels are repeated results, and if so, says that in a note.
func (c Config) MeasureLabelling(b *codec.Batch) (found Labelling, note string, err error) {
	l, err := New(c, Options{}).read(b, true)
	if err != nil || l.labels == nil {
		return found, "", err
	}
	byGroup, lines := make([][]run, len(l.groups.all())), make([]int64, len(l.groups.all()))
	for i := range l.count {
		g := l.groups.at(i)
		next, ok := l.label(i)
		if lines[g]++; l.times == nil {
			next.Time = lines[g] * rowTime
		}
		if ok && next.Time != noTime && !math.IsNaN(next.Value) {
			byGroup[g] = append(byGroup[g], run{Time: next.Time, Value: next.Value})
		}
	}
	var all changes
	for _, labels := range byGroup {
		slices.SortStableFunc(labels, func(a, b run) int { return cmp.Compare(a.Time, b.Time) })
		all.add(slices.CompactFunc(labels, func(a, b run) bool { return a.Time == b.Time }))
	}
	if !all.areResults() {
		return found, "", nil
	}
	slices.Sort(all.spans)
	found.RepeatedFor = time.Duration(min(all.spans[len(all.spans)/2], math.MaxInt64/1000)) * time.Microsecond
	return found, fmt.Sprintf("%q repeats each result until the next, so only a change of its value is a label: %s of its %s values",
		c.Target, words.Count(len(all.spans)+all.groups), words.Count(all.labels)), nil
}

// changes describes where labels differ from those before them.
type changes struct {
	labels, groups int
	// Each change leads from one value to another, after a span of time. repeated counts those whose first value had come again.
	from, to []float64
	spans    []int64
	repeated int
}

// add takes one group's labels, in order.
func (c *changes) add(labels []run) {
	c.labels, c.groups = c.labels+len(labels), c.groups+min(len(labels), 1)
	first := 0
	for i, l := range labels {
		if before := labels[first]; l.Value != before.Value {
			c.from, c.to, c.spans = append(c.from, before.Value), append(c.to, l.Value), append(c.spans, l.Time-before.Time)
			if i-first > 1 {
				c.repeated++
			}
			first = i
		}
	}
}

// areResults tells repeated results from a target that is measured each time. That may be equal now and then, but then
// many of its values come only once. Or it may be coarse, but then it moves to the next value on its scale, or has only a few.
// Results nearly all come again, and jump.
func (c *changes) areResults() bool {
	const leastChanges, leastValues, repeatedShare, jumpShare = 10, 6, 0.8, 0.25
	n := len(c.spans)
	if n < leastChanges || float64(c.repeated) < repeatedShare*float64(n) {
		return false
	}
	values, steps := slices.Compact(slices.Sorted(slices.Values(slices.Concat(c.from, c.to)))), make([]float64, n)
	for i := range steps {
		steps[i] = math.Abs(c.to[i] - c.from[i])
	}
	small, jumps := slices.Sorted(slices.Values(steps))[n/10], 0
	for i, step := range steps {
		from, to := sort.SearchFloat64s(values, c.from[i]), sort.SearchFloat64s(values, c.to[i])
		if step > 1.5*small && max(from-to, to-from) > 1 {
			jumps++
		}
	}
	return len(values) >= leastValues && float64(jumps) >= jumpShare*float64(n)
}
