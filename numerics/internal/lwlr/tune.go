package lwlr

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"

	"gonum.org/v1/gonum/stat"

	"github.com/kernflow/kernflow/internal/parallel"
	"github.com/kernflow/kernflow/internal/vec"
	"github.com/kernflow/kernflow/numerics/internal/data"
	"github.com/kernflow/kernflow/numerics/internal/lsq"
	"github.com/kernflow/kernflow/numerics/internal/store"
)

// TuneConfig holds the settings of Tune. Forward predicts later samples from earlier ones, in place of leaving one out.
type TuneConfig struct{ Forward, KeepRidge bool }

// Tuning mirrors numerics.Tuning.
type Tuning struct {
	Config        Config
	RMSE, OLSRMSE float64
	Rows          int
	Serial        bool
}

const (
	// The whole range of widths is searched on at most coarseSamples, and the best is then refined on all.
	coarseSamples = 8000
	// maxHalvings halvings of the bandwidth span a factor of a million.
	maxHalvings = 20
)

// Tune chooses a width and a ridge. A compact kernel gets neighbours, another a bandwidth, and an empty Kernel tries both.
func Tune(ctx context.Context, samples data.Samples, config Config, options TuneConfig) (*Tuning, error) {
	t, err := newTuner(samples, config, options)
	if err != nil {
		return nil, err
	}
	coarse := t.newTrial(coarseSamples, 1)
	best := candidate{loss: math.Inf(1)}
	if !config.Kernel.compact() {
		best = coarse.searchBandwidths(ctx, cmp.Or(config.Kernel, Gaussian))
	}
	if config.Kernel == "" || config.Kernel.compact() {
		// A bandwidth is faster to serve and detects queries without support, so neighbours must be clearly better.
		if other := coarse.searchNeighbors(ctx, cmp.Or(config.Kernel, Tricube)); other.loss < 0.98*best.loss {
			best = other
		}
	}
	final := coarse
	if coarse.used.X.Rows < t.samples.X.Rows {
		final, best = t.refineOnAll(ctx, coarse, best)
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	} else if math.IsInf(best.loss, 0) {
		return nil, errors.New("the errors overflow at every width; express the target in larger units")
	}
	config.Kernel, config.Bandwidth, config.Neighbors, config.Ridge = best.kernel, best.bandwidth, best.neighbors, best.ridge
	tuning := &Tuning{Config: config, RMSE: math.Sqrt(best.loss), Rows: len(final.heldOut)}
	tuning.OLSRMSE, tuning.Serial, err = final.baseline(ctx)
	return tuning, err
}

