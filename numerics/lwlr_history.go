package numerics

import (
	"iter"
	"slices"

	"github.com/kernflow/kernflow/internal/kdtree"
)

const (
	// A segment up to tailSize is scanned whole, and takes in new samples.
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

// with returns the history after more samples have arrived.
func (h history) with(added sampleColumns, window int) history {
	segments, expired, arrived := append(make([]*segment, 0, len(h.segments)+1), h.segments...), h.expired, h.arrived+added.count
	if excess := h.count + added.count - window; window > 0 && excess > 0 {
		for expired += excess; len(segments) > 0 && expired >= segments[0].samples.count; segments = segments[1:] {
			expired, segments[0] = expired-segments[0].samples.count, nil
		}
		if len(segments) == 0 {
			added, expired = added.slice(expired, added.count).compact(), 0
		}
	}
	next := history{segments: segments, expired: expired, arrived: arrived}
	next.append(added, window > 0)
	next.summary = next.segments[0].from(next.expired)
	for _, s := range next.segments[1:] {
		next.absorb(&s.whole)
	}
	return next
}

// append ends the segments with one that has the added samples, and those of the segments that are too short beside them.
func (h *history) append(added sampleColumns, windowed bool) {
	next, first, count := &segment{whole: summarise(added), windowed: windowed}, len(h.segments), added.count
	for ; first > 0; first-- {
		before := h.segments[first-1].samples.count - h.expiredIn(first-1)
		joins := before <= tailSize || count > tailSize && before < segmentRatio*count
		if !joins || count+before > kdtree.MaxPoints {
			break
		}
		if count += before; h.expiredIn(first-1) > 0 {
			next.whole.absorb(new(h.segments[0].from(h.expired)))
		} else {
			next.whole.absorb(&h.segments[first-1].whole)
		}
	}
	if joined := h.segments[first:]; len(joined) != 1 || h.expiredIn(first) > 0 || !next.extend(joined[0], added) {
		var parts []sampleColumns
		for i, s := range joined {
			parts = append(parts, s.samples.slice(h.expiredIn(first+i), s.samples.count))
		}
		next.gather(append(parts, added))
	}
	if clear(h.segments[first:]); first == 0 {
		h.expired = 0
	}
	h.segments = append(h.segments[:first], next)
}

// live yields the samples in the window, oldest first.
func (h *history) live() iter.Seq[sampleColumns] { return h.between(h.window()) }

func (h *history) window() span { return span{h.arrived - h.count, h.arrived} }

// between yields the runs of a span inside the window.
func (h *history) between(within span) iter.Seq[sampleColumns] {
	return func(yield func(sampleColumns) bool) {
		at := h.window().from - h.expired
		for _, s := range h.segments {
			if from, to := max(within.from-at, 0), min(within.to-at, s.samples.count); from < to && !yield(s.samples.slice(from, to)) {
				return
			}
			at += s.samples.count
		}
	}
}

func (h *history) expiredIn(segment int) int {
	if segment == 0 {
		return h.expired
	}
	return 0
}

// all returns the samples in the window as one run.
func (h *history) all() sampleColumns { return joinColumns(slices.Collect(h.live())) }
