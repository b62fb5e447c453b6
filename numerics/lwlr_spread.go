package numerics

import (
	"math"

	"github.com/kernflow/kernflow/internal/vec"
)

// localShape is a solved fit in full, for weights that sum to 1. Terms are measured from centre.
type localShape struct {
	centre []float64
	// mean covers the terms and then the target, as its gap from the model's mean. offset is the query's terms.
	mean, offset, b []float64
	// inverse is that of the terms' covariance, with any ridge.
	inverse []float64
}

// localSpread is what a second pass over a query's samples tells of its uncertainty.
type localSpread struct {
	// variance is σ², reach is ‖l‖² for the l that makes the prediction l·y, and effective is 1/Σw².
	variance, reach, effective, freedom float64
}

// spreadSums sums the products of the rows w·[1, terms − mean], and the squares of √w and of √w·residual.
type spreadSums struct {
	model       *LWLR
	scan        *scanner
	gram        *vec.Gram
	sums, pull  []float64
	roots, left []float64
}

func newSpreadSums(m *LWLR, scan *scanner) *spreadSums {
	p := m.design.terms()
	return &spreadSums{
		model: m, scan: scan, gram: vec.NewGram(p+1, scanChunk), sums: make([]float64, (p+1)*(p+2)/2), pull: make([]float64, p),
		roots: make([]float64, scanChunk), left: make([]float64, scanChunk),
	}
}

func (s *spreadSums) measure(query []float64, w window, nearest float64, shape *localShape) localSpread {
	m, p, piece := s.model, len(s.pull), s.gram.Piece
	var mass, squares float64
	limit := w.reach(nearest*(1+tieTolerance), m.firstDrop()+marginDrop)
	s.scan.within(query, limit, func(chunk sampleColumns, r2 []float64) {
		n := vec.Pad(chunk.count)
		roots, residuals, weights := s.roots[:n], s.left[:n], piece.Data[:n]
		chunk.weigh(roots, w, r2, nearest)
		chunk.count = n
		m.design.fill(vec.Rows{Data: piece.Data[piece.Step:], Step: piece.Step}, chunk, shape.centre)
		vec.Product(weights, roots, roots)
		vec.Gaps(residuals, chunk.targets(), m.targetMean+shape.mean[p])
		for i := range p {
			row := piece.Data[(i+1)*piece.Step:][:n]
			vec.Gaps(row, row, shape.mean[i])
			vec.AddScaled(residuals, -shape.b[i], row)
			vec.Product(row, row, weights)
		}
		vec.Product(residuals, residuals, roots)
		mass, squares = mass+vec.Dot(roots, roots), squares+vec.Dot(residuals, residuals)
		s.gram.Add(n)
	})
	clear(s.sums)
	s.gram.Drain(s.sums)
	vec.Affine(s.sums, 1/(mass*mass), 0)
	return s.combine(shape, squares/mass)
}

// combine works in centred terms, where AᵀWA is 1 beside their covariance and sums is AᵀW²A.
func (s *spreadSums) combine(shape *localShape, meanSquare float64) localSpread {
	p := len(s.pull)
	for i := range s.pull {
		s.pull[i] = 0
		for j, v := range shape.inverse[i*p:][:p] {
			s.pull[i] += v * (shape.offset[j] - shape.mean[j])
		}
	}
	reach, used, rest := s.sums[0]+2*vec.Dot(s.pull, s.sums[1:]), s.sums[0], s.sums[p+1:]
	for i := range p {
		for k, v := range rest[:p-i] {
			v *= float64(min(k, 1) + 1) // twice, off the diagonal
			reach, used = reach+v*s.pull[i]*s.pull[i+k], used+v*shape.inverse[i*p+i+k]
		}
		rest = rest[p-i:]
	}
	return localSpread{variance: meanSquare / (1 - used), reach: math.Max(reach, 0), effective: 1 / s.sums[0], freedom: (1 - used) / s.sums[0]}
}
