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
	if !j.isJump(&g.Clock, r.Time) {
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
	if n := len(g.Doubted); n == 0 || g.Doubted[n-1].Stray && c.Jump.Times == 0 {
		c.Jump.Since, c.Jump.Times, c.Jump.Disputed = j.Timer.Now, 0, false
	}
	for input := range r.inputs {
		if w := &c.Tags[input]; !w.Jumped {
			w.Jumped, c.Jump.Disputed = true, false
		}
	}
	at := sort.Search(len(g.Doubted), func(i int) bool { return g.Doubted[i].Time > r.Time })
	if at == 0 || g.Doubted[at-1].Time != r.Time {
		c.Jump.Times++
	}
	g.Doubted = slices.Insert(g.Doubted, at, r.kept())
	j.judgeDoubted(g)
}

// contradict weighs a reading that goes on as before against those in doubt.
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
		for i := 0; w.Jumped && i < len(g.Doubted); i++ {
			d := &g.Doubted[i]
			isOfTag := d.Wide == nil && d.Input == input || d.Wide != nil && isMentioned(d.Wide.Values[input])
			d.Stray = d.Stray || isOfTag && (d.Source == r.Source || !c.isKnown(r.Source))
		}
		w.Jumped = false
	}
}

// judgeDoubted believes the readings in doubt that the series has reached, or all of them if nothing else has come for a while.
func (j *Joiner) judgeDoubted(g *group) {
	const enoughTimes = 30
	c := &g.Clock
	for len(g.Doubted) > 0 {
		first := g.Doubted[0]
		switch age := j.Timer.Now - first.Since; {
		case first.Time <= c.Front || !first.Stray && !j.isJump(c, first.Time) && first.Time-c.Front <= j.jump:
			g.Doubted = g.Doubted[1:]
			j.takeDoubted(g, first)
			continue
		case first.Stray && age > j.lateness, c.Jump.Disputed && (age > 10*j.lateness+2*c.Beat || len(g.Doubted) > mostQueued/4):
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

// settleDoubted believes the readings in doubt, except those that their own tags have contradicted.
func (j *Joiner) settleDoubted(g *group) {
	doubted := g.Doubted
	g.Doubted = nil
	if g.Clock.Tags == nil {
		j.startClock(g)
	}
	for _, r := range doubted {
		if r.Stray {
			j.refuseAhead(g, &r)
		} else {
			j.takeDoubted(g, r)
		}
	}
	for input := range g.Clock.Tags {
		g.Clock.Tags[input].Jumped = false
	}
}

func (j *Joiner) takeDoubted(g *group, r reading) {
	if j.isLate(g, r.Time) {
		j.refuseAhead(g, &r)
		return
	}
	for input := range r.inputs {
		g.Clock.Tags[input].Jumped = false
	}
	r.Since = j.Timer.Now
	j.believe(g, r)
}

func (j *Joiner) refuseAhead(g *group, r *reading) {
	j.Problems.Ahead.add(g.Name, r.Time)
	if !r.Stray {
		g.Clock.Late.note(r, j.Timer.Now, true)
	}
	if j.config.ByLine() {
		j.emitAlone(r)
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
	leap, hadLeapt := &c.Jump, false
	for input := range r.inputs {
		hadLeapt = hadLeapt || c.Tags[input].Newest >= leap.After && (c.Tags[input].Source == r.Source || !c.isKnown(r.Source))
	}
	if !hadLeapt || leap.Settled || r.Time <= leap.Before || leap.After-r.Time <= j.jump {
		return false
	} else if leap.Before == noTime {
		return c.Front-leap.After <= j.jump
	}
	leap.Settled = r.Time-leap.Before <= (c.Front-leap.After)/2
	return !leap.Settled
}

// rewind forgets the times from t on, so that the series goes on from there.
func (j *Joiner) rewind(g *group, t int64) {
	c := &g.Clock
	j.Problems.SetBack.add(g.Name, t)
	j.Problems.Ahead.add(g.Name, c.Front)
	var earlier []reading
	for len(c.Queue) > 0 {
		if r := j.dequeue(c); r.Time < t {
			earlier = append(earlier, r)
		} else {
			r.Stray = true
			g.Doubted = append(g.Doubted, r)
		}
	}
	for i := range g.Doubted {
		g.Doubted[i].Stray = true
	}
	sort.SliceStable(g.Doubted, func(a, b int) bool { return g.Doubted[a].Time < g.Doubted[b].Time })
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
			w.Newest, w.From = t-1, t-1
		}
		c.Tags[input].Idle, c.Tags[input].Jumped = false, false
	}
	if c.Jump = (jump{Settled: true, Since: j.Timer.Now}); c.Front != noTime {
		c.Front = t - 1
	}
	c.First = min(c.First, t)
}
