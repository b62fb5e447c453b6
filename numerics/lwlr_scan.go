package numerics

import (
	"math"
	"slices"

	"github.com/kernflow/kernflow/internal/vec"
)

const (
	// A scan measures scanPiece samples at a time, and hands on up to scanChunk.
	scanPiece = 128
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
	// kept is for smallestDistances, and looked counts the samples measured.
	kept   []float64
	looked int
}

func newScanner(m *LWLR) *scanner {
	step := scanChunk | vec.Lanes
	return &scanner{
		model: m, r2: make([]float64, scanPiece),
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

// distances returns the squared distances to at most scanPiece samples.
func (s *scanner) distances(v *view, from, to int, point []float64) []float64 {
	r2 := v.samples.slice(from, to).distances(s.r2, point)
	if s.looked += len(r2); v.expired > 0 {
		vec.Exclude(r2, v.index.arrival[from:], float64(v.expired)-0.5)
	}
	return r2
}

// within hands take the samples up to the squared distance limit, in chunks that
// it may change. It returns a bound on how many others lie up to margin.
func (s *scanner) within(point []float64, limit, margin float64, take func(chunk sampleColumns, r2 []float64)) (near int) {
	for i := range s.model.segments {
		near += s.withinSegment(i, point, limit, margin, take)
	}
	s.flush(take)
	return near
}

// withinSegment may hold back samples until flush.
func (s *scanner) withinSegment(i int, point []float64, limit, margin float64, take func(sampleColumns, []float64)) (rejected int) {
	v := s.view(i)
	visit := func(from, to int) {
		for ; from < to; from += scanPiece {
			r2 := s.distances(&v, from, min(from+scanPiece, to), point)
			if s.count+len(r2) > scanChunk {
				s.flush(take)
			}
			n := vec.Select(vec.Rows{Data: s.found.Data[s.count:], Step: s.found.Step},
				vec.Rows{Data: v.samples.data[from:], Step: v.samples.step}, v.samples.columns(), r2, limit)
			s.count, rejected = s.count+n, rejected+len(r2)-n
		}
	}
	if v.index == nil {
		visit(0, v.samples.count)
		return rejected
	}
	skipped := v.index.Within(point, limit, margin, visit)
	return rejected + skipped
}

func (s *scanner) flush(take func(sampleColumns, []float64)) {
	if s.count > 0 {
		chunk := s.model.segments[0].samples
		chunk.data, chunk.step, chunk.count = s.found.Data[s.found.Step:], s.found.Step, s.count
		take(chunk, s.found.Data[:s.count])
		s.count = 0
	}
}

// closing shows look pieces that hold every sample within the limit it last returned.
func (s *scanner) closing(point []float64, look func(piece sampleColumns, r2 []float64) (limit float64)) {
	limit := anyDistance
	for i := range s.model.segments {
		v := s.view(i)
		visit := func(from, to int) float64 {
			for ; from < to; from += scanPiece {
				end := min(from+scanPiece, to)
				limit = look(v.samples.slice(from, end), s.distances(&v, from, end, point))
			}
			return limit
		}
		if v.index == nil {
			visit(0, v.samples.count)
		} else {
			v.index.Closing(point, limit, visit)
		}
	}
}

// nearest returns the squared distance to the nearest sample, and copies its first len(sample) columns.
func (s *scanner) nearest(point, sample []float64) float64 {
	least := math.Inf(1)
	s.closing(point, func(piece sampleColumns, r2 []float64) float64 {
		if d := vec.Min(r2); d < least {
			least = d
			piece.point(sample, slices.Index(r2, d))
		}
		// Only a nearer one matters, so a pile of equal samples is not searched through.
		return min(math.Nextafter(least, -1), anyDistance)
	})
	return least
}
