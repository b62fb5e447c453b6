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
	// Differences from the first target make the mean of equal targets exact.
	for _, v := range y {
		s.targetMean += v - y[0]
	}
	s.targetMean = y[0] + s.targetMean/float64(c.count)
	for _, v := range y {
		s.targetSquares += (v - s.targetMean) * (v - s.targetMean)
	}
	return s
}

func (a summary) join(b summary) summary {
	s := summary{
		count: a.count + b.count, extent: newExtent(len(a.low)),
		targetLow: min(a.targetLow, b.targetLow), targetHigh: max(a.targetHigh, b.targetHigh), heaviest: max(a.heaviest, b.heaviest),
	}
	for j := range s.low {
		s.low[j], s.high[j] = min(a.low[j], b.low[j]), max(a.high[j], b.high[j])
	}
	gap, share := b.targetMean-a.targetMean, float64(b.count)/float64(s.count)
	s.targetMean, s.targetSquares = a.targetMean+gap*share, a.targetSquares+b.targetSquares+gap*gap*share*float64(a.count)
	return s
}

func (a summary) targetDeviation() float64 {
	return math.Sqrt(a.targetSquares / float64(max(a.count-1, 1)))
}

// targetReach is the furthest that a target lies from their mean.
func (a summary) targetReach() float64 {
	return max(a.targetHigh-a.targetMean, a.targetMean-a.targetLow)
}

func suffixSummaries(c sampleColumns) []summary {
	suffixes := make([]summary, (c.count+tailSize-1)/tailSize)
	for i := len(suffixes) - 1; i >= 0; i-- {
		if suffixes[i] = summarise(c.slice(i*tailSize, (i+1)*tailSize)); i+1 < len(suffixes) {
			suffixes[i] = suffixes[i].join(suffixes[i+1])
		}
	}
	return suffixes
}

// from summarises a segment's samples from the given one on.
func (s *segment) from(first int) summary {
	if first == 0 {
		return s.whole
	}
	next := first/tailSize + 1
	head := summarise(s.samples.slice(first, next*tailSize))
	if next*tailSize >= s.samples.count {
		return head
	}
	return head.join(s.suffixes()[next])
}
