package series

import "cmp"

// skew follows a tag whose times have leapt away from the others'. After a gap or with a backlog, the distance soon changes.
// If it stays while the others go on, the tag's clock is wrong.
type skew struct {
	// Offset is the distance from the group's newest time, or 0. That time was Front at the tag's last reading, of the time Last.
	Offset, Front, Last int64
	// Leap is the first distance.
	Leap int64
	// Kept counts the moves of the others through which the distance has stayed.
	Kept int
}

func (s *skew) isWrong() bool { return s.Kept >= 3 }

func distance(a, b int64) int64 { return max(a-b, b-a) }

// follow takes a reading that is far from the others.
func (j *Joiner) follow(s *skew, front, t int64) {
	switch offset := t - front; {
	case s.isWrong() && distance(t, s.Last) <= j.jump: // it takes another leap to set the clock right
	case s.Offset == 0 || distance(offset, s.Offset) > j.jump/2:
		*s = skew{Offset: offset, Leap: cmp.Or(s.Leap, offset)}
	case front > s.Front && t > s.Last:
		s.Kept++
	}
	s.Front, s.Last = front, t
}

// runsFast reports whether a reading is of a tag whose clock has proved to be ahead.
func (c *clock) runsFast(r *reading) bool {
	for input := range r.inputs {
		if s := &c.Tags[input].Skew; s.Offset > 0 && s.isWrong() {
			return true
		}
	}
	return false
}

// runsSlow follows the tags whose times have stepped back, and reports whether a reading's clock has proved to be behind.
// Such readings would otherwise be taken for a backlog, once they pass the time at which the tag stepped back.
func (j *Joiner) runsSlow(g *group, r *reading) (isWrong bool) {
	c := &g.Clock
	if c.Front == noTime || c.Front-r.Time <= j.jump {
		return false
	}
	for input := range r.inputs {
		w := &c.Tags[input]
		if w.Skew.Offset < 0 || w.Newest != noTime && w.Newest-r.Time > j.jump && w.Source == r.Source && !j.cameBefore(g, r) {
			j.follow(&w.Skew, c.Front, r.Time)
			isWrong = isWrong || w.Skew.isWrong()
		}
	}
	return isWrong
}

func (j *Joiner) refuseBehind(g *group, r *reading) {
	j.Problems.Late.add(g.Name, r.Time)
	g.Clock.Late.note(r, j.Timer.Now, false)
	if j.config.ByLine() {
		j.emitAlone(g, r)
	}
}
