package numerics

import (
	"math"
	"math/bits"
	"slices"

	"github.com/kernflow/kernflow/internal/vec"
)

// candidates are the samples that a search for the nearest ones has kept, segment after segment.
type candidates struct {
	// rows has their squared distances, and then their places.
	rows    vec.Rows
	count   int
	sorting []float64
	// looked counts the samples measured by all searches.
	looked int
}

// A place holds a segment's number and a sample's number in the view of it, as one float for the vector kernels.
func joinPlace(segment, sample int) float64 { return float64(int64(segment)<<32 + int64(sample)) }

func splitPlace(place float64) (segment, sample int) {
	return int(int64(place) >> 32), int(uint32(int64(place)))
}

func (c *candidates) distances() []float64 { return c.rows.Data[:c.count] }

func (c *candidates) places() []float64 { return c.rows.Data[c.rows.Step:][:c.count] }

func (c *candidates) keepWithin(limit float64) {
	c.count = vec.Select(c.rows, vec.Rows{Data: c.places()}, 1, c.distances(), limit)
}

// room returns the space after the candidates, which takes at least n more.
func (c *candidates) room(n int) vec.Rows {
	if c.count+n > c.rows.Step {
		step := 2*(c.count+n) | vec.Lanes
		data := make([]float64, 2*step)
		copy(data, c.distances())
		copy(data[step:], c.places())
		c.rows = vec.Rows{Data: data, Step: step}
	}
	return vec.Rows{Data: c.rows.Data[c.count:], Step: c.rows.Step}
}

// closing makes a candidate of every sample within the limit that settle last returned. settle may drop some.
func (s *scanner) closing(c *candidates, point []float64, settle func() (limit float64)) {
	limit := anyDistance
	c.count = 0
	for segment := range s.model.segments {
		v := s.view(segment)
		visit := func(from int, blocks uint32) float64 {
			if s.nominate(c, &v, joinPlace(segment, from), blocks, point, limit) {
				limit = settle()
			}
			return limit
		}
		if v.index != nil {
			v.index.Closing(point, limit, visit)
			continue
		}
		for from := 0; from < v.samples.count; from += scanChunk {
			visit(from, 1<<((min(v.samples.count-from, scanChunk)+vec.NearBlock-1)/vec.NearBlock)-1)
		}
	}
}

// nominate adds the candidates among some blocks that follow a place, and reports whether there were any.
func (s *scanner) nominate(c *candidates, v *view, start float64, blocks uint32, point []float64, limit float64) bool {
	_, from := splitPlace(start)
	measured := bits.OnesCount32(blocks) * vec.NearBlock
	dst, src := c.room(measured), vec.Rows{Data: v.samples.data[from:], Step: v.samples.step}
	n := vec.FindNear(&dst, &src, blocks, v.samples.count-from, point, limit)
	if c.looked += measured; n == 0 {
		return false
	}
	r2, places := dst.Data[:n], dst.Data[dst.Step:][:n]
	if v.expired > 0 || s.hides(from, from+bits.Len32(blocks)*vec.NearBlock) {
		for i, place := range places {
			if at := from + int(place); at == s.hidden || v.expired > 0 && v.index.arrival[at] < float64(v.expired) {
				r2[i] = math.Inf(1)
			}
		}
		n = vec.Select(dst, vec.Rows{Data: places}, 1, r2, limit)
	}
	vec.Gaps(places[:n], places[:n], -start)
	c.count += n
	return n > 0
}

// nearest returns the squared distance to the nearest sample, and copies its first len(sample) columns.
// If weighing, only a sample with some weight of its own counts.
func (s *scanner) nearest(point, sample []float64, weighing bool) float64 {
	c, least, best := &s.nearer, math.Inf(1), 0.0
	weighing = weighing && s.model.segments[0].samples.weighted
	s.closing(c, point, func() float64 {
		r2, places := c.distances(), c.places()
		if weighing {
			segment, _ := splitPlace(places[0])
			roots := s.view(segment).samples.roots()
			for i, place := range places {
				if _, at := splitPlace(place); roots[at] <= 1e-300 {
					r2[i] = math.Inf(1)
				}
			}
		}
		if d := vec.Min(r2); d < least {
			least, best = d, places[slices.Index(r2, d)]
		}
		c.count = 0
		// Only a nearer one matters, so a pile of equal samples is not searched through.
		return min(math.Nextafter(least, -1), anyDistance)
	})
	if least <= anyDistance {
		segment, at := splitPlace(best)
		s.view(segment).samples.point(sample, at)
	}
	return least
}
