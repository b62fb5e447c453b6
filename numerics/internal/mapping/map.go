// Package mapping learns a map from the features into a few dimensions, in which rows with like targets lie close together.
//
// Each feature has its own curve into that space, each level of a category its own point, and a row lies at their sum. One further
// coordinate is an additive prediction, which a local fit has only to correct. The training is that of neighbourhood components
// analysis (Goldberger and others, 2004) on sampled neighbours (Ye and others, 2024), so its cost does not grow with the rows.
package mapping

import (
	"errors"
	"math"
	"slices"

	"github.com/kernflow/kernflow/internal/compute/vec"
	"github.com/kernflow/kernflow/numerics/internal/data"
)

// Axes is the dimension of a map's space.
const Axes = vec.Axes

// Point is a place in that space, and then an additive prediction.
type Point [Axes + 1]float64

func (p *Point) add(factor float64, q *Point) {
	for k := range p {
		p[k] += factor * q[k]
	}
}

// Map has a curve for each feature. It never changes.
type Map struct {
	curves []curve
	// stride is how far a row moves along each axis when a feature goes one range beyond its Margin.
	stride float64
}

// Margin is the share of its range by which a feature's curve is trusted beyond its ends.
const Margin = 0.1

// curve has a point for each knot. A category's has one more, for all other values.
type curve struct {
	knots
	points []Point
}

// add adds the curve's point at v. Beyond its ends it goes on along its chord, as the last piece alone rests on few rows.
func (c *curve) add(sum *Point, v float64) {
	if len(c.points) == 0 {
		return
	}
	at, share := c.find(v)
	if sum.add(1-share, &c.points[at]); c.category {
		return
	}
	sum.add(share, &c.points[at+1])
	last := len(c.values) - 1
	if beyond := v - min(max(v, c.values[0]), c.values[last]); beyond != 0 {
		beyond /= c.values[last] - c.values[0]
		sum.add(beyond, &c.points[last])
		sum.add(-beyond, &c.points[0])
	}
}

// slope is that of a chord about v, which spans some pieces. Unlike a single piece's it is continuous, and hardly noisy.
func (c *curve) slope(v float64) (slope Point) {
	if len(c.points) == 0 || c.category {
		return slope
	}
	at, share := c.find(v)
	pieces := float64(len(c.values) - 1)
	reach := max(pieces/12, 0.5)
	valueAt := func(position float64) float64 {
		position = min(max(position, 0), pieces)
		i := min(int(position), len(c.values)-2)
		return c.values[i] + (position-float64(i))*(c.values[i+1]-c.values[i])
	}
	low, high := valueAt(float64(at)+share-reach), valueAt(float64(at)+share+reach)
	var from, to Point
	c.add(&from, low)
	c.add(&to, high)
	slope.add(1/(high-low), &to)
	slope.add(-1/(high-low), &from)
	return slope
}

// At returns the point of a row. A row that is not finite gets one that is not either.
func (m *Map) At(row []float64) (sum Point) {
	for j, v := range row {
		if v-v != 0 {
			sum[0] = v
			continue
		}
		m.curves[j].add(&sum, v)
		// Training says nothing of rows out there, as at a new operating point. So they move apart, to be each other's neighbours.
		if by, span := m.curves[j].excess(v); by != 0 {
			sum.add(m.stride*by/span, awayFor(j))
		}
	}
	return sum
}

// excess returns how far a number lies beyond the margin, and if it does, the knots' range.
func (k *knots) excess(v float64) (by, span float64) {
	last := len(k.values) - 1
	if k.category || last < 1 || v >= k.values[0] && v <= k.values[last] {
		return 0, 0
	}
	span = k.values[last] - k.values[0]
	return v - min(max(v, k.values[0]-Margin*span), k.values[last]+Margin*span), span
}

// awayFor returns a feature's own direction. Stored models depend on it.
func awayFor(feature int) *Point {
	var away Point
	for k := range Axes {
		away[k] = math.Sqrt2 * math.Sin(float64((feature+1)*(k+1)))
	}
	return &away
}

func along(p Point, local []float64) float64 { return p[Axes] + vec.Dot(p[:Axes], local) }

// Slopes writes the slopes by a row's features, of the additive prediction plus a function with the local slopes along the axes.
func (m *Map) Slopes(dst, row, local []float64) {
	for j, v := range row {
		c := &m.curves[j]
		var slope Point
		if by, span := c.excess(v); math.Abs(by) > sameKnot*span { // a query that was held at the margin is not beyond it
			slope.add(m.stride/span, awayFor(j))
			slope.add(1/span, &c.points[len(c.values)-1])
			slope.add(-1/span, &c.points[0])
		} else {
			slope = c.slope(v)
		}
		dst[j] = along(slope, local)
	}
}

// Effects returns, for each feature, the sum over the rows of the squared change that its usual point would make to such a prediction.
func (m *Map) Effects(rows, local data.Matrix) []float64 {
	squares, points := make([]float64, rows.Cols), make([]Point, rows.Rows)
	for j := range squares {
		var usual Point
		clear(points)
		for i := range points {
			m.curves[j].add(&points[i], rows.Row(i)[j])
			usual.add(1/float64(rows.Rows), &points[i])
		}
		for i, p := range points {
			p.add(-1, &usual)
			squares[j] += math.Pow(along(p, local.Row(i)), 2)
		}
	}
	return squares
}

// Numbers returns the map as a model file stores it: the stride, and for each curve, its count of knots, 1 for a category, the knots and the points.
func (m *Map) Numbers() []float64 {
	numbers := []float64{m.stride}
	for _, c := range m.curves {
		kind := 0.0
		if c.category {
			kind = 1
		}
		numbers = append(append(numbers, float64(len(c.values)), kind), c.values...)
		for _, p := range c.points {
			numbers = append(numbers, p[:]...)
		}
	}
	return numbers
}

// Load is the inverse of Numbers.
func Load(numbers []float64, features int) (*Map, error) {
	m, damaged := &Map{}, errors.New("the stored map is damaged")
	if len(numbers) == 0 || data.FirstNonFinite(numbers) >= 0 {
		return nil, damaged
	}
	m.stride, numbers = numbers[0], numbers[1:]
	for range features {
		if len(numbers) < 2 || numbers[0] < 0 || numbers[0] > float64(len(numbers)-2) || numbers[1] != 0 && numbers[1] != 1 {
			return nil, damaged
		}
		c := curve{knots: knots{values: numbers[2:][:int(numbers[0])], category: numbers[1] == 1}}
		numbers = numbers[2+len(c.values):]
		if !c.sound() || len(numbers) < c.size()*len(Point{}) {
			return nil, damaged
		}
		for p := range slices.Chunk(numbers[:c.size()*len(Point{})], len(Point{})) {
			c.points = append(c.points, Point(p))
		}
		m.curves, numbers = append(m.curves, c), numbers[c.size()*len(Point{}):]
	}
	if len(numbers) > 0 {
		return nil, damaged
	}
	return m, nil
}
