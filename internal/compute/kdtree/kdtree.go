// Package kdtree finds the runs of points that lie near a query. Points are
// sorted as the leaves of a k-d tree, and five of its levels at a time make
// one wide node, whose boxes are tested together by a vector kernel.
package kdtree

import (
	"math"
	"math/bits"
	"slices"

	"github.com/kernflow/kernflow/internal/compute/parallel"
	"github.com/kernflow/kernflow/internal/compute/vec"
)

const (
	// LeafSize is the group to give to Order.
	LeafSize = vec.NearBlock
	fanOut   = vec.MaxNearBlocks
)

// Tree holds the bounding boxes of some points. It never changes.
type Tree struct {
	count int
	// levels starts with the leaves, and ends with the one that fits in a node.
	levels []level
}

type level struct {
	boxes vec.Rows
	// span is the number of points under a box.
	span int
}

// New bounds points that are in the order of Order, with one row for each axis.
func New(points vec.Rows, count, axes int) *Tree {
	t := &Tree{count: count}
	below, group := count, LeafSize
	for span := LeafSize; len(t.levels) == 0 || below > fanOut; span *= fanOut {
		boxes := (below + group - 1) / group
		step := (boxes+fanOut-1)/fanOut*fanOut + vec.Lanes
		l := level{span: span, boxes: vec.Rows{Data: make([]float64, 2*axes*step), Stride: step}}
		for row := range 2 * axes {
			from, end := points.Data[row/2*points.Stride:], vec.Min
			if len(t.levels) > 0 {
				last := t.levels[len(t.levels)-1].boxes
				from = last.Data[row*last.Stride:]
			}
			if row%2 == 1 {
				end = vec.Max
			}
			for i := range step {
				l.boxes.Data[row*step+i] = math.Inf(1) // no query comes near the padding
				if i < boxes {
					l.boxes.Data[row*step+i] = end(from[i*group : min((i+1)*group, below)])
				}
			}
		}
		t.levels, below, group = append(t.levels, l), boxes, fanOut
	}
	return t
}

// node holds the squared distances to the boxes under one parent.
type node [fanOut]float64

func (n *node) measure(l *level, first int, point []float64) {
	vec.BoxDistances(n[:], vec.Rows{Data: l.boxes.Data[first:], Stride: l.boxes.Stride}, point)
}

// within has a bit for each box up to the limit.
func (n *node) within(limit float64) uint32 { return vec.Within((*[fanOut]float64)(n), limit) }

// Within visits runs that hold every point up to the finite squared distance
// limit. It returns a bound on how many unvisited points lie up to margin.
func (t *Tree) Within(point []float64, limit, margin float64, visit func(from, to int)) int {
	return t.within(len(t.levels)-1, 0, point, limit, margin, visit)
}

func (t *Tree) within(depth, first int, point []float64, limit, margin float64, visit func(from, to int)) (near int) {
	var n node
	l := &t.levels[depth]
	n.measure(l, first, point)
	inside := n.within(limit)
	if margin > limit {
		near = bits.OnesCount32(n.within(margin)&^inside) * l.span
	}
	for inside != 0 {
		i, run := bits.TrailingZeros32(inside), 1
		if depth > 0 {
			near += t.within(depth-1, (first+i)*fanOut, point, limit, margin, visit)
		} else {
			run = bits.TrailingZeros32(^(inside >> i))
			visit((first+i)*LeafSize, min((first+i+run)*LeafSize, t.count))
		}
		inside &= math.MaxUint32 << (i + run)
	}
	return near
}

// Shell counts the points of the boxes that lie wholly within the squared distance low. It visits
// the other leaves up to high, as Nearest does.
func (t *Tree) Shell(point []float64, low, high float64, visit func(from int, leaves uint32)) (inside int) {
	return t.shell(len(t.levels)-1, 0, point, low, high, visit)
}

func (t *Tree) shell(depth, first int, point []float64, low, high float64, visit func(from int, leaves uint32)) (inside int) {
	var n node
	l := &t.levels[depth]
	n.measure(l, first, point)
	open := n.within(high)
	for near := n.within(low); near != 0; near &= near - 1 {
		if i := bits.TrailingZeros32(near); l.farthest(first+i, point) <= low {
			inside, open = inside+min(l.span, t.count-(first+i)*l.span), open&^(1<<i)
		}
	}
	if depth == 0 && open != 0 {
		visit(first*LeafSize, open)
	}
	for ; depth > 0 && open != 0; open &= open - 1 {
		inside += t.shell(depth-1, (first+bits.TrailingZeros32(open))*fanOut, point, low, high, visit)
	}
	return inside
}

