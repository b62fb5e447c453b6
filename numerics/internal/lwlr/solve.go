package lwlr

import (
	"math"

	"github.com/kernflow/kernflow/internal/compute/vec"
	"github.com/kernflow/kernflow/numerics/internal/data"
	"github.com/kernflow/kernflow/numerics/internal/lsq"
	"github.com/kernflow/kernflow/numerics/internal/store"
)

// momentTolerance is the largest error bound accepted, in standard deviations of the target: half of what the docs promise.
const momentTolerance = 5e-9

// Above maxMomentTerms, the partial sums of one query would take too much memory.
const maxMomentTerms = 512

// momentSolver solves the normal equations by Cholesky. That squares the condition
// number, so it also bounds its answer's error, as docs/design/lwlr-bounds.md derives.
type momentSolver struct {
	model *Model
	terms int
	// These cover the terms and then the target. rms is the root mean square.
	mean, rms, covariance []float64
	// The error of a normalised moment is at most the product of its two factors' errScale. errScale0 is that of the factor 1.
	errScale               []float64
	errScale0              float64
	inverse, penalised     []float64
	offset, units, b, work []float64
	slopes                 []float64
	sol                    solution
	// residualError is the errScale of the last fit's residuals, and valueError bounds the error of its value.
	totalWeight, residualError, valueError float64
}

func newMomentSolver(m *Model) *momentSolver {
	p := m.design.terms()
	floats := func(n int) []float64 { return make([]float64, n) }
	return &momentSolver{
		model: m, terms: p, mean: floats(p + 1), rms: floats(p + 1), errScale: floats(p + 1), covariance: floats((p + 1) * (p + 1)),
		inverse: floats(p * p), penalised: floats((p + 1) * (p + 1)),
		offset: floats(p), units: floats(p), b: floats(p), work: floats(p), slopes: floats(len(m.design.features)),
	}
}

// solve returns the fit, and whether it is certainly of full rank and within tolerance.
func (s *momentSolver) solve(sums *lsq.Moments, query []float64, wantSlopes bool) (localFit, bool) {
	m, p := s.model, s.terms
	if !(sums.Data[0] >= m.config.Kernel.minTotalWeight()*m.MaxWeight || m.plan.sorted && m.config.Kernel.compact()) {
		return localFit{}, false
	}
	s.normalise(sums)
	m.design.at(s.offset, query, sums.Centre)
	m.design.units(s.units, sums.Bandwidth)

	// Rank depends on the samples alone, so it is judged before adding any ridge.
	judged, ridge := s.covariance, m.config.Ridge
	if m.config.curved && ridge > 0 {
		judged, ridge = s.penalise(ridge), 0
	}
	if !lsq.InvertPositive(s.inverse, judged, p, p+1) {
		return localFit{}, false
	}
	perturbation, slopeSensitivity, condition := 0.0, 0.0, 0.0
	for j := range p {
		perturbation += s.inverse[j*p+j] * s.errScale[j] * s.errScale[j]
		slopeSensitivity += s.inverse[j*p+j] * s.errScale[j] * s.rms[j]
		condition += s.inverse[j*p+j] * s.units[j] * s.units[j]
	}
	// The first-order bound below needs errors that are small beside the total weight and the covariance.
	// A rank within a factor of 10 of the tolerance is left to QR.
	if !(s.errScale0 < 1e-2 && perturbation < 1e-4 && condition*lsq.RankTolerance*lsq.RankTolerance < 1e-2) {
		return localFit{}, false
	}
	if ridge > 0 && !lsq.InvertPositive(s.inverse, s.penalise(ridge), p, p+1) {
		return localFit{}, false
	}

	// The answer is a·m for the target's moments m. Errors E in the moments move it by a·E·(b, −1) to first
	// order, which is at most sensitivity·residualError. a0 and b0 are the intercept's entries of a and b.
	value, sensitivity, residualError, a0, b0, penalty := s.mean[p], 0.0, s.errScale[p], 1.0, s.mean[p], 0.0
	for i := range p {
		b, a := 0.0, 0.0
		for j, v := range s.inverse[i*p:][:p] {
			b += v * s.covariance[p*(p+1)+j]
			a += v * (s.offset[j] - s.mean[j])
		}
		s.b[i] = b
		value += b * (s.offset[i] - s.mean[i])
		sensitivity, a0 = sensitivity+math.Abs(a)*s.errScale[i], a0-a*s.mean[i]
		residualError, b0 = residualError+math.Abs(b)*s.errScale[i], b0-b*s.mean[i]
		penalty += math.Abs(a * b)
	}
	sensitivity, residualError = sensitivity+math.Abs(a0)*s.errScale0, residualError+math.Abs(b0)*s.errScale0
	if wantSlopes {
		sensitivity += slopeSensitivity
		s.findSlopes()
	}
	s.residualError, s.valueError = residualError, sensitivity*residualError+m.config.Ridge*penalty*s.errScale0*s.errScale0
	s.sol = solution{centre: sums.Centre, mean: s.mean, offset: s.offset, b: s.b, inverse: s.inverse}
	return localFit{value: m.TargetMean + value, slopes: s.slopes, sol: &s.sol}, s.valueError <= momentTolerance*m.TargetStdDev()
}

