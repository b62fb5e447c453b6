package numerics

import (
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
	nearest := s.smallestDistances(query, k)
	if len(nearest) < k {
		return window{}, false
	}
	w := window{kernel: config.Kernel, h2: nearest[k-1]}
	// Where all K are tied, the kernel would leave no weight at all.
	w.flat = w.h2 < 1e-290 || !w.supports(vec.Min(nearest))
	w.surveyed = !w.flat && w.kernel.compact()
	return w, true
}

// nearRun is a piece of a segment that held a candidate for the nearest samples.
type nearRun struct {
	piece
	least float64
}

// smallestDistances returns the k least squared distances, with the largest of them last.
// It leaves in nearRuns the places of all samples that are nearer than that one.
func (s *scanner) smallestDistances(query []float64, k int) []float64 {
	spare := max(k/2, 16)
	kept, full, limit := slices.Grow(s.kept[:0], k+spare+scanChunk), k, anyDistance
	s.nearRuns = s.nearRuns[:0]
	s.closing(query, func(at piece, _ sampleColumns, r2 []float64) float64 {
		before := len(kept)
		if kept = kept[:before+vec.Select(vec.Rows{Data: kept[before:cap(kept)]}, vec.Rows{Data: r2}, 0, r2, limit)]; len(kept) > before {
			s.nearRuns = append(s.nearRuns, nearRun{at, vec.Min(kept[before:])})
		}
		if len(kept) >= full {
			kdtree.Partition(kept, k-1)
			kept, full, limit = kept[:k], k+spare, math.Nextafter(kept[k-1], -1)
		}
		return limit
	})
	if s.kept = kept; len(kept) > k {
		kdtree.Partition(kept, k-1)
	}
	return kept[:min(k, len(kept))]
}

// withinSurveyed is like within for the last query of windowAt, and spares a second search.
func (s *scanner) withinSurveyed(query []float64, limit float64, take func(sampleColumns, []float64)) {
	var v view
	segment := -1
	for _, r := range s.nearRuns {
		if r.least > limit {
			continue
		}
		if r.segment != segment {
			v, segment = s.view(r.segment), r.segment
		}
		s.gather(&v, r.from, r.to, query, limit, take)
	}
}