// farthest returns the squared distance to a box's farthest corner.
func (l *level) farthest(box int, point []float64) (r2 float64) {
	for j, x := range point {
		low, high := l.boxes.Data[2*j*l.boxes.Stride+box], l.boxes.Data[(2*j+1)*l.boxes.Stride+box]
		r := max(x-low, high-x)
		r2 += r * r
	}
	return r2
}

// Nearest is like Within for a limit that shrinks: visit returns the new one. Near leaves come first, so
// that it shrinks early. visit gets several at a time, as a bit for each LeafSize points that follow from.
// Until there is a limit below the greatest float, it gets the leaves for about batch points.
func (t *Tree) Nearest(point []float64, limit float64, batch int, visit func(from int, leaves uint32) float64) {
	s := search{t, point, (batch + LeafSize - 1) / LeafSize, visit}
	s.descend(len(t.levels)-1, 0, limit)
}

type search struct {
	*Tree
	point []float64
	batch int // in leaves
	visit func(from int, leaves uint32) float64
}

func (s *search) descend(depth, first int, limit float64) float64 {
	var n node
	n.measure(&s.levels[depth], first, s.point)
	if depth == 0 {
		return s.leaves(&n, first*LeafSize, limit)
	}
	for i := n.take(limit); i >= 0; i = n.take(limit) {
		limit = s.descend(depth-1, (first+i)*fanOut, limit)
	}
	return limit
}

// take removes the nearest box and returns its place, or −1 if it is beyond the limit.
func (n *node) take(limit float64) int {
	i := vec.Least((*[fanOut]float64)(n))
	if !(n[i] <= limit) {
		return -1
	}
	n[i] = math.Inf(1)
	return i
}

// leaves goes nearest first until there is a limit. Ordering costs more than it saves after that, so two batches follow.
func (s *search) leaves(n *node, from int, limit float64) float64 {
	for limit == math.MaxFloat64 {
		var nearest uint32
		for range min(s.batch, fanOut) {
			if i := n.take(limit); i >= 0 {
				nearest |= 1 << i
			}
		}
		if nearest == 0 {
			return limit
		}
		limit = s.visit(from, nearest)
	}
	near := n.within(limit / 3)
	if near != 0 {
		limit = s.visit(from, near)
	}
	if rest := n.within(limit) &^ near; rest != 0 {
		limit = s.visit(from, rest)
	}
	return limit
}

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
	o := ordering{points: points, axes: axes, group: group}
	o.others.Finish(func() { o.split(entries) })
	return entries
}

type ordering struct {
	points      vec.Scalars
	axes, group int
	others      parallel.Group
}

func (o *ordering) split(entries []Entry) {
	for len(entries) > o.group {
		axis, low := o.widest(entries)
		column, step := o.points.Data[axis*o.points.ColStride:], o.points.RowStride
		for i, e := range entries {
			key := math.Float32bits(float32(column[e.Point()*step] - low))
			key ^= uint32(int32(key)>>31) | 1<<31 // floats now sort as integers
			entries[i] = Entry(key)<<32 | Entry(uint32(e))
		}
		middle := 1 << (bits.Len(uint(len(entries)-1)) - 1)
		Partition(entries, middle)
		left := entries[:middle]
		if middle >= 1<<15 {
			o.others.Go(func() { o.split(left) })
		} else {
			o.split(left)
		}
		entries = entries[middle:]
	}
}

// widest picks the axis on which a few of the points spread most, and returns a value on it.
func (o *ordering) widest(entries []Entry) (axis int, value float64) {
	stride, most := max(len(entries)/24, 2), -1.0
	for j := range o.axes {
		column, step := o.points.Data[j*o.points.ColStride:], o.points.RowStride
		first := column[entries[0].Point()*step]
		var n, sum, squares float64
		for i := 0; i < len(entries); i += stride {
			diff := column[entries[i].Point()*step] - first
			n, sum, squares = n+1, sum+diff, squares+diff*diff
		}
		if spread := squares - sum*sum/n; spread > most {
			axis, value, most = j, first, spread
		}
	}
	return axis, value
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
