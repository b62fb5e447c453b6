package lwlr

import (
	"cmp"
	"math"

	"github.com/kernflow/kernflow/internal/compute/vec"
	"github.com/kernflow/kernflow/numerics/internal/data"
	"github.com/kernflow/kernflow/numerics/internal/store"
)

// Shape names the function that turns distance into weight.
type Shape string

// The shapes.
const (
	Gaussian     Shape = "gaussian"
	Exponential  Shape = "exponential"
	Sharp        Shape = "sharp"
	Tricube      Shape = "tricube"
	Epanechnikov Shape = "epanechnikov"
)

func (k Shape) compact() bool { return k == Tricube || k == Epanechnikov }

// kernel is a Shape with its squared bandwidth.
type kernel struct {
	shape Shape
	h2    float64
	// uniform gives every sample within the bandwidth the same weight.
	uniform bool
	// reuseSearch says that the neighbour search has already found every sample with weight.
	reuseSearch bool
	// nearest is then the squared distance to the nearest sample.
	nearest float64
}

// weights turns squared distances into weights, and may change r2. Weights are relative to
// that at the squared distance baseR2, so that they do not all underflow for a far query.
func (kern kernel) weights(dst, r2 []float64, baseR2 float64) {
	rate := 0.5 / kern.h2
	switch {
	case kern.uniform:
		for i := range dst {
			dst[i] = 1
		}
		return
	case kern.shape == Tricube:
		vec.Tricube(dst, r2, kern.h2)
		return
	case kern.shape == Epanechnikov:
		vec.Epanechnikov(dst, r2, kern.h2)
		return
	case kern.shape == Exponential:
		vec.Sqrt(r2)
		baseR2, rate = math.Sqrt(baseR2), 1/math.Sqrt(kern.h2)
	}
	if baseR2 > 0 {
		vec.SubScalar(r2, r2, baseR2)
	}
	vec.Decay(dst, r2, rate)
}

const (
	// supportDecay is −ln 1e-300: a query whose nearest sample weighs less has no support.
	supportDecay = 300 * math.Ln10
	// tieTolerance is the relative gap within which two squared distances count as
	// equal, so that rounding in the scaling cannot move a sample over an edge.
	tieTolerance = 1e-9
)

// cutoff returns the squared distance at which the weight has fallen to exp(−decay) of that at baseR2.
func (kern kernel) cutoff(baseR2, decay float64) float64 {
	switch {
	case kern.uniform:
		return kern.h2 * (1 + tieTolerance)
	case kern.shape == Gaussian:
		return min(baseR2+2*decay*kern.h2, noLimit)
	case kern.shape == Exponential:
		r := math.Sqrt(baseR2) + decay*math.Sqrt(kern.h2)
		return min(r*r, noLimit)
	}
	return kern.h2 * (1 - tieTolerance)
}

// supports reports whether a sample at the squared distance r2 has any weight.
func (kern kernel) supports(r2 float64) bool { return r2 <= kern.cutoff(0, supportDecay) }

// minTotalWeight is the total weight below which sums of raw weights lose precision:
// to underflow, or to cancellation at a compact kernel's edge.
func (k Shape) minTotalWeight() float64 {
	if k.compact() {
		return 1e-4
	}
	return 1e-150
}

func (c *Config) fixedKernel() kernel {
	return c.Kernel.at(c.Bandwidth * c.Bandwidth)
}

// at returns the kernel for a squared bandwidth. The sharp one is the exponential one at a quarter of the width.
func (k Shape) at(h2 float64) kernel {
	if k == Sharp {
		return kernel{shape: Exponential, h2: h2 / 16}
	}
	return kernel{shape: k, h2: h2}
}

// reaching returns the kernel for the squared distances of the K-th neighbour and of the nearest.
func (k Shape) reaching(h2, nearest float64) kernel {
	kern := k.at(h2)
	// If all K lie on the kernel's edge or on the query, the kernel gives no usable weights, so they weigh equally.
	kern.uniform = kern.h2 < 1e-290 || !kern.supports(min(nearest, kern.h2))
	return kern
}

