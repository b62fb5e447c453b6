package numerics

import (
	"cmp"
	"math"
	"slices"

	"github.com/kernflow/kernflow/internal/kdtree"
	"github.com/kernflow/kernflow/internal/vec"
)

// neighborsOf returns K for a model of n samples, or 0 for a fixed bandwidth.
func (c LWLRConfig) neighborsOf(n int) int {
	if c.Span > 0 {
		return int(c.Span*float64(n) + 1e-5)
	}
	return c.Neighbors
}

// windowAt sets the bandwidth for a query. It reports false if the distances overflow.
func (s *scanner) windowAt(query []float64) (window, bool) {
	config := &s.model.config
	k := config.neighborsOf(s.model.count)
	if k == 0 {
		return config.fixedWindow(), true
	}
	before := s.near.looked
	w := window{kernel: config.Kernel, h2: s.kthDistance(query, k)}
	if w.h2 > anyDistance {
		return window{}, false
	}
	// Where all K are tied, the kernel would leave no weight at all.
	w.flat = w.h2 < 1e-290 || !w.supports(min(vec.Min(s.near.distances()), w.h2))
	// Where much of what was measured is near, a second search by vector beats fetching the samples one by one.
	w.surveyed = !w.flat && w.kernel.compact() && s.near.looked-before > 6*k
	return w, true
}

// kthDistance returns the k-th least squared distance. All samples nearer than that are among the candidates it leaves.
func (s *scanner) kthDistance(query []float64, k int) float64 {
	c, kth, full, limit := &s.near, math.Inf(1), k, anyDistance
	s.closing(c, query, func() float64 {
		if c.count >= full {
			// Ties with it are dropped, so a pile of equal samples is not searched through.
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
	c.sorting = append(c.sorting[:0], c.distances()...)
	kdtree.Partition(c.sorting, k-1)
	return c.sorting[k-1]
}

// withinSurveyed is like within for the last query of windowAt, and spares a second search.
func (s *scanner) withinSurveyed(limit float64, take func(sampleColumns, []float64)) {
	s.near.keepWithin(limit)
	r2, places := s.near.distances(), s.near.places()
	for len(places) > 0 {
		segment, _ := splitPlace(places[0])
		n, _ := slices.BinarySearchFunc(places[:min(len(places), scanChunk-s.count)], segment+1, func(place float64, next int) int {
			return cmp.Compare(place, joinPlace(next, 0))
		})
		copy(s.found.Data[s.count:], r2[:n])
		samples := s.view(segment).samples
		for j := range samples.columns() {
			to, from := s.found.Data[(j+1)*s.found.Step+s.count:][:n], samples.column(j)
			for i, place := range places[:n] {
				to[i] = from[uint32(int64(place))]
			}
		}
		if r2, places, s.count = r2[n:], places[n:], s.count+n; s.count == scanChunk {
			s.flush(take)
		}
	}
}
