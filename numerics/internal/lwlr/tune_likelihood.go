package lwlr

import (
	"context"
	"math"
	"slices"

	"github.com/kernflow/kernflow/internal/compute/vec"
	"github.com/kernflow/kernflow/numerics/internal/data"
)

const (
	// The prior lets the intercept move by about 3. About a learned additive prediction, a search starts from one that allows 1/2.
	plainPrior, curvedPrior = 0.1, 4
	// tunedTolerance lets a tuned fit in few features interpolate. Its widths are far less sure than that.
	tunedTolerance = 5e-3
)

// interpolates reports whether a family's tuned fit will. A model that learns as it goes is replaced before a surface could repay its fits.
func (t *tuner) interpolates(metric *Metric) bool {
	return t.config.Family != "" && t.samples.X.Cols <= MaxInterpolated && !t.config.Exact && !t.Forward && !metric.Curved()
}

// likelihoodRidges lists those to try, from the largest. Each takes a fit of its own, so after a first search only those near its choice are.
func (t *trial) likelihoodRidges(c candidate) []float64 {
	if t.KeepRidge || c.degree == Constant {
		return []float64{t.config.Ridge}
	}
	ridges, family := []float64{1, 0.2, 0.04, 8e-3, 1.6e-3, 3e-4, 3e-5, 1e-6}, t.config.Family
	for i := range ridges {
		ridges[i] = threeDigits(ridges[i] * t.variance * family.Variance(t.parts[0].model.usualLink()))
	}
	if at := slices.Index(ridges, c.ridge); at >= 0 {
		return ridges[max(at-1, 0):min(at+3, len(ridges))]
	}
	return ridges
}

// addLikely adds a member's share of the answer for test sample i.
func (e *estimates) addLikely(w *worker, member, i int, share float64, query []float64, copies leftOut, ridges []float64) {
	m, l := &w.model, w.likelihood
	found := copies.count < m.Count
	if found {
		kern, nearest := w.scan.kernelWithout(query, copies.count)
		found = kern.supports(nearest) && l.gather(query, kern, nearest, trialDecay, copies)
	}
	if !found {
		if !m.Segments[0].Samples.Offset {
			vec.Affine(e.values.Row(i), 1, share*m.usualLink())
		}
		return
	}
	e.weighed[i] += share * float64(l.summed)
	for r, ridge := range ridges {
		e.values.Row(i)[r] += share * l.maximise(ridge, 10*tunedStep)
	}
	for term := 0; e.slopes != nil && term < len(m.design.features); term++ {
		e.slopes[member].Row(i)[m.design.features[term]] = l.b[1+term]
	}
}

// evaluateLikelihood is evaluateRidges for a family.
func (t *trial) evaluateLikelihood(ctx context.Context, c candidate) candidate {
	// So few outcomes would win only where the prior leaves them no say, and would give no interval.
	const fewest = 16
	if t.config.Family == data.Binomial && c.neighbors > 0 && c.neighbors < min(fewest, t.maxNeighbors) {
		c.loss = math.Inf(1)
		return c
	}
	if c.prior == 0 && t.parts[0].metric.Curved() {
		c.prior = curvedPrior
	} else if c.prior == 0 {
		c.prior = plainPrior
	}
	ridges, family, totalWeight := t.likelihoodRidges(c), t.config.Family, 1e-300
	losses, squares := make([]float64, len(ridges)), make([]float64, len(ridges))
	c.weighed = 0
	for _, p := range t.parts {
		e, most := p.estimate(ctx, c, ridges, false), p.model.mostLink()
		for i, y := range p.test.Y {
			for r, link := range e.values.Row(i) {
				miss := y - family.Mean(min(link, most))
				losses[r], squares[r] = losses[r]+p.test.Weight(i)*family.Loss(y, min(link, most)), squares[r]+p.test.Weight(i)*miss*miss
			}
			totalWeight, c.weighed = totalWeight+p.test.Weight(i), c.weighed+e.weighed[i]/float64(t.rows)
		}
	}
	c.loss = math.Inf(1)
	for r, ridge := range ridges {
		next := c
		if next.ridge, next.loss, next.squaredError = ridge, (1-t.averaging)*losses[r]/totalWeight, (1-t.averaging)*squares[r]/totalWeight; next.betterThan(c) {
			c = next
		}
	}
	return c
}

// withBestPrior strengthens or weakens a family's prior about a curved map's prediction, for as long as that helps.
func (t *trial) withBestPrior(ctx context.Context, best candidate) candidate {
	const mostChanges = 4
	start := best
	for _, factor := range []float64{5, 0.2} {
		for changes := 0; t.config.Family != "" && t.parts[0].metric.Curved() && changes < mostChanges; changes++ {
			next := best
			next.prior = threeDigits(factor * best.prior)
			if next = t.evaluate(ctx, next); !(next.loss < 0.9995*best.loss) {
				break
			}
			best = next
		}
		if best != start {
			break
		}
	}
	return best
}

// usualLoss is that of the mean target, on the trial's rows.
func (t *trial) usualLoss() float64 {
	sum, totalWeight := 0.0, 1e-300
	for _, p := range t.parts {
		for i, y := range p.test.Y {
			sum, totalWeight = sum+p.test.Weight(i)*t.config.Family.Loss(y, p.model.usualLink()), totalWeight+p.test.Weight(i)
		}
	}
	return sum / totalWeight
}