// weigh writes the square root of each sample's kernel weight times its own, and zero padding. dst and r2 need room for it.
func (kern kernel) weigh(dst []float64, c store.Columns, r2 []float64, baseR2 float64) {
	n := vec.Pad(c.Count)
	// The square root of a Gaussian or exponential kernel is the same kernel, but wider.
	switch kern.shape {
	case Gaussian:
		kern.h2 *= 2
	case Exponential:
		kern.h2 *= 4
	}
	if kern.shape == Tricube && !kern.uniform {
		vec.RootTricube(dst[:n], r2[:n], kern.h2)
	} else if kern.weights(dst[:n], r2[:n], baseR2); kern.shape.compact() {
		vec.Sqrt(dst[:n])
	}
	if c.Weighted {
		vec.Product(dst[:c.Count], dst, c.SqrtWeights())
	}
	clear(dst[c.Count:n])
}

// design lists the terms of a local polynomial, apart from the intercept.
type design struct {
	// features has one linear term for each feature that varies.
	features []int
	// products has the quadratic terms, as pairs of linear terms.
	products [][2]int
	// ranges is the samples' range in each linear term.
	ranges []float64
	// unbounded says that the distance is in other features, so the bandwidth says nothing about the terms.
	unbounded bool
}

func newDesign(c Config, samples data.Extent) design {
	d, degree := design{unbounded: c.Near > 0}, c.Degree
	for j := range samples.Low {
		if degree != Constant && (j >= c.Near || c.Trend) && samples.Low[j] != samples.High[j] {
			d.features = append(d.features, j)
			d.ranges = append(d.ranges, samples.High[j]-samples.Low[j])
		}
	}
	if degree == Quadratic {
		for i := range d.features {
			for j := i; j < len(d.features); j++ {
				d.products = append(d.products, [2]int{i, j})
			}
		}
	}
	return d
}

func (d *design) terms() int { return len(d.features) + len(d.products) }

// units writes each term's unit for the rank test: the bandwidth h, or a feature's range if that is less.
func (d *design) units(dst []float64, h float64) {
	for i, r := range d.ranges {
		dst[i] = r
		if h > 0 && !d.unbounded { // it is 0 when all neighbours lie on the query
			dst[i] = min(h, r)
		}
	}
	d.fillProducts(dst)
}

// at writes the terms of one point, measured from centre.
func (d *design) at(dst, point, centre []float64) {
	for i, j := range d.features {
		dst[i] = point[j] - centre[j]
	}
	d.fillProducts(dst)
}

func (d *design) fillProducts(terms []float64) {
	for k, p := range d.products {
		terms[len(d.features)+k] = terms[p[0]] * terms[p[1]]
	}
}

// fill writes the terms of some samples, measured from centre, one row of dst for each term.
func (d *design) fill(dst vec.Rows, samples store.Columns, centre []float64) {
	row := func(i int) []float64 { return dst.Data[i*dst.Stride:][:samples.Count] }
	for i, j := range d.features {
		vec.SubScalar(row(i), samples.Column(j), centre[j])
	}
	for k, p := range d.products {
		vec.Product(row(len(d.features)+k), row(p[0]), row(p[1]))
	}
}

// gradient writes the derivative of every term by linear term i, at a point whose terms are t.
func (d *design) gradient(dst []float64, i int, t []float64) {
	clear(dst)
	dst[i] = 1
	for k, p := range d.products {
		if p[0] == i {
			dst[len(d.features)+k] += t[p[1]]
		}
		if p[1] == i {
			dst[len(d.features)+k] += t[p[0]]
		}
	}
}

// position returns the features of a point that its distances depend on.
func (c *Config) position(point []float64) []float64 { return point[:cmp.Or(c.Near, len(point))] }
