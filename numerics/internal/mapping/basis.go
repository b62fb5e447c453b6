package mapping

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"

	"github.com/kernflow/kernflow/internal/compute/vec"
	"github.com/kernflow/kernflow/numerics/internal/data"
)

// knots are the rising values of a feature at which its curve may bend, or a category's levels. A constant feature has none.
type knots struct {
	values   []float64
	category bool
}

const (
	// A level needs leastRows to get its own point, and only the mostLevels commonest do.
	leastRows, mostLevels = 3, 2000
	// The knots of a number are quantiles of at most knotRows, with its least and greatest value.
	knotRows = 4096
	// The outermost pieces hold at least tailRows.
	tailRows = 16
	// Values within sameKnot of a feature's range differ only by rounding.
	sameKnot = 1e-9
)

// size is the number of a curve's points.
func (k *knots) size() int {
	if k.category {
		return len(k.values) + 1
	}
	return len(k.values)
}

func (k *knots) sound() bool {
	for i := 1; i < len(k.values); i++ {
		if k.values[i] <= k.values[i-1] {
			return false
		}
	}
	return k.category || len(k.values) != 1
}

// find returns the point at or before v, and the share of the way to the next.
func (k *knots) find(v float64) (at int, share float64) {
	for n := len(k.values); n > 1; n -= n / 2 {
		passed := 0 // as a factor, since a branch here would be mispredicted half the time
		if k.values[at+n/2] <= v {
			passed = 1
		}
		at += passed * (n / 2)
	}
	if k.category {
		for i := at; i < min(at+2, len(k.values)); i++ {
			if math.Abs(k.values[i]-v) <= 1e-12 { // as scaling may round
				return i, 0
			}
		}
		return len(k.values), 0
	}
	at = min(at, len(k.values)-2)
	if share = (v - k.values[at]) / (k.values[at+1] - k.values[at]); share > 1 {
		return at, 1
	} else if share > 0 {
		return at, share
	}
	return at, 0
}

func levelsOf(column []float64) knots {
	counts, k := map[float64]int{}, knots{category: true}
	for _, v := range column {
		if counts[v]++; counts[v] == leastRows {
			k.values = append(k.values, v)
		}
	}
	slices.SortStableFunc(k.values, func(a, b float64) int { return cmp.Compare(counts[b], counts[a]) })
	k.values = k.values[:min(len(k.values), mostLevels)]
	slices.Sort(k.values)
	return k
}

// knotsOf takes each value of a feature that has few, and otherwise quantiles.
func knotsOf(column []float64, pieces int) knots {
	low, high := vec.Min(column), vec.Max(column)
	if low == high {
		return knots{}
	}
	some := []float64{low, high}
	for i, count := 0, min(len(column), knotRows); i < count; i++ {
		some = append(some, column[i*len(column)/count])
	}
	slices.Sort(some)
	same := func(a, b float64) bool { return math.Abs(a-b) <= sameKnot*(high-low) }
	values := slices.CompactFunc(slices.Clone(some), same)
	if len(values) > pieces+pieces/3+1 {
		values = values[:0]
		for i := range pieces + 1 {
			values = append(values, some[i*(len(some)-1)/pieces])
		}
		// The end pieces can span most of the range, so they are split while enough rows are left.
		for rank := len(some) / pieces / 4; rank*len(column) >= tailRows*len(some) && rank > 0; rank /= 4 {
			values = append(values, some[rank], some[len(some)-1-rank])
		}
		slices.Sort(values)
	}
	return knots{values: slices.Clone(slices.CompactFunc(values, same))}
}

// basis says how the weights that are trained make the curves' points. A number has a weight for a straight line in its
// value, one for a line in its rank, and one for the rise of each piece. So a step of training moves a curve smoothly.
type basis struct {
	features []feature
	// points and weights count those of all features.
	points, weights int
	places          vec.Places
}

type feature struct {
	knots
	// point and weight are the first of its own, and weights counts the latter.
	point, weight, weights int
	// line and rank have those two shapes at each knot, with deviation 1, and rise is the height of each piece's.
	line, rank []float32
	rise       float32
	// shares has those of a category's levels, if too few rows are left to learn the point for all other values.
	shares []float64
}

