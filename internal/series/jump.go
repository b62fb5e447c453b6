package series

import (
	"math"
	"slices"
	"sort"
)

// jump is what is known of times that leap ahead, which may be a gap in old data or a wrong clock.
type jump struct {
	// Before and After are the times around the last leap that was believed. The first reading is one from noTime.
	Before, After int64
	// Settled is set if there is none, or a backlog has begun to fill it.
	Settled bool
	// Since is when the readings in doubt began, or were last contradicted. Times counts their distinct times since then.
	Since int64
	Times int
	// Disputed says that other tags go on as before.
	Disputed bool
}

// isImpossible reports whether a time is beyond the broker's by more than any time zone.
func (j *Joiner) isImpossible(t int64) bool { return t > j.Timer.Broker+24*hour }

// isJump reports whether a time is far beyond the newest, and the broker's clock does not explain that.
func (j *Joiner) isJump(c *clock, t int64) bool {
	return c.Front != noTime && t-c.Front > j.jump+max(j.Timer.Broker-c.FrontHeard, 0) && !j.isPresent(t, j.Timer.Broker)
}

func (j *Joiner) isPresent(t, broker int64) bool { return max(t-broker, broker-t) <= j.jump }

// isDoubtful reports whether a reading must be confirmed. A whole line need not: it makes one row, which is easily taken back.
func (j *Joiner) isDoubtful(g *group, r *reading) bool {
	if c := &g.Clock; c.Front != noTime && r.Time-c.Front > j.jump && c.runsFast(r) {
		return !j.isPresent(r.Time, j.Timer.Broker)
	} else if !j.isJump(c, r.Time) {
		return false
	} else if !j.config.ByLine() || len(g.Doubted) > 0 || r.Time-g.Clock.Front > j.wait/2 {
		return true
	}
	mentioned := 0
	for range r.inputs {
		mentioned++
	}
	return j.hold > 0 && mentioned < len(j.config.Readings())
}

func (j *Joiner) doubt(g *group, r *reading) {
	c := &g.Clock
	if len(g.Doubted) == 0 {
		c.Jump.Since, c.Jump.Times, c.Jump.Disputed = j.Timer.Now, 0, c.runsFast(r)
	}
	c.Late.Run = nil // late readings are not all that comes
	for input := range r.inputs {
		w := &c.Tags[input]
		if !w.Jumped {
			w.Jumped, c.Jump.Disputed = true, false
		}
		j.follow(&w.Skew, c.Front, r.Time)
	}
	at := sort.Search(len(g.Doubted), func(i int) bool { return g.Doubted[i].Time > r.Time })
	if at == 0 || g.Doubted[at-1].Time != r.Time {
		c.Jump.Times++
	}
	g.Doubted = slices.Insert(g.Doubted, at, r.kept())
	j.judgeDoubted(g)
}

// contradict weighs a reading that goes on as before against those in doubt. Those of its own tags had a wrong clock, and are forgotten.
func (j *Joiner) contradict(g *group, r *reading) {
	c := &g.Clock
	if len(g.Doubted) == 0 {
		return
	}
	for input := range r.inputs {
		w := &c.Tags[input]
		if r.Time <= w.Newest {
			continue
		}
		c.Jump.Since, c.Jump.Times, c.Jump.Disputed = j.Timer.Now, 0, true
		if w.Jumped {
			j.forgetDoubted(g, input, r.Source)
		}
		w.Jumped = false
	}
}

// forgetDoubted leaves out a source's doubted readings of a tag, when its clock has been set right.
func (j *Joiner) forgetDoubted(g *group, input int, source string) {
	g.Clock.Tags[input].Skew = skew{}
	g.Clock.Jump.Since, g.Clock.Jump.Times = j.Timer.Now, 0 // other tags may be about to follow
	g.Doubted = slices.DeleteFunc(g.Doubted, func(d reading) bool {
		isOfTag := d.Wide == nil && d.Input == input || d.Wide != nil && isMentioned(d.Wide.Values[input])
		isWrong := isOfTag && (d.Source == source || !g.Clock.isKnown(source))
		if isWrong {
			j.forgetAhead(g, &d)
		}
		return isWrong
	})
}

// noticeStepBack finds a clock that is set right after so long that its true time is itself a jump. It steps back by as much as it leapt.
func (j *Joiner) noticeStepBack(g *group, r *reading) {
	c := &g.Clock
	isRepeat := func(d reading) bool { return d.Time == r.Time && d.fingerprint() == r.fingerprint() }
	for input := range r.inputs {
		s := &c.Tags[input].Skew
		undoesLeap := s.Offset > 0 && s.Last-r.Time > j.jump && distance(s.Last-r.Time, s.Leap) <= j.jump/2
		if undoesLeap && r.Time > c.Tags[input].Newest && !slices.ContainsFunc(g.Doubted, isRepeat) {
			j.forgetDoubted(g, input, r.Source)
		}
	}
}

// reach ends the doubt about the readings up to a time to which the series has come. They follow a gap, unless their clock runs fast.
func (j *Joiner) reach(g *group, t int64) {
	for len(g.Doubted) > 0 && g.Doubted[0].Time <= t {
		first := g.Doubted[0]
		if g.Doubted = g.Doubted[1:]; g.Clock.runsFast(&first) {
			j.refuseAhead(g, &first)
		} else {
			j.takeDoubted(g, first)
		}
	}
}

