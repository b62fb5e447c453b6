package numerics

import (
	"math"
	"slices"

	"github.com/kernflow/kernflow/internal/vec"
)

// OLSSummary describes how well a plane is known. A number that the samples do not fix is NaN.
type OLSSummary struct {
	// StdErrors has the intercept's, and then each slope's.
	StdErrors []float64
	RSquared  float64
	// Deviation is that of the residuals, for a sample of mean weight, with Freedom degrees of freedom.
	Deviation float64
	Freedom   int
}

// Summary returns the classical statistics, which take the samples' errors to be independent.
func (m *OLS) Summary() OLSSummary {
	p, features := &m.plane, len(m.plane.slopes)
	s := OLSSummary{
		StdErrors: slices.Repeat([]float64{math.NaN()}, features+1), RSquared: 1 - p.residual/p.total,
		Deviation: math.Sqrt(m.variance()), Freedom: p.freedom,
	}
	if p.status == RankDeficient {
		return s
	}
	scale, x := m.variance()/float64(m.factor.weighing), make([]float64, features+1)
	s.StdErrors[0] = math.Sqrt(scale * m.reach(make([]float64, features), x))
	for k, j := range p.features {
		clear(x)
		x[k+1] = 1 / m.factor.scaling.spread[j]
		s.StdErrors[j+1] = math.Sqrt(scale * p.squaredSolution(x))
	}
	return s
}

func (m *OLS) variance() float64 {
	if m.plane.freedom < 1 {
		return math.NaN()
	}
	return m.plane.residual * float64(m.factor.weighing) / float64(m.plane.freedom)
}

// reach returns n times a row's leverage: 1 at the samples' mean, and more away from it.
func (m *OLS) reach(row, scratch []float64) float64 {
	by := m.factor.scaling
	scratch[0] = 1
	for k, j := range m.plane.features {
		scratch[k+1] = (row[j] - by.centre[j]) / by.spread[j]
	}
	return m.plane.squaredSolution(scratch)
}

// squaredSolution returns ‖R⁻ᵀx‖², and changes x.
func (p *plane) squaredSolution(x []float64) float64 {
	size := len(p.features) + 2
	x = x[:size-1]
	for i := range x {
		x[i] /= p.r[i*size+i]
		vec.AddScaled(x[i+1:], -x[i], p.r[i*size+i+1:])
	}
	return vec.Dot(x, x)
}
