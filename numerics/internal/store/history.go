package store

import (
	"context"
	"iter"
	"math"
	"slices"
	"sync/atomic"

	"github.com/kernflow/kernflow/internal/compute/kdtree"
	"github.com/kernflow/kernflow/internal/compute/parallel"
	"github.com/kernflow/kernflow/internal/compute/vec"
	"github.com/kernflow/kernflow/numerics/internal/data"
)

const (
	// TailSize is the length up to which a segment has no index and takes in new samples.
	TailSize = 256
	// Each segment is segmentRatio times the next, so they are few, and a sample is re-indexed O(log n) times.
	segmentRatio = 4
)

// History is a model's samples, as segments that never change and that successive models share.
type History struct {
	// Segments go from oldest to newest.
	Segments []*Segment
	// expired counts the samples of the first segment that have left the window.
	expired int
	// Arrived counts all samples ever added, including the expired.
	Arrived int
	summary
}

// Add returns the history after more samples have arrived.
func (h History) Add(added Columns, window int) History {
	segments, expired, arrived := append(make([]*Segment, 0, len(h.Segments)+1), h.Segments...), h.expired, h.Arrived+added.Count
	if excess := h.Count + added.Count - window; window > 0 && excess > 0 {
		for expired += excess; len(segments) > 0 && expired >= segments[0].Samples.Count; segments = segments[1:] {
			expired, segments[0] = expired-segments[0].Samples.Count, nil
		}
		if len(segments) == 0 {
			added, expired = added.Slice(expired, added.Count), 0
			if added.Count <= added.Stride/2 { // free the memory of the expired ones
				added = concat([]Columns{added}, added.Count)
			}
		}
	}
	next := History{Segments: segments, expired: expired, Arrived: arrived}
	next.appendSegment(added, window > 0)
	next.summary = next.Segments[0].summaryFrom(next.expired)
	for _, s := range next.Segments[1:] {
		next.merge(&s.summary)
	}
	return next
}

// appendSegment adds a last segment with the new samples, and merges the short segments before it into it.
func (h *History) appendSegment(added Columns, windowed bool) {
	next, first, count := &Segment{summary: summarise(added), windowed: windowed}, len(h.Segments), added.Count
	for ; first > 0; first-- {
		before := h.Segments[first-1].Samples.Count - h.ExpiredIn(first-1)
		joins := before <= TailSize || count > TailSize && before < segmentRatio*count
		if !joins || count+before > kdtree.MaxPoints {
			break
		}
		count += before
		if h.ExpiredIn(first-1) > 0 {
			next.summary.merge(new(h.Segments[0].summaryFrom(h.expired)))
		} else {
			next.summary.merge(&h.Segments[first-1].summary)
		}
	}
	if joined := h.Segments[first:]; len(joined) != 1 || h.ExpiredIn(first) > 0 || !next.extendInPlace(joined[0], added) {
		var parts []Columns
		for i, s := range joined {
			parts = append(parts, s.Samples.Slice(h.ExpiredIn(first+i), s.Samples.Count))
		}
		next.copyFrom(append(parts, added))
	}
	clear(h.Segments[first:])
	if first == 0 {
		h.expired = 0
	}
	h.Segments = append(h.Segments[:first], next)
}

// Runs yields the samples in the window, oldest first.
func (h *History) Runs() iter.Seq[Columns] { return h.RunsIn(h.Window()) }

// Window returns the samples that have not expired.
func (h *History) Window() Span { return Span{h.Arrived - h.Count, h.Arrived} }

// RunsIn yields the samples of a span inside the window, segment by segment.
func (h *History) RunsIn(within Span) iter.Seq[Columns] {
	return func(yield func(Columns) bool) {
		at := h.Window().From - h.expired
		for _, s := range h.Segments {
			if from, to := max(within.From-at, 0), min(within.To-at, s.Samples.Count); from < to && !yield(s.Samples.Slice(from, to)) {
				return
			}
			at += s.Samples.Count
		}
	}
}

// ExpiredIn returns how many samples at the start of a segment have left the window.
func (h *History) ExpiredIn(segment int) int {
	if segment == 0 {
		return h.expired
	}
	return 0
}

// All returns the samples in the window, as Within does.
func (h *History) All() Columns { return h.Within(h.Window()) }

// Within returns the samples of a span as one run, which is a copy unless they lie in one segment.
func (h *History) Within(span Span) Columns {
	runs := slices.Collect(h.RunsIn(span))
	if len(runs) == 1 {
		return runs[0]
	}
	return concat(runs, span.Length())
}

// Span is a range of samples, by their numbers in the order of arrival.
type Span struct{ From, To int }

// Without returns the parts of a span before and after another. They may be empty.
func (s Span) Without(other Span) [2]Span {
	return [2]Span{{s.From, min(s.To, other.From)}, {max(s.From, other.To), s.To}}
}

// Length is 0 for an empty or reversed span.
func (s Span) Length() int { return max(s.To-s.From, 0) }

// AppendSpans appends the samples of the spans to dst.
func (h *History) AppendSpans(dst Columns, spans [2]Span) Columns {
	for _, s := range spans {
		for run := range h.RunsIn(s) {
			dst = dst.Append(run)
		}
	}
	return dst
}

// Segment is a run of samples in their order of arrival. Its index and suffix summaries are made on first use.
type Segment struct {
	Samples  Columns
	summary  summary
	windowed bool
	// used is how much of the columns' room is taken, by this segment or any that shares them. It is nil if there is no room.
	used *atomic.Int64

	suffixes parallel.Lazy[[]summary]
	sorted   parallel.Lazy[Index]
}

// Index is a k-d tree, with a copy of a segment's samples in the tree's order.
type Index struct {
	*kdtree.Tree
	Samples Columns
	// Arrival is each sample's place in the segment, if the model has a window.
	Arrival []float64
}

