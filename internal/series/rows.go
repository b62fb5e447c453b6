package series

import (
	"math"
	"slices"
	"sort"
	"time"
)

// rowTime stands for the time between rows that have none. A week is then about 10,000 rows.
const rowTime = int64(time.Minute / time.Microsecond)

type reading struct {
	Time  int64
	Input int
	Value float64
}

// takeLine makes one row of a wide line. values is scratch space.
func (j *Joiner) takeLine(g *group, l *lines, i int, values []float64, latest int64) {
	for input, column := range l.values {
		values[input] = math.NaN()
		if column != nil {
			values[input] = column[i]
		}
	}
	var t int64
	if l.times != nil {
		t = l.times[i]
	} else if g != nil {
		t = g.Past.made() * rowTime
	}
	if j.timeInput >= 0 {
		values[j.timeInput] = secondsOf(t)
	}
	if g == nil || l.times != nil && !j.admitLine(g, t, latest) {
		j.emitAlone(t, values)
		return
	}
	g.Newest = t
	for input, value := range values {
		if !math.IsNaN(value) {
			g.Values[input], g.ValueTimes[input] = value, t
		}
	}
	j.makeRow(g, t, values)
	if own, ok := l.label(i); ok && !math.IsNaN(own.Value) {
		j.labelNewest(g, own)
	}
}

// admitLine reports whether a line continues its series. It takes back a lone row that was far ahead of it.
func (j *Joiner) admitLine(g *group, t, latest int64) bool {
	switch {
	case t == noTime:
		j.Problems.Unplaced++
		return false
	case g.Past.timeBack(0) == noTime:
	case j.isImpossible(g, t, latest):
		j.Problems.Ahead.add(g.Name, t)
		return false
	case t == g.Newest:
		j.Problems.Repeated.add(g.Name, t)
	case latest < math.MaxInt64 && g.Newest-t > j.jump && t >= g.Past.timeBack(1):
		j.Problems.Ahead.add(g.Name, g.Newest)
		j.dropAfter(g, t)
		for input, read := range g.ValueTimes {
			if read > t {
				g.ValueTimes[input] = noTime
			}
		}
	case t < g.Newest:
		j.Problems.Late.add(g.Name, t)
		return false
	}
	return true
}

// isImpossible reports whether a series that is behind the sender's clock jumps beyond it.
func (j *Joiner) isImpossible(g *group, t, latest int64) bool {
	return t > latest && g.Newest != noTime && g.Newest <= latest && t-g.Newest > j.jump
}

// takeReadings takes a line that is no row of its own.
func (j *Joiner) takeReadings(g *group, l *lines, i int, latest int64) {
	t := l.times[i]
	switch {
	case l.tags != nil && l.input(i) == otherTag:
		j.Problems.noteTag(l.tags.names[l.tags.of[i]])
		return
	case g == nil || t == noTime:
		j.Problems.Unplaced++
		return
	}
	j.Problems.Foreign = 0
	if own, ok := l.label(i); ok && !math.IsNaN(own.Value) {
		j.queue(g, own)
	}
	for input, column := range l.values {
		if l.tags != nil {
			input = l.input(i)
		}
		if column != nil && input >= 0 && !math.IsNaN(column[i]) {
			j.offer(g, reading{t, input, column[i]}, latest)
		}
	}
}

// offer accepts a reading, unless it is late or its clock has jumped.
func (j *Joiner) offer(g *group, r reading, latest int64) {
	switch {
	case g.Newest != noTime && r.Time <= g.Open-j.step:
		j.Problems.Late.add(g.Name, r.Time)
		return
	case len(g.Doubted) == 0 && (latest == math.MaxInt64 || !j.jumps(g, r)): // a file is sorted, so a wrong clock comes last
		j.accept(g, r)
		return
	case j.isImpossible(g, r.Time, latest):
		j.Problems.Ahead.add(g.Name, r.Time)
		return
	}
	for n := len(g.Doubted); n > 0 && g.Doubted[n-1].Time-r.Time > j.jump; n-- {
		j.Problems.Ahead.add(g.Name, g.Doubted[n-1].Time)
		g.Doubted = g.Doubted[:n-1]
	}
	at := sort.Search(len(g.Doubted), func(i int) bool { return g.Doubted[i].Time > r.Time })
	g.Doubted = slices.Insert(g.Doubted, at, r)
	for len(g.Doubted) > 0 && (!j.jumps(g, g.Doubted[0]) || j.confirms(g.Doubted)) {
		j.accept(g, g.Doubted[0])
		g.Doubted = g.Doubted[1:]
	}
}

func (j *Joiner) jumps(g *group, r reading) bool {
	return g.Newest == noTime || r.Time-g.Newest > j.jump
}

// confirms reports whether the first of some readings has company: one at another time, and if there are other tags, from another.
func (j *Joiner) confirms(doubted []reading) bool {
	const manyOfOneTag = 100
	first, last := doubted[0], doubted[len(doubted)-1]
	isOther := func(r reading) bool { return r.Input != first.Input }
	return first.Time != last.Time && (len(j.lagged) <= 1 || len(doubted) >= manyOfOneTag || slices.ContainsFunc(doubted, isOther))
}

// accept completes the rows before a reading, and holds its value.
func (j *Joiner) accept(g *group, r reading) {
	for g.Newest != noTime && g.Open < r.Time {
		if !j.completeOpen(g) {
			break
		}
	}
	if g.Open < r.Time {
		g.Open = ceilTo(r.Time, j.step)
	}
	g.Newest = max(g.Newest, r.Time)
	if r.Time == g.ValueTimes[r.Input] && r.Value != g.Values[r.Input] {
		j.Problems.Repeated.add(g.Name, r.Time)
	}
	if r.Time >= g.ValueTimes[r.Input] {
		g.Values[r.Input], g.ValueTimes[r.Input] = r.Value, r.Time
	}
}

// isOpen reports whether the newest reading is at the very time of a row that is not complete.
func (j *Joiner) isOpen(g *group) bool {
	return !j.config.ByLine() && g.Newest != noTime && g.Open == g.Newest
}

// completeOpen makes the row at g.Open, unless there is none at that time.
func (j *Joiner) completeOpen(g *group) bool {
	if j.config.Every == 0 && g.Open != g.Newest || g.Open-g.Newest > j.hold {
		return false
	}
	j.makeRow(g, g.Open, nil)
	g.Open += j.step
	return true
}

// makeRow takes the values that a line has of its own, or nil, and fills the rest with those that are held.
func (j *Joiner) makeRow(g *group, t int64, own []float64) {
	j.releaseBefore(g, t)
	j.cells = j.cells[:0]
	for input, value := range g.Values {
		switch {
		case input == j.timeInput:
			value = secondsOf(t)
		case own != nil && j.hold == 0:
			value = own[input]
		case g.ValueTimes[input] < t-j.hold:
			value = math.NaN()
		}
		j.cells = append(j.cells, value)
	}
	j.keepRow(g, t, j.cells)
}
