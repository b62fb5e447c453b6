package numerics

import (
	"math"

	"github.com/kernflow/kernflow/internal/vec"
)

const (
	// scanChunk is the most samples that a scan measures, or hands on, at a time.
	scanChunk = 256
	// anyDistance is the limit that leaves out only expired samples, which are at +∞.
	anyDistance = math.MaxFloat64
)

// scanner finds the samples near one point, through each segment's tree where that pays.
type scanner struct {
	model *LWLR
	// found has the squared distances in row 0, and then the samples' columns.
	found vec.Rows
	count int
	r2    []float64
	// near is for kthDistance, and outlasts the searches of nearest, which use nearer.
	near, nearer candidates
	// hidden is the place of one sample to leave out of a model with one segment, or -1.
	hidden int
}

func newScanner(m *LWLR) *scanner {
	step := scanChunk | vec.Lanes
	return &scanner{
		model: m, hidden: -1, r2: make([]float64, scanChunk),
		found: vec.Rows{Data: make([]float64, step*(m.segments[0].samples.columns()+1)), Step: step},
	}
}

// view is a segment as a scan sees it. Without an index, its samples are just the live ones.
type view struct {
	samples sampleColumns
	index   *sampleIndex
	expired int
}

func (s *scanner) view(i int) view {
	segment, expired := s.model.segments[i], s.model.expiredIn(i)
	if !s.model.plan.indexed || segment.samples.count <= tailSize {
		return view{samples: segment.samples.slice(expired, segment.samples.count)}
	}
	index := segment.index()
	return view{samples: index.samples, index: index, expired: expired}
}

func (v *view) forBell() vec.BellSamples {
	from := vec.BellSamples{Rows: v.samples.rows(), LeastKey: float64(v.expired)}
	if v.samples.weighted {
		from.Own = v.samples.data[(v.samples.features+1)*v.samples.step:]
	}
	if v.expired > 0 {
		from.Keys = v.index.arrival
	}
	return from
}

// within is the tree's Within, if there is a tree.
func (v *view) within(point []float64, limit, margin float64, visit func(from, to int)) (near int) {
	if v.index != nil {
		return v.index.Within(point, limit, margin, visit)
	}
	visit(0, v.samples.count)
	return 0
}

func (s *scanner) hides(from, to int) bool { return from <= s.hidden && s.hidden < to }

// distances returns the squared distances to at most scanChunk samples.
func (s *scanner) distances(v *view, from, to int, point []float64) []float64 {
	r2 := v.samples.slice(from, to).distances(s.r2, point)
	if v.expired > 0 {
		vec.Exclude(r2, v.index.arrival[from:], float64(v.expired)-0.5)
	}
	if s.hides(from, to) {
		r2[s.hidden-from] = math.Inf(1)
	}
	return r2
}

// within hands take the samples up to the squared distance limit, in chunks that it may change.
func (s *scanner) within(point []float64, limit float64, take func(chunk sampleColumns, r2 []float64)) {
	for i := range s.model.segments {
		s.withinSegment(i, point, limit, limit, take)
	}
	s.flush(take)
}

// withinSegment may hold back samples until flush. It returns a bound on how many others lie up to margin.
func (s *scanner) withinSegment(i int, point []float64, limit, margin float64, take func(sampleColumns, []float64)) int {
	v, rejected := s.view(i), 0
	skipped := v.within(point, limit, margin, func(from, to int) { rejected += s.gather(&v, from, to, point, limit, take) })
	return rejected + skipped
}

// gather passes on the samples of one run that are within the limit, and counts the others.
func (s *scanner) gather(v *view, from, to int, point []float64, limit float64, take func(sampleColumns, []float64)) (rejected int) {
	for from < to {
		if s.count+min(to-from, vec.NearBlock) > scanChunk {
			s.flush(take)
		}
		dst, src := vec.Rows{Data: s.found.Data[s.count:], Step: s.found.Step}, vec.Rows{Data: v.samples.data[from:], Step: v.samples.step}
		n, kept := min(to-from, scanChunk-s.count), 0
		if n >= vec.NearBlock {
			n -= n % vec.NearBlock
		}
		if n >= vec.NearBlock && v.expired == 0 && !s.hides(from, from+n) {
			kept = vec.SelectNear(&dst, &src, v.samples.columns(), n, point, limit)
		} else {
			kept = vec.Select(dst, src, v.samples.columns(), s.distances(v, from, from+n, point), limit)
		}
		from, s.count, rejected = from+n, s.count+kept, rejected+n-kept
	}
	return rejected
}

func (s *scanner) flush(take func(sampleColumns, []float64)) {
	if s.count > 0 {
		chunk := s.model.segments[0].samples
		chunk.data, chunk.step, chunk.count = s.found.Data[s.found.Step:], s.found.Step, s.count
		take(chunk, s.found.Data[:s.count])
		s.count = 0
	}
}
