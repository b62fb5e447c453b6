package lwlr

import (
	"math"
	"slices"

	"github.com/kernflow/kernflow/numerics/internal/store"
)

// twoLevels lists the squares, by their place among a design's products, of the features that have only two values in one local fit.
// Such a square repeats its linear term. So it lowers the rank, but leaves nothing about the answer open.
type twoLevels []int

// start lists the squares of the features in which the query lies at an end of the range.
func (t *twoLevels) start(m *Model, query []float64) {
	*t = (*t)[:0]
	for k, p := range m.design.products {
		if j := m.design.features[p[0]]; p[0] == p[1] && m.atEnd(j, query[j]) {
			*t = append(*t, k)
		}
	}
}

// check drops those in which one of the samples does not.
func (t *twoLevels) check(m *Model, samples store.Columns) {
	*t = slices.DeleteFunc(*t, func(k int) bool {
		j := m.design.features[m.design.products[k][0]]
		return slices.ContainsFunc(samples.Column(j), func(v float64) bool { return !m.atEnd(j, v) })
	})
}

// slopes takes a fit's coefficients. The slope of a feature with two levels is that of the line through both.
func (t twoLevels) slopes(m *Model, query, b []float64) []float64 {
	d := &m.design
	slopes := slices.Clone(b[:len(d.features)])
	for _, k := range t {
		i := d.products[k][0]
		j := d.features[i]
		slopes[i] += b[len(d.features)+k] * (m.Low[j] + m.High[j] - 2*query[j])
	}
	return slopes
}

func (m *Model) atEnd(j int, v float64) bool {
	const rounding = 1e-12
	return min(math.Abs(v-m.Low[j]), math.Abs(m.High[j]-v)) <= rounding*(m.High[j]-m.Low[j])
}
