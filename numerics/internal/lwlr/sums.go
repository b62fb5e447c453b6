package lwlr

import (
	"math"

	"github.com/kernflow/kernflow/internal/compute/vec"
	"github.com/kernflow/kernflow/numerics/internal/grid"
	"github.com/kernflow/kernflow/numerics/internal/lsq"
	"github.com/kernflow/kernflow/numerics/internal/store"
)

// querySums sums the moments about one query. It skips far samples, and puts what they could have added into the error bound.
type querySums struct {
	model *Model
	scan  *scanner
	gram  *vec.Gram
	// whole, if not nil, sums whole runs: with few features that is faster than selecting the samples within the limit.
	whole *vec.Moments
	// small, if not nil, sums the samples that a neighbour search has found.
	small   *smallSums
	sums    lsq.Moments
	consume func(store.Columns, []float64)

	centre []float64
	kern   kernel
	// limit and margin are the cutoffs for decay and decay + marginDecay, relative to the weight at baseR2.
	baseR2, decay, limit, margin float64
	summed                       int

	// Tuning leaves some samples out.
	leftOut leftOut
	dropped []int
}

func newQuerySums(m *Model, scan *scanner) *querySums {
	s := &querySums{model: m, scan: scan, gram: vec.NewGram(m.design.terms()+2, scanChunk)}
	s.sums, s.consume = lsq.Moments{Data: make([]float64, lsq.MomentCount(m.design.terms())), Stride: 1}, s.add
	n, c := m.scaling.Features(), &m.config
	shapeFits := c.Kernel == Gaussian && n <= vec.MaxMomentAxes || c.Kernel == Tricube && n <= grid.MaxAxes
	if shapeFits && c.Near == 0 && len(m.design.features) == n && (c.Degree == Linear || n == vec.QuadraticAxes) {
		s.whole = vec.NewMoments(n, c.Degree == Quadratic)
	}
	if m.config.Bandwidth == 0 && len(m.design.products) == 0 && m.design.terms() <= vec.Lanes {
		s.small = &smallSums{terms: m.design.terms()}
	}
	return s
}

// Skipped samples are counted up to marginDecay past the cutoff. Beyond that the bound assumes all of them.
const marginDecay = 8

// sum takes in the samples whose weight is above exp(−decay) of that at the squared distance baseR2.
func (s *querySums) sum(query []float64, kern kernel, baseR2, decay float64) *lsq.Moments {
	s.setKernel(kern, baseR2, decay)
	s.sums.Reset(query, math.Sqrt(kern.h2))
	s.centre, s.summed = query, 0
	if kern.reuseSearch && s.small != nil {
		s.scan.eachRun(s.limit, s.addPicked)
		s.small.drain(s.sums.Data)
		s.sums.Rounding = lsq.SumRounding(s.summed)
		return &s.sums
	} else if kern.reuseSearch {
		s.scan.weighed(query, kern, s.limit, s.consume)
	} else if s.whole != nil && kern.shape == Tricube && !kern.uniform && s.leftOut.count == 0 && s.model.plan.indexed {
		for i := range s.model.Segments {
			v := s.scan.view(i)
			s.open(&v)
			v.within(query, s.limit, s.limit, s.addWhole)
		}
		s.whole.Drain(s.sums.Data)
	} else {
		for i, segment := range s.model.Segments {
			s.boundSkipped(&s.sums, s.scan.withinSegment(i, query, s.limit, s.margin, s.consume), segment.Samples.Count)
		}
	}
	s.drain(s.sums.Data)
	s.sums.Rounding = lsq.SumRounding(s.summed)
	return &s.sums
}

// addRuns adds to dst the moments of at least the samples up to the limit, and returns how many it left out.
func (s *querySums) addRuns(dst []float64, v *view, runs []run) (skipped int) {
	if s.whole == nil {
		for _, r := range runs {
			skipped += s.scan.gather(v, int(r.from), int(r.to), s.centre, s.limit, s.consume)
		}
		s.drain(dst)
		return skipped
	}
	s.open(v)
	for _, r := range runs {
		s.addWhole(int(r.from), int(r.to))
	}
	s.whole.Drain(dst)
	return 0
}

func (s *querySums) open(v *view) {
	s.whole.Open(v.momentSamples())
	s.whole.Centre[copy(s.whole.Centre, s.centre)] = s.model.TargetMean
	s.whole.H2, s.whole.Tricube = s.kern.h2, s.kern.shape == Tricube
}

func (s *querySums) addWhole(from, to int) {
	s.whole.Add(from, to)
	s.summed += to - from
}

func (s *querySums) setKernel(kern kernel, baseR2, decay float64) {
	s.kern, s.baseR2, s.decay = kern, baseR2, decay
	s.limit, s.margin = kern.cutoff(baseR2, decay), kern.cutoff(baseR2, decay+marginDecay)
}

