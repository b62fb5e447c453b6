package numerics

import (
	"sync/atomic"

	"github.com/kernflow/kernflow/internal/kdtree"
	"github.com/kernflow/kernflow/internal/vec"
)

// segment is a run of samples in their order of arrival. What is derived from them is made on first use.
type segment struct {
	samples  sampleColumns
	whole    summary
	windowed bool
	// used is nil unless the columns have room for a whole tail. It counts the samples of the longest segment that shares them.
	used *atomic.Int64

	suffixes lazy[[]summary]
	sorted   lazy[sampleIndex]
}

// sampleIndex is a copy of a segment in the order of a tree.
type sampleIndex struct {
	*kdtree.Tree
	samples sampleColumns
	// arrival is each sample's place in the segment, if the model has a window.
	arrival []float64
}

// gather gives a new segment its samples, and a tail that has begun to grow the room to go on.
func (s *segment) gather(parts []sampleColumns) {
	if len(parts) == 1 || s.whole.count >= tailSize {
		s.samples = joinColumns(parts)
		return
	}
	s.samples, s.used = parts[0].like(tailSize).slice(0, 0), new(atomic.Int64)
	for _, part := range parts {
		s.samples = s.samples.followedBy(part)
	}
	s.used.Store(int64(s.samples.count))
}

// extend gives a new segment a tail's samples and some more in the same columns, if they have room and no other has taken it.
func (s *segment) extend(tail *segment, added sampleColumns) bool {
	if tail.used == nil || s.whole.count > tailSize || !tail.used.CompareAndSwap(int64(tail.samples.count), int64(s.whole.count)) {
		return false
	}
	s.samples, s.used = tail.samples.followedBy(added), tail.used
	return true
}

func (s *segment) index() *sampleIndex {
	return s.sorted.get(func() *sampleIndex { return newSampleIndex(s.samples, s.windowed) })
}

// rowsByPlace maps a place in an indexed scan's view of the segment to the sample's number.
func (s *segment) rowsByPlace() func(place int) int {
	if s.samples.count <= tailSize {
		return func(place int) int { return place }
	}
	return func(place int) int { return int(s.index().arrival[place]) }
}

func newSampleIndex(samples sampleColumns, windowed bool) *sampleIndex {
	order := kdtree.Order(samples.scalars(), samples.count, samples.features, kdtree.LeafSize)
	index := &sampleIndex{samples: samples.like(samples.count)}
	for j := range samples.columns() {
		from, to := samples.column(j), index.samples.column(j)
		for i, e := range order {
			to[i] = from[e.Point()]
		}
	}
	if windowed {
		index.arrival = make([]float64, samples.count+vec.NearBlock)
		for i, e := range order {
			index.arrival[i] = float64(e.Point())
		}
	}
	index.Tree = kdtree.New(index.samples.rows(), samples.count, samples.features)
	return index
}
