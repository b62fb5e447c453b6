package kdtree

import (
	"context"
	"math"
	"math/bits"
	"slices"

	"github.com/kernflow/kernflow/internal/compute/parallel"
	"github.com/kernflow/kernflow/internal/compute/vec"
)

// MaxPoints is the most points that Order takes.
const MaxPoints = math.MaxUint32

// An Entry has a sort key in its high 32 bits and a point's number in the low, so that entries sort as integers.
type Entry uint64

// Point returns the point's number.
func (e Entry) Point() int { return int(uint32(e)) }

// Order lists the count rows of points so that every aligned run of 2ᵏ, down to
// group, is a cell of a k-d tree. Rounding here can only make boxes larger, never wrong.
func Order(points vec.Scalars, count, axes, group int) []Entry {
	entries := make([]Entry, count)
	for i := range entries {
		entries[i] = Entry(i)
	}
	if count <= group {
		return entries
	}
	o := ordering{points: points, rows: make([]float32, count*axes), axes: axes, group: group}
	_ = parallel.For(context.Background(), count, minParallel, func(from, to int) { o.measureFrom(count/2, entries[from:to]) })
	o.others.Finish(func() { o.split(entries) })
	return entries
}

// Fewer than minParallel points are not worth another goroutine.
const minParallel = 1 << 13

type ordering struct {
	points vec.Scalars
	// rows has the points again, each in one short piece, as fetching them from their columns would take most of the time.
	rows        []float32
	axes, group int
	others      parallel.Group
}

// measureFrom fills the rows of some points, with one point as the origin.
func (o *ordering) measureFrom(origin int, entries []Entry) {
	for block := range slices.Chunk(entries, 256) {
		for j := range o.axes {
			column, step := o.points.Data[j*o.points.ColStride:], o.points.RowStride
			rows, axes, zero := o.rows[j:], o.axes, column[origin*step]
			for _, e := range block {
				rows[e.Point()*axes] = float32(column[e.Point()*step] - zero)
			}
		}
	}
}

// split measures a cell again if it is so small and far that its rows have lost their digits.
func (o *ordering) split(entries []Entry) {
	for len(entries) > o.group {
		axis, blurred := o.widest(entries)
		if blurred {
			o.measureFrom(entries[0].Point(), entries)
			axis, _ = o.widest(entries)
		}
		column, axes := o.rows[axis:], o.axes
		for i, e := range entries {
			key := math.Float32bits(column[e.Point()*axes])
			key ^= uint32(int32(key)>>31) | 1<<31 // floats now sort as integers
			entries[i] = Entry(key)<<32 | Entry(uint32(e))
		}
		middle := 1 << (bits.Len(uint(len(entries)-1)) - 1)
		Partition(entries, middle)
		left := entries[:middle]
		if middle >= minParallel {
			o.others.Go(func() { o.split(left) })
		} else {
			o.split(left)
		}
		entries = entries[middle:]
	}
}

// widest picks the axis on which a few of the points spread most. It also reports whether rounding may hide a wider one.
func (o *ordering) widest(entries []Entry) (axis int, blurred bool) {
	var room [48]int
	starts := room[:0]
	for i, stride := 0, max(len(entries)/24, 2); i < len(entries); i += stride {
		starts = append(starts, entries[i].Point()*o.axes)
	}
	n, most, farthest := float64(len(starts)), -1.0, 0.0
	for j := range o.axes {
		column := o.rows[j:]
		first := float64(column[starts[0]])
		var sum, squares float64
		for _, at := range starts {
			diff := float64(column[at]) - first
			sum, squares = sum+diff, squares+diff*diff
		}
		if spread := squares - sum*sum/n; spread > most {
			axis, most = j, spread
		}
		farthest = max(farthest, first*first)
	}
	return axis, !(most >= 1e-9*farthest)
}

// Partition moves the k-th smallest value (from 0) to index k, with none larger before it and none smaller after.
func Partition[T Entry | float64](values []T, k int) {
	for rounds := 0; len(values) > 8 && rounds < 100; rounds++ {
		pivot := pivotNear(values, k)
		below := moveBelow(values, pivot)
		if below == 0 {
			// The pivot is the least value; without this step, its repeats would stall the loop.
			for i, v := range values {
				if v == pivot {
					values[i], values[below] = values[below], v
					below++
				}
			}
			if k < below {
				return
			}
		}
		if k < below {
			values = values[:below]
		} else {
			values, k = values[below:], k-below
		}
	}
	slices.Sort(values)
}

// moveBelow has no branch on the data, which would be mispredicted half the time.
func moveBelow[T Entry | float64](values []T, pivot T) (below int) {
	for i, v := range values {
		values[i] = values[below]
		values[below] = v
		below += oneIf(v < pivot)
	}
	return below
}

func oneIf(b bool) int {
	if b {
		return 1
	}
	return 0
}

// pivotNear estimates the k-th value from a sample, erring towards the middle so that k lands in the shorter part.
func pivotNear[T Entry | float64](values []T, k int) T {
	n := len(values)
	if n < 512 {
		a, b, c := values[n/4], values[n/2], values[n-n/4]
		return max(min(a, b), min(max(a, b), c))
	}
	var sample [31]T
	for i := range sample {
		sample[i] = values[i*(n/len(sample))]
	}
	at := k * len(sample) / n
	at += min(max(len(sample)/2-at, -2), 2)
	Partition(sample[:], at)
	return sample[at]
}
