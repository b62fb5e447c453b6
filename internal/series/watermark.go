package series

import (
	"math"
	"slices"
)

// watermark says how far a tag or a source has come. Rows are made up to the least of those that are waited for.
//
// Tags have their own because several gateways may share one connection, and a gateway may change its name.
// A source needs one only if it takes turns with another at the same tags.
type watermark struct {
	// Source sent the newest reading, which has the time Newest, was on the line Line, and came at the broker's time Heard.
	Source              string
	Newest, Line, Heard int64
	// Gaps has the times between the last readings, of Count in all.
	Gaps  [8]int64
	Count int
	// InStep counts the rows in a run that had a reading of it at their very time.
	InStep int

	// Idle is set when a wait has run out, and Slow if it sent readings all the while. Jumped is set while those are in doubt.
	Idle, Slow, Jumped bool
	Skew               skew
	// SilentAt is the Count at which it proved to report by exception: it was waited for, and had had nothing to say.
	SilentAt int
	// Shares is set for a source that takes turns with another. FirstLine is the line on which it was first heard.
	Shares    bool
	FirstLine int64

	// Gained is when it was last seen to catch up. That is measured from the reading of the time From, which came at FromHeard.
	Gained, From, FromHeard int64
}

// hear moves a watermark to a reading, and reports whether that is news.
func (j *Joiner) hear(c *clock, w *watermark, r *reading) bool {
	if r.Time <= w.Newest {
		return false
	}
	broker := j.Timer.Broker
	if w.Newest == noTime {
		w.From, w.FromHeard = r.Time, broker
	} else {
		gap := r.Time - w.Newest
		w.Gaps[w.Count%len(w.Gaps)], w.Count = gap, w.Count+1
		if w.Idle && gap <= j.hold && gap > 2*w.Gaps[(w.Count+len(w.Gaps)-2)%len(w.Gaps)] {
			w.SilentAt = w.Count
		}
	}
	if elapsed := broker - w.FromHeard; elapsed >= j.lateness/4 {
		if r.Time-w.From > elapsed+elapsed/2 {
			w.Gained = j.Timer.Now
		}
		w.From, w.FromHeard = r.Time, broker
	}
	// One that is back is waited for again, unless waiting has proved not to help.
	w.Idle = w.Idle && w.Slow && c.Front-r.Time > j.lateness/2+j.step
	w.Source, w.Newest, w.Line, w.Heard = r.Source, r.Time, r.Line, broker
	w.Skew = skew{}
	return true
}

func (c *clock) source(name string) int {
	return slices.IndexFunc(c.Sources, func(w watermark) bool { return w.Source == name })
}

func (c *clock) isKnown(source string) bool { return c.source(source) >= 0 }

// hearSource moves the watermark of a reading's source. It must come before the reading's tags are heard.
func (j *Joiner) hearSource(c *clock, r *reading, isLate bool) {
	if r.Source == "" {
		return
	}
	at := c.source(r.Source)
	if at < 0 {
		const mostSources = 64
		c.Sources = slices.DeleteFunc(c.Sources, func(w watermark) bool { return w.Idle || !w.Shares && j.Timer.Broker-w.Heard > hour })
		c.Sources = append(c.Sources[max(len(c.Sources)-mostSources, 0):], watermark{Source: r.Source, Newest: noTime, FirstLine: r.Line})
		at = len(c.Sources) - 1
	}
	own := &c.Sources[at]
	if !j.hear(c, own, r) {
		return
	}
	// A source that carries on where another ended has replaced it. One that comes back, or is behind it, works beside it.
	for input := range r.inputs {
		if tag := &c.Tags[input]; tag.Source != r.Source && tag.Newest != noTime && (tag.Line > own.FirstLine || r.Time < tag.Newest && !isLate) {
			if other := c.source(tag.Source); other >= 0 {
				own.Shares, c.Sources[other].Shares = true, true
			}
		}
	}
}

// expectation is what the row at some time has to expect of a tag.
type expectation int

const (
	nothing expectation = iota
	// perhaps is for a tag that reports when it likes.
	perhaps
	// aReading is due, so the row waits for it.
	aReading
)

