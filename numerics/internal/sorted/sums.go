package sorted

import (
	"math"

	"github.com/kernflow/kernflow/internal/compute/vec"
	"github.com/kernflow/kernflow/numerics/internal/lsq"
)

// The most by which a range's expansion may magnify rounding, in a first and in a careful try. A range that is worse is split.
const (
	Quick   = 1024
	Careful = 4
)

// rounding is relative to the sum of a moment's terms' sizes, and does not grow with their number.
var rounding = lsq.SumRounding(0)

// sums is the state of one call of Sum.
type sums struct {
	// scale is 1 / bandwidth, base is the centre's u, and targetShift takes the current part's targets to the model's mean.
	bandwidth, scale, base, targetShift, magnify float64
	centre                                       [1]float64
	// These are the sums so far of the powers of x − centre.
	weights, squaredWeights [5]float64
	targets                 [3]float64
	squaredTargets          float64

	polynomial polynomial
	// A range that is shorter than two steps between rows is summed directly.
	kernelWeights [4 * maxStep]float64
	products      [2 * vec.Lanes]float64
}

func (r *Reader) start(bandwidth, centre, magnify float64) {
	r.bandwidth, r.centre[0], r.magnify, r.scale, r.targetShift = bandwidth, centre, magnify, 0, 0
	if bandwidth > 0 {
		r.scale = 1 / bandwidth
	}
	r.base = math.Abs(centre-r.query) * r.scale
	r.weights, r.squaredWeights, r.targets, r.squaredTargets = [5]float64{}, [5]float64{}, [3]float64{}, 0
	r.Plain.ErrorBound, r.Squared.ErrorBound = lsq.ErrorBound{}, lsq.ErrorBound{}
}

// Sum fills the moments of the selected samples about centre, which is the nearest one, for a fit with the given
// number of terms. With a bandwidth of 0 the kernel is flat. magnify is Quick or Careful.
func (r *Reader) Sum(bandwidth, centre float64, terms int, magnify float64) {
	r.start(bandwidth, centre, magnify)
	for i := range r.places {
		p := &r.places[i]
		r.targetShift = p.targetCentre - r.history.TargetMean
		// The nearer side comes first, as its weight can make the other's rounding negligible.
		if centre < r.query {
			r.add(p.tables, p.from, p.middle, -1)
		}
		r.add(p.tables, p.middle, p.to, 1)
		if centre >= r.query {
			r.add(p.tables, p.from, p.middle, -1)
		}
	}
	r.fill(&r.Plain, &r.weights, terms)
	if r.intervals {
		r.fill(&r.Squared, &r.squaredWeights, terms)
	}
}

func (r *Reader) fill(dst *lsq.Moments, powers *[5]float64, terms int) {
	dst.Centre, dst.Rounding = r.centre[:], rounding
	at := 0
	for i := range terms + 1 {
		for j := i; j <= terms; j, at = j+1, at+1 {
			dst.Data[at] = powers[i+j]
		}
		dst.Data[at], at = r.targets[i], at+1
	}
	dst.Data[at] = r.squaredTargets
}

// add takes in the samples [from, to), which lie on one side of the query: −1 below it, or 1.
func (r *Reader) add(p *tables, from, to int, side float64) {
	first, last := p.inside(from, to)
	switch {
	case last-first < 2*p.step:
		r.addEach(p.samples, from, to)
	case r.addByTable(p, first, last, side):
		if from < first || last < to {
			r.addEach(p.samples, from, first)
			r.addEach(p.samples, last, to)
		}
	default:
		// Halving the width, and not the count, soon parts a cluster from its strays.
		middle := (from + to) / 2
		if p.x[from] < p.x[to-1] {
			middle = min(p.firstFrom(middle, p.x[from]/2+p.x[to-1]/2, 1e-300), to-1)
		}
		if row := (middle + p.step/2) &^ (p.step - 1); from < row && row < to && p.x[max(row, middle)]-p.x[min(row, middle)-1] < (p.x[to-1]-p.x[from])/8 {
			middle = row
		}
		if side > 0 {
			r.add(p, from, middle, side)
		}
		r.add(p, middle, to, side)
		if side < 0 {
			r.add(p, from, middle, side)
		}
	}
}