// copyFrom gives a new segment its samples. A short one that is already growing gets room for a whole tail.
func (s *Segment) copyFrom(parts []Columns) {
	if len(parts) == 1 {
		s.Samples = parts[0]
		return
	}
	s.Samples = concat(parts, max(s.summary.Count, TailSize))
	if s.Samples.Count < TailSize {
		s.used = new(atomic.Int64)
		s.used.Store(int64(s.Samples.Count))
	}
}

// extendInPlace appends to the tail's own columns, unless they are full or another model has appended there first.
func (s *Segment) extendInPlace(tail *Segment, added Columns) bool {
	if tail.used == nil || s.summary.Count > TailSize || !tail.used.CompareAndSwap(int64(tail.Samples.Count), int64(s.summary.Count)) {
		return false
	}
	s.Samples, s.used = tail.Samples.Append(added), tail.used
	return true
}

// Index returns the segment's index.
func (s *Segment) Index() *Index {
	return s.sorted.Get(func() *Index { return newIndex(s.Samples, s.windowed) })
}

func newIndex(samples Columns, windowed bool) *Index {
	order := kdtree.Order(samples.Scalars(), samples.Count, samples.Features, kdtree.LeafSize)
	index := &Index{Samples: samples.NewLike(samples.Count)}
	const minParallel = 1 << 15 // numbers, which repay another goroutine
	_ = parallel.For(context.Background(), samples.Width(), minParallel/samples.Count+1, func(first, end int) {
		for j := first; j < end; j++ {
			from, to := samples.Column(j), index.Samples.Column(j)
			for i, e := range order {
				to[i] = from[e.Point()]
			}
		}
	})
	if windowed {
		index.Arrival = make([]float64, samples.Count+vec.NearBlock)
		for i, e := range order {
			index.Arrival[i] = float64(e.Point())
		}
	}
	index.Tree = kdtree.New(index.Samples.Rows(), samples.Count, samples.Features)
	return index
}

// summary holds the statistics of some samples. Summaries are only merged, never subtracted, so a sliding window cannot drift.
type summary struct {
	Count int
	data.Extent
	targetLow, targetHigh, TargetMean, targetSquares float64
	// MaxWeight is the greatest of the samples' own weights.
	MaxWeight float64
}

func summarise(c Columns) summary {
	y := c.Targets()
	s := summary{Count: c.Count, Extent: data.NewExtent(c.Features), targetLow: vec.Min(y), targetHigh: vec.Max(y), MaxWeight: 1}
	for j := range c.Features {
		s.Low[j], s.High[j] = vec.Min(c.Column(j)), vec.Max(c.Column(j))
	}
	if c.Weighted {
		s.MaxWeight = math.Pow(vec.Max(c.SqrtWeights()), 2)
	}
	// Measuring from the first target makes the mean of equal targets exact, and costs the squares at most a factor of Count in precision.
	var sum, squares float64
	for _, v := range y {
		sum, squares = sum+(v-y[0]), squares+(v-y[0])*(v-y[0])
	}
	diff := sum / float64(c.Count)
	s.TargetMean, s.targetSquares = y[0]+diff, max(squares-sum*diff, 0)
	return s
}

// merge changes the extent in place, so no other summary may share it.
func (a *summary) merge(b *summary) {
	a.targetLow, a.targetHigh, a.MaxWeight = min(a.targetLow, b.targetLow), max(a.targetHigh, b.targetHigh), max(a.MaxWeight, b.MaxWeight)
	for j := range a.Low {
		a.Low[j], a.High[j] = min(a.Low[j], b.Low[j]), max(a.High[j], b.High[j])
	}
	diff, share := b.TargetMean-a.TargetMean, float64(b.Count)/float64(a.Count+b.Count)
	a.TargetMean, a.targetSquares = a.TargetMean+diff*share, a.targetSquares+b.targetSquares+diff*diff*share*float64(a.Count)
	a.Count += b.Count
}

// TargetStdDev returns the targets' standard deviation.
func (a *summary) TargetStdDev() float64 {
	return math.Sqrt(a.targetSquares / float64(max(a.Count-1, 1)))
}

// TargetRange returns the least and the greatest target.
func (a *summary) TargetRange() (low, high float64) { return a.targetLow, a.targetHigh }

// TargetRadius is the furthest that a target lies from their mean.
func (a *summary) TargetRadius() float64 {
	return max(a.targetHigh-a.TargetMean, a.TargetMean-a.targetLow)
}

// The oldest segment keeps a summary of every suffixStep-th suffix, so that expiring samples needs no full pass.
const suffixStep = 64

func suffixSummaries(c Columns) []summary {
	suffixes := make([]summary, (c.Count+suffixStep-1)/suffixStep)
	for i := len(suffixes) - 1; i >= 0; i-- {
		suffixes[i] = summarise(c.Slice(i*suffixStep, (i+1)*suffixStep))
		if i+1 < len(suffixes) {
			suffixes[i].merge(&suffixes[i+1])
		}
	}
	return suffixes
}

// summaryFrom summarises the segment's samples from first on. The caller may change the result.
func (s *Segment) summaryFrom(first int) summary {
	if first == 0 {
		whole := s.summary
		whole.Extent = data.NewExtent(len(whole.Low))
		copy(whole.Low, s.summary.Low)
		copy(whole.High, s.summary.High)
		return whole
	}
	next := first/suffixStep + 1
	head := summarise(s.Samples.Slice(first, next*suffixStep))
	if next*suffixStep < s.Samples.Count {
		suffixes := *s.suffixes.Get(func() *[]summary { return new(suffixSummaries(s.Samples)) })
		head.merge(&suffixes[next])
	}
	return head
}
