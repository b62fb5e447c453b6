package series

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"sort"

	"github.com/kernflow/kernflow/codec"
)

type label struct {
	// Arrival numbers the labels as they come.
	Time, Arrival int64
	// Value is NaN to withdraw a label.
	Value, Weight float64
}

type recentLabel struct {
	Row   int64
	Value float64
}

// sample is a row with its label.
type sample struct {
	// Row is the row's number, or noRow.
	Row, Time     int64
	Features      []float64
	Label, Weight float64
}

const noRow = -1

// Labels takes a batch with the target, and with the time and group if the readings have them.
func (j *Joiner) Labels(b *codec.Batch) error {
	l, err := j.read(b, true)
	if err != nil {
		return err
	} else if l.tags == nil && l.labels == nil && l.count > 0 {
		return fmt.Errorf("the labels have no column %q, which is the model's target", j.config.Target)
	}
	groups := j.groupsOf(l, false)
	for i := range l.count {
		next, ok := l.label(i)
		switch g := groups[l.groups.at(i)]; {
		case !ok:
		case next.Time == noTime:
			j.Problems.Unplaced++
		case g == nil:
			j.noteNoRow(l.groups.all()[l.groups.at(i)], next)
		case l.times == nil:
			j.takeInOrder(g, next, j.ownInputs(l, i))
		case !j.takeAsOwnRow(g, next, j.ownInputs(l, i)):
			g.Early = append(g.Early, j.numbered(next))
		}
	}
	for _, g := range groups {
		if g != nil {
			slices.SortFunc(g.Early, func(a, b label) int { return cmp.Compare(a.Time, b.Time) })
		}
	}
	return nil
}

func (j *Joiner) numbered(l label) label {
	j.NextLabel++
	l.Arrival = j.NextLabel
	return l
}

// queue keeps one label until its row has been made.
func (j *Joiner) queue(g *group, l label) {
	g.Early = slices.Insert(g.Early, sort.Search(len(g.Early), func(i int) bool { return g.Early[i].Time > l.Time }), j.numbered(l))
}

// ownInputs returns those of a labelled wide line, or nil if it lacks their columns.
func (j *Joiner) ownInputs(l *lines, i int) (inputs []float64) {
	if l.tags != nil {
		return nil
	}
	for input, column := range l.values {
		if input == j.timeInput {
			inputs = append(inputs, secondsOf(l.times[i]))
		} else if column == nil {
			return nil
		} else {
			inputs = append(inputs, column[i])
		}
	}
	return inputs
}

// takeInOrder gives a label without a time to the next row, or if it has inputs, to the next row with those.
func (j *Joiner) takeInOrder(g *group, l label, inputs []float64) {
	if inputs != nil {
		at := int(max(g.Labelled-g.Past.Dropped, 0))
		for at < len(g.Past.Rows) && !slices.EqualFunc(g.Past.Cells[at*j.width():][:len(inputs)], inputs, same) {
			at++
		}
		if at >= len(g.Past.Rows) {
			l.Time = noTime
			j.noteNoRow(g.Name, l)
			return
		}
		g.Labelled = g.Past.Dropped + int64(at)
	}
	l.Time, g.Labelled = g.Labelled*rowTime, g.Labelled+1
	j.queue(g, l)
}

func same(a, b float64) bool { return a == b || math.IsNaN(a) && math.IsNaN(b) }

// takeAsOwnRow learns a labelled line that has all the features, and was never sent as readings.
func (j *Joiner) takeAsOwnRow(g *group, l label, inputs []float64) bool {
	if inputs == nil || len(j.lagged) == 0 || j.config.LooksBack() || j.config.Every > 0 {
		return false
	} else if at := g.rowAt(l.Time); at >= 0 && g.Past.Rows[at].Time == l.Time {
		return false
	}
	if !math.IsNaN(l.Value) {
		j.admit(g, sample{noRow, l.Time, inputs, l.Value, l.Weight})
	}
	return true
}

// attachEarly gives their rows to the labels up to a time.
func (j *Joiner) attachEarly(g *group, until int64) {
	n := 0
	for n < len(g.Early) && g.Early[n].Time <= until {
		n++
	}
	for _, l := range g.Early[:n] {
		// The oldest rows are kept only as the lags of others.
		at := g.rowAt(l.Time)
		if at < 0 || g.Past.Dropped > 0 && at < j.longest || j.config.Every > 0 && l.Time-g.Past.Rows[at].Time >= j.step {
			j.noteNoRow(g.Name, l)
		} else {
			j.attach(g, at, l)
		}
	}
	g.Early = g.Early[n:]
}