func newBasis(x data.Matrix, categories []bool, pieces int) *basis {
	b := &basis{features: make([]feature, x.Cols)}
	places, column, ranks := make([]vec.Place, len(x.Data)), make([]float64, x.Rows), make([]float64, x.Rows)
	b.points = 2 // which stay 0, for constant features
	for j := range b.features {
		for i := range column {
			column[i] = x.Data[i*x.Cols+j]
		}
		f := &b.features[j]
		if f.point, f.weight = b.points, b.weights; j < len(categories) && categories[j] {
			f.knots = levelsOf(column)
		} else if f.knots = knotsOf(column, pieces); f.size() == 0 {
			continue
		}
		for i, v := range column {
			at, share := f.find(v)
			places[i*x.Cols+j], ranks[i] = vec.Place{At: int32(f.point + at), Share: float32(share)}, float64(at)+share
		}
		if b.points, b.weights = b.points+f.size(), b.weights+f.size(); f.category {
			f.shares = sharesOf(ranks, len(f.values))
			continue
		}
		mean, deviation := stat.MeanStdDev(column, nil)
		meanRank, rankDeviation := stat.MeanStdDev(ranks, nil)
		for i, v := range f.values {
			f.line, f.rank = append(f.line, float32((v-mean)/deviation)), append(f.rank, float32((float64(i)-meanRank)/rankDeviation))
		}
		f.rise, b.weights = float32(2/math.Sqrt(float64(f.size()))), b.weights+1
	}
	for j, end := len(b.features)-1, b.weights; j >= 0; j-- {
		b.features[j].weights, end = end-b.features[j].weight, b.features[j].weight
	}
	b.points++ // a place reads the point after it
	b.places = vec.NewPlaces(places, x.Cols)
	return b
}

func sharesOf(places []float64, levels int) []float64 {
	counts := make([]float64, levels+1)
	for _, place := range places {
		counts[int(place)]++
	}
	if counts[levels] >= leastRows {
		return nil
	}
	vec.Affine(counts, 1/(float64(len(places))-counts[levels]), 0)
	return counts[:levels]
}

// weight has a number for each coordinate of a Point.
type weight [Axes + 1]float32

// expand makes the points from the weights.
func (b *basis) expand(points []vec.Point, weights []weight) {
	for j := range b.features {
		f := &b.features[j]
		own, w := points[f.point:][:f.size()], weights[f.weight:]
		var risen weight
		for i := range own {
			if f.category {
				copy(own[i][:], w[i][:])
				continue
			}
			to, line, rank, rise, a, b, c := &own[i], f.line[i], f.rank[i], f.rise, &w[0], &w[1], &w[i+1]
			if i == 0 {
				rise = 0
			}
			for k := range risen {
				risen[k] += rise * c[k]
				to[k] = line*a[k] + rank*b[k] + risen[k]
			}
		}
	}
}

// contract is the transpose of expand: it turns derivatives by the points into those by the weights.
func (b *basis) contract(weights []weight, points []vec.Point) {
	for j := range b.features {
		f := &b.features[j]
		own, w := points[f.point:][:f.size()], weights[f.weight:]
		var a, b, above weight
		for i := len(own) - 1; i >= 0; i-- {
			if f.category {
				w[i] = weight(own[i][:])
				continue
			}
			from, line, rank, c := &own[i], f.line[i], f.rank[i], &w[i+1]
			for k := range above {
				a[k] += line * from[k]
				b[k] += rank * from[k]
				above[k] += from[k]
				c[k] = f.rise * above[k]
			}
		}
		if len(f.line) > 0 {
			w[0], w[1] = a, b
		}
	}
}

// mapOf multiplies the coordinates by stretch, and the additive prediction by unit.
func (b *basis) mapOf(points []vec.Point, stretch, unit float64) *Map {
	m := &Map{}
	for _, f := range b.features {
		c := curve{f.knots, make([]Point, f.size())}
		for i := range c.points {
			for k, v := range points[f.point+i][:Axes] {
				c.points[i][k] = stretch * float64(v)
			}
			c.points[i][Axes] = unit * float64(points[f.point+i][Axes])
		}
		if len(f.shares) > 0 {
			var usual Point
			for i, share := range f.shares {
				usual.add(share, &c.points[i])
			}
			c.points[len(f.shares)] = usual
		}
		m.curves = append(m.curves, c)
	}
	return m
}
