package numerics

import "math"

const (
	// sweepBytes of samples stay in the second-level cache while a group's queries take turns on them.
	sweepBytes = 256 << 10
	// A group of queries closes at sweepRuns runs, which bounds its memory.
	sweepRuns = 1 << 17
)

// treeSums does what singleSums does for a block of queries with a fixed bandwidth. One
// query after another would wait on memory, so they sweep through the samples together.
type treeSums struct {
	single *singleSums
	lanes  []treeLane
	runs   []run
}

type run struct{ from, to uint32 }

type treeLane struct {
	sums momentSums
	// next and end delimit the runs that are still to do.
	next, end   int
	near, taken int
}

func (t *treeSums) sum(job *lwlrJob, rows []int) {
	s, m := t.single, t.single.model
	for len(t.lanes) < len(rows) {
		t.lanes = append(t.lanes, treeLane{sums: momentSums{data: make([]float64, len(s.sums.data)), step: 1}})
	}
	lanes := t.lanes[:len(rows)]
	s.aim(m.config.fixedWindow(), 0, m.firstDrop())
	for i := range lanes {
		lanes[i].sums.restart(job.queries.Row(rows[i]), s.window)
		lanes[i].near, lanes[i].taken = 0, 0
	}
	for segment := range m.segments {
		v := s.scan.view(segment)
		for first, i := 0, 0; i < len(lanes) && job.ctx.Err() == nil; i++ {
			t.findRuns(&v, &lanes[i])
			if len(t.runs) >= sweepRuns || i == len(lanes)-1 {
				t.sweep(&v, lanes[first:i+1])
				t.runs, first = t.runs[:0], i+1
			}
		}
	}
	t.runs = t.runs[:0]
	for i := range lanes {
		lanes[i].sums.rounding = roundingOfSum(lanes[i].taken)
		s.doubtSkipped(&lanes[i].sums, lanes[i].near, m.count)
	}
}

func (t *treeSums) findRuns(v *view, lane *treeLane) {
	lane.next = len(t.runs)
	lane.near += v.within(lane.sums.centre, t.single.limit, t.single.margin, func(from, to int) {
		t.runs = append(t.runs, run{uint32(from), uint32(to)})
	})
	lane.end = len(t.runs)
}

func (t *treeSums) sweep(v *view, lanes []treeLane) {
	s, length := t.single, sweepBytes/8/v.samples.columns()
	for start := 0; start < v.samples.count; {
		end := start + length
		start = math.MaxInt
		for i := range lanes {
			lane := &lanes[i]
			first := lane.next
			for lane.next < lane.end && int(t.runs[lane.next].from) < end {
				lane.next++
			}
			if first < lane.next {
				s.centre, s.taken = lane.sums.centre, 0
				lane.near += s.addRuns(lane.sums.data, v, t.runs[first:lane.next])
				lane.taken += s.taken
			}
			if lane.next < lane.end {
				start = min(start, int(t.runs[lane.next].from))
			}
		}
	}
}

func (t *treeSums) moments(lane int) *momentSums { return &t.lanes[lane].sums }
