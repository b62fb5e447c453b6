package series

import (
	"cmp"
	"math"
	"slices"
	"sort"
)

// backlog has the readings that came too late to be answered. A label's features are still made of them.
type backlog struct {
	Readings []reading
	Unsorted bool
	// Labelled has the label of each row that is made of the backlog alone, by the row's time.
	Labelled map[int64]float64
	// Mended has the fingerprint of each whole sample that was given with late readings, by its row's number.
	Mended map[int64]uint64
	// HasNews says that readings from NewsFrom to NewsTo have come since the labels were Relearned.
	HasNews                     bool
	NewsFrom, NewsTo, Relearned int64
}

// mostLate is how many late readings a group keeps.
func (j *Joiner) mostLate(r *reading) int { return max(mostQueued/4/len(j.Groups)/r.size(), 1000) }

func (j *Joiner) keepLate(g *group, r reading) {
	b := &g.Clock.Backlog
	if n := len(b.Readings); j.config.Target != "" {
		b.Unsorted = b.Unsorted || n > 0 && r.Time < b.Readings[n-1].Time
		b.Readings = append(b.Readings, r)
		if !b.HasNews {
			b.HasNews, b.NewsFrom, b.NewsTo = true, r.Time, r.Time
		}
		b.NewsFrom, b.NewsTo = min(b.NewsFrom, r.Time), max(b.NewsTo, r.Time)
		b.drop(n - j.mostLate(&r))
	}
}

// drop forgets the first n readings.
func (b *backlog) drop(n int) {
	for ; n > 0; n-- {
		delete(b.Labelled, b.Readings[0].Time)
		b.Readings = b.Readings[1:]
	}
	if len(b.Readings) == 0 {
		*b = backlog{}
	}
}

// upTo returns the readings at or before a time, oldest first.
func (b *backlog) upTo(t int64) []reading {
	if b.Unsorted {
		slices.SortStableFunc(b.Readings, func(x, y reading) int { return cmp.Compare(x.Time, y.Time) })
		b.Unsorted = false
	}
	return b.Readings[:sort.Search(len(b.Readings), func(i int) bool { return b.Readings[i].Time > t })]
}

// keptInputs returns those of the row that was made at a time, or nil.
func (j *Joiner) keptInputs(g *group, t int64) []float64 {
	place := j.placeAt(g, t)
	if place < 0 {
		return nil
	}
	_, cells := j.row(g, place)
	return cells[:len(j.inputs)]
}

// inputsAt returns what the row at a time would have had if the backlog had come in time, and whether the backlog has a part in it.
func (j *Joiner) inputsAt(g *group, t int64) (inputs []float64, isLate bool) {
	inputs = slices.Repeat([]float64{math.NaN()}, len(j.inputs))
	if t == noTime {
		return inputs, false
	}
	if copy(inputs, j.keptInputs(g, t)); j.timeInput >= 0 {
		inputs[j.timeInput] = secondsOf(t)
	}
	late, found := g.Clock.Backlog.upTo(t), make([]bool, len(inputs))
	for _, r := range slices.Backward(late[max(len(late)-100*len(inputs), 0):]) {
		if r.Time < t-j.hold {
			break
		}
		for input, value := range r.inputs {
			if found[input] {
				continue
			}
			found[input] = true
			// A value that has changed since the late reading's own row is newer than it.
			if then := j.keptInputs(g, ceilTo(r.Time, j.step)); math.IsNaN(inputs[input]) || then != nil && then[input] == inputs[input] {
				inputs[input], isLate = value, true
			}
		}
	}
	return inputs, isLate
}

// rowTimeUpTo returns the time of the newest row at or before t, counting those that the backlog would have made.
func (j *Joiner) rowTimeUpTo(g *group, t int64) int64 {
	if j.config.Every > 0 {
		return floorTo(t, j.step)
	}
	newest := int64(noTime)
	if r, _ := j.rowUpTo(g, t); r != nil {
		newest = r.Time
	}
	if late := g.Clock.Backlog.upTo(t); len(late) > 0 {
		newest = max(newest, late[len(late)-1].Time)
	}
	return newest
}

// addBacklog puts late readings into the features of the row at a time.
func (j *Joiner) addBacklog(features []float64, g *group, t int64) {
	if len(g.Clock.Backlog.Readings) == 0 || features == nil {
		return
	}
	inputs, _ := j.inputsAt(g, t)
	rest := features[copy(features, inputs):]
	for _, lag := range j.config.Lags {
		earlier := t - int64(lag)*j.step
		if j.config.Every == 0 {
			for earlier = t; lag > 0 && earlier != noTime; lag-- {
				earlier = j.rowTimeUpTo(g, earlier-1)
			}
		}
		inputs, _ = j.inputsAt(g, earlier)
		for _, input := range j.lagged {
			rest[0], rest = inputs[input], rest[1:]
		}
	}
}

// backlogRow returns the time and features of a label's row if that was never made, because all its readings were late.
func (j *Joiner) backlogRow(g *group, labelTime int64) (t int64, features []float64) {
	if len(g.Clock.Backlog.Readings) == 0 {
		return noTime, nil
	}
	t = j.rowTimeUpTo(g, labelTime)
	if _, isLate := j.inputsAt(g, t); !isLate || j.placeAt(g, t) >= 0 {
		return noTime, nil
	}
	features = slices.Repeat([]float64{math.NaN()}, j.width()+len(j.lagged)*len(j.config.Lags))
	if _, before := j.rowUpTo(g, t); before >= 0 {
		features = j.appendFeatures(features[:0], g, before) // for its recent labels
	}
	j.addBacklog(features, g, t)
	return t, features
}

// takeForBacklog takes a label if it belongs to such a row.
func (j *Joiner) takeForBacklog(g *group, l label) bool {
	t, features := j.backlogRow(g, l.Time)
	if features == nil {
		return false
	} else if j.lacksReading(features) {
		j.keepOrphan(g, l)
	} else {
		j.learnForBacklog(g, t, features, l)
	}
	return true
}

func (j *Joiner) learnForBacklog(g *group, t int64, features []float64, l label) {
	b := &g.Clock.Backlog
	if earlier, had := b.Labelled[t]; math.IsNaN(l.Value) || had && earlier == l.Value || !j.counts(g, t, features, l.Value) {
		return
	} else if b.Labelled == nil {
		b.Labelled = map[int64]float64{}
	}
	b.Labelled[t] = l.Value
	j.admit(g, sample{noRow, t, features, l.Value, l.Weight}, -1)
}
