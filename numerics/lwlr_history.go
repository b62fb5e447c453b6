package numerics

import (
	"iter"
	"slices"
	"sync"

	"github.com/kernflow/kernflow/internal/kdtree"
	"github.com/kernflow/kernflow/internal/vec"
)

const (
	// A segment up to tailSize is scanned whole, and takes in new samples by copying.
	tailSize = 256
	// Each segment is segmentRatio times the next, so they are few, and a sample is re-indexed O(log n) times.
	segmentRatio = 4
)

// history is a model's samples, as segments that never change and that successive models share.
type history struct {
	// segments go from oldest to newest.
	segments []*segment
	// expired counts the samples of the first segment that have left the window.
	expired int
	// arrived counts all samples ever given, also those that have left.
	arrived int
	summary
}

// span is a range of samples, by their numbers in the order of arrival.
type span struct{ from, to int }

// segment is a run of samples in their order of arrival. What is derived from them is made on first use.
type segment struct {
	samples sampleColumns
	whole   summary
	// suffixes[i] covers the samples from i·tailSize on.
	suffixes func() []summary
	index    func() *sampleIndex
}

// sampleIndex is a copy of a segment in the order of a tree.
type sampleIndex struct {
	*kdtree.Tree
	samples sampleColumns
	// arrival is each sample's place in the segment, if the model has a window.
	arrival []float64
}

func newSegment(samples sampleColumns, windowed bool) *segment {
	s := &segment{samples: samples, whole: summarise(samples)}
	s.suffixes = sync.OnceValue(func() []summary { return suffixSummaries(samples) })
	s.index = sync.OnceValue(func() *sampleIndex { return newSampleIndex(samples, windowed) })
	return s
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

// with returns the history after more samples have arrived.
func (h history) with(added sampleColumns, window int) history {
	segments, expired, arrived := slices.Clone(h.segments), h.expired, h.arrived+added.count
	if excess := h.count + added.count - window; window > 0 && excess > 0 {
		for expired += excess; len(segments) > 0 && expired >= segments[0].samples.count; segments = segments[1:] {
			expired, segments[0] = expired-segments[0].samples.count, nil
		}
		if len(segments) == 0 {
			added, expired = added.slice(expired, added.count).compact(), 0
		}
	}
	parts, count := []sampleColumns{added}, added.count
	for last := len(segments) - 1; last >= 0; last-- {
		before := segments[last].samples
		if last == 0 {
			before = before.slice(expired, before.count)
		}
		joins := before.count <= tailSize || count > tailSize && before.count < segmentRatio*count
		if !joins || count+before.count > kdtree.MaxPoints {
			break
		}
		parts, count = slices.Insert(parts, 0, before), count+before.count
		if segments[last], segments = nil, segments[:last]; last == 0 {
			expired = 0
		}
	}
	next := history{segments: append(segments, newSegment(joinColumns(parts), window > 0)), expired: expired, arrived: arrived}
	next.summary = next.segments[0].from(expired)
	for _, s := range next.segments[1:] {
		next.summary = next.join(s.whole)
	}
	return next
}

// live yields the samples in the window, oldest first.
func (h *history) live() iter.Seq[sampleColumns] {
	return func(yield func(sampleColumns) bool) {
		for i, s := range h.segments {
			if !yield(s.samples.slice(h.expiredIn(i), s.samples.count)) {
				return
			}
		}
	}
}

func (h *history) window() span { return span{h.arrived - h.count, h.arrived} }

// between appends the runs of a span inside the window.
func (h *history) between(runs []sampleColumns, within span) []sampleColumns {
	at := h.window().from
	for run := range h.live() {
		if from, to := max(within.from-at, 0), min(within.to-at, run.count); from < to {
			runs = append(runs, run.slice(from, to))
		}
		at += run.count
	}
	return runs
}

func (h *history) expiredIn(segment int) int {
	if segment == 0 {
		return h.expired
	}
	return 0
}

// all returns the samples in the window as one run.
func (h *history) all() sampleColumns { return joinColumns(slices.Collect(h.live())) }
