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
	// Usable is the number of the first row that was made after it was learned.
	Row, Usable int64
	Value       float64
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
	l, err := j.readLabels(b)
	if err != nil {
		return err
	} else if l.tags == nil && l.labels == nil && l.count > 0 {
		return fmt.Errorf("the labels have no column %q, which is the model's target", j.config.Target)
	}
	groups := j.groupsOf(l, false)
	for i := range l.count {
		next, ok := l.label(i)
		if ok && l.times != nil {
			next.Time = j.labelTime(next.Time, l.hasReadings(i))
		}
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
		place := max(g.Labelled, g.Past.oldest(), g.Past.made()-2-max(j.patience()/rowTime, int64(j.config.delay())-1))
		for ; place < g.Past.made(); place++ {
			if _, cells := j.row(g, place); slices.EqualFunc(cells[:len(inputs)], inputs, same) {
				break
			}
		}
		if place >= g.Past.made() {
			l.Time = noTime
			j.noteNoRow(g.Name, l)
			return
		}
		g.Labelled = place
	}
	l.Time, g.Labelled = g.Labelled*rowTime, g.Labelled+1
	j.queue(g, l)
}

func same(a, b float64) bool { return a == b || math.IsNaN(a) && math.IsNaN(b) }

// takeAsOwnRow learns a labelled line that has all the features, and was never sent as readings.
func (j *Joiner) takeAsOwnRow(g *group, l label, inputs []float64) bool {
	if inputs == nil || len(j.lagged) == 0 || j.config.LooksBack() || j.config.Every > 0 {
		return false
	} else if place := j.placeAt(g, l.Time); place >= 0 && j.waits(&g.Past, place, l.Time) {
		return false
	}
	if !math.IsNaN(l.Value) && !j.isRepeat(&g.Past, l.Time, l.Value) && j.counts(g, l.Time, inputs, l.Value) {
		j.admit(g, sample{noRow, l.Time, inputs, l.Value, l.Weight}, -1)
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
		if j.isRepeat(&g.Past, l.Time, l.Value) || j.takeForBacklog(g, l) {
			continue
		} else if place := j.placeFor(g, l.Time); place >= 0 {
			j.attach(g, place, l)
		} else {
			j.keepOrphan(g, l)
		}
	}
	g.Early = g.Early[n:]
}

// placeFor returns the place of the row that waits for a label with some time, or -1.
func (j *Joiner) placeFor(g *group, t int64) int64 {
	t = floorTo(t, j.step)
	r, place := j.rowUpTo(g, t)
	if r == nil || j.config.Every > 0 && r.Time != t || !j.waits(&g.Past, place, r.Time) {
		return -1
	}
	return place
}

// labelNewest gives a line's own label to the row that was just made of it.
func (j *Joiner) labelNewest(g *group, l label) {
	if !j.isRepeat(&g.Past, g.Past.timeBack(0), l.Value) {
		j.attach(g, g.Past.made()-1, j.numbered(l))
	}
}

func (j *Joiner) attach(g *group, place int64, l label) {
	r, _ := j.row(g, place)
	if l.Arrival < r.Mark.Arrival {
		return
	}
	j.setMark(g, place, mark{l.Arrival, l.Value, r.Mark.Released, l.Weight, r.Mark.Learned})
	p := &g.Past
	if at, found := slices.BinarySearchFunc(p.Due, place, func(d dueRow, place int64) int { return cmp.Compare(d.Place, place) }); !found {
		p.Due = slices.Insert(p.Due, at, dueRow{place, r.Time})
	}
}

// releaseBefore gives the labels that are usable for a row that is about to be made.
func (j *Joiner) releaseBefore(g *group, t int64) {
	if len(g.Early)+len(g.Past.Due) == 0 {
		return
	}
	until := t - 1
	if newest := g.Past.timeBack(0); j.config.ByLine() && newest != noTime {
		until = min(until, newest+max(j.jump, 24*hour)) // this line's clock may be wrong
	}
	j.attachEarly(g, until)
	j.releaseUsable(g, t)
}

// releaseForNextRow gives the labels that will be usable for the next row, whenever that comes.
func (j *Joiner) releaseForNextRow(g *group) {
	if newest := g.Past.timeBack(0); newest != noTime && len(g.Early)+len(g.Past.Due) > 0 {
		next := floorTo(newest, j.step) + j.step
		j.attachEarly(g, next-1)
		j.releaseUsable(g, next)
	}
}

