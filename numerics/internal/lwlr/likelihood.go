package lwlr

import (
	"math"

	"github.com/kernflow/kernflow/internal/compute/vec"
	"github.com/kernflow/kernflow/numerics/internal/data"
	"github.com/kernflow/kernflow/numerics/internal/lsq"
	"github.com/kernflow/kernflow/numerics/internal/store"
)

const (
	// Where the classes are separate, or all counts are 0, the likelihood has no maximum. These penalties give it one, and
	// are too small to move any other. The slopes' is the larger, so that the intercept takes what the samples leave open.
	leastInterceptPenalty, leastSlopePenalty = 1e-14, 1e-10
	// Newton's method ends with a step whose mean square, on the link's scale, is below one of these. The error left is about as large.
	exactStep, tunedStep = 1e-10, 2e-3
	mostSteps            = 100
)

// likelihood fits a local polynomial on the scale of a family's link, by Newton's method.
type likelihood struct {
	model *Model
	scan  *scanner
	// blocks has the samples that have weight, of which used are the current query's.
	blocks []*likelihoodBlock
	used   int
	// total is the samples' weight, and squares the sum of their squared shares in it. mean is that of their targets.
	total, squares, mean float64
	summed               int
	// start is the link at the query before any offset. b has what the fit adds: an intercept, and a coefficient for each term.
	start   float64
	b, step []float64
	// penalty has the factor of each coefficient's square, and units has each term's.
	penalty, units []float64
	// gradient and hessian are those of the penalised loss at b. The latter is a lower triangle.
	gradient, hessian []float64
	gram              *vec.Gram
	sums, factor      []float64
	link, half, work  [scanChunk]float64
}

// likelihoodBlock has up to scanChunk samples, padded with weightless ones to count.
type likelihoodBlock struct {
	count                           int
	terms                           vec.Rows
	sqrtWeights, weights, y, offset [scanChunk]float64
}

func newLikelihood(m *Model, scan *scanner) *likelihood {
	n := m.design.terms() + 1
	floats := func(n int) []float64 { return make([]float64, n) }
	return &likelihood{
		model: m, scan: scan, b: floats(n), step: floats(n), penalty: floats(n), units: floats(n - 1), gradient: floats(n), hessian: floats(n * n),
		gram: vec.NewGram(n+1, scanChunk), sums: floats(lsq.MomentCount(n - 1)), factor: floats(n * n),
	}
}

// gather takes the samples about a query, but for those left out, and reports whether any has weight. nearest is the squared distance of the first that has.
func (l *likelihood) gather(query []float64, kern kernel, nearest, decay float64, out leftOut) bool {
	m := l.model
	l.used, l.summed, l.total, l.squares, l.mean = 0, 0, 0, 0, 0
	var dropped []int
	l.scan.weighed(query, kern, kern.cutoff(nearest*(1+tieTolerance), decay), func(chunk store.Columns, r2 []float64) {
		if l.used == len(l.blocks) {
			l.blocks = append(l.blocks, &likelihoodBlock{terms: vec.Rows{Data: make([]float64, len(l.units)*scanChunk), Stride: scanChunk}})
		}
		block, n := l.blocks[l.used], vec.Pad(chunk.Count)
		l.used, l.summed, block.count = l.used+1, l.summed+chunk.Count, n
		dropped = out.drop(dropped[:0], chunk, r2, nearest)
		kern.weigh(block.sqrtWeights[:], chunk, r2, nearest)
		for _, i := range dropped {
			block.sqrtWeights[i] = 0
		}
		m.design.fill(block.terms, chunk, query)
		for k := range l.units {
			clear(block.terms.Data[k*scanChunk:][chunk.Count:n])
		}
		clear(block.y[copy(block.y[:], chunk.Targets()):n])
		if chunk.Offset {
			clear(block.offset[copy(block.offset[:], chunk.Offsets()):n])
		}
		weights := block.weights[:n]
		vec.Product(weights, block.sqrtWeights[:n], block.sqrtWeights[:n])
		l.total += vec.Dot(block.sqrtWeights[:n], block.sqrtWeights[:n])
		l.squares, l.mean = l.squares+vec.Dot(weights, weights), l.mean+vec.Dot(weights, block.y[:n])
	})
	if !(l.total > 1e-150) {
		return false
	}
	l.squares, l.mean = l.squares/l.total/l.total, l.mean/l.total
	m.design.units(l.units, math.Sqrt(kern.h2))
	clear(l.b)
	if l.start = 0; !m.Segments[0].Samples.Offset {
		l.start = m.usualLink()
		l.b[0] = m.config.Family.Link(l.mean, 1/l.squares) - l.start
	}
	return true
}