func (j *Joiner) expect(c *clock, w *watermark, t int64) expectation {
	const (
		fewSteps   = 3
		longHold   = 5 * rowTime
		forgiven   = 1000
		fewestGaps = 3
	)
	if w.Newest >= t || w.Idle || w.Jumped || w.Skew.isWrong() {
		return nothing
	} else if w.Newest == noTime {
		return aReading
	}
	pace, isElsewhere := max(j.config.Every, j.config.Pace).Microseconds(), w.Source != c.Leader
	if w.Count < fewestGaps { // little is known, but a long hold is asked for where tags are slow
		if j.hold <= max(10*pace, longHold) || isElsewhere || w.Count > 0 && slices.Max(w.Gaps[:]) <= pace+pace/4 {
			return aReading
		}
		return perhaps
	}
	sorted := w.Gaps
	gaps := sorted[:min(w.Count, len(sorted))]
	slices.Sort(gaps)
	shortest, longest := gaps[0], gaps[len(gaps)-1]
	if len(gaps) == len(sorted) {
		longest = gaps[len(gaps)-2] // one outage says nothing of its habits
	}
	isFrequent, jitter, behind := longest <= fewSteps*pace, longest-shortest, c.Front-w.Newest
	switch {
	case w.SilentAt > 0 && w.Count-w.SilentAt < forgiven:
	case jitter <= shortest/4 && (!isFrequent || len(gaps) == len(sorted)):
		if t < w.Newest+shortest-jitter {
			return nothing
		}
		return aReading
	case isFrequent, w.InStep >= len(sorted):
		return aReading
	}
	// Where another source runs faster than time itself, there has been an outage, and this one will have a backlog too.
	if isElsewhere && behind > 2*longest && behind > 2*(j.Timer.Broker-c.Resumed) && c.Resumed > w.Heard {
		return aReading
	}
	return perhaps
}

// isReady reports whether nothing more is to come for the times up to t. If not, it sets what is awaited and until when.
func (j *Joiner) isReady(g *group, t int64) bool {
	c := &g.Clock
	if len(c.Queue) == 0 || j.Timer.Queued > mostQueued {
		return true
	}
	since := c.Queue[0].Since
	holdsUp := func(w *watermark) bool {
		c.Until = max(since, w.Gained) + j.lateness
		w.Idle = j.Timer.Now >= c.Until
		w.Slow = w.Idle && w.Line > c.Queue[0].Line
		return !w.Idle
	}
	for i := range c.Sources {
		if w := &c.Sources[i]; w.Shares && !w.Idle && w.Newest < t && holdsUp(w) {
			c.Awaited = len(c.Tags) + i
			return false
		}
	}
	grace := int64(0)
	for n := 0; n < len(c.Tags) && (j.hold > 0 || !j.config.ByLine()); n++ {
		input := (c.Awaited + n) % len(c.Tags) // the same one is mostly still behind
		if input == j.timeInput {
			continue
		}
		switch w := &c.Tags[input]; j.expect(c, w, t) {
		case nothing:
		case aReading:
			if holdsUp(w) {
				c.Awaited = input
				return false
			}
		case perhaps:
			if grace = max(grace, shortGrace); c.InBulk || w.Newest < t-j.hold {
				grace = longGrace
			}
		}
	}
	if c.Until = c.FrontNow + min(grace, j.lateness); t == c.Front && j.Timer.Now < c.Until {
		return false
	}
	c.Until = 0
	return true
}

// The readings of one time may come in several messages. A row at the newest time gives a tag that reports when it likes
// a moment, or longer if it has no value without it, or if a file is being sent and may have been cut there.
const shortGrace, longGrace = 5_000, 2_000_000

// mostQueued bounds the memory of the readings that wait, in units of about 100 bytes.
const mostQueued = 1 << 20

// outage marks a reported gap among a line's values, where any other NaN is a value that the line does not mention.
var outage = math.Float64frombits(0x7ff8_0000_0000_0bad)

func isMentioned(value float64) bool {
	return !math.IsNaN(value) || math.Float64bits(value) == math.Float64bits(outage)
}
