package numerics

import (
	"math"

	"github.com/kernflow/kernflow/internal/vec"
)

const (
	qrChunk = 256
	// negligibleWeight, relative to the nearest sample's, cannot move even a fit
	// that is barely of full rank.
	negligibleWeight = 1e-32
)

// qrSolver answers one query by a QR factorisation of its weighted samples. It
// is the slow and sure way: it alone decides rank_deficient and no_support.
type qrSolver struct {
	model  *LWLR
	factor *triangle
	// kept gathers the samples that have weight, until there is a chunk of them.
	kept    sampleColumns
	weights []float64
	r2      []float64
	// anchor is the nearest sample. Terms measured from it keep their precision when it outweighs all others.
	anchor       []float64
	anchorTarget float64
	// anchorTerms are the anchor's terms as seen from the query.
	anchorTerms, units []float64
}

func newQRSolver(m *LWLR) *qrSolver {
	features, terms := m.scaling.features(), m.design.terms()
	return &qrSolver{
		model: m, factor: newTriangle(terms), kept: newSampleColumns(qrChunk, features),
		weights: make([]float64, 0, qrChunk), r2: make([]float64, qrChunk),
		anchor: make([]float64, features), anchorTerms: make([]float64, terms), units: make([]float64, terms),
	}
}

func (s *qrSolver) solve(query []float64) localFit {
	m := s.model
	h := m.config.Bandwidth
	nearest := s.findAnchor(query)
	if !m.config.Kernel.supports(nearest, h*h) {
		return localFit{status: NoSupport}
	}
	m.design.at(s.anchorTerms, s.anchor, query)
	s.factor.reset()
	for from := 0; from < m.samples.count; from += qrChunk {
		chunk := m.samples.slice(from, from+qrChunk)
		weights := chunk.distances(s.r2, query)
		m.config.Kernel.weighBeside(weights, h*h, nearest)
		s.keep(chunk, weights)
	}
	s.absorbKept()

	m.design.units(s.units, h)
	atAnchor, b, status := s.factor.solve(s.units, m.config.Ridge)
	return localFit{value: s.anchorTarget + (atAnchor - vec.Dot(b, s.anchorTerms)), slopes: b, status: status}
}

// findAnchor returns the squared distance to the nearest sample.
func (s *qrSolver) findAnchor(query []float64) float64 {
	samples, nearest := s.model.samples, math.Inf(1)
	for from := 0; from < samples.count; from += qrChunk {
		chunk := samples.slice(from, from+qrChunk)
		r2 := chunk.distances(s.r2, query)
		if vec.Min(r2) >= nearest {
			continue
		}
		best := 0
		for i, v := range r2 {
			if v < nearest {
				nearest, best = v, i
			}
		}
		chunk.point(s.anchor, best)
		s.anchorTarget = chunk.targets()[best]
	}
	return nearest
}

func (s *qrSolver) keep(chunk sampleColumns, weights []float64) {
	least := negligibleWeight
	if s.model.config.Kernel.compact() {
		least = 0
	}
	if vec.Max(weights) <= least {
		return
	}
	for i, w := range weights {
		if w <= least {
			continue
		}
		for j := range chunk.features + 1 {
			s.kept.data[j*s.kept.step+len(s.weights)] = chunk.data[j*chunk.step+i]
		}
		if s.weights = append(s.weights, w); len(s.weights) == qrChunk {
			s.absorbKept()
		}
	}
}

// absorbKept adds the rows √w·[1, t(x − q) − t(anchor − q), y − anchor's y] to the factor.
func (s *qrSolver) absorbKept() {
	d, kept := &s.model.design, s.kept.slice(0, len(s.weights))
	columns := s.factor.incoming(kept.count)
	column := func(i int) []float64 { return columns.Data[i*columns.Step:][:kept.count] }
	d.fill(vec.Rows{Data: columns.Data[columns.Step:], Step: columns.Step}, kept, s.anchor)
	for k, p := range d.products {
		product := column(1 + len(d.features) + k)
		vec.AddScaled(product, s.anchorTerms[p[0]], column(1+p[1]))
		vec.AddScaled(product, s.anchorTerms[p[1]], column(1+p[0]))
	}
	vec.Gaps(column(d.terms()+1), kept.targets(), s.anchorTarget)
	roots := column(0)
	copy(roots, s.weights)
	vec.Sqrt(roots)
	for i := 1; i <= d.terms()+1; i++ {
		vec.Product(column(i), column(i), roots)
	}
	s.factor.absorb(kept.count)
	s.weights = s.weights[:0]
}