// usualLink is that of the mean target.
func (m *Model) usualLink() float64 { return m.config.Family.Link(m.TargetMean, float64(m.Count)) }

// maximise moves b to the best fit under a ridge, and returns the link at the query.
func (l *likelihood) maximise(ridge, lastStep float64) float64 {
	// The prior is in samples' worth, of which there are 1/squares.
	size := 1.0
	if l.model.config.Family == data.Poisson {
		size = max(l.mean, 1)
	}
	l.penalty[0] = l.model.config.Prior*l.squares + size*leastInterceptPenalty
	for k, unit := range l.units {
		l.penalty[1+k] = ridge + size*leastSlopePenalty*unit*unit
	}
	loss := l.measure()
	for steps := 0; steps < mostSteps && lsq.SolvePositive(l.step, l.factor, l.hessian, l.gradient, len(l.b)); {
		gain := vec.Dot(l.step, l.gradient)
		vec.AddScaled(l.b, 1, l.step)
		if !(gain > lastStep*l.hessian[0] && gain > 1e-16*size) {
			break
		}
		before := loss
		for loss, steps = l.measure(), steps+1; !(loss <= before+1e-12*math.Abs(before)); loss, steps = l.measure(), steps+1 {
			if steps >= mostSteps {
				vec.AddScaled(l.b, -1, l.step)
				break
			}
			vec.Affine(l.step, 0.25, 0) // it went too far
			vec.AddScaled(l.b, -3, l.step)
		}
	}
	return l.start + l.b[0]
}

// polynomial writes that of some coefficients at a block's samples.
func (b *likelihoodBlock) polynomial(dst, coefficients []float64) {
	if len(coefficients) == 1 {
		clear(dst)
	} else {
		vec.Mul(vec.Rows{Data: dst}, vec.Scalars{Data: coefficients[1:], ColStride: 1}, b.terms, 1, b.count, len(coefficients)-1)
	}
	vec.Affine(dst, 1, coefficients[0])
}

// links returns those of the current fit at a block's samples.
func (l *likelihood) links(block *likelihoodBlock) []float64 {
	link := l.link[:block.count]
	if block.polynomial(link, l.b); l.model.Segments[0].Samples.Offset {
		vec.AddScaled(link, 1, block.offset[:block.count])
	} else {
		vec.Affine(link, 1, l.start)
	}
	if !(vec.Dot(link, link) < data.MostLink*data.MostLink) {
		for i, v := range link {
			link[i] = min(max(v, -data.MostLink), data.MostLink)
		}
	}
	return link
}

// deviations writes each sample's standard deviation and its Pearson residual, both times √weight. It returns the block's loss, up to a constant.
func (l *likelihood) deviations(block *likelihoodBlock, deviation, residual []float64) (loss float64) {
	n := block.count
	link, half, mean, y, weights := l.links(block), l.half[:n], l.work[:n], block.y[:n], block.weights[:n]
	if l.model.config.Family == data.Binomial {
		vec.Decay(half, link, 0.5)
		vec.Product(mean, half, half)
		vec.Affine(mean, 1, 1)
		vec.Reciprocal(mean)
		vec.Product(half, half, mean)
		vec.Difference(residual, y, mean)
		vec.Log(mean)
		loss = vec.Dot(weights, link) - vec.Dot(weights, mean)
	} else {
		vec.Decay(half, link, -0.5)
		vec.Product(mean, half, half)
		vec.Difference(residual, y, mean)
		loss = vec.Dot(weights, mean)
	}
	vec.Product(link, link, y)
	vec.Product(deviation, half, block.sqrtWeights[:n])
	vec.Reciprocal(half)
	vec.Product(half, half, block.sqrtWeights[:n])
	vec.Product(residual, residual, half)
	return loss - vec.Dot(weights, link)
}

// measure returns the penalised loss at b, and fills in its derivatives. The gradient points downhill.
func (l *likelihood) measure() (loss float64) {
	n, piece := len(l.b), l.gram.Piece
	for _, block := range l.blocks[:l.used] {
		row := func(i int) []float64 { return piece.Data[i*piece.Stride:][:block.count] }
		loss += l.deviations(block, row(0), row(n))
		for k := range l.units {
			vec.Product(row(1+k), row(0), block.terms.Data[k*scanChunk:][:block.count])
		}
		l.gram.Add(block.count)
	}
	clear(l.sums)
	l.gram.Drain(l.sums)
	scale, at := 1/l.total, 0
	loss *= scale
	for i, b := range l.b {
		for j := i; j < n; j, at = j+1, at+1 {
			l.hessian[j*n+i] = scale * l.sums[at]
		}
		l.hessian[i*n+i] += l.penalty[i]
		l.gradient[i], at = scale*l.sums[at]-l.penalty[i]*b, at+1
		loss += l.penalty[i] * b * b / 2
	}
	return loss
}

