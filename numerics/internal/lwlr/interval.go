package lwlr

import (
	"math"

	"github.com/kernflow/kernflow/internal/compute/vec"
	"github.com/kernflow/kernflow/numerics/internal/lsq"
	"github.com/kernflow/kernflow/numerics/internal/store"
)

// wantsSpread reports whether the call needs an uncertainty for each answer.
func (call *job) wantsSpread() bool { return call.want.Interval > 0 || call.want.Diagnostics }

// addSpread fills in the interval and effective_n by a second pass over the samples.
func (w *worker) addSpread(call *job, i int, fit localFit) {
	query := call.queries.Row(i)
	if fit.sol == nil {
		fit.sol = w.qr.lastSolution(query, w.anchor)
	}
	nearest := w.kern.nearest
	if !w.kern.reuseSearch {
		nearest = w.scan.nearest(query, nil, true)
	}
	w.model.recordSpread(call, i, w.residualSums().measure(query, w.kern, nearest, fit.sol))
}

func (w *worker) residualSums() *residualSums {
	if w.residuals == nil {
		w.residuals = newResidualSums(&w.model, w.scan)
	}
	return w.residuals
}

// recordSpread returns the interval's half-width for a σ of 1.
func (m *Model) recordSpread(call *job, i int, u uncertainty) (gain float64) {
	if call.want.Diagnostics {
		call.out.EffectiveN[i] = u.effectiveN
	}
	if call.want.Interval == 0 {
		return 0
	}
	factor := (1 + m.config.Widening) * (1 + m.config.Widening)
	if noise := m.config.Noise; noise > 0 && !(u.freedom >= 1) {
		// The fit passes almost through its samples, so their residuals say nothing.
		u.variance, u.freedom, factor = noise*noise, math.Inf(1), 1
	} else if m.config.Robust > 0 {
		factor /= robustVariance
	}
	t := call.want.StudentT(u.freedom)
	call.out.SetInterval(i, u.variance*factor, u.leverage, t)
	return max(t, 1) * math.Sqrt(factor*(1+u.leverage))
}

// addSpreadFromMoments needs no second pass. It follows an accurate solve of sums that have the squared targets, and takes
// those under the squared weights, about the same centre. It reports whether its error is certainly within tolerance.
func (w *worker) addSpreadFromMoments(call *job, i int, squared *lsq.Moments) bool {
	s, r := w.moments, w.residualSums()
	// Without a ridge, the error of the coefficients adds nothing to first order. With one it is at most as large again, twice.
	meanSquare, squareError := s.meanSquare(), 3*s.residualError*s.residualError
	totalError, plainError, squaredError := s.centreSquared(r.sums, squared)
	u := r.combine(&s.sol, meanSquare)
	// Few degrees of freedom make Student's t sensitive, and mean few samples, so that the second pass is cheap.
	if !(u.freedom > 2 && squared.Data[0] > 1e-280 && totalError*u.effectiveN < 1e-8 && (meanSquare > 2*squareError || call.want.Interval == 0)) {
		return false
	} else if call.want.Interval == 0 {
		w.model.recordSpread(call, i, u)
		return true
	}
	f := u.freedom / u.effectiveN
	traceError := squaredError + 2*plainError*(1-f)
	relativeError := squareError/meanSquare + 8*traceError/f + traceError*(1+u.distance2)/math.Sqrt(u.leverage)
	return w.model.recordSpread(call, i, u)*math.Sqrt(u.variance)*relativeError <= momentTolerance*w.model.TargetStdDev()
}

// meanSquare returns that of the last fit's residuals.
func (s *momentSolver) meanSquare() float64 {
	p, n := s.terms, s.terms+1
	sum := s.covariance[p*n+p]
	for i, b := range s.b {
		row := s.covariance[i*n:]
		sum += b * (b*row[i] + 2*(vec.Dot(s.b[:i], row)-s.covariance[p*n+i]))
	}
	return sum
}

// centreSquared writes what residualSums would sum, from the moments under the squared weights. It returns bounds on the errors of
// their total, and of the plain and the squared moments along any direction of unit variance.
func (s *momentSolver) centreSquared(dst []float64, squared *lsq.Moments) (totalError, plainError, squaredError float64) {
	p, scale := s.terms, 1/(s.totalWeight*s.totalWeight)
	total, at := squared.Data[0]*scale, (p+2)*squared.Stride
	totalError = squared.Rounding*total + squared.ErrorBound.Constant*scale
	dst[0], plainError, squaredError = total, s.errScale0, math.Sqrt(totalError)
	for i, mean := range s.mean[:p] {
		dst[1+i] = squared.Data[(1+i)*squared.Stride]*scale - mean*total
	}
	next := p + 1
	for i, mean := range s.mean[:p] {
		errScale := math.Sqrt((squared.Rounding*squared.Data[at] + s.boundOf(i, &squared.ErrorBound)) * scale)
		for j := i; j < p; j, next, at = j+1, next+1, at+squared.Stride {
			dst[next] = squared.Data[at]*scale - mean*dst[1+j] - s.mean[j]*(dst[1+i]+mean*total)
		}
		at += squared.Stride // the product with the target
		unit := math.Sqrt(s.inverse[i*p+i])
		plainError += unit * (s.errScale[i] + math.Abs(mean)*s.errScale0)
		squaredError += unit * (errScale + math.Abs(mean)*math.Sqrt(totalError))
	}
	return totalError, plainError * plainError, squaredError * squaredError
}

