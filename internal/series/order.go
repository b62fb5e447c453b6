package series

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/kernflow/kernflow/codec"
)

// Order returns a file's lines in the order in which a Joiner takes them, with notes on it, or nil if that is their own.
func (c Config) Order(b *codec.Batch) (order []int, notes []string, err error) {
	l, err := c.readKeys(b)
	if err != nil {
		return nil, nil, err
	}
	j := New(c, Options{})
	order, repeated := l.order()
	j.Problems.noteOrder(order != nil, repeated)
	return order, j.Notes(), nil
}

// CheckFollows fails if some readings are from before the rows that were made.
func (j *Joiner) CheckFollows(b *codec.Batch) error {
	l, err := j.config.readKeys(b)
	for i := 0; err == nil && i < len(l.times); i++ {
		name := l.groups.all()[l.groups.at(i)]
		if g, t := j.byName[name], l.times[i]; g != nil && t != noTime && t < g.Newest && g.Newest-t > j.jump {
			return fmt.Errorf("the later readings must follow the history, which ends%s, but one is%s",
				j.where(example{Group: name, Time: g.Newest}), j.where(example{Group: name, Time: t}))
		}
	}
	return err
}

// MeasurePace returns the median time between the first readings of a history.
func (c Config) MeasurePace(b *codec.Batch) (time.Duration, error) {
	const most = 100_000
	l, err := c.readKeys(b.Slice(0, min(b.Rows(), most)))
	if err != nil {
		return 0, err
	}
	byGroup := make([][]int64, len(l.groups.all()))
	for i, t := range l.times {
		if t != noTime {
			byGroup[l.groups.at(i)] = append(byGroup[l.groups.at(i)], t)
		}
	}
	var gaps []int64
	for _, times := range byGroup {
		slices.Sort(times)
		times = slices.Compact(times)
		for i := 1; i < len(times); i++ {
			gaps = append(gaps, times[i]-times[i-1])
		}
	}
	if gaps == nil {
		return 0, nil
	}
	slices.Sort(gaps)
	const longest = 100 * 365 * 24 * time.Hour
	return time.Duration(min(gaps[len(gaps)/2], longest.Microseconds())) * time.Microsecond, nil
}

type place struct {
	time int64
	line int
}

// order sorts lines by time, unless each group's are in order. The second pass through an hour stays after the first, so
// it counts as late; repeated has the start of each such hour.
func (l *lines) order() (order []int, repeated []int64) {
	last, forward, backward := slices.Repeat([]int64{noTime}, len(l.groups.all())), 0, 0
	for i, t := range l.times {
		if before := &last[l.groups.at(i)]; t != noTime {
			if t < *before {
				backward++
			} else if t > *before && *before != noTime {
				forward++
			}
			*before = t
		}
	}
	if backward == 0 {
		return nil, nil
	}
	places := make([]place, l.count)
	for i := range places {
		line := i
		if backward > forward { // the newest come first
			line = l.count - 1 - i
		}
		places[i] = place{l.times[line], line}
	}
	repeated = l.postponeSecondPasses(places)
	slices.SortFunc(places, func(a, b place) int {
		if a.time != b.time {
			return cmp.Compare(a.time, b.time)
		} else if backward > forward {
			return b.line - a.line
		}
		return a.line - b.line
	})
	order = make([]int, l.count)
	for i, p := range places {
		order[i] = p.line
	}
	return order, repeated
}

var hour = time.Hour.Microseconds()

// postponeSecondPasses finds where a local clock was set back: within one hour, time steps back by half of it or more, over
// readings of the same tag, and runs on from there. It gives those lines the last time of the first pass.
// A table with many other steps back is merely out of order, and is left alone.
func (l *lines) postponeSecondPasses(places []place) (hours []int64) {
	type span struct{ first, last int64 }
	type groupState struct {
		last int64
		// pass has the lines since a step back from the time until.
		pass  []int
		until int64
	}
	spans, groups := map[[2]int32]*span{}, make([]groupState, len(l.groups.all()))
	postponed, unexplained := map[int]int64{}, 0
	endPass := func(g *groupState) {
		if len(g.pass) > 1 {
			hours = append(hours, floorTo(g.until, hour))
			for _, at := range g.pass {
				postponed[at] = g.until
			}
		}
		g.pass = nil
	}
	for at, p := range places {
		if p.time == noTime {
			continue
		}
		g, key := &groups[l.groups.at(p.line)], [2]int32{l.groups.at(p.line), l.tags.at(p.line)}
		s := spans[key]
		if s == nil {
			s = &span{p.time, p.time}
			spans[key] = s
		}
		if g.pass != nil && (p.time < g.last || p.time > g.until) {
			endPass(g)
		}
		switch {
		case g.pass != nil:
			g.pass = append(g.pass, at)
		case p.time >= s.last:
		case g.last-p.time >= hour/2 && floorTo(g.last, hour) == floorTo(p.time, hour) && s.first <= p.time:
			g.pass, g.until = []int{at}, g.last
		default:
			unexplained++
			if unexplained > len(places)/100 {
				return nil
			}
		}
		g.last, s.last = p.time, p.time
	}
	for i := range groups {
		endPass(&groups[i])
	}
	for at, t := range postponed {
		places[at].time = t
	}
	slices.Sort(hours)
	return slices.Compact(hours)
}

func floorTo(t, step int64) int64 { return t - (t%step+step)%step }
func ceilTo(t, step int64) int64  { return -floorTo(-t, step) }