// fixesSlopes reports whether the samples decide every coefficient, and not the least penalty.
func (l *likelihood) fixesSlopes() bool {
	n := len(l.b)
	fixed := lsq.InvertPositive(l.factor, l.hessian, n, n)
	for k, unit := range l.units {
		fixed = fixed && l.factor[(k+1)*(n+1)]*unit*unit*leastSlopePenalty < 1e-2
	}
	return fixed
}

// spread returns the variance of the link at the query, and how many times the family's variance the targets have. That is 1 or more.
func (l *likelihood) spread() (variance, dispersion float64) {
	// A stronger prior says that the samples nearby add little to the map's prediction, and not that it is exact.
	l.penalty[0] = min(l.penalty[0], curvedPrior*l.squares)
	l.measure()
	clear(l.gradient)
	if l.gradient[0] = 1; !lsq.SolvePositive(l.step, l.factor, l.hessian, l.gradient, len(l.b)) {
		return math.NaN(), 1
	}
	piece := l.gram.Piece
	for _, block := range l.blocks[:l.used] {
		deviation, residual, influence := piece.Data[:block.count], piece.Data[piece.Stride:][:block.count], l.link[:block.count]
		l.deviations(block, deviation, residual)
		block.polynomial(influence, l.step)
		vec.Product(influence, influence, deviation)
		vec.Product(influence, influence, block.sqrtWeights[:block.count])
		variance, dispersion = variance+vec.Dot(influence, influence), dispersion+vec.Dot(residual, residual)
	}
	if left := 1 - float64(len(l.b))*l.squares; l.model.config.Family == data.Poisson && left > l.squares {
		dispersion = max(dispersion/l.total/left, 1)
	} else {
		dispersion = 1
	}
	// What the prior takes from the variance it adds as bias.
	return dispersion*variance/l.total/l.total + l.penalty[0]*l.squares*l.step[0]*l.step[0], dispersion
}

// answerByLikelihood gives each answer on the link's scale.
func (w *worker) answerByLikelihood(call *job, rows []int) {
	m, l, lastStep := &w.model, w.likelihood, exactStep
	if m.config.Clamp {
		lastStep = tunedStep
	}
	for _, i := range rows {
		if call.ctx.Err() != nil {
			return
		}
		query, fit := call.queries.Row(i), localFit{status: data.NoSupport}
		kern, found := w.scan.kernelAt(query)
		nearest := kern.nearest
		if found && (!kern.reuseSearch || m.Segments[0].Samples.Weighted) {
			nearest = w.scan.nearest(query, nil, true)
		}
		if found && kern.supports(nearest) && l.gather(query, kern, nearest, m.cutoffDecay(), leftOut{}) {
			fit = l.fit(lastStep)
		}
		if m.record(call.out, i, query, fit); call.want.Diagnostics {
			call.out.Distance[i] = w.scan.distanceFrom(query)
		}
		if fit.status != data.NoSupport && call.want.Diagnostics {
			call.out.EffectiveN[i] = 1 / l.squares
		}
		if fit.status != data.NoSupport && call.want.Interval > 0 {
			variance, dispersion := l.spread()
			call.out.StdError[i], call.out.Dispersion[i] = math.Sqrt(variance), dispersion
		}
	}
}

// fit answers for the samples that were gathered.
func (l *likelihood) fit(lastStep float64) localFit {
	const wildVariance, flatRidge = 25, 1e200
	c := &l.model.config
	fit := localFit{value: l.maximise(c.Ridge, lastStep), slopes: l.b[1:]}
	if c.Ridge == 0 && !c.Clamp && !l.fixesSlopes() {
		fit.status = data.RankDeficient
	}
	// If a few counts lie at one edge, nothing bounds the slope towards them, and a query beyond would get its exponential.
	if _, high := l.model.TargetRange(); c.Family == data.Poisson && c.Family.Mean(fit.value) > high {
		if variance, _ := l.spread(); !(variance < wildVariance) {
			clear(l.b)
			fit.value, fit.status = l.maximise(flatRidge, lastStep), data.RankDeficient
		}
	}
	return fit
}
