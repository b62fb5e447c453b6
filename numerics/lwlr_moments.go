package numerics

import (
	"math"

	"github.com/kernflow/kernflow/internal/vec"
)

// momentSums are the weighted sums of all products of 1, the terms and the
// target: the upper triangle of their matrix, row by row.
type momentSums struct {
	data []float64
	step int
	// centre is the point that the terms are measured from.
	centre    []float64
	bandwidth float64
	// rounding is the error of a sum, relative to the sum of its terms' sizes.
	rounding float64
	doubt    doubt
}

func (s *momentSums) restart(centre []float64, w window) {
	s.centre, s.bandwidth, s.rounding, s.doubt = centre, math.Sqrt(w.h2), 0, doubt{}
	clear(s.data)
}

// truncated reports whether sums over more samples could be much surer.
func (s *momentSums) truncated() bool { return s.doubt.one*1e3 > s.rounding*s.data[0] }

// doubt bounds the error of the sums beyond their rounding. That of the product
// of two factors is at most the geometric mean of the entries for their kinds.
type doubt struct{ one, linear, quadratic, target float64 }

// add allows for a weight whose samples lie up to the squared distance r2, and whose targets up to target, from the centre.
func (d *doubt) add(weight, r2, target float64) {
	d.one, d.linear, d.quadratic, d.target = d.one+weight, d.linear+weight*r2, d.quadratic+weight*r2*r2, d.target+weight*target*target
}

func momentCount(terms int) int { return (terms + 2) * (terms + 3) / 2 }

// roundingOfSum allows for errors that add up like a random walk over n additions.
func roundingOfSum(n int) float64 { return 0x1p-53 * (32 + math.Sqrt(float64(n))) }

// momentTolerance is the error, in deviations of the target, up to which an
// answer from moments is accepted. It is half of what the docs promise.
const momentTolerance = 5e-9

// Above maxMomentTerms, the partial sums of one query would take too much memory.
const maxMomentTerms = 512

// momentSolver solves the normal equations by Cholesky. That squares the
// condition number, so it also works out how far its answer can be off.
type momentSolver struct {
	model *LWLR
	terms int
	// mean, size (root mean square) and covariance cover the terms and then the target.
	mean, size, covariance []float64
	// The error of a normalised moment is at most the product of its two factors' slack.
	slack                  []float64
	slackOfOne             float64
	inverse, penalised     []float64
	offset, units, b, work []float64
	slopes                 []float64
	shape                  localShape
}

func newMomentSolver(m *LWLR) *momentSolver {
	p := m.design.terms()
	floats := func(n int) []float64 { return make([]float64, n) }
	return &momentSolver{
		model: m, terms: p, mean: floats(p + 1), size: floats(p + 1), slack: floats(p + 1), covariance: floats((p + 1) * (p + 1)),
		inverse: floats(p * p), penalised: floats((p + 1) * (p + 1)),
		offset: floats(p), units: floats(p), b: floats(p), work: floats(p), slopes: floats(len(m.design.features)),
	}
}