// candidate is a width with its best ridge, and their mean squared error.
type candidate struct {
	kernel           Shape
	bandwidth, ridge float64
	neighbors        int
	loss             float64
	// weighed is the mean number of samples that a query weighed.
	weighed float64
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

// searchBandwidths tries every halving before it refines, as the error can have several minima, such as for a trend with seasons.
func (t *trial) searchBandwidths(ctx context.Context, kernel Shape) candidate {
	next := candidate{kernel: kernel, bandwidth: 4 * math.Sqrt(t.variance*float64(t.scaling.Features()))}.scaled(1, 0)
	best := t.evaluate(ctx, next)
	for halvings := 1; halvings < maxHalvings; halvings++ {
		next = t.evaluate(ctx, next.scaled(0.5, 0))
		if next.betterThan(best) {
			best = next
		} else if next.weighed < 3 {
			break
		}
	}
	return t.refine(ctx, t.refine(ctx, best, math.Sqrt2), math.Sqrt(math.Sqrt2))
}

func (t *trial) searchNeighbors(ctx context.Context, kernel Shape) candidate {
	next := t.evaluate(ctx, candidate{kernel: kernel, neighbors: t.maxNeighbors})
	best := next
	for next.neighbors >= 2*(t.terms+2) {
		next = t.evaluate(ctx, next.scaled(0.5, t.maxNeighbors))
		if next.betterThan(best) {
			best = next
		}
	}
	return t.refine(ctx, best, math.Sqrt2)
}

// refine takes a step narrower or wider, if either is better.
func (t *trial) refine(ctx context.Context, best candidate, step float64) candidate {
	for _, factor := range []float64{1 / step, step} {
		if next := t.evaluate(ctx, best.scaled(factor, t.maxNeighbors)); next.betterThan(best) {
			return next
		}
	}
	return best
}

// refineOnAll shrinks the coarse width by the asymptotic rate n^(−1/(d+4)), and descends from there on all samples.
func (t *tuner) refineOnAll(ctx context.Context, coarse *trial, best candidate) (*trial, candidate) {
	n, dimensions := t.samples.X.Rows, float64(t.scaling.Features())
	growth := float64(n) / float64(coarse.used.X.Rows)
	factor, step := math.Pow(growth, -1/(dimensions+4)), math.Sqrt2
	share := min(1.0, best.weighed/float64(coarse.used.X.Rows)*math.Pow(factor, dimensions)+1e-3)
	if best.neighbors > 0 {
		factor, step = growth*math.Pow(factor, dimensions), 2
	}
	all := t.newTrial(n, share)
	best = all.evaluate(ctx, best.scaled(factor, all.maxNeighbors))
	for _, factor := range []float64{1 / step, step} {
		start := best
		// Each widening can multiply the cost, so few are tried.
		for steps := 0; steps < 2 || factor < 1 && steps < maxHalvings; steps++ {
			next := all.evaluate(ctx, best.scaled(factor, all.maxNeighbors))
			if next.loss >= best.loss*0.999 {
				break
			}
			best = next
		}
		if best != start {
			break
		}
	}
	return all, best
}

// tuner holds what all trials share.
type tuner struct {
	forward bool
	config  Config
	samples data.Samples
	scaling data.Scaling
	terms   int
	// variance is the scaled features' mean variance.
	variance float64
	ridges   []float64
}

func newTuner(samples data.Samples, config Config, options TuneConfig) (*tuner, error) {
	if err := samples.Check(2); err != nil {
		return nil, err
	}
	moments := data.StatsOf(samples.X)
	scaling, err := moments.Scaling(config.Scale)
	least := 2 * forwardBlocks
	if !options.Forward {
		samples, least = samples.Newest(config.Window), 3
	}
	t := &tuner{forward: options.Forward, config: config, samples: samples, scaling: scaling, terms: config.Degree.Terms(samples.X.Cols), ridges: []float64{config.Ridge}}
	switch {
	case err != nil:
		return nil, err
	case samples.X.Rows < least:
		return nil, fmt.Errorf("choosing a width takes at least %d samples, and there are %d; give one", least, samples.X.Rows)
	case t.terms > maxMomentTerms:
		return nil, fmt.Errorf("a width can be chosen for up to %d terms, and this fit has %d; give one", maxMomentTerms, t.terms)
	}
	for j, squares := range moments.Squares {
		t.variance += squares / float64(moments.Count-1) / (t.scaling.Divisor[j] * t.scaling.Divisor[j]) / float64(len(moments.Squares))
	}
	t.variance = min(max(cmp.Or(t.variance, 1), 1e-180), 1e180)
	if !options.KeepRidge && config.Degree != Constant {
		t.ridges = []float64{10, 1, 0.3, 0.1, 0.03, 1e-2, 1e-3, 1e-4, 1e-5, 1e-6, 0}
		vec.Affine(t.ridges, threeDigits(t.variance), 0)
	}
	return t, nil
}

const (
	// Forward validation predicts each of these blocks but the first.
	forwardBlocks = 5
	// A trial holds out as many samples as fit in trialNanoseconds for one width, within these bounds.
	minHeldOut, maxHeldOut, trialNanoseconds = 200, 2000, 1.5e8
	// trialDecay is enough to rank widths, which needs far fewer digits than an answer has.
	trialDecay = 18
)

// trial is a fixed set of held-out samples, on which widths are compared.
type trial struct {
	*tuner
	used         data.Samples
	maxNeighbors int
	folds        []fold
	heldOut      []heldOutSample
}

// fold is a model of some of the samples, without a width.
type fold struct {
	model    *Model
	from, to int
}

type heldOutSample struct {
	row, fold int
	// position is where the fold's index has this sample, or -1 if the fold does not hold it.
	position int
}

// newTrial uses up to limit samples, of which a query will weigh about the given share.
func (t *tuner) newTrial(limit int, share float64) *trial {
	rng := rand.New(rand.NewPCG(1, 1))
	all, n := t.samples.X.Rows, min(limit, t.samples.X.Rows)
	r := &trial{tuner: t, used: t.samples, maxNeighbors: n - 1}
	if n < all {
		r.used = t.samples.Pick(data.RandomRows(rng, all, n))
	}
	columns := store.ScaledColumns(r.used, t.scaling)
	newFold := func(from, to int) {
		m := &Model{config: t.config, scaling: t.scaling, plan: plan{indexed: true, validFor: math.MaxInt}}
		m.config.Window, m.config.Exact = math.MaxInt32, false // with a window, the index keeps each sample's number
		r.folds = append(r.folds, fold{m.withSamples(columns.Slice(from, to)), from, to})
	}
	perQuery := float64(n) * share * float64(t.scaling.Features()+lsq.MomentCount(t.terms)+16) / 12
	count := int(min(max(trialNanoseconds/perQuery, minHeldOut), maxHeldOut))
	if !t.forward {
		newFold(0, n)
		for _, position := range data.RandomRows(rng, n, count) {
			r.heldOut = append(r.heldOut, heldOutSample{row: r.folds[0].model.Segments[0].ArrivalOf(position), position: position})
		}
		return r
	}
	start := func(block int) int { return (block*n + forwardBlocks - 1) / forwardBlocks }
	for block := 1; block < forwardBlocks; block++ {
		from := 0
		if window := t.config.Window; window > 0 {
			from = max(start(block)-max(window*n/all, 2), 0)
		}
		newFold(from, start(block))
		r.maxNeighbors = start(block) - from
	}
	for _, i := range data.RandomRows(rng, n-start(1), count) {
		r.heldOut = append(r.heldOut, heldOutSample{row: start(1) + i, fold: (start(1)+i)*forwardBlocks/n - 1, position: -1})
	}
	return r
}

// evaluate fills in a candidate's best ridge and its loss.
func (t *trial) evaluate(ctx context.Context, c candidate) candidate {
	losses, weighed := data.NewMatrix(len(t.heldOut), len(t.ridges)), make([]float64, len(t.heldOut))
	var workers sync.Pool
	_ = parallel.For(ctx, len(t.heldOut), 32, func(from, to int) { // the caller checks ctx
		query := make([]float64, t.scaling.Features())
		w, _ := workers.Get().(*worker)
		for i, held := range t.heldOut[from:to] {
			m := *t.folds[held.fold].model
			m.config.Kernel, m.config.Bandwidth, m.config.Neighbors = c.kernel, c.bandwidth, min(c.neighbors, m.Count)
			if w == nil || w.model.workers != m.workers {
				w = newWorker(&m)
			}
			w.model, w.scan.excluded = m, held.position
			t.scaling.Apply(query, t.used.X.Row(held.row))
			weighed[from+i] = w.tryRidges(losses.Row(from+i), query, t.ridges)
			for k, value := range losses.Row(from + i) {
				diff := value - t.used.Y[held.row]
				losses.Row(from + i)[k] = t.used.Weight(held.row) * diff * diff
			}
		}
		workers.Put(w)
	})
	c.loss, c.weighed = math.Inf(1), data.Mean(weighed)
	byRidge := losses.Transposed()
	for k := range t.ridges {
		if next := (candidate{loss: data.Mean(byRidge.Row(k)) / t.meanWeight()}); next.betterThan(c) {
			c.loss, c.ridge = next.loss, threeDigits(t.ridges[k])
		}
	}
	if len(t.ridges) == 1 {
		c.ridge = t.ridges[0]
	}
	return c
}

func (t *trial) meanWeight() (mean float64) {
	for _, held := range t.heldOut {
		mean += t.used.Weight(held.row) / float64(len(t.heldOut))
	}
	return max(mean, 1e-300)
}

// tryRidges writes the prediction under each ridge, and returns how many samples it weighed. Without support it predicts the mean.
func (w *worker) tryRidges(values, query, ridges []float64) (weighed float64) {
	kern, found := w.scan.kernelAt(query)
	nearest := w.scan.nearest(query, w.anchor, true)
	for k := range values {
		values[k] = w.model.TargetMean
	}
	if !found || !kern.supports(nearest) {
		return 0
	}
	w.moments.estimate(values, w.perQuery.sum(query, kern, nearest, trialDecay), ridges)
	return float64(w.perQuery.summed)
}

// baseline returns the error of least squares on the same held-out samples, and whether its residuals are serially correlated.
func (t *trial) baseline(ctx context.Context) (rmse float64, serial bool, err error) {
	planes := make([]*lsq.Plane, len(t.folds))
	for i, f := range t.folds {
		samples := t.used.Slice(f.from, f.to)
		scaling, err := samples.FitScaling(t.config.Scale)
		if err == nil {
			planes[i], err = lsq.Fit(ctx, samples, scaling.Divisor)
		}
		if err != nil {
			return 0, false, err
		}
	}
	scratch := make([]float64, t.scaling.Features()+1)
	for _, held := range t.heldOut {
		plane, row := planes[held.fold], t.used.X.Row(held.row)
		diff := t.used.Y[held.row] - plane.ValueAt(row)
		if held.position >= 0 { // the leave-one-out residual is the plain one over 1 − leverage
			diff /= max(1-plane.Leverage(row, scratch)*t.used.Weight(held.row)/plane.TotalWeight(), 1e-8)
		}
		rmse += t.used.Weight(held.row) * diff * diff
	}
	residuals, plane := slices.Clone(t.used.Y), planes[len(planes)-1]
	for i := range residuals {
		residuals[i] -= plane.ValueAt(t.used.X.Row(i))
	}
	// A curve over one sorted feature leaves correlated residuals without being a time series.
	smoothing := t.used.X.Cols == 1 && (slices.IsSorted(t.used.X.Data) || slices.IsSortedFunc(t.used.X.Data, func(a, b float64) int { return cmp.Compare(b, a) }))
	serial = !smoothing && len(residuals) >= 30 && stat.Correlation(residuals[1:], residuals[:len(residuals)-1], nil) > 0.5
	return math.Sqrt(rmse / float64(len(t.heldOut)) / t.meanWeight()), serial, nil
}
