// Package kdtree finds the runs of points that lie near a query. Points are
// sorted as the leaves of a k-d tree, and five of its levels at a time make
// one wide node, whose boxes are tested together by a vector kernel.
package kdtree

import (
	"math"
	"math/bits"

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