// releaseAll gives the labels that were still to become usable, when no more rows will come.
func (j *Joiner) releaseAll(g *group) {
	if newest := g.Past.timeBack(0); newest != noTime {
		j.attachEarly(g, newest+max(j.step, j.config.Pace.Microseconds())-1)
	}
	for _, l := range g.Early {
		j.noteNoRow(g.Name, l)
	}
	g.Early = nil
	j.release(g, func(dueRow) bool { return true })
}

// releaseUsable gives the labels whose delay is over for a row at the time next.
func (j *Joiner) releaseUsable(g *group, next int64) {
	j.release(g, func(due dueRow) bool {
		rows := g.Past.made() - due.Place
		if j.config.Every > 0 {
			rows = (next - due.Time) / j.step
		}
		return rows >= int64(j.config.delay()) && next-due.Time >= j.config.DelayTime.Microseconds()
	})
}

// release acts on the changed labels of the oldest rows, while those are usable.
func (j *Joiner) release(g *group, usable func(dueRow) bool) {
	for p := &g.Past; len(p.Due) > 0 && usable(p.Due[0]); p.Due = p.Due[1:] {
		place := p.Due[0].Place
		if place < p.oldest() {
			continue
		}
		r, inputs := j.row(g, place)
		m := r.Mark
		if same(m.Label, m.Released) {
			continue
		}
		m.Released = m.Label
		j.setMark(g, place, m)
		if len(g.Guard.Held) > 0 {
			g.Guard.Forget(func(s sample) bool { return s.Row == r.Number })
		}
		j.Problems.forgetHeld(r.Number)
		s := sample{Row: r.Number, Time: r.Time, Label: m.Label, Weight: m.Weight}
		if j.Wanted == nil || j.Wanted(j.modelOf(g, inputs), r.Number) {
			s.Features = j.appendFeatures(make([]float64, 0, j.width()+len(j.lagged)*len(j.config.Lags)), g, place)
			j.completeSample(g, &s, !m.Learned && !math.IsNaN(m.Label))
		}
		if s.Features != nil { // they may have late readings
			inputs = s.Features
		}
		if !math.IsNaN(s.Label) && !j.counts(g, s.Time, inputs, s.Label) {
			s.Label = math.NaN()
		}
		if !math.IsNaN(s.Label) {
			j.admit(g, s, place)
		} else if m.Learned {
			j.learn(g, s, place)
		}
	}
}

// admit learns a sample, unless its label is held back. place is that of its row, or -1.
func (j *Joiner) admit(g *group, s sample, place int64) {
	if j.History {
		j.learn(g, s, place)
		s.Features = nil // so that it is not learned twice
	}
	earlier, ok := g.Guard.Admit(s.Label, func() sample { return s })
	if !ok {
		j.noteHeld(g, s)
		return
	}
	for _, held := range earlier {
		j.Problems.forgetHeld(held.Row)
		j.learn(g, held, j.placeNumbered(g, held.Row))
	}
	if !j.History {
		j.learn(g, s, place)
	}
}

func (j *Joiner) learn(g *group, s sample, place int64) {
	withdrawn, replaces := math.IsNaN(s.Label), false
	if place >= 0 {
		r, _ := j.row(g, place)
		m := r.Mark
		replaces, m.Learned = m.Learned, !withdrawn
		j.setMark(g, place, m)
	}
	if s.Features != nil {
		j.emitSample(g, s, replaces)
	}
	if j.config.Recent > 0 || j.shelf.fetch != nil { // the next model of a live feed may want them
		j.noteRecent(g, s)
	}
}

func (j *Joiner) noteRecent(g *group, s sample) {
	usable := j.NextRow
	at, found := slices.BinarySearchFunc(g.Recent, s.Row, func(l recentLabel, row int64) int { return cmp.Compare(l.Row, row) })
	if found {
		usable = g.Recent[at].Usable
		g.Recent = slices.Delete(g.Recent, at, at+1)
	}
	if !math.IsNaN(s.Label) {
		g.Recent = slices.Insert(g.Recent, at, recentLabel{s.Row, usable, s.Label})
	}
	const spare = 32 // they move up when labels are withdrawn
	g.Recent = g.Recent[max(len(g.Recent)-mostRecent-spare, 0):]
}