func (j *Joiner) attach(g *group, at int, l label) {
	r := &g.Past.Rows[at]
	if l.Arrival < r.Arrival {
		return
	}
	r.Label, r.Weight, r.Arrival = l.Value, l.Weight, l.Arrival
	if place, found := slices.BinarySearch(g.Due, r.Number); !found {
		g.Due = slices.Insert(g.Due, place, r.Number)
	}
}

// releaseBefore gives the labels that are usable for a row that is about to be made.
func (j *Joiner) releaseBefore(g *group, t int64) {
	if len(g.Early)+len(g.Due) == 0 {
		return
	}
	until := t - 1
	if n := len(g.Past.Rows); j.config.ByLine() && n > 0 {
		until = min(until, g.Past.Rows[n-1].Time+max(j.jump, 24*hour)) // this line's clock may be wrong
	}
	j.attachEarly(g, until)
	j.releaseUsable(g, t)
}

// releaseForNextRow gives the labels that will be usable for the next row, whenever that comes.
func (j *Joiner) releaseForNextRow(g *group) {
	if n := len(g.Past.Rows); n > 0 && len(g.Early)+len(g.Due) > 0 {
		next := g.Past.Rows[n-1].Time + j.step
		j.attachEarly(g, next-1)
		j.releaseUsable(g, next)
	}
}

func (j *Joiner) releaseUsable(g *group, next int64) {
	j.release(g, func(at int) bool {
		if j.config.Every > 0 {
			return (next-g.Past.Rows[at].Time)/j.step >= int64(j.config.delay())
		}
		return len(g.Past.Rows)-at >= j.config.delay()
	})
}

// release acts on the changed labels of the oldest rows, while those are usable.
func (j *Joiner) release(g *group, usable func(at int) bool) {
	for ; len(g.Due) > 0; g.Due = g.Due[1:] {
		at := g.rowNumbered(g.Due[0])
		if at < 0 {
			continue
		} else if !usable(at) {
			return
		}
		r := &g.Past.Rows[at]
		if same(r.Label, r.Released) {
			continue
		}
		r.Released = r.Label
		if len(g.Guard.Held) > 0 {
			g.Guard.Forget(func(s sample) bool { return s.Row == r.Number })
		}
		j.Problems.forgetHeld(r.Number)
		s := sample{Row: r.Number, Time: r.Time, Label: r.Label, Weight: r.Weight}
		if j.Wanted == nil || j.Wanted(g.Name, r.Number) {
			s.Features = j.appendFeatures(make([]float64, 0, j.width()+len(j.lagged)*len(j.config.Lags)), g, at)
		}
		if !math.IsNaN(s.Label) {
			j.admit(g, s)
		} else if r.Learned {
			j.learn(g, s)
		}
	}
}

// admit learns a sample, unless its label is held back.
func (j *Joiner) admit(g *group, s sample) {
	if j.History {
		j.learn(g, s)
		s.Features = nil // so that it is not learned twice
	}
	earlier, ok := g.Guard.Admit(s.Label, func() sample { return s })
	if !ok {
		j.noteHeld(g, s)
		return
	}
	for _, held := range earlier {
		j.Problems.forgetHeld(held.Row)
		j.learn(g, held)
	}
	if !j.History {
		j.learn(g, s)
	}
}

func (j *Joiner) learn(g *group, s sample) {
	withdrawn, replaces := math.IsNaN(s.Label), false
	if at := g.rowNumbered(s.Row); at >= 0 {
		replaces, g.Past.Rows[at].Learned = g.Past.Rows[at].Learned, !withdrawn
	}
	if s.Features != nil {
		j.emitSample(g, s, replaces)
	}
	if j.config.Recent == 0 {
		return
	}
	at, found := slices.BinarySearchFunc(g.Recent, s.Row, func(l recentLabel, row int64) int { return cmp.Compare(l.Row, row) })
	if found {
		g.Recent = slices.Delete(g.Recent, at, at+1)
	}
	if !withdrawn {
		g.Recent = slices.Insert(g.Recent, at, recentLabel{s.Row, s.Label})
	}
	const spare = 32 // they move up when labels are withdrawn
	g.Recent = g.Recent[max(len(g.Recent)-j.config.Recent-spare, 0):]
}

// releaseAll gives the labels that were still to become usable, when no more rows will come.
func (j *Joiner) releaseAll(g *group) {
	if len(g.Past.Rows) > 0 {
		j.attachEarly(g, g.Past.Rows[len(g.Past.Rows)-1].Time+max(j.step, j.config.Pace.Microseconds())-1)
	}
	for _, l := range g.Early {
		j.noteNoRow(g.Name, l)
	}
	g.Early = nil
	j.release(g, func(int) bool { return true })
}

// labelNewest gives a line's own label to the row that was just made of it.
func (j *Joiner) labelNewest(g *group, l label) { j.attach(g, len(g.Past.Rows)-1, j.numbered(l)) }
