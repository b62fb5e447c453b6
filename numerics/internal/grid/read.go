package grid

import (
	"math"

	"github.com/kernflow/kernflow/internal/compute/vec"
	"github.com/kernflow/kernflow/numerics/internal/lsq"
)

// Bounds on the errors along one axis: aliasing relative to a sample's kernel weight, and truncation relative
// to a kernel weight of 1. Each power of a feature multiplies them by up to errorRadius bandwidths.
const (
	aliasingError   = 7e-15
	truncationError = 4e-17
	errorRadius     = 12.5
)

// Reader reads a query's moments from a grid. With s the offset from the query to a point, the factor
// Heₖ(2s)·exp(−s²) gives the k-th moment on that axis, where Heₖ is the Hermite polynomial.
type Reader struct {
	// powers counts the exponents needed on each axis, from 0.
	powers  int
	moments []moment
	// factors has a row for each power, with stencil entries for each axis, and arguments has their 2s.
	factors, arguments []float64
	// slabs is the stencil summed over the second axis, and lines over all but the first, for each channel.
	slabs []float64
	lines [2][]float64
}

// moment says where one entry of Moments comes from.
type moment struct {
	at, line, power int
	target          bool
	scale           float64
}

// NewReader takes a fit's terms: the features with a linear term, and the quadratic terms as pairs of those.
func NewReader(axes int, bandwidth float64, features []int, products [][2]int) *Reader {
	terms := []index{{}}
	for _, j := range features {
		var powers index
		powers[j] = 1
		terms = append(terms, powers)
	}
	plus := func(a, b index) index { return index{a[0] + b[0], a[1] + b[1], a[2] + b[2]} }
	for _, p := range products {
		terms = append(terms, plus(terms[1+p[0]], terms[1+p[1]]))
	}
	degree := min(len(features), 1) + min(len(products), 1)
	powers := 1 + 2*degree
	floats := func(rows int) []float64 { return make([]float64, rows*stencil) }
	r := &Reader{
		powers: powers, factors: floats(powers * axes), arguments: floats(axes),
		slabs: floats(stencil * powers), lines: [2][]float64{floats(powers * powers), floats(powers * powers)},
	}
	norm := math.Pow(spacing/math.Sqrt(math.Pi/2), float64(axes))
	for i, a := range terms {
		for j := i; j <= len(terms); j++ {
			p, target := a, j == len(terms)
			if !target {
				p = plus(a, terms[j])
			}
			r.moments = append(r.moments, moment{
				at: len(r.moments), line: p[2]*powers + p[1], power: p[0], target: target,
				scale: norm * math.Pow(bandwidth, float64(p[0]+p[1]+p[2])),
			})
		}
	}
	return r
}

// Add adds the moments about sums.Centre and targetMean, with their error bound. It reports false outside the tiles.
func (r *Reader) Add(sums *lsq.Moments, g *Grid, targetMean float64) bool {
	t := g.tileAt(sums.Centre)
	if t == nil {
		return false
	}
	first, ok := r.findFactors(g, t, sums.Centre)
	if !ok {
		return false
	}
	r.sumOuterAxes(t, first, 0, r.powers)
	r.sumOuterAxes(t, first, 1, r.powers/2+1)

	axes, shift, weight := len(sums.Centre), g.TargetCentre-targetMean, 0.0
	for _, m := range r.moments {
		factors := r.factors[m.power*axes*stencil:][:stencil]
		sum := vec.Dot(factors, r.lines[0][m.line*stencil:])
		if m.at == 0 {
			weight = sum * m.scale
		}
		if m.target {
			sum = sum*shift + vec.Dot(factors, r.lines[1][m.line*stencil:])
		}
		sums.Data[m.at] += sum * m.scale
	}
	t.addErrorBound(sums, max(weight, 0), math.Abs(shift))
	return true
}

// uniformWeight is, by the number of axes, the total weight that a query reads where every point weighs 1.
var uniformWeight = [...]float64{1: math.Sqrt2, 2: 2, 3: 2 * math.Sqrt2}

