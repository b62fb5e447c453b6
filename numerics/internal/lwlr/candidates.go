package lwlr

import (
	"math"
	"slices"

	"github.com/kernflow/kernflow/internal/compute/kdtree"
	"github.com/kernflow/kernflow/internal/compute/vec"
)

// candidates are the samples that a neighbour search has kept so far, in the order of their segments.
type candidates struct {
	// rows has their squared distances, and then their IDs.
	rows    vec.Rows
	count   int
	scratch []float64
	// visited counts the samples measured by all searches.
	visited int
}

// sampleID packs a segment's number and a position in its view into one float, which the vector kernels can move.
func sampleID(segment, sample int) float64 { return float64(int64(segment)<<32 + int64(sample)) }

func splitID(id float64) (segment, sample int) {
	return int(int64(id) >> 32), int(uint32(int64(id)))
}

func (c *candidates) distances() []float64 { return c.rows.Data[:c.count] }

func (c *candidates) ids() []float64 { return c.rows.Data[c.rows.Stride:][:c.count] }

// padded returns the distances, followed by +∞ up to a whole number of vectors.
func (c *candidates) padded() []float64 {
	if c.count == 0 {
		return nil
	}
	*(*[vec.Lanes]float64)(c.rows.Data[c.count:]) = infinities
	return c.rows.Data[:vec.Pad(c.count)]
}

var infinities = [vec.Lanes]float64(slices.Repeat([]float64{math.Inf(1)}, vec.Lanes))

func (c *candidates) keepWithin(limit float64) {
	c.count = vec.Select(c.rows, vec.Rows{Data: c.rows.Data[c.rows.Stride:]}, 1, c.padded(), min(limit, noLimit))
}

// grow returns the space after the candidates, which takes at least n more.
func (c *candidates) grow(n int) vec.Rows {
	if c.count+n+vec.Lanes > c.rows.Stride {
		stride := vec.Pad(2*(c.count+n)) | vec.Lanes
		grown := make([]float64, 2*stride)
		copy(grown, c.distances())
		copy(grown[stride:], c.ids())
		c.rows = vec.Rows{Data: grown, Stride: stride}
	}
	return vec.Rows{Data: c.rows.Data[c.count:], Stride: c.rows.Stride}
}

// bound returns one of the distances from the k-th to the (k + slack)-th. None is above high. It guesses limits and
// counts the distances within them, as a few vector passes cost far less than one partition.
func (c *candidates) bound(k, slack int, high float64) float64 {
	const maxGuesses, maxCount = 12, 8192
	if c.count > maxCount {
		return c.kth(k)
	}
	all := c.padded()
	if high >= noLimit {
		_, high, _ = vec.Split(all, noLimit)
	}
	// The k-th lies from low to high. Of the distances, below are less than low, and upTo are at most high.
	low, below, upTo, aim := 0.0, 0, c.count, float64(k+slack/2)-0.5
	// Counts grow faster than squared distances at first.
	share := math.Sqrt(min(aim/float64(upTo), 1))
	// Guesses that keep falling on one side take ever longer steps.
	up, down := 1.0, 1.0
	for range maxGuesses {
		count, last, next := vec.Split(all, low+share*(high-low))
		switch {
		case count == k-1:
			return next
		case count < k:
			low, below = next, count
			share = min(up*(aim-float64(below))/float64(upTo-below), 0.95)
			up, down = 2*up, 1
		case count <= k+slack:
			return last
		default:
			high, upTo = last, count
			share = max(1-down*(float64(upTo)-aim)/float64(upTo-below), 0.05)
			up, down = 1, 2*down
		}
		if low == high {
			return low
		}
	}
	return c.kth(k)
}

// kth first narrows many distances down to a band around the k-th, as vector selections are several times faster than a partition.
func (c *candidates) kth(k int) float64 {
	const probes, spread = 512, 24
	all := c.distances()
	c.scratch = slices.Grow(c.scratch[:0], len(all))[:len(all)]
	if len(all) > 16*probes {
		var some [probes]float64
		for i := range some {
			some[i] = all[i*(len(all)/probes)]
		}
		first, last := max(k*probes/len(all)-spread, 0), min(k*probes/len(all)+spread, probes-1)
		kdtree.Partition(some[:], last)
		high := some[last]
		kdtree.Partition(some[:last+1], first)
		band := c.scratch[:vec.Select(vec.Rows{Data: c.scratch}, vec.Rows{Data: all}, 0, all, high)]
		// Selecting keeps the least, so the band is negated, and counted from its other end.
		fromTop := len(band) - k
		vec.Affine(band, -1, 0)
		if band = band[:vec.Select(vec.Rows{Data: band}, vec.Rows{Data: band}, 0, band, -some[first])]; fromTop >= 0 && fromTop < len(band) {
			kdtree.Partition(band, fromTop)
			return -band[fromTop]
		}
	}
	copy(c.scratch, all)
	kdtree.Partition(c.scratch, k-1)
	return c.scratch[k-1]
}
