package series

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/kernflow/kernflow/internal/table/timestamp"
)

// summer follows a local clock through the hour that repeats at the end of summer time. It is stored.
//
// With a zone, local times become UTC. Without one, each repeated hour that the readings show moves all later times
// on by an hour, so that time never goes back. Results and messages show the local time again.
type summer struct {
	// Repeats has the local start of each such hour, in order.
	Repeats []int64
	// Reached is the latest local time in the last batch of readings, or 0.
	Reached int64
	// Streams has where each sender's tag was, around such an hour.
	Streams map[stream]position
}

// stream is a run of lines that come in the order of time.
type stream struct {
	Labels     bool
	Group, Tag string
}

type position struct {
	// Step is the time from the line before.
	Time, Step int64
	Second     bool
}

// next places a line that is in the repeated hour. beside is the line before it, of any stream.
func (p position) next(t int64, beside position, known bool) (second bool) {
	inHour := func(other int64) bool { return floorTo(other, hour) == floorTo(t, hour) }
	back := p.Time - t
	switch {
	case known && inHour(p.Time) && p.Second:
		return true
	case known && back >= 0 && inHour(p.Time):
		// A short step back is a line that is late or was sent again, unless lines are that far apart.
		return back >= hour/2 || back > 0 && back+p.Step >= hour*11/12 || p.Step == hour
	case known && (back > 0 || -back <= p.Step*3/2 && p.Step <= hour/4):
		return false
	}
	// A tag that is seldom read goes by the others.
	return inHour(beside.Time) && (beside.Second && t-beside.Time < hour/2 || beside.Time-t >= hour/2 && !beside.Second && p.Step != hour/2)
}

// repeatedHours finds the hours that can come twice, and remembers those of the last year that it was asked about.
type repeatedHours struct {
	zone     string
	from, to int64
	starts   []int64
}

// near reports whether a time is in such an hour, or else within some hours of it.
func (r *repeatedHours) near(t int64) (in, near bool) {
	if t < r.from || t >= r.to {
		start := time.Date(time.UnixMicro(t).UTC().Year(), 1, 1, 0, 0, 0, 0, time.UTC)
		r.from, r.to, r.starts = start.UnixMicro(), start.AddDate(1, 0, 0).UnixMicro(), timestamp.RepeatedHours(r.zone, start.Year())
	}
	for _, start := range r.starts {
		since := t - start*1e6
		in, near = in || since >= 0 && since < hour, near || since >= -3*hour && since < 3*hour
	}
	return in, near
}

// secondPasses returns the lines that the order shows to be from the second pass through an hour.
func (j *Joiner) secondPasses(l *lines, areLabels bool) map[int]bool {
	hours, s := repeatedHours{zone: j.config.Timezone}, &j.Habits.Summer
	var near []int
	var isIn, isNear bool
	for i, last := 0, int64(noTime); i < l.count; i++ {
		if t := l.times[i]; t != noTime && l.notations[i] == Local {
			if t/hour != last {
				last = t / hour
				_, isNear = hours.near(t)
			}
			if isNear {
				near = append(near, i)
			}
		}
	}
	if near == nil {
		return nil
	}
	forward, backward := l.directions(func(from, to int64) bool {
		if from/hour != to/hour || max(from-to, to-from) < hour/2 {
			return false
		}
		isIn, _ = hours.near(to)
		return isIn
	})
	if min(forward, backward) > max(2, (forward+backward)/10) {
		return nil // the order shows nothing
	} else if backward > forward {
		slices.Reverse(near)
	}
	// Wide messages from different senders differ in their columns.
	key, second, beside := stream{Labels: areLabels}, map[int]bool{}, position{}
	if first := slices.IndexFunc(l.values, func(c []float64) bool { return c != nil }); l.tags == nil && first >= 0 {
		key.Tag = j.inputs[first]
	}
	if s.Streams == nil {
		s.Streams = map[stream]position{}
	}
	for _, i := range near {
		if key.Group = l.groups.all()[l.groups.at(i)]; l.tags != nil {
			key.Tag = l.tags.names[l.tags.of[i]]
		}
		t := l.times[i]
		p, known := s.Streams[key]
		known = known && max(t-p.Time, p.Time-t) < 6*hour
		if isIn, _ = hours.near(t); isIn && p.next(t, beside, known) {
			second[i] = true
		}
		beside = position{Time: t, Step: p.Step, Second: second[i]}
		if !known {
			beside.Step = 0
		} else if t > p.Time {
			beside.Step = t - p.Time
		}
		const mostStreams = 100_000
		if !known && len(s.Streams) < mostStreams || known && (t > p.Time || second[i] && !p.Second) {
			s.Streams[key] = beside
		}
	}
	return second
}

