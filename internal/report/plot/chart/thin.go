package chart

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
)

const (
	cloudSize = 4000
	// MostGroups is how many labels get an ink of their own.
	MostGroups = 22
	// plainGroups can be told apart by colour alone. More get their names written on them.
	plainGroups = 7
)

// Cloud keeps a uniform sample of a stream of points, and its outermost ones. The same stream gives the same sample.
type Cloud struct {
	seen   int64
	sample []Point
	// outermost are the points furthest left, right, down and up.
	outermost [4]Point
	random    rand.PCG
}

// Add offers a point. One that cannot be drawn is ignored.
func (c *Cloud) Add(p Point) {
	if p.missing() {
		return
	}
	o := &c.outermost
	for side, beyond := range [4]bool{p.X < o[0].X, p.X > o[1].X, p.Y < o[2].Y, p.Y > o[3].Y} {
		if beyond || c.seen == 0 {
			o[side] = p
		}
	}
	c.seen++
	if len(c.sample) < cloudSize {
		c.sample = append(c.sample, p)
	} else if slot := c.random.Uint64() % uint64(c.seen); slot < cloudSize {
		c.sample[slot] = p
	}
}

// Seen counts the points that could be drawn.
func (c *Cloud) Seen() int64 { return c.seen }

// Points returns the sample and the outermost points.
func (c *Cloud) Points() []Point {
	points := slices.Clone(c.sample)
	for _, p := range c.outermost {
		if c.seen > 0 && !slices.Contains(points, p) {
			points = append(points, p)
		}
	}
	return points
}

// Groups makes a layer of dots for each of the commonest labels, over a grey one for all other points. It also counts the labels.
func Groups(points []Point) (layers []Layer, labels int) {
	groups := map[string][]Point{}
	for _, p := range points {
		groups[p.Label] = append(groups[p.Label], p)
	}
	rest := Layer{Name: "no label", Ink: Grey, Points: groups[""]}
	delete(groups, "")
	names := slices.SortedFunc(maps.Keys(groups), func(a, b string) int { return cmp.Or(len(groups[b])-len(groups[a]), cmp.Compare(a, b)) })
	if len(names) > MostGroups {
		rest.Name = fmt.Sprintf("%d others", len(names)-MostGroups+1)
		if len(rest.Points) > 0 {
			rest.Name += ", or no label"
		}
		for _, name := range names[MostGroups-1:] {
			rest.Points = append(rest.Points, groups[name]...)
		}
		names = names[:MostGroups-1]
	}
	if len(rest.Points) > 0 {
		layers = append(layers, rest)
	}
	slices.Sort(names)
	tags := Layer{Mark: Tags}
	for i, name := range names {
		layers = append(layers, Layer{Name: name, Ink: Ink(i), Points: groups[name]})
		tags.Points = append(tags.Points, middle(groups[name]))
	}
	if len(names) > plainGroups {
		layers = append(layers, tags)
	}
	return layers, len(groups)
}

// middle has the median of each coordinate.
func middle(points []Point) Point {
	xs, ys := make([]float64, len(points)), make([]float64, len(points))
	for i, p := range points {
		xs[i], ys[i] = p.X, p.Y
	}
	slices.Sort(xs)
	slices.Sort(ys)
	return Point{X: xs[len(xs)/2], Y: ys[len(ys)/2], Label: points[0].Label}
}

// mostBuckets is about the width of a panel in pixels, and is even.
const mostBuckets = 1000

// Series keeps the least and greatest value of each run of rows, so that a spike of one row stays visible. X is the row, from 1.
type Series struct {
	rows int64
	// A bucket holds 1 << doublings rows.
	doublings int
	buckets   []bucket
}

type bucket struct {
	filled          bool
	least, greatest extreme
}

type extreme struct {
	row   int64
	value float64
}

func (b *bucket) merge(other bucket) {
	switch {
	case !b.filled:
		*b = other
	case other.filled:
		if other.least.value < b.least.value {
			b.least = other.least
		}
		if other.greatest.value > b.greatest.value {
			b.greatest = other.greatest
		}
	}
}

// Add appends a row's value, which is NaN if it has none.
func (s *Series) Add(value float64) {
	if s.rows>>s.doublings == mostBuckets {
		for i := range mostBuckets / 2 {
			s.buckets[i] = s.buckets[2*i]
			s.buckets[i].merge(s.buckets[2*i+1])
		}
		s.buckets, s.doublings = s.buckets[:mostBuckets/2], s.doublings+1
	}
	if s.rows>>s.doublings == int64(len(s.buckets)) {
		s.buckets = append(s.buckets, bucket{})
	}
	s.rows++
	s.buckets[len(s.buckets)-1].merge(bucket{finite(value), extreme{s.rows, value}, extreme{s.rows, value}})
}

// Points returns the extremes in the order of their rows, with a gap for each run that has no value.
func (s *Series) Points() (points []Point) {
	for _, b := range s.buckets {
		first, second := b.least, b.greatest
		if first.row > second.row {
			first, second = second, first
		}
		if !b.filled {
			first.value = math.NaN()
		}
		points = append(points, Point{X: float64(first.row), Y: first.value})
		if second.row != first.row {
			points = append(points, Point{X: float64(second.row), Y: second.value})
		}
	}
	return points
}

// Envelope returns the band that holds two series of the same length.
func Envelope(lower, upper *Series) []Point {
	points := make([]Point, len(lower.buckets))
	for i, b := range lower.buckets {
		points[i] = Point{X: float64(b.least.row), Y: b.least.value, Low: b.least.value, High: upper.buckets[i].greatest.value}
	}
	return points
}