// solve returns the fit, and whether it is certainly of full rank and within tolerance.
func (s *momentSolver) solve(sums *momentSums, query []float64, wantSlopes bool) (localFit, bool) {
	m, p := s.model, s.terms
	if !(sums.data[0] >= m.config.Kernel.leastMass()*m.heaviest) {
		return localFit{}, false
	}
	s.normalise(sums)
	m.design.at(s.offset, query, sums.centre)
	m.design.units(s.units, sums.bandwidth)

	// The rank is the samples' own, so it is judged before any ridge.
	if !invertPositive(s.inverse, s.covariance, p, p+1) {
		return localFit{}, false
	}
	shakiness, slopeLeverage, thinness := 0.0, 0.0, 0.0
	for j := range p {
		shakiness += s.inverse[j*p+j] * s.slack[j] * s.slack[j]
		slopeLeverage += s.inverse[j*p+j] * s.slack[j] * s.size[j]
		thinness += s.inverse[j*p+j] * s.units[j] * s.units[j]
	}
	// A mass within its own doubt may be all rounding, left by samples that a grid no longer holds.
	if !(s.slackOfOne < 1e-2 && shakiness < 1e-4 && thinness*rankTolerance*rankTolerance < 1e-2) {
		return localFit{}, false
	}
	if m.config.Ridge > 0 && !invertPositive(s.inverse, s.penalise(m.config.Ridge), p, p+1) {
		return localFit{}, false
	}

	// The answer is a·m, and errors E in the moments move it by a·E·(β, −1) to first
	// order, which is at most leverage·magnitude. pull is a and b is β, past their first entries.
	value, leverage, magnitude, a0, b0, penalty := s.mean[p], 0.0, s.slack[p], 1.0, s.mean[p], 0.0
	for i := range p {
		b, pull := 0.0, 0.0
		for j, v := range s.inverse[i*p:][:p] {
			b += v * s.covariance[p*(p+1)+j]
			pull += v * (s.offset[j] - s.mean[j])
		}
		s.b[i] = b
		value += b * (s.offset[i] - s.mean[i])
		leverage, a0 = leverage+math.Abs(pull)*s.slack[i], a0-pull*s.mean[i]
		magnitude, b0 = magnitude+math.Abs(b)*s.slack[i], b0-b*s.mean[i]
		penalty += math.Abs(pull * b)
	}
	leverage, magnitude = leverage+math.Abs(a0)*s.slackOfOne, magnitude+math.Abs(b0)*s.slackOfOne
	if wantSlopes {
		leverage += slopeLeverage
		s.findSlopes()
	}
	precise := leverage*magnitude+m.config.Ridge*penalty*s.slackOfOne*s.slackOfOne <= momentTolerance*m.targetDeviation()
	s.shape = localShape{centre: sums.centre, mean: s.mean, offset: s.offset, b: s.b, inverse: s.inverse}
	return localFit{value: m.targetMean + value, slopes: s.slopes, shape: &s.shape}, precise
}

// estimate gives the prediction at the sums' centre under each ridge, with no
// bound on its error. A trace of ridge stands in for the test of rank.
func (s *momentSolver) estimate(values []float64, sums *momentSums, ridges []float64) {
	p := s.terms
	s.normalise(sums)
	clear(s.offset)
	s.model.design.units(s.units, sums.bandwidth)
	for j := range p {
		s.covariance[j*(p+1)+j] += 1e-13*s.size[j]*s.size[j] + rankTolerance*rankTolerance*s.units[j]*s.units[j]
	}
	for k, ridge := range ridges {
		values[k] = s.model.targetMean + s.mean[p]
		if !invertPositive(s.inverse, s.penalise(ridge), p, p+1) {
			continue
		}
		for i := range p {
			values[k] -= s.mean[i] * vec.Dot(s.inverse[i*p:][:p], s.covariance[p*(p+1):])
		}
	}
}

// normalise fills mean, size, slack and the lower triangle of covariance.
func (s *momentSolver) normalise(sums *momentSums) {
	n, scale := s.terms+1, 1/sums.data[0]
	at := sums.step
	for i := range n {
		s.mean[i] = sums.data[at] * scale
		at += sums.step
	}
	s.slackOfOne = math.Sqrt(sums.rounding + sums.doubt.one*scale)
	for i := range n {
		doubt := sums.doubt.quadratic
		if i < len(s.slopes) {
			doubt = sums.doubt.linear
		} else if i == s.terms {
			doubt = sums.doubt.target
		}
		s.size[i], s.slack[i] = math.Sqrt(sums.data[at]*scale), math.Sqrt((sums.rounding*sums.data[at]+doubt)*scale)
		for j := i; j < n; j++ {
			s.covariance[j*n+i] = sums.data[at]*scale - s.mean[i]*s.mean[j]
			at += sums.step
		}
	}
}

// penalise adds the ridge, which is on the coefficients as seen from the query.
func (s *momentSolver) penalise(ridge float64) []float64 {
	d, n := &s.model.design, s.terms+1
	copy(s.penalised, s.covariance)
	for i := range s.terms {
		if i >= len(d.features) || len(d.products) == 0 {
			s.penalised[i*n+i] += ridge
			continue
		}
		d.gradient(s.work, i, s.offset)
		for j, g := range s.work {
			for k := 0; g != 0 && k <= j; k++ {
				s.penalised[j*n+k] += ridge * g * s.work[k]
			}
		}
	}
	return s.penalised
}

func (s *momentSolver) findSlopes() {
	for i := range s.slopes {
		s.model.design.gradient(s.work, i, s.offset)
		s.slopes[i] = 0
		for j, g := range s.work {
			s.slopes[i] += g * s.b[j]
		}
	}
}
