package numerics

import (
	"math"

	"github.com/kernflow/kernflow/internal/vec"
)

// summary describes some samples. Summaries are only ever joined, never subtracted, so a sliding window cannot drift.
type summary struct {
	count int
	extent
	targetLow, targetHigh, targetMean, targetSquares float64
	// heaviest is the greatest of the samples' own weights.
	heaviest float64
}

func summarise(c sampleColumns) summary {
	y := c.targets()
	s := summary{count: c.count, extent: c.extent(), targetLow: vec.Min(y), targetHigh: vec.Max(y), heaviest: 1}
	if c.weighted {
		s.heaviest = math.Pow(vec.Max(c.roots()), 2)
	}
	// Gaps from the first target make the mean of equal targets exact. The squares lose at most a factor of count in precision.
	var sum, squares float64
	for _, v := range y {
		sum, squares = sum+(v-y[0]), squares+(v-y[0])*(v-y[0])
	}
	gap := sum / float64(c.count)
	s.targetMean, s.targetSquares = y[0]+gap, max(squares-sum*gap, 0)
	return s
}

func (a *summary) clone() summary {
	b := *a
	b.extent = newExtent(len(a.low))
	copy(b.low, a.low)
	copy(b.high, a.high)
	return b
}

// absorb changes the extent in place, so no other summary may share it.
func (a *summary) absorb(b *summary) {
	a.targetLow, a.targetHigh, a.heaviest = min(a.targetLow, b.targetLow), max(a.targetHigh, b.targetHigh), max(a.heaviest, b.heaviest)
	for j := range a.low {
		a.low[j], a.high[j] = min(a.low[j], b.low[j]), max(a.high[j], b.high[j])
	}
	gap, share := b.targetMean-a.targetMean, float64(b.count)/float64(a.count+b.count)
	a.targetMean, a.targetSquares = a.targetMean+gap*share, a.targetSquares+b.targetSquares+gap*gap*share*float64(a.count)
	a.count += b.count
}

func (a *summary) targetDeviation() float64 {
	return math.Sqrt(a.targetSquares / float64(max(a.count-1, 1)))
}

// targetReach is the furthest that a target lies from their mean.
func (a *summary) targetReach() float64 {
	return max(a.targetHigh-a.targetMean, a.targetMean-a.targetLow)
}

// A window's oldest segment has a summary from every suffixStep samples to its end.
const suffixStep = 64

func suffixSummaries(c sampleColumns) []summary {
	suffixes := make([]summary, (c.count+suffixStep-1)/suffixStep)
	for i := len(suffixes) - 1; i >= 0; i-- {
		if suffixes[i] = summarise(c.slice(i*suffixStep, (i+1)*suffixStep)); i+1 < len(suffixes) {
			suffixes[i].absorb(&suffixes[i+1])
		}
	}
	return suffixes
}

// from returns a summary, for the caller to keep, of a segment's samples from the given one on.
func (s *segment) from(first int) summary {
	if first == 0 {
		return s.whole.clone()
	}
	next := first/suffixStep + 1
	head := summarise(s.samples.slice(first, next*suffixStep))
	if next*suffixStep < s.samples.count {
		suffixes := *s.suffixes.get(func() *[]summary { return new(suffixSummaries(s.samples)) })
		head.absorb(&suffixes[next])
	}
	return head
}
