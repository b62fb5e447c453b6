package chart

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
)

const (
	cloudSize = 4000
	// MostGroups is how many labels get an ink of their own.
	MostGroups = 12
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

// Points returns those that are kept.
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
	for i, name := range names {
		layers = append(layers, Layer{Name: name, Ink: Ink(i), Points: groups[name]})
	}
	return layers, len(groups)
}