// judgeDoubted believes the readings in doubt if nothing else has come for a while, and leaves out those that were disputed for long.
func (j *Joiner) judgeDoubted(g *group) {
	const enoughTimes = 30
	c := &g.Clock
	for len(g.Doubted) > 0 {
		first := g.Doubted[0]
		if c.Jump.Disputed && (j.Timer.Now-first.Since > 10*j.lateness+2*c.Beat || len(g.Doubted) > mostQueued/4) {
			g.Doubted = g.Doubted[1:]
			j.refuseAhead(g, &first)
			continue
		}
		patience := j.lateness/3 + 2*c.Beat
		// A series that keeps the broker's time has little cause to leave it.
		isSuspect := c.Jump.Disputed || j.isPresent(c.Front, c.FrontHeard)
		if isSuspect {
			patience = j.lateness + 2*c.Beat
		}
		if j.Timer.Now-c.Jump.Since >= patience || c.Jump.Times >= enoughTimes && !isSuspect {
			j.settleDoubted(g)
		}
		return
	}
}

// settleDoubted believes the readings in doubt, except those whose clock runs fast beside others that have not jumped.
func (j *Joiner) settleDoubted(g *group) {
	doubted := g.Doubted
	g.Doubted = nil
	if g.Clock.Tags == nil {
		j.startClock(g)
	}
	c := &g.Clock
	for _, r := range doubted {
		if c.Jump.Disputed && c.runsFast(&r) {
			j.refuseAhead(g, &r)
		} else {
			j.takeDoubted(g, r)
		}
	}
	for input := range c.Tags {
		w := &c.Tags[input]
		w.Jumped = w.Jumped && w.Skew.isWrong()
	}
}

func (j *Joiner) takeDoubted(g *group, r reading) {
	if j.isLate(g, r.Time) {
		j.refuseAhead(g, &r)
		return
	}
	if c := &g.Clock; c.Front != noTime && r.Time-c.Front > j.jump { // the wait does not explain it
		c.Jump.Before, c.Jump.After, c.Jump.Settled = c.Front, r.Time, false
	}
	r.Since = j.Timer.Now
	j.believe(g, r)
}

func (j *Joiner) refuseAhead(g *group, r *reading) {
	g.Clock.Late.note(r, j.Timer.Now, true)
	j.forgetAhead(g, r)
}

// forgetAhead is refuseAhead for a clock that is right again, and so no longer a problem.
func (j *Joiner) forgetAhead(g *group, r *reading) {
	j.Problems.Ahead.add(g.Name, r.Time)
	if j.config.ByLine() {
		j.emitAlone(g, r)
	}
}

// isSetRight reports whether a reading shows that the last leap was a wrong clock. Its tag then steps back to where it would have
// been without the leap, whereas a backlog starts where the gap does.
func (j *Joiner) isSetRight(g *group, r *reading) bool {
	c := &g.Clock
	if c.Front == noTime || c.Front-r.Time <= j.jump {
		return false
	} else if j.isImpossible(c.Front) && !j.isImpossible(r.Time) {
		return true
	}
	leap, hadLeapt, undoesLeap := &c.Jump, false, false
	for input := range r.inputs {
		if w := &c.Tags[input]; w.Newest >= leap.After && (w.Source == r.Source || !c.isKnown(r.Source)) {
			hadLeapt = true
			undoesLeap = undoesLeap || w.Skew.Offset == 0 && distance(w.Newest-r.Time, leap.After-leap.Before) <= j.jump/2
		}
	}
	if !hadLeapt || leap.Settled || r.Time <= leap.Before {
		return false
	} else if leap.After-r.Time <= j.jump { // the clock was wrong for so long that these times have rows, and may only be sent again
		return undoesLeap && leap.Before != noTime && !j.cameBefore(g, r)
	} else if leap.Before == noTime {
		return c.Front-leap.After <= j.jump
	}
	leap.Settled = r.Time-leap.Before <= (c.Front-leap.After)/2
	return !leap.Settled
}

// rewind forgets the times from t on, so that the series goes on from next, which is no earlier.
func (j *Joiner) rewind(g *group, t, next int64) {
	c := &g.Clock
	j.Problems.SetBack.add(g.Name, next)
	j.Problems.Ahead.add(g.Name, c.Front)
	var earlier []reading
	for len(c.Queue) > 0 {
		if r := j.dequeue(c); r.Time < t {
			earlier = append(earlier, r)
		} else {
			j.forgetAhead(g, &r)
		}
	}
	for _, r := range g.Doubted {
		j.forgetAhead(g, &r)
	}
	g.Doubted = nil
	if g.Newest >= t || j.isLate(g, t) {
		j.dropAfter(g, t-1)
		g.Newest, g.Open = g.Past.timeBack(0), noTime
		if g.Newest != noTime {
			g.Open = g.Newest + j.step
		}
	}
	for input, read := range g.ValueTimes {
		if read >= t {
			g.Values[input], g.ValueTimes[input] = math.NaN(), noTime
		}
	}
	c.Front, c.Sources, c.Until, c.Late = g.Newest, nil, 0, lateness{}
	c.Backlog.Readings = c.Backlog.upTo(t - 1)
	for _, r := range earlier {
		j.enqueue(c, r)
		c.Front = max(c.Front, r.Time)
	}
	for input := range c.Tags {
		if w := &c.Tags[input]; w.Newest >= t {
			w.Newest = next - max(j.step, j.config.Pace.Microseconds()) // so that its reading at next is due
			w.From = w.Newest
		}
		c.Tags[input].Idle, c.Tags[input].Jumped, c.Tags[input].Skew = false, false, skew{}
	}
	if c.Jump = (jump{Settled: true, Since: j.Timer.Now}); c.Front != noTime {
		c.Front = next - 1
	}
	c.First = min(c.First, t)
}