// uncertainty has the quantities of "Intervals and bands" in docs/design/methods.md.
type uncertainty struct {
	// variance is σ², leverage is ‖l‖² for the l that makes the prediction l·y, and effectiveN is 1/Σw².
	variance, leverage, effectiveN, freedom float64
	// distance2 is the query's squared Mahalanobis distance from the samples that it weighs.
	distance2 float64
}

// residualSums sums the products of the rows w·[1, terms − mean], and the squares of √w and of √w·residual.
type residualSums struct {
	model                  *Model
	scan                   *scanner
	gram                   *vec.Gram
	sums, a                []float64
	sqrtWeights, residuals []float64
	// summed counts the samples of the last pass.
	summed int
}

func newResidualSums(m *Model, scan *scanner) *residualSums {
	p := m.design.terms()
	return &residualSums{
		model: m, scan: scan, gram: vec.NewGram(p+1, scanChunk), sums: make([]float64, (p+1)*(p+2)/2), a: make([]float64, p),
		sqrtWeights: make([]float64, scanChunk), residuals: make([]float64, scanChunk),
	}
}

func (s *residualSums) measure(query []float64, kern kernel, nearest float64, sol *solution) uncertainty {
	m, p, piece := s.model, len(s.a), s.gram.Piece
	var totalWeight, squares float64
	s.summed = 0
	limit := kern.cutoff(nearest*(1+tieTolerance), m.cutoffDecay()+marginDecay)
	s.scan.weighed(query, kern, limit, func(chunk store.Columns, r2 []float64) {
		n := vec.Pad(chunk.Count)
		sqrtWeights, residuals, weights := s.sqrtWeights[:n], s.residuals[:n], piece.Data[:n]
		kern.weigh(sqrtWeights, chunk, r2, nearest)
		s.summed, chunk.Count = s.summed+chunk.Count, n
		m.design.fill(vec.Rows{Data: piece.Data[piece.Stride:], Stride: piece.Stride}, chunk, sol.centre)
		vec.Product(weights, sqrtWeights, sqrtWeights)
		vec.SubScalar(residuals, chunk.Targets(), m.TargetMean+sol.mean[p])
		for i := range p {
			row := piece.Data[(i+1)*piece.Stride:][:n]
			vec.SubScalar(row, row, sol.mean[i])
			vec.AddScaled(residuals, -sol.b[i], row)
			vec.Product(row, row, weights)
		}
		vec.Product(residuals, residuals, sqrtWeights)
		totalWeight, squares = totalWeight+vec.Dot(sqrtWeights, sqrtWeights), squares+vec.Dot(residuals, residuals)
		s.gram.Add(n)
	})
	clear(s.sums)
	s.gram.Drain(s.sums)
	vec.Affine(s.sums, 1/(totalWeight*totalWeight), 0)
	return s.combine(sol, squares/totalWeight)
}

// combine works in centred terms, where AᵀWA is block diagonal (1 and their covariance) and sums is AᵀW²A.
func (s *residualSums) combine(sol *solution, meanSquare float64) uncertainty {
	p, distance2 := len(s.a), 0.0
	for i := range s.a {
		s.a[i] = 0
		for j, v := range sol.inverse[i*p:][:p] {
			s.a[i] += v * (sol.offset[j] - sol.mean[j])
		}
		distance2 += s.a[i] * (sol.offset[i] - sol.mean[i])
	}
	leverage, trace, rest := s.sums[0]+2*vec.Dot(s.a, s.sums[1:]), s.sums[0], s.sums[p+1:]
	for i := range p {
		for k, v := range rest[:p-i] {
			v *= float64(min(k, 1) + 1) // twice, off the diagonal
			leverage, trace = leverage+v*s.a[i]*s.a[i+k], trace+v*sol.inverse[i*p+i+k]
		}
		rest = rest[p-i:]
	}
	return uncertainty{
		variance: meanSquare / (1 - trace), leverage: max(leverage, 0), effectiveN: 1 / s.sums[0], freedom: (1 - trace) / s.sums[0], distance2: distance2,
	}
}
