package series

import (
	"math"
	"slices"
	"time"
)

// timer measures waits. It runs on the broker's timestamps, so a replay sees the same times.
type timer struct {
	// Broker is the newest message's timestamp. Now leaves out the time for which the feed stood still.
	Broker, Now int64
	// Lines and Messages count those of readings. Queued is the size of all queues.
	Lines, Messages int64
	Queued          int
	// Stored has the messages of which lines wait to become rows.
	Stored []storedMessage
}

// clock puts a live group's readings in the order of a file. They queue until the watermarks have passed them.
type clock struct {
	// First and Front are the oldest and newest times that are believed. Leader sent the newest.
	First, Front int64
	Leader       string
	// FrontHeard and FrontNow are when Front last moved, by the broker and by the timer. Beat is the broker's time between its moves.
	FrontHeard, FrontNow, Beat int64
	// Resumed is the broker's time of its first move after a standstill.
	Resumed int64
	// InBulk says that one message moved Front more than once.
	InBulk bool

	Tags, Sources []watermark
	Queue         queue
	// Until is when the wait for the next row ends, or 0. Awaited is a tag, or after those a source. Moved is when a row was last made.
	Until, Moved int64
	Awaited      int

	Jump    jump
	Late    lateness
	Backlog backlog
	// Orphans are labels that found no row.
	Orphans []label
	// Seen has the fingerprints of the last lines that were rows.
	Seen []uint64
}

// startClock readies a group for live readings.
func (j *Joiner) startClock(g *group) {
	g.Clock = clock{First: g.Newest, Front: g.Newest, Jump: jump{Settled: true}, Tags: make([]watermark, len(j.inputs))}
	if g.Newest != noTime { // a state of an earlier release does not say when it began
		g.Clock.First = math.MinInt64 / 2
	}
	for input, t := range g.ValueTimes {
		g.Clock.Tags[input].Newest = t
	}
}

// tickEvery is how often a feed that waits asks for a tick. A silence much longer than that is an outage, and uses up no wait.
func (j *Joiner) tickEvery() int64 { return min(j.lateness/4, 2*time.Second.Microseconds()) + 1 }

// Tick tells a live Joiner the broker's time, and completes the rows whose wait has ended. Pause must follow.
func (j *Joiner) Tick(now time.Time) {
	j.setTimer(now)
	for g := range j.awake {
		if g.Clock.Tags != nil {
			j.judgeDoubted(g)
			j.judgeLate(g)
			for b := &g.Clock.Backlog; len(b.Readings) > 0 && b.Readings[0].Time < g.Past.timeBack(1)-j.patience(); {
				b.drop(1)
			}
		}
	}
}

// Replaced is Tick for a push. Rows that wait for a tag that has fallen behind are left to the next model, and the others are completed.
func (j *Joiner) Replaced(now time.Time) {
	j.wakeAll()
	j.Tick(now)
	for _, g := range j.Groups {
		g.Clock.FrontNow -= longGrace
		g.Clock.Backlog.Relearned -= j.tickEvery()
	}
}

func (j *Joiner) setTimer(now time.Time) {
	t := &j.Timer
	t.Now += max(min(now.UnixMicro()-t.Broker, 2*j.tickEvery()), 0)
	t.Broker = now.UnixMicro()
}

// Due returns the broker's time at which Tick should be called, or zero if nothing waits.
func (j *Joiner) Due() time.Time {
	next := int64(math.MaxInt64)
	if soonest := j.soonestWake(); soonest != never {
		next = min(soonest-j.Timer.Now, j.tickEvery())
	}
	for g := range j.awake {
		if c := &g.Clock; c.Until > 0 {
			next = min(next, max(c.Until-j.Timer.Now, 1), j.tickEvery())
		} else if len(g.Doubted) > 0 || c.Late.Count > 0 || c.Late.Run != nil || c.Backlog.HasNews {
			next = min(next, j.tickEvery())
		}
	}
	if next == math.MaxInt64 {
		return time.Time{}
	}
	return time.UnixMicro(j.Timer.Broker + next)
}

// offer takes a live reading.
func (j *Joiner) offer(g *group, r *reading) {
	c := &g.Clock
	if c.Tags == nil {
		j.startClock(g)
	}
	if len(g.Doubted) > 0 {
		j.noticeStepBack(g, r)
	}
	if j.isSetRight(g, r) {
		from := min(r.Time, c.Jump.After)
		if c.Jump.Settled {
			from = r.Time
		}
		j.unlearnFrom(g, from)
		j.rewind(g, from, r.Time)
	}
	switch {
	case j.runsSlow(g, r):
		j.refuseBehind(g, r)
	case j.isLate(g, r.Time):
		j.takeLate(g, r)
	case j.isImpossible(r.Time) && c.Front != noTime && !j.isImpossible(c.Front) && r.Time-c.Front > j.jump:
		j.refuseAhead(g, r)
	case j.isDoubtful(g, r):
		j.doubt(g, r)
	default:
		j.reach(g, r.Time)
		j.contradict(g, r)
		j.believe(g, r.kept())
		j.judgeDoubted(g)
	}
}

