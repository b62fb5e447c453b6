package numerics

import (
	"math"

	"github.com/kernflow/kernflow/internal/vec"
)

const (
	qrChunk = scanChunk
	// A weight of e^−negligibleDrop (1e-32) beside the nearest sample's cannot move even a fit that is barely of full rank.
	negligibleDrop = 32 * math.Ln10
)

// qrSolver answers one query by a QR factorisation of its weighted samples. It
// is the slow and sure way: it alone decides rank_deficient.
type qrSolver struct {
	model  *LWLR
	scan   *scanner
	factor *triangle
	// anchorTerms are the anchor's terms as seen from the query.
	anchorTerms, units []float64
	shape              localShape
}

func newQRSolver(m *LWLR, scan *scanner) *qrSolver {
	terms := m.design.terms()
	return &qrSolver{model: m, scan: scan, factor: newTriangle(terms), anchorTerms: make([]float64, terms), units: make([]float64, terms)}
}

// solve takes the nearest sample, with its target, as the anchor: terms measured
// from it keep their precision when it outweighs all others.
func (s *qrSolver) solve(query []float64, w window, anchor []float64, nearest float64) localFit {
	m := s.model
	m.design.at(s.anchorTerms, anchor, query)
	s.factor.reset()
	// The anchor itself must be found again, whatever the rounding of its distance.
	drop := negligibleDrop
	if root := anchor[len(anchor)-1]; m.segments[0].samples.weighted {
		drop += math.Log(m.heaviest / (root * root))
	}
	limit := w.reach(nearest*(1+tieTolerance), drop)
	s.scan.within(query, limit, func(chunk sampleColumns, r2 []float64) {
		columns := s.factor.incoming(chunk.count)
		chunk.weigh(columns.Data, w, r2, nearest)
		s.absorb(columns, chunk, anchor)
	})
	m.design.units(s.units, math.Sqrt(w.h2))
	atAnchor, b, status := s.factor.solve(s.units, m.config.Ridge)
	return localFit{value: anchor[len(query)] + (atAnchor - vec.Dot(b, s.anchorTerms)), slopes: b, status: status}
}

// lastShape describes the fit that solve has just made.
func (s *qrSolver) lastShape(query, anchor []float64) *localShape {
	t, p, shape := s.factor, s.factor.terms, &s.shape
	if shape.mean == nil {
		*shape = localShape{mean: make([]float64, p+1), offset: make([]float64, p), b: t.b, inverse: make([]float64, p*p)}
	}
	shape.centre, shape.mean[p] = query, anchor[len(query)]-s.model.targetMean+t.r[p+1]
	for i := range p {
		shape.mean[i], shape.inverse[i*p+i] = s.anchorTerms[i]+t.r[i+1], 1/t.at(i, i)
		for j := range i {
			shape.inverse[i*p+j] = t.at(j, i)
		}
	}
	invertFactored(shape.inverse, p)
	return shape
}

// absorb adds the rows √w·[1, t(x − q) − t(anchor − q), y − anchor's y] to the factor. The first column is filled.
func (s *qrSolver) absorb(columns vec.Rows, kept sampleColumns, anchor []float64) {
	d := &s.model.design
	column := func(i int) []float64 { return columns.Data[i*columns.Step:][:kept.count] }
	d.fill(vec.Rows{Data: columns.Data[columns.Step:], Step: columns.Step}, kept, anchor)
	for k, p := range d.products {
		product := column(1 + len(d.features) + k)
		vec.AddScaled(product, s.anchorTerms[p[0]], column(1+p[1]))
		vec.AddScaled(product, s.anchorTerms[p[1]], column(1+p[0]))
	}
	vec.Gaps(column(d.terms()+1), kept.targets(), anchor[kept.features])
	for i := 1; i <= d.terms()+1; i++ {
		vec.Product(column(i), column(i), column(0))
	}
	s.factor.absorb(kept.count)
}