// addErrorBound allows for rounding, aliasing and truncation. weight is the total that was read, and shift is how far the targets were recentred.
func (t *tile) addErrorBound(sums *lsq.Moments, weight, shift float64) {
	axes, h2 := len(sums.Centre), sums.Bandwidth*sums.Bandwidth
	// A tile has no local sums of squared targets, so their size is bounded from all that it has held.
	target := func(weight float64) float64 {
		return min(t.maxTarget, math.Sqrt(t.squares/max(weight, 1e-200))) + shift
	}
	sums.Rounding = lsq.SumRounding(t.count) + 0x1p-52*float64(max(t.size[0], t.size[1], t.size[2]))
	// Removing a sample cancels its aliasing but not its rounding, so rounding scales with the most that the tile has held.
	everHeld := weight
	if t.peak > 0 {
		everHeld += (t.peak + t.sincePeak) * uniformWeight[axes]
	}
	sums.ErrorBound.Add(everHeld*sums.Rounding, 4*h2, target(everHeld))
	sums.ErrorBound.Add(weight*aliasingError*float64(axes), errorRadius*errorRadius*h2, target(weight))
	sums.ErrorBound.Add(truncationError*float64(axes)*t.weight, errorRadius*errorRadius*h2, t.maxTarget+shift)
}

// findFactors fills factors, and returns the first point of the query's stencil.
func (r *Reader) findFactors(g *Grid, t *tile, query []float64) (first index, ok bool) {
	for j, v := range query {
		steps := (v - t.origin[j]) * g.stepsPerUnit
		first[j] = int(steps) - stencilBefore
		if first[j] < 0 || first[j] > t.size[j]-stencil {
			return first, false
		}
		vec.SubScalar(r.arguments[j*stencil:][:stencil], offsets[:], steps-float64(first[j]))
	}
	vec.Affine(r.arguments, 2*spacing, 0)
	row := func(power int) []float64 { return r.factors[power*len(r.arguments):][:len(r.arguments)] }
	vec.Product(row(0), r.arguments, r.arguments)
	vec.Decay(row(0), row(0), 0.25)
	for k := 1; k < r.powers; k++ {
		vec.Product(row(k), r.arguments, row(k-1))
		if k > 1 {
			vec.AddScaled(row(k), float64(1-k), row(k-2))
		}
	}
	return first, true
}

// sumOuterAxes sums one channel over the second and third axes, for the given number of powers, into lines.
func (r *Reader) sumOuterAxes(t *tile, first index, channel, powers int) {
	factors := func(axis int) vec.Scalars {
		return vec.Scalars{Data: r.factors[axis*stencil:], RowStride: len(r.arguments), ColStride: 1}
	}
	lines := r.lines[channel]
	switch len(r.arguments) / stencil {
	case 1:
		copy(lines[:stencil], t.at(channel, first).Data)
	case 2:
		vec.Mul(vec.Rows{Data: lines, Stride: stencil}, factors(1), t.at(channel, first), powers, stencil, stencil)
	default:
		stride := r.powers * stencil
		for slab := range stencil {
			vec.Mul(vec.Rows{Data: r.slabs[slab*stride:], Stride: stencil}, factors(1),
				t.at(channel, index{first[0], first[1], first[2] + slab}), powers, stencil, stencil)
		}
		vec.Mul(vec.Rows{Data: lines, Stride: stride}, factors(2), vec.Rows{Data: r.slabs, Stride: stride}, powers, powers*stencil, stencil)
	}
}

// tileStats is what a tile's error bound depends on. It covers every sample ever added, including those since removed.
type tileStats struct {
	// count is the number of additions and removals.
	count int
	// weight is Σw over the samples' own weights, squares is Σw·y², and maxTarget is the largest abs(y).
	weight, squares, maxTarget float64
	// No point has held more weight than peak plus sincePeak. peak is 0 until a sample is removed.
	peak, sincePeak float64
}

func (u *tileStats) add(weight, target float64) {
	u.weight, u.sincePeak, u.squares = u.weight+weight, u.sincePeak+weight, u.squares+weight*target*target
	if size := math.Abs(target); size > u.maxTarget {
		u.maxTarget = size
	}
}

// updatePeak measures the peak again once its bound has grown loose.
func (t *tile) updatePeak() {
	if t.sincePeak <= 8*t.peak {
		return
	}
	for line := 0; line < len(t.data); line += 2 * t.stride {
		t.peak = max(t.peak, vec.Max(t.data[line:][:t.stride]))
	}
	t.sincePeak = 0
}
