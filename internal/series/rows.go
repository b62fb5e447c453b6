package series

import (
	"bytes"
	"math"
	"slices"
	"time"

	"github.com/kernflow/kernflow/codec"
)

// rowTime stands for the time between rows that have none. A week is then about 10,000 rows.
const rowTime = int64(time.Minute / time.Microsecond)

// takeLine takes line i of a batch. r is scratch space, with what all its lines share.
func (j *Joiner) takeLine(g *group, l *lines, i int, r *reading, isLive bool) {
	if l.tags != nil && l.input(i) == otherTag {
		j.Problems.noteTag(l.tags.names[l.tags.of[i]])
		return
	}
	if r.Time = 0; l.times != nil {
		r.Time = j.snap(l.times[i])
	} else if g != nil {
		r.Time = g.Past.made() * rowTime
	}
	hasValues := l.fill(r, i)
	if g == nil || r.Time == noTime {
		if g != nil || !j.config.ByLine() {
			j.Problems.Unplaced++
		}
		if j.config.ByLine() {
			j.emitAlone(g, r)
		}
		return
	}
	j.Problems.Foreign = 0
	if own, ok := l.label(i); ok && !math.IsNaN(own.Value) {
		if own.Time = j.labelTime(own.Time, hasValues); j.config.ByLine() {
			j.ownLabel = own
			r.Wide.Label = &j.ownLabel
		} else {
			j.queue(g, own)
		}
	}
	j.Timer.Lines++
	switch r.Line = j.Timer.Lines; {
	case !hasValues && !j.config.ByLine():
	case isLive && l.times != nil:
		j.offer(g, r)
	case l.times == nil || !j.isLate(g, r.Time):
		j.accept(g, r)
	default:
		if j.Problems.Late.add(g.Name, r.Time); j.config.ByLine() {
			j.emitAlone(g, r)
		}
	}
}

// fill puts a line's values in a reading, and reports whether it mentions any input.
func (l *lines) fill(r *reading, i int) (mentions bool) {
	if l.tags != nil {
		r.Input, r.Value = l.input(i), l.values[0][i]
		return r.Input >= 0 && (!math.IsNaN(r.Value) || l.isOutage(r.Input, i))
	}
	r.Wide.Index, r.Wide.Label = i, nil
	for input, column := range l.values {
		value := math.NaN()
		if column != nil && !math.IsNaN(column[i]) {
			value, mentions = column[i], true
		} else if column != nil && l.isOutage(input, i) {
			value, mentions = outage, true
		}
		r.Wide.Values[input] = value
	}
	return mentions
}

// hasReadings reports whether a line of labels is a wide one with features.
func (l *lines) hasReadings(i int) bool {
	return l.tags == nil && slices.ContainsFunc(l.values, func(column []float64) bool { return column != nil && !math.IsNaN(column[i]) })
}

// isPaced reports whether the history has at most about one time in each step.
func (j *Joiner) isPaced() bool {
	return j.config.Every > 0 && j.config.Pace >= j.config.Every-j.config.Every/10
}

// snap moves a time that is a little off the step onto it, where readings are taken at the steps.
// Otherwise a line that is a second late would fall to the next row, and be replaced by that row's own.
func (j *Joiner) snap(t int64) int64 {
	if t == noTime || !j.isPaced() {
		return t
	} else if nearest := floorTo(t+j.step/2, j.step); max(t-nearest, nearest-t) <= j.step/10 {
		return nearest
	}
	return t
}

// labelTime keeps a label that came with readings in the row to which those go.
func (j *Joiner) labelTime(t int64, hasReadings bool) int64 {
	if t = j.snap(t); t != noTime && hasReadings {
		return ceilTo(t, j.step)
	}
	return t
}

