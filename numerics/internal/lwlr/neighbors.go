package lwlr

import (
	"math"
	"math/bits"
	"slices"

	"github.com/kernflow/kernflow/internal/compute/vec"
	"github.com/kernflow/kernflow/numerics/internal/grid"
	"github.com/kernflow/kernflow/numerics/internal/store"
)

// neighborSearch collects candidates within a shrinking limit. After each batch, tighten may drop some and returns the new limit.
func (s *scanner) neighborSearch(c *candidates, point []float64, limit float64, batch int, tighten func() (limit float64)) {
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
			v.index.Nearest(point, limit, batch, visit)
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
	n := vec.FindNear(&dst, &src, blocks, v.samples.Count-from, point, start, limit)
	c.visited += measured
	if n == 0 {
		return false
	}
	r2, ids := dst.Data[:n], dst.Data[dst.Stride:][:n]
	if v.expired > 0 {
		for i, id := range ids {
			if v.index.Arrival[from+int(id-start)] < float64(v.expired) {
				r2[i] = math.Inf(1)
			}
		}
		n = vec.Select(dst, vec.Rows{Data: ids}, 1, r2, limit)
	}
	c.count += n
	return n > 0
}

// nearest returns the squared distance to the nearest sample, and copies its first len(sample) columns.
func (s *scanner) nearest(point, sample []float64, skipWeightless bool) float64 {
	c, least, best := &s.oneNearest, math.Inf(1), 0.0
	skipWeightless = skipWeightless && s.model.Segments[0].Samples.Weighted
	s.neighborSearch(c, point, noLimit, 1, func() float64 {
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
func (c *Config) neighborsOf(n int) int {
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
	nearest := min(vec.Min(s.kNearest.padded()), h2)
	kern := s.model.config.Kernel.reaching(h2, nearest)
	kern.nearest = nearest
	// Fetching very many candidates one by one beats a second, vectorised search only if the first visited many more than K.
	kern.reuseSearch = !kern.uniform && kern.shape.compact() && (k <= scanChunk || s.kNearest.visited-before > 6*k)
	return kern, true
}

// kernelWithout is kernelAt as if the nearest few samples were absent. It also returns the squared distance to the next.
func (s *scanner) kernelWithout(query []float64, absent int) (kern kernel, nearest float64) {
	m := s.model
	if m.config.Neighbors == 0 {
		return m.config.fixedKernel(), s.kthDistance(query, absent+1)
	}
	kern, _ = s.kernelOf(query, min(m.config.Neighbors+absent, m.Count))
	if kern.reuseSearch && s.kNearest.count > absent {
		nearest = s.kNearest.bound(absent+1, 0, noLimit)
	} else {
		nearest, kern.reuseSearch = s.kthDistance(query, absent+1), false
	}
	kern.uniform = kern.uniform || !kern.supports(nearest)
	kern.reuseSearch = kern.reuseSearch && !kern.uniform
	return kern, nearest
}

// kthDistance returns the k-th least squared distance. All samples nearer than that are among the candidates it leaves.
func (s *scanner) kthDistance(query []float64, k int) float64 {
	if _, limit := s.likelyRange(query, k); limit < noLimit {
		if kth := s.kthWithin(query, k, 2*k, limit); kth <= limit {
			return kth
		}
	}
	return s.kthWithin(query, k, k+max(k, 32), noLimit)
}

// kthWithin returns +∞ if fewer than k samples are within the limit. It first selects among full candidates.
func (s *scanner) kthWithin(query []float64, k, full int, limit float64) float64 {
	c, kth := &s.kNearest, math.Inf(1)
	s.neighborSearch(c, query, limit, full, func() float64 {
		if c.count >= full {
			// Ties with the bound are dropped, which avoids searching through many duplicates.
			kth = c.bound(k, k/8, limit)
			full, limit = k+max(k/2, 16), math.Nextafter(kth, -1)
			c.keepWithin(limit)
		}
		return limit
	})
	if c.count >= k {
		return c.bound(k, 0, limit)
	}
	return kth
}

// eachRun visits the candidates of the last query of kernelAt that are within the limit, up to scanChunk of one segment at a time.
func (s *scanner) eachRun(limit float64, visit func(samples store.Columns, r2 []float64, places []uint32)) {
	s.kNearest.keepWithin(limit)
	r2, ids := s.kNearest.distances(), s.kNearest.ids()
	for len(ids) > 0 {
		segment, _ := splitID(ids[0])
		n, end := 0, sampleID(segment+1, 0)
		for ; n < min(len(ids), scanChunk) && ids[n] < end; n++ {
			s.places[n] = uint32(int64(ids[n]))
		}
		visit(s.view(segment).samples, r2[:n], s.places[:n])
		r2, ids = r2[n:], ids[n:]
	}
}

// weighed is like within for the last query of kernelAt. It avoids a second search if the kernel allows.
func (s *scanner) weighed(query []float64, kern kernel, limit float64, consume func(store.Columns, []float64)) {
	if !kern.reuseSearch {
		s.within(query, limit, consume)
		return
	}
	s.eachRun(limit, func(samples store.Columns, r2 []float64, places []uint32) {
		consume(s.fetch(samples, 0, r2, places))
	})
}

// fetch copies some samples and their squared distances to a chunk, without the first skip features.
func (s *scanner) fetch(samples store.Columns, skip int, r2 []float64, places []uint32) (store.Columns, []float64) {
	chunk := store.Columns{Data: s.found.Data[s.found.Stride:], Stride: s.found.Stride, Count: len(places), Features: samples.Features - skip, Weighted: samples.Weighted, Offset: samples.Offset}
	for j := range chunk.Width() {
		to, from := chunk.Column(j), samples.Column(skip+j)
		for i, place := range places {
			to[i] = from[place]
		}
	}
	return chunk, s.found.Data[:copy(s.found.Data, r2)]
}
