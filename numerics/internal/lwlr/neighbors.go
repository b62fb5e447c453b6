package lwlr

import (
	"cmp"
	"math"
	"math/bits"
	"slices"

	"github.com/kernflow/kernflow/internal/compute/kdtree"
	"github.com/kernflow/kernflow/internal/compute/vec"
	"github.com/kernflow/kernflow/numerics/internal/grid"
	"github.com/kernflow/kernflow/numerics/internal/store"
)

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
func (s *scanner) neighborSearch(c *candidates, point []float64, limit float64, tighten func() (limit float64)) {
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
		v.eachChunk(func(from int, blocks uint32) { visit(from, blocks) })
	}
}

// eachChunk visits all samples, in the form that a tree gives its leaves.
func (v *view) eachChunk(visit func(from int, blocks uint32)) {
	for from := 0; from < v.samples.Count; from += scanChunk {
		visit(from, 1<<((min(v.samples.Count-from, scanChunk)+vec.NearBlock-1)/vec.NearBlock)-1)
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
	s.neighborSearch(c, point, noLimit, func() float64 {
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
	// In few dimensions a tree finds one sample quickly, however many the kernel weighs.
	s.indexed = len(point) <= grid.MaxAxes && !s.model.config.Exact
	r2 := s.nearest(point, nil, false)
	if s.indexed = false; r2 <= noLimit {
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
	if h2, ok := s.kthInShell(query, k); ok {
		return s.model.config.Kernel.reaching(h2, 0), true
	}
	before := s.kNearest.visited
	h2 := s.kthDistance(query, k)
	if h2 > noLimit {
		return kernel{}, false
	}
	kern := s.model.config.Kernel.reaching(h2, vec.Min(s.kNearest.distances()))
	// Fetching the candidates one by one beats a second, vectorised search only if the first visited many more than K.
	kern.reuseSearch = !kern.uniform && kern.shape.compact() && s.kNearest.visited-before > 6*k
	return kern, true
}

// kthDistance returns the k-th least squared distance. All samples nearer than that are among the candidates it leaves.
func (s *scanner) kthDistance(query []float64, k int) float64 {
	if _, limit := s.likelyRange(query, k); limit < noLimit {
		if kth := s.kthWithin(query, k, 2*k, limit); kth <= limit {
			return kth
		}
	}
	return s.kthWithin(query, k, k, noLimit)
}

// kthWithin returns +∞ if fewer than k samples are within the limit. It first selects among full candidates.
func (s *scanner) kthWithin(query []float64, k, full int, limit float64) float64 {
	c, kth := &s.kNearest, math.Inf(1)
	s.neighborSearch(c, query, limit, func() float64 {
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

// kth first narrows many distances down to a band around the k-th, as vector selections are several times faster than a partition.
func (c *candidates) kth(k int) float64 {
	const probes, spread = 512, 24
	all := c.distances()
	c.scratch = slices.Grow(c.scratch[:0], len(all))[:len(all)]
	if len(all) > 16*probes {
		var some [probes]float64
		for i := range some {
			some[i] = all[i*(len(all)/probes)]
		}
		first, last := max(k*probes/len(all)-spread, 0), min(k*probes/len(all)+spread, probes-1)
		kdtree.Partition(some[:], last)
		high := some[last]
		kdtree.Partition(some[:last+1], first)
		band := c.scratch[:vec.Select(vec.Rows{Data: c.scratch}, vec.Rows{Data: all}, 0, all, high)]
		// Selecting keeps the least, so the band is negated, and counted from its other end.
		fromTop := len(band) - k
		vec.Affine(band, -1, 0)
		if band = band[:vec.Select(vec.Rows{Data: band}, vec.Rows{Data: band}, 0, band, -some[first])]; fromTop >= 0 && fromTop < len(band) {
			kdtree.Partition(band, fromTop)
			return -band[fromTop]
		}
	}
	copy(c.scratch, all)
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
