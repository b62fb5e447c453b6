package series

import (
	"math"
	"slices"
)

// A live message concerns few of the groups. The others sleep until a line names them or their wait ends.
// Visiting one that sleeps would change nothing, so this is not stored.

// awake yields the groups that may have something to do, in their order.
func (j *Joiner) awake(yield func(*group) bool) {
	for i, wakes := range j.wakes {
		if (wakes <= j.Timer.Now || j.Timer.Queued > mostQueued) && !yield(j.Groups[i]) {
			return
		}
	}
}

const never = math.MaxInt64

// wakeTime returns the time on the timer before which only a line can change a group that Pause has just visited.
func (g *group) wakeTime() int64 {
	c := &g.Clock
	switch {
	case len(g.Doubted) > 0 || c.Late.Count > 0 || c.Late.Run != nil || c.Backlog.HasNews || len(c.Backlog.Readings) > 0:
		return 0
	case c.Until == 0:
		return never
	case slices.ContainsFunc(c.Tags, func(w watermark) bool { return w.Newest != noTime && w.Source != c.Leader && c.Resumed > w.Heard }):
		return 0 // what is expected of such a tag changes with the broker's time
	}
	return c.Until
}

func (j *Joiner) wakeAll() { clear(j.wakes) }

// soonestWake returns when the first of the groups that sleep wakes by itself.
func (j *Joiner) soonestWake() int64 {
	soonest := int64(never)
	for _, wakes := range j.wakes {
		if wakes > j.Timer.Now {
			soonest = min(soonest, wakes)
		}
	}
	return soonest
}
