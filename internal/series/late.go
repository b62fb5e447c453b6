package series

import (
	"math"
	"slices"
)

// lateness is what is known of the readings that get no row to answer.
type lateness struct {
	// Count is of those since the tag Input last came in time. The last had the time Time, and came at Heard by the timer.
	Count       int64
	Input       int
	Time, Heard int64
	IsAhead     bool

	// Run has those that have come since any reading was in time.
	Run []reading
}

func (l *lateness) note(r *reading, now int64, isAhead bool) {
	for input := range r.inputs {
		l.Input = input
		break
	}
	l.Count, l.Time, l.Heard, l.IsAhead = l.Count+1, r.Time, now, isAhead
}

// endFor follows a reading in time.
func (l *lateness) endFor(input int) {
	if l.Run = nil; input == l.Input {
		l.Count = 0
	}
}

// takeLate takes a reading whose row has been made, or passed over.
func (j *Joiner) takeLate(g *group, r *reading) {
	c := &g.Clock
	late, kept := &c.Late, r.kept()
	isRepeat := j.cameBefore(g, r)
	if !isRepeat || late.Run != nil { // under a clock that was set back, a steady value looks like a repeat
		late.Run, late.Heard = append(late.Run[max(len(late.Run)-j.mostLate(r), 0):], kept), j.Timer.Now
	}
	if isRepeat {
		if r.Wide != nil || r.Input == late.Input {
			late.Count = 0
		}
		return
	}
	j.Problems.Late.add(g.Name, r.Time)
	if c.Front-r.Time > j.step || j.hold <= j.step { // else it has only just missed its row, and serves the next ones
		late.note(r, j.Timer.Now, false)
	}
	if !j.isSuperseded(g, r) {
		j.keepLate(g, kept)
	}
	j.contradict(g, r)
	j.hearTags(c, r, true)
	j.holdValues(g, r)
	if j.config.ByLine() {
		j.emitAlone(g, r)
	}
	j.judgeLate(g)
}

// isSuperseded reports whether a late reading's row has new values of its tags, which may be from later in the same step.
func (j *Joiner) isSuperseded(g *group, r *reading) bool {
	t := ceilTo(r.Time, j.step)
	own, before := j.keptInputs(g, t), j.keptInputs(g, t-j.step)
	for input := range r.inputs {
		if own == nil || r.Time > g.Clock.Tags[input].Newest || math.IsNaN(own[input]) || before != nil && before[input] == own[input] {
			return false
		}
	}
	return true
}

// cameBefore reports whether a reading that is not after the newest has been taken before.
func (j *Joiner) cameBefore(g *group, r *reading) bool {
	if j.config.ByLine() && slices.Contains(g.Clock.Seen, r.fingerprint()) {
		return true
	}
	kept := j.keptInputs(g, ceilTo(r.Time, j.step))
	for input, value := range r.inputs {
		isHeld := g.ValueTimes[input] == r.Time && same(g.Values[input], value)
		if !isHeld && (kept == nil || !same(kept[input], value)) {
			return false
		}
	}
	return true
}

// judgeLate starts the series again from the late readings, if they are all that comes.
func (j *Joiner) judgeLate(g *group) {
	c := &g.Clock
	late := &c.Late
	if late.Count == 0 && late.Run == nil {
		return
	}
	if run := late.Run; j.isNewPresent(c, run) {
		if j.config.ByLine() { // they have been answered
			next := run[len(run)-1].Time + 1
			j.rewind(g, next, next)
			return
		}
		j.rewind(g, run[0].Time, run[0].Time)
		for _, r := range run {
			if r.Since = j.Timer.Now; !j.isLate(g, r.Time) {
				j.believe(g, r)
			}
		}
	} else if j.Timer.Now-late.Heard > j.lateness+2*c.Beat {
		*late = lateness{}
	}
}

// isNewPresent tells a clock that was set back from a backlog or a file sent again, which come quickly and end near the newest time.
func (j *Joiner) isNewPresent(c *clock, run []reading) bool {
	const fewest = 3
	if len(run) < fewest {
		return false
	}
	first, last := run[0], run[len(run)-1]
	span, lasted := last.Time-first.Time, last.Since-first.Since
	if span <= 0 || c.Front-last.Time <= j.jump {
		return false
	} else if lasted >= j.lateness && span <= 2*(j.Timer.Broker-c.FrontHeard) {
		return true
	}
	// Times that have never had rows are answered, unless the newest ones are known to be right.
	isUnseen := last.Time < c.First-j.jump || !c.Jump.Settled && first.Time > c.Jump.Before && last.Time < c.Jump.After-j.jump
	return isUnseen && !j.isPresent(c.Front, c.FrontHeard) && j.Timer.Now-first.Since >= j.lateness/3+2*c.Beat
}