func (r *Reader) addEach(p *samples, from, to int) {
	// The weights come first, in a loop of their own, so that the sums fit in registers.
	x, y, kernel := p.x[from:to], p.y[from:to], r.kernelWeights[:to-from]
	query, scale, centre, shift := r.query, r.scale, r.centre[0], r.targetShift
	for i, v := range x {
		kernel[i] = math.Abs(v-query) * scale
	}
	r.polynomial.kernel.weigh(kernel, r.base)
	if p.weights != nil {
		for i, w := range p.weights[from:to] {
			kernel[i] *= w
		}
	}
	var w0, w1, w2, y0, y1, yy float64
	for i, w := range kernel {
		t, y := x[i]-centre, y[i]+shift
		wt, wy := w*t, w*y
		w0, w1, w2, y0, y1, yy = w0+w, w1+wt, w2+wt*t, y0+wy, y1+wy*t, yy+wy*y
	}
	for i := 0; r.degree == 2 && i < len(kernel); i++ {
		t := x[i] - centre
		wtt := kernel[i] * t * t
		r.weights[3], r.weights[4], r.targets[2] = r.weights[3]+wtt*t, r.weights[4]+wtt*t*t, r.targets[2]+wtt*(y[i]+shift)
	}
	for i := 0; r.intervals && i < len(kernel); i++ {
		t, w, s := x[i]-centre, kernel[i]*kernel[i], &r.squaredWeights
		s[0], s[1], s[2], s[3], s[4] = s[0]+w, s[1]+w*t, s[2]+w*t*t, s[3]+w*t*t*t, s[4]+w*t*t*t*t
	}
	r.weights[0], r.weights[1], r.weights[2] = r.weights[0]+w0, r.weights[1]+w1, r.weights[2]+w2
	r.targets[0], r.targets[1], r.squaredTargets = r.targets[0]+y0, r.targets[1]+y1, r.squaredTargets+yy
}

// isNarrow reports whether a series is likely to do for a range. Trying a wider one would build its table for nothing.
func (r *Reader) isNarrow(low, high float64) bool {
	near := min(math.Abs(low-r.query), math.Abs(high-r.query)) * r.scale
	width, decay := (high-low)*r.scale, near-r.base
	if r.polynomial.kernel == Gaussian {
		width, decay = width*(near+2), decay*(near+r.base)/2
	}
	if r.intervals {
		width *= 2
	}
	return width <= min(1.8+decay/6, 4.5)
}

// addByTable adds nothing, and reports false, if the range would magnify rounding too much. Sums beyond the fit's degree are meaningless.
func (r *Reader) addByTable(p *tables, from, to int, side float64) bool {
	const maxUnit = 1e6 // in bandwidths. Beyond it, high powers could underflow.
	poly, m := &r.polynomial, &r.products
	if poly.kernel >= Gaussian && !r.isNarrow(p.x[from], p.x[to-1]) {
		return false
	}
	t := p.tableFor(from, to)
	below, above, widthBelow, widthAbove := t.row(from), t.row(to), t.centre-p.x[from], p.x[to-1]-t.centre
	width, slope, shift := max(widthBelow, widthAbove), side*t.unit*r.scale, t.centre-r.centre[0]
	if width == 0 {
		slope = 0
	} else if t.unit > maxUnit*max(width, r.bandwidth) {
		return false
	}
	poly.expand(side*(t.centre-r.query)*r.scale, slope, r.base)
	poly.apply(m[:max(r.degree, 1)*vec.Lanes], below, above, 2)
	w0, w1, w2, w3, w4 := recentre(m[0], m[2], m[4], m[6], m[8], t.unit, shift)
	sizeBelow, sizeAbove := poly.size(widthBelow/t.unit, 1), poly.size(widthAbove/t.unit, 1)
	size, reach := sizeBelow*below[0]+sizeAbove*above[0], width+math.Abs(shift)
	if !(size <= r.magnify*(r.weights[0]+w0)) || r.degree > 0 && !(size*reach*reach <= 32*r.magnify*(r.weights[2]+w2)) {
		return false
	}
	y0, y1, y2, _, _ := recentre(m[1], m[3], m[5], 0, 0, t.unit, shift)
	r.weights[0], r.weights[1], r.weights[2], r.weights[3], r.weights[4] = r.weights[0]+w0, r.weights[1]+w1, r.weights[2]+w2, r.weights[3]+w3, r.weights[4]+w4
	r.targets[0], r.targets[1], r.targets[2] = r.targets[0]+y0+r.targetShift*w0, r.targets[1]+y1+r.targetShift*w1, r.targets[2]+y2+r.targetShift*w2
	at := p.starts[squaredTargets]
	r.Plain.ErrorBound.Add(rounding*size, reach*reach, 2*r.targetShift)
	r.Plain.ErrorBound.Target += 2 * rounding * (sizeBelow*below[at] + sizeAbove*above[at])
	if !r.intervals {
		return true
	}
	poly.apply(m[:vec.Lanes], below[at:], above[at:], 1)
	r.squaredTargets += m[0] + r.targetShift*(2*y0+r.targetShift*w0)
	at = p.starts[squaredWeights]
	sizeBelow, sizeAbove = poly.size(widthBelow/t.unit, 2), poly.size(widthAbove/t.unit, 2)
	poly.square()
	poly.apply(m[:vec.Lanes], below[at:], above[at:], 1)
	w0, w1, w2, w3, w4 = recentre(m[0], m[1], m[2], m[3], m[4], t.unit, shift)
	for k, v := range [...]float64{w0, w1, w2, w3, w4} {
		r.squaredWeights[k] += v
	}
	r.Squared.ErrorBound.Add(rounding*(sizeBelow*below[at]+sizeAbove*above[at]), reach*reach, 0)
	return true
}
