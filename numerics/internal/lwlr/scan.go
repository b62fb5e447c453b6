package lwlr

import (
	"math"

	"github.com/kernflow/kernflow/internal/compute/vec"
	"github.com/kernflow/kernflow/numerics/internal/lsq"
	"github.com/kernflow/kernflow/numerics/internal/store"
)

const (
	// scanChunk is the most samples that a scan measures, or passes on, at a time.
	scanChunk = lsq.ChunkRows
	// noLimit is the limit that leaves out only expired samples, which are at +∞.
	noLimit = math.MaxFloat64
)

// scanner finds the samples near one point, through each segment's tree where that pays.
type scanner struct {
	model *Model
	// indexed makes it use the trees whatever the plan says.
	indexed bool
	// found has the squared distances in row 0, and then the samples' columns.
	found vec.Rows
	count int
	r2    []float64
	// places has those of a run of candidates in their segment.
	places [scanChunk]uint32
	// kthDistance and nearest keep separate candidates, because those of kthDistance are used again.
	kNearest, oneNearest candidates
	// spaced are some samples of the model whose newest segment is spacedOf.
	spaced   store.Columns
	spacedOf *store.Segment
}

func newScanner(m *Model) *scanner {
	stride := scanChunk | vec.Lanes
	return &scanner{
		model: m, r2: make([]float64, scanChunk),
		found: vec.Rows{Data: make([]float64, stride*(m.Segments[0].Samples.Width()+1)), Stride: stride},
	}
}

// view is a segment as a scan sees it. With an index it includes expired samples, which the scan must mask.
type view struct {
	samples store.Columns
	index   *store.Index
	expired int
}

func (s *scanner) view(i int) view {
	segment, expired := s.model.Segments[i], s.model.ExpiredIn(i)
	if !s.model.plan.indexed && !s.indexed || segment.Samples.Count <= store.TailSize {
		return view{samples: segment.Samples.Slice(expired, segment.Samples.Count)}
	}
	index := segment.Index()
	return view{samples: index.Samples, index: index, expired: expired}
}

func (v *view) momentSamples() vec.MomentSamples {
	from := vec.MomentSamples{Rows: v.samples.Rows(), MinKey: float64(v.expired)}
	if v.samples.Weighted {
		from.SqrtWeights = v.samples.Data[(v.samples.Features+1)*v.samples.Stride:]
	}
	if v.expired > 0 {
		from.Keys = v.index.Arrival
	}
	return from
}

// within is the tree's Within, if there is a tree.
func (v *view) within(point []float64, limit, margin float64, visit func(from, to int)) (near int) {
	if v.index != nil {
		return v.index.Within(point, limit, margin, visit)
	}
	visit(0, v.samples.Count)
	return 0
}

// distances returns the squared distances to at most scanChunk samples.
func (s *scanner) distances(v *view, from, to int, point []float64) []float64 {
	r2 := v.samples.Slice(from, to).Distances(s.r2, point)
	if v.expired > 0 {
		vec.Exclude(r2, v.index.Arrival[from:], float64(v.expired)-0.5)
	}
	return r2
}

// within passes the samples up to the squared distance limit to consume, in chunks that consume may change.
func (s *scanner) within(point []float64, limit float64, consume func(chunk store.Columns, r2 []float64)) {
	for i := range s.model.Segments {
		s.withinSegment(i, point, limit, limit, consume)
	}
	s.flush(consume)
}

// withinSegment is within for one segment, without the last flush. It returns a bound on the samples between limit and margin.
func (s *scanner) withinSegment(i int, point []float64, limit, margin float64, consume func(store.Columns, []float64)) int {
	v, rejected := s.view(i), 0
	point = s.model.config.position(point)
	skipped := v.within(point, limit, margin, func(from, to int) { rejected += s.gather(&v, from, to, point, limit, consume) })
	return rejected + skipped
}

// gather passes on the samples of one run that are within the limit, and counts the others.
func (s *scanner) gather(v *view, from, to int, point []float64, limit float64, consume func(store.Columns, []float64)) (rejected int) {
	for from < to {
		if s.count+min(to-from, vec.NearBlock) > scanChunk {
			s.flush(consume)
		}
		dst, src := vec.Rows{Data: s.found.Data[s.count:], Stride: s.found.Stride}, vec.Rows{Data: v.samples.Data[from:], Stride: v.samples.Stride}
		n, kept := min(to-from, scanChunk-s.count), 0
		if n >= vec.NearBlock {
			n -= n % vec.NearBlock
		}
		if n >= vec.NearBlock && v.expired == 0 {
			kept = vec.SelectNear(&dst, &src, v.samples.Width(), n, point, limit)
		} else {
			kept = vec.Select(dst, src, v.samples.Width(), s.distances(v, from, from+n, point), limit)
		}
		from, s.count, rejected = from+n, s.count+kept, rejected+n-kept
	}
	return rejected
}

func (s *scanner) flush(consume func(store.Columns, []float64)) {
	if s.count > 0 {
		chunk := s.model.Segments[0].Samples
		chunk.Data, chunk.Stride, chunk.Count = s.found.Data[s.found.Stride:], s.found.Stride, s.count
		consume(chunk, s.found.Data[:s.count])
		s.count = 0
	}
}