// startEstimates prepares for estimate. A tiny ridge replaces the rank test.
func (s *momentSolver) startEstimates(sums *lsq.Moments) {
	p := s.terms
	s.normalise(sums)
	clear(s.offset)
	s.model.design.units(s.units, sums.Bandwidth)
	for j := range p {
		s.covariance[j*(p+1)+j] += 1e-13*s.rms[j]*s.rms[j] + lsq.RankTolerance*lsq.RankTolerance*s.units[j]*s.units[j]
	}
}

// estimate fills b, and returns the prediction at the sums' centre, with no error bound.
// It also returns the variance that b explains, and the ridge's penalty on it.
func (s *momentSolver) estimate(ridge float64) (value, explained, penalty float64) {
	p := s.terms
	withTarget := s.covariance[p*(p+1):][:p]
	if !lsq.SolvePositive(s.b, s.inverse, s.penalise(ridge), withTarget, p+1) {
		clear(s.b)
	}
	penalty = ridge * vec.Dot(s.b, s.b)
	return s.model.TargetMean + s.mean[p] - vec.Dot(s.b, s.mean), max(vec.Dot(s.b, withTarget)-penalty, 0), penalty
}

// normalise fills mean, rms, errScale and the lower triangle of covariance.
func (s *momentSolver) normalise(sums *lsq.Moments) {
	n, scale := s.terms+1, 1/sums.Data[0]
	at := sums.Stride
	s.totalWeight = sums.Data[0]
	for i := range n {
		s.mean[i] = sums.Data[at] * scale
		at += sums.Stride
	}
	s.errScale0 = math.Sqrt(sums.Rounding + sums.ErrorBound.Constant*scale)
	for i := range n {
		bound := s.boundOf(i, &sums.ErrorBound)
		s.rms[i], s.errScale[i] = math.Sqrt(sums.Data[at]*scale), math.Sqrt((sums.Rounding*sums.Data[at]+bound)*scale)
		for j := i; j < n; j++ {
			s.covariance[j*n+i] = sums.Data[at]*scale - s.mean[i]*s.mean[j]
			at += sums.Stride
		}
	}
}

// boundOf returns the bound for term i, or for the target after them.
func (s *momentSolver) boundOf(i int, bounds *lsq.ErrorBound) float64 {
	switch {
	case i < len(s.slopes):
		return bounds.Linear
	case i < s.terms:
		return bounds.Quadratic
	}
	return bounds.Target
}

// penalise returns the covariance plus the ridge. The ridge applies to coefficients about the query, not about the sums' centre.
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

// A weight of exp(−negligibleDecay), 1e-32, of the nearest sample's cannot move even a fit that is barely of full rank.
const negligibleDecay = 32 * math.Ln10

// qrSolver answers one query by a QR factorisation of its weighted samples. It is slow but stable, and alone decides rank deficiency.
type qrSolver struct {
	model  *Model
	scan   *scanner
	factor *lsq.QR
	// anchorTerms are the anchor's terms, measured from the query.
	anchorTerms, units []float64
	sol                solution
	twoLevels          twoLevels
}

