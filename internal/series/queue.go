package series

import (
	"math"
	"slices"
)

// reading is a line of readings: a long table's one Input and Value, or a wide one's Values. A reported gap is a NaN Value, or outage among the Values.
type reading struct {
	Time  int64
	Input int
	Value float64
	Wide  *wideLine

	// Line numbers the lines of a feed, and Since is when this one came, by the feed's timer.
	Line, Since int64
	Source      string
}

type wideLine struct {
	Values []float64
	// Message and Index find the line's other columns, if it is a row of its own. Label is its own, or nil.
	Message int64
	Index   int
	Label   *label
}

// inputs yields those that a reading mentions, with their values.
func (r *reading) inputs(yield func(int, float64) bool) {
	if r.Wide == nil {
		yield(r.Input, r.Value)
		return
	}
	for input, value := range r.Wide.Values {
		if isMentioned(value) && !yield(input, value) {
			return
		}
	}
}

// kept returns a copy that shares no scratch space.
func (r *reading) kept() reading {
	copied := *r
	if r.Wide != nil {
		wide := *r.Wide
		wide.Values = slices.Clone(wide.Values)
		if wide.Label != nil {
			own := *wide.Label
			wide.Label = &own
		}
		copied.Wide = &wide
	}
	return copied
}

// size is in the units of mostQueued.
func (r *reading) size() int {
	if r.Wide == nil {
		return 1
	}
	return 2 + len(r.Wide.Values)/6
}

// fingerprint tells a wide line from the others.
func (r *reading) fingerprint() uint64 {
	sum := mix(0, uint64(r.Time))
	for input, value := range r.inputs {
		sum = (sum ^ sum>>29 ^ math.Float64bits(value) + uint64(input)) * prime
	}
	return sum
}

func fingerprintOf(values []float64) (sum uint64) {
	for _, value := range values {
		sum = mix(sum, math.Float64bits(value))
	}
	return sum
}

const prime = 0x9e3779b97f4a7c15

func mix(sum, next uint64) uint64 { return (sum ^ sum>>29 ^ next) * prime }

// queue is a heap of readings, by time and then by arrival. container/heap would allocate for each one.
type queue []reading

func (q queue) less(a, b int) bool {
	return q[a].Time < q[b].Time || q[a].Time == q[b].Time && q[a].Line < q[b].Line
}

func (j *Joiner) enqueue(c *clock, r reading) {
	j.Timer.Queued += r.size()
	c.Queue = append(c.Queue, r)
	for q, at := c.Queue, len(c.Queue)-1; at > 0 && q.less(at, (at-1)/2); at = (at - 1) / 2 {
		q[at], q[(at-1)/2] = q[(at-1)/2], q[at]
	}
}

func (j *Joiner) dequeue(c *clock) reading {
	q, last := c.Queue, len(c.Queue)-1
	first := q[0]
	q[0], q[last] = q[last], reading{}
	c.Queue = q[:last]
	for at, child := 0, 1; child < last; at, child = child, 2*child+1 {
		if child+1 < last && q.less(child+1, child) {
			child++
		}
		if !q.less(child, at) {
			break
		}
		q[at], q[child] = q[child], q[at]
	}
	if last == 0 && cap(q) > 4096 {
		c.Queue = nil
	}
	j.Timer.Queued -= first.size()
	return first
}