func (j *Joiner) isLate(g *group, t int64) bool {
	if j.config.ByLine() {
		return t < g.Newest
	}
	return g.Open != noTime && t <= g.Open-j.step
}

// believe queues a reading, and makes the rows that it completes.
func (j *Joiner) believe(g *group, r reading) {
	c := &g.Clock
	j.hearTags(c, &r, false)
	if r.Time > c.Front {
		j.moveFront(c, &r)
	}
	if c.First == noTime || r.Time < c.First {
		c.First = r.Time
	}
	j.enqueue(c, r)
	j.advance(g, c.Front-1)
}

func (j *Joiner) hearTags(c *clock, r *reading, isLate bool) {
	j.hearSource(c, r, isLate)
	before := int64(0)
	for input := range r.inputs {
		w := &c.Tags[input]
		line := w.Line
		isNews := j.hear(c, w, r)
		if w.Jumped = w.Jumped && !isNews; isNews && !isLate {
			before = max(before, line)
			c.Late.endFor(input)
		}
	}
	if r.Wide == nil || before == 0 {
		return
	}
	// Tags that shared a line have one sender, whose next line says that the others have not changed.
	for input := range c.Tags {
		if w := &c.Tags[input]; w.Line == before {
			j.hear(c, w, r)
		}
	}
}

func (j *Joiner) moveFront(c *clock, r *reading) {
	const standstill = 1_000_000
	if c.Front == noTime || j.isJump(c, r.Time) {
		c.Jump.Before, c.Jump.After, c.Jump.Settled = c.Front, r.Time, false
	}
	elapsed := j.Timer.Broker - c.FrontHeard
	if c.InBulk = elapsed == 0; elapsed > 0 && c.Front != noTime {
		if elapsed > 2*c.Beat+standstill {
			c.Resumed = j.Timer.Broker
		}
		c.Beat = min(elapsed, r.Time-c.Front)
	}
	c.Front, c.Leader, c.FrontHeard, c.FrontNow = r.Time, r.Source, j.Timer.Broker, j.Timer.Now
}

// advance makes the rows up to a time, as far as the watermarks allow.
func (j *Joiner) advance(g *group, last int64) {
	c := &g.Clock
	for j.failed == nil {
		if j.config.ByLine() {
			if len(c.Queue) == 0 || !j.isReady(g, c.Queue[0].Time-1) {
				return
			}
			r := j.dequeue(c)
			j.accept(g, &r)
			continue
		}
		// The readings of the open row stay queued until it is ready, as their arrival starts its wait.
		t := g.Open
		if len(c.Queue) > 0 && c.Queue[0].Time > t && !j.hasOpenRow(g) {
			t = ceilTo(c.Queue[0].Time, j.step)
		}
		if len(c.Queue) == 0 || t > last || !j.isReady(g, t) {
			return
		}
		for len(c.Queue) > 0 && c.Queue[0].Time <= t {
			r := j.dequeue(c)
			j.accept(g, &r)
		}
		if !j.completeOpen(g) {
			g.Open += j.step
		}
	}
}

// flush takes all that waits, when nothing more will come.
func (j *Joiner) flush(g *group) {
	if len(g.Doubted) > 0 {
		j.settleDoubted(g)
	}
	for c := &g.Clock; len(c.Queue) > 0; c.Until = 0 {
		r := j.dequeue(c)
		j.accept(g, &r)
	}
}

// carryClock keeps the watermarks and the waiting readings through a push. inputs has each input's index in the old Joiner, or -1.
func (j *Joiner) carryClock(g *group, old *Joiner, inputs []int) {
	c := &g.Clock
	carry := func(readings []reading) (carried []reading) {
		for _, r := range readings {
			if r.Wide != nil {
				wide := *r.Wide
				wide.Values = pick(wide.Values, inputs, math.NaN())
				r.Wide = &wide
			} else if r.Input = slices.Index(inputs, r.Input); r.Input < 0 {
				continue
			}
			if !j.config.ByLine() || old.config.ByLine() {
				carried = append(carried, r)
			}
		}
		return carried
	}
	g.Doubted = carry(g.Doubted)
	if c.Tags == nil {
		return
	}
	queued := carry(c.Queue)
	c.Tags, c.Backlog.Readings = pick(c.Tags, inputs, watermark{Newest: noTime}), carry(c.Backlog.Readings)
	c.Queue, c.Late, c.Awaited = nil, lateness{}, 0
	for _, r := range queued {
		if !j.isLate(g, r.Time) {
			j.enqueue(c, r)
		}
	}
}