func newQRSolver(m *Model, scan *scanner) *qrSolver {
	terms := m.design.terms()
	return &qrSolver{model: m, scan: scan, factor: lsq.NewQR(terms), anchorTerms: make([]float64, terms), units: make([]float64, terms)}
}

// solve takes the nearest sample, with its target, as the anchor: terms measured
// from it keep their precision when it outweighs all others.
func (s *qrSolver) solve(query []float64, kern kernel, anchor []float64, nearest float64) localFit {
	m := s.model
	m.design.at(s.anchorTerms, anchor, query)
	s.factor.Reset()
	s.twoLevels.start(m, query)
	decay := negligibleDecay
	if m.Segments[0].Samples.Weighted {
		sqrtWeight := anchor[len(anchor)-1]
		decay += math.Log(m.MaxWeight / (sqrtWeight * sqrtWeight))
	}
	limit := kern.cutoff(nearest*(1+tieTolerance), decay) // the tolerance keeps the anchor inside despite rounding
	s.scan.weighed(query, kern, limit, func(chunk store.Columns, r2 []float64) {
		columns := s.factor.NextRows(chunk.Count)
		kern.weigh(columns.Data, chunk, r2, nearest)
		s.addRows(columns, chunk, anchor)
		s.twoLevels.check(m, chunk)
	})
	m.design.units(s.units, math.Sqrt(kern.h2))
	atAnchor, b, status := s.factor.Solve(s.units, m.config.Ridge)
	fit := localFit{value: anchor[len(query)] + (atAnchor - vec.Dot(b, s.anchorTerms)), slopes: b, status: status}
	if m.config.curved {
		fit.status = data.OK
	} else if status == data.RankDeficient && s.factor.Rank+len(s.twoLevels) >= len(b) {
		fit.slopes, fit.status = s.twoLevels.slopes(m, query, b), data.OK
	}
	return fit
}

// lastSolution describes the fit that solve has just made.
func (s *qrSolver) lastSolution(query, anchor []float64) *solution {
	t, p, sol := s.factor, s.factor.Terms, &s.sol
	if sol.mean == nil {
		*sol = solution{mean: make([]float64, p+1), offset: make([]float64, p), b: t.B, inverse: make([]float64, p*p)}
	}
	sol.centre, sol.mean[p] = query, anchor[len(query)]-s.model.TargetMean+t.R[p+1]
	for i := range p {
		sol.mean[i], sol.inverse[i*p+i] = s.anchorTerms[i]+t.R[i+1], 1/t.At(i, i)
		for j := range i {
			sol.inverse[i*p+j] = t.At(j, i)
		}
	}
	lsq.InvertFactored(sol.inverse, p)
	return sol
}

// addRows adds the rows √w·[1, t(x − q) − t(anchor − q), y − anchor's y] to the factor. The first column is filled.
func (s *qrSolver) addRows(columns vec.Rows, kept store.Columns, anchor []float64) {
	d := &s.model.design
	column := func(i int) []float64 { return columns.Data[i*columns.Stride:][:kept.Count] }
	d.fill(vec.Rows{Data: columns.Data[columns.Stride:], Stride: columns.Stride}, kept, anchor)
	for k, p := range d.products {
		product := column(1 + len(d.features) + k)
		vec.AddScaled(product, s.anchorTerms[p[0]], column(1+p[1]))
		vec.AddScaled(product, s.anchorTerms[p[1]], column(1+p[0]))
	}
	vec.SubScalar(column(d.terms()+1), kept.Targets(), anchor[kept.Features])
	for i := 1; i <= d.terms()+1; i++ {
		vec.Product(column(i), column(i), column(0))
	}
	s.factor.Update(kept.Count)
}

// solution is what intervals need of a fit, for weights that sum to 1. Terms are measured from centre.
type solution struct {
	centre []float64
	// mean covers the terms and then the centred target, offset is the query's terms, and b is the coefficients.
	mean, offset, b []float64
	// inverse is that of the terms' covariance, with any ridge.
	inverse []float64
}
