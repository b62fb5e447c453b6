package numerics

import "github.com/kernflow/kernflow/internal/vec"

// rankTolerance decides which directions the weighted samples span: those in
// which their standard deviation is above this share of a term's unit.
const rankTolerance = 1e-7

// design lists the terms of a local polynomial, apart from the intercept.
type design struct {
	// features has one linear term for each feature that varies.
	features []int
	// products has the quadratic terms, as pairs of linear terms.
	products [][2]int
	// ranges is the samples' range in each linear term.
	ranges []float64
}

func newDesign(degree Degree, samples extent) design {
	var d design
	for j := range samples.low {
		if degree != Constant && !samples.constant(j) {
			d.features = append(d.features, j)
			d.ranges = append(d.ranges, samples.high[j]-samples.low[j])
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

// units writes each term's natural size at the bandwidth h: no feature can
// spread further than h, nor than its own range.
func (d *design) units(dst []float64, h float64) {
	for i, r := range d.ranges {
		if dst[i] = r; h > 0 { // it is 0 when all neighbours lie on the query
			dst[i] = min(h, r)
		}
	}
	for k, p := range d.products {
		dst[len(d.features)+k] = dst[p[0]] * dst[p[1]]
	}
}

// at writes the terms of one point, measured from centre.
func (d *design) at(dst, point, centre []float64) {
	for i, j := range d.features {
		dst[i] = point[j] - centre[j]
	}
	for k, p := range d.products {
		dst[len(d.features)+k] = dst[p[0]] * dst[p[1]]
	}
}

// fill writes the terms of some samples, measured from centre, one row of dst for each term.
func (d *design) fill(dst vec.Rows, samples sampleColumns, centre []float64) {
	row := func(i int) []float64 { return dst.Data[i*dst.Step:][:samples.count] }
	for i, j := range d.features {
		vec.Gaps(row(i), samples.column(j), centre[j])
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