// unfold turns local times into ones that never go back.
func (j *Joiner) unfold(l *lines, areLabels bool) error {
	if !slices.Contains(l.notations, Local) {
		return nil
	}
	s, second := &j.Habits.Summer, j.secondPasses(l, areLabels)
	for i := range second {
		l.repeated = append(l.repeated, floorTo(l.times[i], hour))
	}
	slices.Sort(l.repeated)
	l.repeated = slices.Compact(l.repeated)
	latest := slices.Max(l.times)
	if second == nil && len(s.Streams) > 0 && !areLabels {
		maps.DeleteFunc(s.Streams, func(_ stream, p position) bool { return latest-p.Time > 48*hour })
	}
	if j.config.Timezone != "" {
		return l.toUTC(j.config.Timezone, second)
	}
	// Rows that were made cannot move, so only the readings themselves can show that the hour in which they are repeats.
	for _, start := range l.repeated {
		if at, known := slices.BinarySearch(s.Repeats, start); !known && (s.Reached == 0 || !areLabels && s.Reached < start+hour) {
			j.postponeLabels(s.unfolded(start, false) + hour)
			s.Repeats = slices.Insert(s.Repeats, at, start)
		}
	}
	if !areLabels {
		s.Reached = latest
	}
	for i := 0; i < l.count && s.Repeats != nil; i++ {
		if l.times[i] != noTime {
			l.times[i] = s.unfolded(l.times[i], second[i])
		}
	}
	for i, start := range l.repeated {
		l.repeated[i] = s.unfolded(start, false)
	}
	return nil
}

// postponeLabels moves on the labels that came before their readings showed an hour to repeat.
func (j *Joiner) postponeLabels(from int64) {
	j.wakeAll()
	for _, g := range j.Groups {
		for i := range g.Early {
			if g.Early[i].Time >= from {
				g.Early[i].Time += hour
			}
		}
	}
}

func (s *summer) unfolded(local int64, second bool) int64 {
	passed, isIn := slices.BinarySearch(s.Repeats, floorTo(local, hour))
	if isIn && second {
		passed++
	}
	return local + int64(passed)*hour
}

// local is the reverse of unfolded.
func (s *summer) local(t int64) int64 {
	for i := 0; s != nil && i < len(s.Repeats) && t >= s.Repeats[i]+hour; i++ {
		t -= hour
	}
	return t
}

func (l *lines) toUTC(name string, second map[int]bool) error {
	zone, err := timestamp.Zone(name)
	if err != nil {
		return err
	}
	// Zones change only at whole quarters of an hour.
	quarter, first, later := int64(noTime), int64(0), int64(0)
	for i, t := range l.times {
		if t == noTime || l.notations[i] != Local {
			continue
		} else if q := floorTo(t, hour/4); q != quarter {
			quarter = q
			first, later = timestamp.Offsets(zone, q/1e6)
		}
		if l.times[i] -= first * 1e6; second[i] {
			l.times[i] += (first - later) * 1e6
		}
	}
	l.repeated = nil // nothing was guessed
	return nil
}

// directions counts the steps forward and back in time within each group, but for those to ignore, which may be nil.
func (l *lines) directions(ignore func(from, to int64) bool) (forward, backward int) {
	last := slices.Repeat([]int64{noTime}, len(l.groups.all()))
	for i, t := range l.times {
		before := &last[l.groups.at(i)]
		if t == noTime {
			continue
		} else if *before != noTime && (ignore == nil || !ignore(*before, t)) {
			switch cmp.Compare(t, *before) {
			case 1:
				forward++
			case -1:
				backward++
			}
		}
		*before = t
	}
	return forward, backward
}
