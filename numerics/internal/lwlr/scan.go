package lwlr

import (
	"cmp"
	"math"
	"math/bits"
	"slices"

	"github.com/kernflow/kernflow/internal/kdtree"
	"github.com/kernflow/kernflow/internal/vec"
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
	// found has the squared distances in row 0, and then the samples' columns.
	found vec.Rows
	count int
	r2    []float64
	// kthDistance and nearest keep separate candidates, because those of kthDistance are used again.
	kNearest, oneNearest candidates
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
	if !s.model.plan.indexed || segment.Samples.Count <= store.TailSize {
		return view{samples: segment.Samples.Slice(expired, segment.Samples.Count)}
	}
	index := segment.Index()
	return view{samples: index.Samples, index: index, expired: expired}
}

func (v *view) gaussianSamples() vec.GaussianSamples {
	from := vec.GaussianSamples{Rows: v.samples.Rows(), MinKey: float64(v.expired)}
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

// candidates are the samples that a neighbour search has kept so far, in the order of their segments.
type candidates struct {
	// rows has their squared distances, and then their IDs.
	rows    vec.Rows
	count   int
	scratch []float64
	// visited counts the samples measured by all searches.
	visited int
}

// sampleID packs a segment's number and a position in its view into one float, which the vector kernels can move.
func sampleID(segment, sample int) float64 { return float64(int64(segment)<<32 + int64(sample)) }

func splitID(id float64) (segment, sample int) {
	return int(int64(id) >> 32), int(uint32(int64(id)))
}

func (c *candidates) distances() []float64 { return c.rows.Data[:c.count] }

func (c *candidates) ids() []float64 { return c.rows.Data[c.rows.Stride:][:c.count] }

func (c *candidates) keepWithin(limit float64) {
	c.count = vec.Select(c.rows, vec.Rows{Data: c.ids()}, 1, c.distances(), limit)
}

// grow returns the space after the candidates, which takes at least n more.
func (c *candidates) grow(n int) vec.Rows {
	if c.count+n > c.rows.Stride {
		stride := 2*(c.count+n) | vec.Lanes
		grown := make([]float64, 2*stride)
		copy(grown, c.distances())
		copy(grown[stride:], c.ids())
		c.rows = vec.Rows{Data: grown, Stride: stride}
	}
	return vec.Rows{Data: c.rows.Data[c.count:], Stride: c.rows.Stride}
}

// neighborSearch collects candidates within a shrinking limit. After each batch, tighten may drop some and returns the new limit.
func (s *scanner) neighborSearch(c *candidates, point []float64, tighten func() (limit float64)) {
	limit := noLimit
	c.count, point = 0, s.model.config.position(point)
	for segment := range s.model.Segments {
		v := s.view(segment)
		visit := func(from int, blocks uint32) float64 {
			if s.addCandidates(c, &v, sampleID(segment, from), blocks, point, limit) {
				limit = tighten()
			}
			return limit
		}
		if v.index != nil {
			v.index.Nearest(point, limit, visit)
			continue
		}
		for from := 0; from < v.samples.Count; from += scanChunk {
			visit(from, 1<<((min(v.samples.Count-from, scanChunk)+vec.NearBlock-1)/vec.NearBlock)-1)
		}
	}
}

// addCandidates looks at the given blocks after the sample with the ID start, and reports whether it found any.
func (s *scanner) addCandidates(c *candidates, v *view, start float64, blocks uint32, point []float64, limit float64) bool {
	_, from := splitID(start)
	measured := bits.OnesCount32(blocks) * vec.NearBlock
	dst, src := c.grow(measured), vec.Rows{Data: v.samples.Data[from:], Stride: v.samples.Stride}
	n := vec.FindNear(&dst, &src, blocks, v.samples.Count-from, point, limit)
	c.visited += measured
	if n == 0 {
		return false
	}
	r2, ids := dst.Data[:n], dst.Data[dst.Stride:][:n]
	if v.expired > 0 {
		for i, id := range ids {
			if v.index.Arrival[from+int(id)] < float64(v.expired) {
				r2[i] = math.Inf(1)
			}
		}
		n = vec.Select(dst, vec.Rows{Data: ids}, 1, r2, limit)
	}
	vec.SubScalar(ids[:n], ids[:n], -start)
	c.count += n
	return n > 0
}

// nearest returns the squared distance to the nearest sample, and copies its first len(sample) columns.
func (s *scanner) nearest(point, sample []float64, skipWeightless bool) float64 {
	c, least, best := &s.oneNearest, math.Inf(1), 0.0
	skipWeightless = skipWeightless && s.model.Segments[0].Samples.Weighted
	s.neighborSearch(c, point, func() float64 {
		r2, ids := c.distances(), c.ids()
		if skipWeightless {
			segment, _ := splitID(ids[0])
			sqrtWeights := s.view(segment).samples.SqrtWeights()
			for i, id := range ids {
				if _, at := splitID(id); sqrtWeights[at] <= 1e-300 {
					r2[i] = math.Inf(1)
				}
			}
		}
		if d := vec.Min(r2); d < least {
			least, best = d, ids[slices.Index(r2, d)]
		}
		c.count = 0
		// Only a strictly nearer sample matters, which avoids searching through many duplicates.
		return min(math.Nextafter(least, -1), noLimit)
	})
	if least <= noLimit {
		segment, at := splitID(best)
		s.view(segment).samples.Point(sample, at)
	}
	return least
}

// distanceFrom returns the distance to the nearest sample, or NaN if it overflows.
func (s *scanner) distanceFrom(point []float64) float64 {
	if r2 := s.nearest(point, nil, false); r2 <= noLimit {
		return math.Sqrt(r2)
	}
	return math.NaN()
}

// neighborsOf returns K for a model of n samples, or 0 for a fixed bandwidth.
func (c Config) neighborsOf(n int) int {
	if c.Span > 0 {
		return int(c.Span*float64(n) + 1e-5)
	}
	return c.Neighbors
}

// kernelAt sets the bandwidth for a query. It reports false if the distances overflow.
func (s *scanner) kernelAt(query []float64) (kernel, bool) {
	config := &s.model.config
	k := config.neighborsOf(s.model.Count)
	if k == 0 {
		return config.fixedKernel(), true
	}
	return s.kernelOf(query, k)
}

// kernelOf is kernelAt for k neighbours.
func (s *scanner) kernelOf(query []float64, k int) (kernel, bool) {
	before := s.kNearest.visited
	kern := s.model.config.Kernel.at(s.kthDistance(query, k))
	if kern.h2 > noLimit {
		return kernel{}, false
	}
	// If all K lie on the kernel's edge or on the query, the kernel gives no usable weights, so they weigh equally.
	kern.uniform = kern.h2 < 1e-290 || !kern.supports(min(vec.Min(s.kNearest.distances()), kern.h2))
	// Fetching the candidates one by one beats a second, vectorised search only if the first visited many more than K.
	kern.reuseSearch = !kern.uniform && kern.shape.compact() && s.kNearest.visited-before > 6*k
	return kern, true
}

// kthDistance returns the k-th least squared distance. All samples nearer than that are among the candidates it leaves.
func (s *scanner) kthDistance(query []float64, k int) float64 {
	c, kth, full, limit := &s.kNearest, math.Inf(1), k, noLimit
	s.neighborSearch(c, query, func() float64 {
		if c.count >= full {
			// Ties with the k-th are dropped, which avoids searching through many duplicates.
			kth = c.kth(k)
			full, limit = k+max(k/2, 16), math.Nextafter(kth, -1)
			c.keepWithin(limit)
		}
		return limit
	})
	if c.count >= k {
		return c.kth(k)
	}
	return kth
}

func (c *candidates) kth(k int) float64 {
	c.scratch = append(c.scratch[:0], c.distances()...)
	kdtree.Partition(c.scratch, k-1)
	return c.scratch[k-1]
}

// withinCandidates is like within for the last query of kernelAt, and avoids a second search.
func (s *scanner) withinCandidates(limit float64, consume func(store.Columns, []float64)) {
	s.kNearest.keepWithin(limit)
	r2, ids := s.kNearest.distances(), s.kNearest.ids()
	for len(ids) > 0 {
		segment, _ := splitID(ids[0])
		n, _ := slices.BinarySearchFunc(ids[:min(len(ids), scanChunk-s.count)], segment+1, func(id float64, next int) int {
			return cmp.Compare(id, sampleID(next, 0))
		})
		copy(s.found.Data[s.count:], r2[:n])
		samples := s.view(segment).samples
		for j := range samples.Width() {
			to, from := s.found.Data[(j+1)*s.found.Stride+s.count:][:n], samples.Column(j)
			for i, id := range ids[:n] {
				to[i] = from[uint32(int64(id))]
			}
		}
		r2, ids, s.count = r2[n:], ids[n:], s.count+n
		if s.count == scanChunk {
			s.flush(consume)
		}
	}
}
