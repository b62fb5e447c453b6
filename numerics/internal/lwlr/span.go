package lwlr

import (
	"math"
	"slices"

	"github.com/kernflow/kernflow/internal/compute/kdtree"
	"github.com/kernflow/kernflow/numerics/internal/grid"
)

// likelyRange returns, from evenly spaced samples, squared distances that hold a few less and a few more than k, or
// else 0 and noLimit. A search that starts from there selects once, where it would otherwise do so several times.
func (s *scanner) likelyRange(query []float64, k int) (low, high float64) {
	const spaced, minNeighbors = 1024, 4096
	m := s.model
	if k < minNeighbors {
		return 0, noLimit
	} else if s.spacedOf != m.Segments[len(m.Segments)-1] {
		s.spaced, s.spacedOf = m.evenlySpaced(spaced), m.Segments[len(m.Segments)-1]
	}
	share := float64(k) / float64(m.Count)
	expected := share * float64(s.spaced.Count)
	margin := 3*math.Sqrt(expected*(1-share)) + 1
	first, last := int(expected-margin), int(expected+margin)
	if last >= s.spaced.Count {
		return 0, noLimit
	}
	s.kNearest.scratch = slices.Grow(s.kNearest.scratch[:0], spaced)
	r2 := s.spaced.Distances(s.kNearest.scratch[:spaced], m.config.position(query))
	if kdtree.Partition(r2, last); first <= 0 {
		return 0, r2[last]
	}
	kdtree.Partition(r2[:last], first)
	return r2[first], r2[last]
}

// kthInShell is a quicker kthDistance for a wide span in few dimensions. It only counts the samples in the
// trees' boxes that are surely nearer. It succeeds only if there are some, and leaves no candidates of use.
func (s *scanner) kthInShell(query []float64, k int) (kth float64, ok bool) {
	m, c, point := s.model, &s.kNearest, s.model.config.position(query)
	if !m.plan.indexed || len(point) > grid.MaxAxes {
		return 0, false
	}
	low, high := s.likelyRange(query, k)
	if low == 0 || high >= noLimit {
		return 0, false
	}
	inside := 0
	c.count = 0
	for segment := range m.Segments {
		v := s.view(segment)
		visit := func(from int, blocks uint32) { s.addCandidates(c, &v, sampleID(segment, from), blocks, point, high) }
		if v.index == nil {
			v.eachChunk(visit)
		} else if v.expired > 0 { // its boxes hold samples that do not count
			v.index.Shell(point, -1, high, visit)
		} else {
			inside += v.index.Shell(point, low, high, visit)
		}
	}
	if inside == 0 || inside >= k || inside+c.count < k {
		return 0, false
	}
	kth = c.kth(k - inside)
	return kth, kth > low*(1+2*tieTolerance)
}
