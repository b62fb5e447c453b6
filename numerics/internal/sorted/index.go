// Package sorted gives the moments about a query of one feature, in a time that does not grow with the samples.
//
// On each side of the query the weight is a polynomial in the feature, or piece by piece a series. So the moments are combinations of the sums of
// powers over a range of the sorted samples, and those come from tables of running sums. docs/design/lwlr-bounds.md derives the errors.
package sorted

import (
	"slices"

	"github.com/kernflow/kernflow/internal/compute/parallel"
	"github.com/kernflow/kernflow/internal/compute/vec"
	"github.com/kernflow/kernflow/numerics/internal/store"
)

// Each part of an index is about partRatio times its neighbour, so they are few, and a sample is sorted O(log n) times.
const partRatio = 8

// Index covers a model's window with parts, oldest first, that are sorted on first use. Successive models share most of them.
type Index []*part

type part struct {
	store.Span
	samples parallel.Lazy[samples]
}

// Next returns the index for a later window of the same stream.
func (x Index) Next(window store.Span) Index {
	if len(x) == 0 || x[len(x)-1].To <= window.From {
		return Index{{Span: window}}
	}
	for x[0].To <= window.From {
		x = x[1:]
	}
	next := make(Index, 0, len(x)+2)
	if x[0].From < window.From {
		// What is left of the oldest part is cut so that the next samples to expire lie in a short one.
		var cut func(to int)
		cut = func(to int) {
			from := window.From
			if to-from > store.TailSize {
				from += (to - from) / partRatio
				cut(from)
			}
			next = append(next, &part{Span: store.Span{From: from, To: to}})
		}
		cut(x[0].To)
		x = x[1:]
	}
	next = append(next, x...)
	added := store.Span{From: next[len(next)-1].To, To: window.To}
	for len(next) > 0 && next[len(next)-1].Length() < max(partRatio*added.Length(), store.TailSize/2) {
		added.From, next = next[len(next)-1].From, next[:len(next)-1]
	}
	return append(next, &part{Span: added})
}

// samples are those of one part, in the order of their feature.
type samples struct {
	// y is measured from targetCentre, and weights is nil for equal ones.
	x, y, weights []float64
	targetCentre  float64
	// tables are those without and with the sums for intervals.
	tables [2]parallel.Lazy[tables]
}

func (p *part) sorted(h *store.History) *samples {
	return p.samples.Get(func() *samples {
		all := h.Within(p.Span)
		s, targets := &samples{}, all.Targets()
		for _, v := range targets {
			s.targetCentre += v - targets[0]
		}
		s.targetCentre = targets[0] + s.targetCentre/float64(len(targets))
		s.x, s.y = Sort(all.Column(0), targets)
		if &s.y[0] == &targets[0] { // they were in order, and are the model's own
			s.y = slices.Clone(targets)
		}
		if vec.SubScalar(s.y, s.y, s.targetCentre); all.Weighted {
			weights := vec.Large(all.Count)
			vec.Product(weights, all.SqrtWeights(), all.SqrtWeights())
			_, s.weights = Sort(all.Column(0), weights)
		}
		return s
	})
}

func (s *samples) weight(i int) float64 {
	if s.weights == nil {
		return 1
	}
	return s.weights[i]
}

// firstFrom returns the first i at which x[i] − query is at least offset.
func (s *samples) firstFrom(hint int, query, offset float64) int {
	return search(s.x, s.x, hint, query, 2*offset)
}

// search returns the first i at which (a[i] − query) + (b[i] − query) reaches the bound, or len(b). It is quickest near the hint.
func search(a, b []float64, hint int, query, bound float64) int {
	a = a[:len(b)]
	reached := func(i int) bool { return (a[i]-query)+(b[i]-query) >= bound }
	low, high := min(hint, len(b)), min(hint, len(b))
	if hint > 0 && hint+64 <= len(b) && reached(hint+63) && !reached(hint-1) {
		// Most answers lie just ahead. Counting finds them with no branch to mispredict.
		a, b, at := (*[64]float64)(a[hint:]), (*[64]float64)(b[hint:]), 0
		short := func(i int) int { return oneIf((a[i&63]-query)+(b[i&63]-query) < bound) }
		at += 16 * (short(15) + short(31) + short(47))
		at += 4 * (short(at+3) + short(at+7) + short(at+11))
		return hint + at + short(at) + short(at+1) + short(at+2)
	}
	for stride := 1; high < len(b) && !reached(high); stride *= 4 {
		low, high = high+1, min(high+stride, len(b))
	}
	for stride := 1; low > 0 && reached(low-1); stride *= 4 {
		low, high = max(low-stride, 0), low-1
	}
	for low < high {
		if middle := int(uint(low+high) >> 1); reached(middle) {
			high = middle
		} else {
			low = middle + 1
		}
	}
	return low
}