// boundSkipped widens the error bound for near samples between the limit and the margin, and up to all beyond it.
func (s *querySums) boundSkipped(sums *lsq.Moments, near, all int) {
	if s.limit < s.margin {
		sums.ErrorBound.Add((float64(near)+float64(all)*math.Exp(-marginDecay))*math.Exp(-s.decay)*s.model.MaxWeight, s.margin, s.model.TargetRadius())
	}
}

func (s *querySums) drain(dst []float64) {
	s.scan.flush(s.consume)
	if s.summed > 0 {
		s.gram.Drain(dst)
	}
}

// weigh writes the square roots of a chunk's weights, and counts it as summed.
func (s *querySums) weigh(sqrtWeights []float64, chunk store.Columns, r2 []float64) {
	s.dropped = s.leftOut.drop(s.dropped[:0], chunk, r2, s.baseR2)
	s.kern.weigh(sqrtWeights, chunk, r2, s.baseR2)
	for _, i := range s.dropped {
		sqrtWeights[i] = 0
	}
	s.summed += chunk.Count
}

// add forms the rows √w·[1, terms, target], whose products are the moments.
func (s *querySums) add(chunk store.Columns, r2 []float64) {
	d, piece, centre, n := &s.model.design, s.gram.Piece, s.centre, vec.Pad(chunk.Count)
	row := func(i int) []float64 { return piece.Data[i*piece.Stride:][:n] }
	sqrtWeights := row(0)
	s.weigh(sqrtWeights, chunk, r2)
	chunk.Count = n
	for i, j := range d.features {
		vec.SubScalarMul(row(1+i), chunk.Column(j), centre[j], sqrtWeights)
	}
	for k, p := range d.products {
		j := d.features[p[0]]
		vec.SubScalarMul(row(1+len(d.features)+k), chunk.Column(j), centre[j], row(1+p[1]))
	}
	vec.SubScalarMul(row(1+d.terms()), chunk.Targets(), s.model.TargetMean, sqrtWeights)
	s.gram.Add(n)
}

const (
	// sweepBytes of samples stay in the second-level cache while a group's queries take turns on them.
	sweepBytes = 256 << 10
	// A group of queries ends once it has sweepRuns runs, which bounds its memory.
	sweepRuns = 1 << 17
)

// treeSums is querySums for a block of queries with a fixed bandwidth. One query after
// another would wait on memory, so they sweep through the samples together.
type treeSums struct {
	perQuery *querySums
	lanes    []treeQuery
	runs     []run
}

type run struct{ from, to uint32 }

type treeQuery struct {
	sums lsq.Moments
	// next and end delimit the runs that are still to do.
	next, end    int
	near, summed int
}

func (t *treeSums) sum(call *job, rows []int) {
	s, m := t.perQuery, t.perQuery.model
	for len(t.lanes) < len(rows) {
		t.lanes = append(t.lanes, treeQuery{sums: lsq.Moments{Data: make([]float64, len(s.sums.Data)), Stride: 1}})
	}
	lanes := t.lanes[:len(rows)]
	s.setKernel(m.config.fixedKernel(), 0, m.cutoffDecay())
	for i := range lanes {
		lanes[i].sums.Reset(call.queries.Row(rows[i]), math.Sqrt(s.kern.h2))
		lanes[i].near, lanes[i].summed = 0, 0
	}
	for segment := range m.Segments {
		v := s.scan.view(segment)
		for first, i := 0, 0; i < len(lanes) && call.ctx.Err() == nil; i++ {
			t.findRuns(&v, &lanes[i])
			if len(t.runs) >= sweepRuns || i == len(lanes)-1 {
				t.sweep(&v, lanes[first:i+1])
				t.runs, first = t.runs[:0], i+1
			}
		}
	}
	t.runs = t.runs[:0]
	for i := range lanes {
		lanes[i].sums.Rounding = lsq.SumRounding(lanes[i].summed)
		s.boundSkipped(&lanes[i].sums, lanes[i].near, m.Count)
	}
}

func (t *treeSums) findRuns(v *view, lane *treeQuery) {
	lane.next = len(t.runs)
	lane.near += v.within(lane.sums.Centre, t.perQuery.limit, t.perQuery.margin, func(from, to int) {
		t.runs = append(t.runs, run{uint32(from), uint32(to)})
	})
	lane.end = len(t.runs)
}

func (t *treeSums) sweep(v *view, lanes []treeQuery) {
	s, length := t.perQuery, sweepBytes/8/v.samples.Width()
	for start := 0; start < v.samples.Count; {
		end := start + length
		start = math.MaxInt
		for i := range lanes {
			lane := &lanes[i]
			first := lane.next
			for lane.next < lane.end && int(t.runs[lane.next].from) < end {
				lane.next++
			}
			if first < lane.next {
				s.centre, s.summed = lane.sums.Centre, 0
				lane.near += s.addRuns(lane.sums.Data, v, t.runs[first:lane.next])
				lane.summed += s.summed
			}
			if lane.next < lane.end {
				start = min(start, int(t.runs[lane.next].from))
			}
		}
	}
}

func (t *treeSums) moments(lane int) *lsq.Moments { return &t.lanes[lane].sums }

func (t *treeSums) squared(int) *lsq.Moments { return nil }
