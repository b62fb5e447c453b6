package lwlr

import (
	"cmp"
	"context"
	"math"
	"strconv"

	"github.com/kernflow/kernflow/numerics/internal/data"
)

// maxHalvings halvings of the bandwidth span a factor of a million.
const maxHalvings = 20

// candidate is a kernel, degree and width, with their best ridge.
type candidate struct {
	kernel           Shape
	degree           Degree
	bandwidth, ridge float64
	// prior is for a family.
	prior     float64
	neighbors int
	// loss is the mean squaredError, with the cost of the ridge's shrinkage, or for a family, half the mean deviance.
	loss, squaredError float64
	// weighed is the mean number of samples that a query weighed.
	weighed float64
	// cost is that of a query, in nanoseconds. It is no less than what counts as free.
	cost float64
	// oneMap says that a single curved map answers, and not the mean of several.
	oneMap bool
}

// scaled multiplies the width by factor, and rounds it.
func (c candidate) scaled(factor float64, maxNeighbors int) candidate {
	if c.neighbors > 0 {
		c.neighbors = min(max(int(math.Round(float64(c.neighbors)*factor)), 2), maxNeighbors)
	}
	c.bandwidth = threeDigits(c.bandwidth * factor)
	return c
}

func threeDigits(x float64) float64 {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(x, 'g', 3, 64), 64)
	return rounded
}

// betterThan needs a gain beyond rounding, so that ties go to the width tried first, which is the wider.
func (c candidate) betterThan(other candidate) bool { return c.loss < other.loss*(1-1e-4) }

// search goes from the fastest kind of model to the slowest, and takes a later one only if it is clearly better.
// Exponential weights reach every sample, so they are for small tables only.
func (t *trial) search(ctx context.Context, small bool) candidate {
	best, kernel := candidate{loss: math.Inf(1)}, t.config.Kernel
	consider := func(c candidate) { best = best.unless(c) }
	degree := cmp.Or(t.config.Degree, Linear)
	if t.config.Family != "" { // a likelihood has no quick way to weigh every sample
		kernel = cmp.Or(kernel, Tricube)
	}
	// In many dimensions the samples' density varies too much for one bandwidth.
	if !kernel.compact() && (kernel != "" || !small || t.axes <= 2) {
		consider(t.searchBandwidths(ctx, candidate{kernel: cmp.Or(kernel, Gaussian), degree: degree}))
	}
	if kernel == "" || kernel.compact() || kernel == Sharp {
		consider(t.searchNeighbors(ctx, candidate{kernel: cmp.Or(kernel, Tricube), degree: degree}))
	}
	if kernel == "" && small {
		consider(t.searchNeighbors(ctx, candidate{kernel: Sharp, degree: degree}))
	}
	return t.withBestPrior(ctx, t.orQuadratic(ctx, best))
}

// unless returns a later kind of model if it is clearly better.
func (c candidate) unless(later candidate) candidate {
	if later.loss < 0.99*c.loss {
		return later
	}
	return c
}

func (t *trial) orQuadratic(ctx context.Context, best candidate) candidate {
	if t.config.Degree != "" || Quadratic.Terms(t.axes) > maxQuadraticTerms || math.IsInf(best.loss, 0) {
		return best
	}
	quadratic := best.scaled(math.Sqrt2, t.maxNeighbors)
	quadratic.degree = Quadratic
	return best.unless(t.descend(ctx, t.evaluate(ctx, quadratic), math.Sqrt2))
}

// searchBandwidths tries every halving before it refines, as the error can have several minima, such as for a trend with seasons.
func (t *trial) searchBandwidths(ctx context.Context, next candidate) candidate {
	next.bandwidth = threeDigits(4 * math.Sqrt(t.variance*float64(t.axes)))
	if near := t.config.Near; near > 0 {
		next.bandwidth = threeDigits(4 * math.Sqrt(meanSquare(t.deviations[:near])*float64(near)))
	}
	best := t.evaluate(ctx, next)
	for halvings := 1; halvings < maxHalvings; halvings++ {
		next = t.evaluate(ctx, next.scaled(0.5, 0))
		if next.betterThan(best) {
			best = next
		} else if next.weighed < 4 {
			break
		}
	}
	return t.refine(ctx, t.refine(ctx, best, math.Sqrt2), math.Sqrt(math.Sqrt2))
}

func (t *trial) searchNeighbors(ctx context.Context, next candidate) candidate {
	next.neighbors = t.maxNeighbors
	next = t.evaluate(ctx, next)
	best := next
	for next.neighbors >= 2*(next.degree.Terms(t.axes)+2) || next.kernel == Sharp && next.neighbors > 3 {
		next = t.evaluate(ctx, next.scaled(0.5, t.maxNeighbors))
		if next.betterThan(best) {
			best = next
		}
	}
	return t.refine(ctx, best, math.Sqrt2)
}