// accept takes readings in the order of their times. It completes the rows before one, and holds its values.
func (j *Joiner) accept(g *group, r *reading) {
	if j.config.ByLine() {
		j.acceptLine(g, r)
		return
	}
	for g.Open < r.Time && j.failed == nil {
		if !j.completeOpen(g) {
			break
		}
	}
	if g.Open < r.Time {
		g.Open = ceilTo(r.Time, j.step)
	}
	g.Newest = max(g.Newest, r.Time)
	j.holdValues(g, r)
}

func (j *Joiner) holdValues(g *group, r *reading) {
	for input, value := range r.inputs {
		if r.Time == g.ValueTimes[input] && !same(value, g.Values[input]) && !j.config.ByLine() {
			j.Problems.Repeated.add(g.Name, r.Time)
		}
		if r.Time >= g.ValueTimes[input] {
			g.Values[input], g.ValueTimes[input] = value, r.Time
		}
	}
}

// acceptLine makes one row of a wide line, unless it has made one of the same line.
func (j *Joiner) acceptLine(g *group, r *reading) {
	const mostTies, mostSeen = 16, 256
	line := r.Wide
	if r.Time != g.Newest || j.config.Time == "" || g.tiesOf != line.Message {
		g.ties, g.tiesOf = g.ties[:0], line.Message
	}
	if r.Time == g.Newest && j.config.Time != "" {
		// Within a message all columns tell lines apart, as a file may have several cases with one time and the same features.
		isSame := func(other int) bool { return sameLines(j.message(line.Message), other, line.Index) }
		if slices.ContainsFunc(g.ties, isSame) || len(g.ties) == 0 && j.cameBefore(g, r) {
			j.Problems.Twice++
			return
		}
		j.Problems.Repeated.add(g.Name, r.Time)
	}
	if len(g.ties) < mostTies {
		g.ties = append(g.ties, line.Index)
	}
	if c := &g.Clock; c.Tags != nil {
		c.Seen = append(c.Seen[max(len(c.Seen)-mostSeen, 0):], r.fingerprint())
	}
	g.Newest = r.Time
	j.holdValues(g, r)
	j.emitLine(line)
	j.makeRow(g, r.Time, line.Values)
	if line.Label != nil {
		j.labelNewest(g, *line.Label)
	}
}

func sameLines(b *codec.Batch, one, other int) bool {
	return !slices.ContainsFunc(b.Columns(), func(c codec.Column) bool { return !bytes.Equal(c.AppendText(nil, one), c.AppendText(nil, other)) })
}

// hasOpenRow reports whether the readings so far reach the row at g.Open.
func (j *Joiner) hasOpenRow(g *group) bool {
	return g.Newest != noTime && (g.Open == g.Newest || j.config.Every > 0 && g.Open-g.Newest <= j.hold)
}

// completeOpen makes the row at g.Open, unless there is none at that time.
func (j *Joiner) completeOpen(g *group) bool {
	if !j.hasOpenRow(g) {
		return false
	}
	if j.config.Every == 0 {
		for input := range g.Clock.Tags {
			if w := &g.Clock.Tags[input]; g.ValueTimes[input] == g.Open {
				w.InStep++
			} else {
				w.InStep = 0
			}
		}
	}
	j.spillIfFull()
	j.makeRow(g, g.Open, nil)
	g.Open += j.step
	return true
}

// makeRow takes the values that a line has of its own, or nil, and fills the rest with those that are held.
func (j *Joiner) makeRow(g *group, t int64, own []float64) {
	j.cells, g.Clock.Moved = j.cells[:0], j.Timer.Now
	hasValue := own != nil
	for input, value := range g.Values {
		switch {
		case input == j.timeInput:
			j.cells = append(j.cells, secondsOf(t))
			continue
		case own != nil && j.hold == 0:
			value = own[input]
		case j.isState[input]:
			j.cells = append(j.cells, value)
			continue
		case g.ValueTimes[input] < t-j.hold:
			value = math.NaN()
		}
		j.cells, hasValue = append(j.cells, value), hasValue || !math.IsNaN(value)
	}
	if hasValue {
		j.releaseBefore(g, t)
		j.keepRow(g, t, j.cells)
	}
}