// searchLearned is a shorter search, for a metric's space. In a long table, it bounds the work of a query.
func (t *trial) searchLearned(ctx context.Context, small bool) candidate {
	const mostNeighbors = 512
	kernel := Tricube
	if t.config.Family != "" && t.axes > fewAxes {
		kernel, t.maxNeighbors = Epanechnikov, min(t.maxNeighbors, mostNeighbors)
	}
	if t.axes <= fewAxes && small || t.config.Kernel != "" && !t.config.Kernel.compact() {
		return t.search(ctx, small)
	} else if !small {
		// In many dimensions most neighbours lie near the edge, where a tricube all but ignores them.
		kernel, t.maxNeighbors = Epanechnikov, min(t.maxNeighbors, mostNeighbors)
	}
	best := t.nearestWidth(ctx, candidate{kernel: cmp.Or(t.config.Kernel, kernel), degree: cmp.Or(t.config.Degree, Linear)})
	if small && t.config.Kernel == "" && t.config.Family == "" {
		sharp := best.scaled(0.25, t.maxNeighbors)
		sharp.kernel = Sharp
		best = best.unless(t.descend(ctx, t.evaluate(ctx, sharp), 2))
	}
	if small {
		best = t.refine(ctx, best, math.Sqrt2)
	}
	return t.withBestPrior(ctx, t.orQuadratic(ctx, best))
}

// nearestWidth descends from a usual number of neighbours. It is for spaces in which the error has one minimum.
func (t *trial) nearestWidth(ctx context.Context, c candidate) candidate {
	return t.descend(ctx, t.withBestPrior(ctx, t.evaluate(ctx, t.usualWidth(c))), 2)
}

func (t *trial) usualWidth(c candidate) candidate {
	perTerm := 8
	if c.kernel == Epanechnikov {
		perTerm = 4
	}
	if t.config.Family == data.Binomial { // a yes or no says little
		perTerm *= 2
	}
	c.neighbors = min(perTerm*(t.axes+1), t.maxNeighbors)
	return c
}

// refine takes a step narrower or wider, if either is better.
func (t *trial) refine(ctx context.Context, best candidate, step float64) candidate {
	return t.walk(ctx, best, step, 1, 1)
}

// descend takes steps for as long as they help.
func (t *trial) descend(ctx context.Context, best candidate, step float64) candidate {
	return t.walk(ctx, best, step, maxHalvings, maxHalvings)
}

// walk takes up to so many steps narrower, or if the first does not help, wider.
func (t *trial) walk(ctx context.Context, start candidate, step float64, narrower, wider int) candidate {
	best := start
	for i, factor := range []float64{1 / step, step} {
		for steps := 0; steps < []int{narrower, wider}[i]; steps++ {
			next := t.evaluate(ctx, best.scaled(factor, t.maxNeighbors))
			if !(next.loss < 0.999*best.loss) {
				break
			}
			// A gain that cannot repay its cost leads to none that does.
			spent := next.cost > best.cost && next.loss > 0.995*best.loss
			if best = next; spent {
				break
			}
		}
		if best != start {
			break
		}
	}
	return best
}

// refineOnAll shrinks the coarse width by the asymptotic rate n^(−1/(d+4)), and descends from there on all samples.
func (t *tuner) refineOnAll(ctx context.Context, coarse *trial, best candidate, metric *Metric) (*trial, candidate) {
	n, dimensions := float64(t.samples.X.Rows), float64(cmp.Or(t.config.Near, coarse.axes))
	seen, most := min(n, coarseSamples), maxHeldOut
	if t.isLongCurve() {
		most *= 4
	}
	growth := n / seen
	factor, step := math.Pow(growth, -1/(dimensions+4)), math.Sqrt2
	share := min(1.0, best.weighed/seen*math.Pow(factor, dimensions)+1e-3)
	if best.neighbors > 0 {
		factor, step = growth*math.Pow(factor, dimensions), 2
	}
	if t.config.Robust > 0 { // the outliers are known only among the coarse samples
		return coarse, best.scaled(factor, t.samples.X.Rows-1)
	}
	all := t.newTrial(ctx, under(metric, t.splits(t.samples, t.heldOutCount(int(n*share), coarse.axes, most))))
	// Each widening can multiply the cost, so few are tried.
	return all, all.walk(ctx, all.evaluate(ctx, best.scaled(factor, all.maxNeighbors)), step, maxHalvings, 2)
}
