package numerics

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"strconv"

	"github.com/kernflow/kernflow/internal/vec"
)

// Validation says which samples a held-out one is predicted from.
type Validation string

const (
	// LeaveOneOut uses all the others. It is the default.
	LeaveOneOut Validation = "loo"
	// Forward predicts later blocks of samples from earlier ones.
	Forward Validation = "time"
)

// TuneConfig holds the settings of TuneLWLR.
type TuneConfig struct {
	Validation Validation
	// KeepRidge leaves the ridge as it is given, and chooses only the width.
	KeepRidge bool
}

// Tuning is the outcome of TuneLWLR.
type Tuning struct {
	// Config is ready for FitLWLR.
	Config LWLRConfig
	// RMSE is the choice's error on Rows held-out samples, and OLSRMSE is that of least squares on the same.
	RMSE, OLSRMSE float64
	Rows          int
	// Serial says that neighbouring samples' residuals are strongly correlated. RMSE by LeaveOneOut then flatters a forecast.
	Serial bool
}

const (
	// The whole range of widths is searched on at most ladderSamples. With more, the search goes on from there on all.
	ladderSamples = 8000
	// maxRungs halvings of the bandwidth span a factor of a million.
	maxRungs = 20
)

// TuneLWLR chooses a bandwidth or a number of neighbours, and a ridge, for a config that has no
// width. A compact kernel gets neighbours, another a bandwidth, and with no kernel both are tried.
func TuneLWLR(ctx context.Context, samples Samples, config LWLRConfig, how TuneConfig) (*Tuning, error) {
	if config.Bandwidth != 0 || config.Neighbors != 0 || config.Span != 0 {
		return nil, errors.New("tuning chooses the width; leave out the bandwidth, neighbors and span")
	}
	if how.Validation = cmp.Or(how.Validation, LeaveOneOut); how.Validation != LeaveOneOut && how.Validation != Forward {
		return nil, fmt.Errorf("unknown validation %q; use loo or time", how.Validation)
	}
	t, err := newTuner(samples, config, how)
	if err != nil {
		return nil, err
	}
	thin := t.newTrial(ladderSamples, 1)
	best := candidate{loss: math.Inf(1)}
	if !config.Kernel.compact() {
		best = thin.searchBandwidths(ctx, cmp.Or(config.Kernel, WeightGaussian))
	}
	if config.Kernel == "" || config.Kernel.compact() {
		// A bandwidth is quicker to serve, and knows where there are no samples, so neighbours must clearly win.
		if other := thin.searchNeighbors(ctx, cmp.Or(config.Kernel, WeightTricube)); other.loss < 0.98*best.loss {
			best = other
		}
	}
	final := thin
	if thin.samples < t.samples.X.Rows {
		final, best = t.carryOver(ctx, thin, best)
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	} else if math.IsInf(best.loss, 0) {
		return nil, errors.New("the errors overflow at every width; express the target in larger units")
	}
	config.Kernel, config.Bandwidth, config.Neighbors, config.Ridge = best.kernel, best.bandwidth, best.neighbors, best.ridge
	tuning := &Tuning{Config: config, RMSE: math.Sqrt(best.loss), Rows: len(final.held)}
	if tuning.OLSRMSE, tuning.Serial, err = final.baseline(ctx); err != nil {
		return nil, err
	}
	return tuning, nil
}

// candidate is a width with its best ridge, and their mean squared error.
type candidate struct {
	kernel           Weighting
	bandwidth, ridge float64
	neighbors        int
	loss             float64
	// reached is the mean number of samples that a query weighed.
	reached float64
}

// times returns the candidate with another width, in round figures.
func (c candidate) times(factor float64, mostNeighbors int) candidate {
	if c.neighbors > 0 {
		c.neighbors = min(max(int(math.Round(float64(c.neighbors)*factor)), 2), mostNeighbors)
	}
	c.bandwidth = threeDigits(c.bandwidth * factor)
	return c
}

func threeDigits(x float64) float64 {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(x, 'g', 3, 64), 64)
	return rounded
}

// beats needs a gain beyond rounding, so that of equals the first, and wider, stays.
func (c candidate) beats(other candidate) bool { return c.loss < other.loss*(1-1e-4) }

// The error can have several dips, as for a trend with seasons, so the searches try every rung before they refine.
func (t *trial) searchBandwidths(ctx context.Context, kernel Weighting) candidate {
	next := candidate{kernel: kernel, bandwidth: 4 * math.Sqrt(t.variance*float64(t.by.features()))}.times(1, 0)
	best := t.judge(ctx, next)
	for rung := 1; rung < maxRungs; rung++ {
		if next = t.judge(ctx, next.times(0.5, 0)); next.beats(best) {
			best = next
		} else if next.reached < 3 {
			break
		}
	}
	return t.refine(ctx, t.refine(ctx, best, math.Sqrt2), math.Sqrt(math.Sqrt2))
}

func (t *trial) searchNeighbors(ctx context.Context, kernel Weighting) candidate {
	next := t.judge(ctx, candidate{kernel: kernel, neighbors: t.mostNeighbors})
	best := next
	for next.neighbors >= 2*(t.terms+2) {
		if next = t.judge(ctx, next.times(0.5, t.mostNeighbors)); next.beats(best) {
			best = next
		}
	}
	return t.refine(ctx, best, math.Sqrt2)
}

// refine takes a step narrower or wider, if either is better.
func (t *trial) refine(ctx context.Context, best candidate, step float64) candidate {
	for _, factor := range []float64{1 / step, step} {
		if next := t.judge(ctx, best.times(factor, t.mostNeighbors)); next.beats(best) {
			return next
		}
	}
	return best
}

// carryOver starts from the width that theory gives for more samples, and walks downhill.
func (t *tuner) carryOver(ctx context.Context, thin *trial, best candidate) (*trial, candidate) {
	n, dimensions := t.samples.X.Rows, float64(t.by.features())
	growth := float64(n) / float64(thin.samples)
	factor, step := math.Pow(growth, -1/(dimensions+4)), math.Sqrt2
	share := min(1.0, best.reached/float64(thin.samples)*math.Pow(factor, dimensions)+1e-3)
	if best.neighbors > 0 {
		factor, step = growth*math.Pow(factor, dimensions), 2
	}
	all := t.newTrial(n, share)
	best = all.judge(ctx, best.times(factor, all.mostNeighbors))
	for _, factor := range []float64{1 / step, step} {
		start := best
		// Each widening can multiply the cost, so few are tried.
		for steps := 0; steps < 2 || factor < 1 && steps < maxRungs; steps++ {
			next := all.judge(ctx, best.times(factor, all.mostNeighbors))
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
	how     TuneConfig
	config  LWLRConfig
	samples Samples
	by      scaling
	terms   int
	// variance is the mean of the scaled features'.
	variance float64
	ridges   []float64
}

func newTuner(samples Samples, config LWLRConfig, how TuneConfig) (*tuner, error) {
	config.Bandwidth = 1
	config, err := config.resolved(samples.X.Cols)
	if err = cmp.Or(err, samples.check(2)); err != nil {
		return nil, err
	}
	var moments runningMoments
	moments.add(samples.X)
	t := &tuner{how: how, config: config, samples: samples, terms: config.Degree.terms(samples.X.Cols), ridges: []float64{config.Ridge}}
	if t.by, err = moments.scaling(config.Scale); err != nil {
		return nil, err
	}
	if how.Validation == LeaveOneOut {
		t.samples = samples.newest(config.Window)
	}
	switch least := map[Validation]int{LeaveOneOut: 3, Forward: 2 * forwardBlocks}[how.Validation]; {
	case t.samples.X.Rows < least:
		return nil, fmt.Errorf("choosing a width takes at least %d samples, and there are %d; give one", least, t.samples.X.Rows)
	case t.terms > maxMomentTerms:
		return nil, fmt.Errorf("a width can be chosen for up to %d terms, and this fit has %d; give one", maxMomentTerms, t.terms)
	}
	for j, squares := range moments.squares {
		t.variance += squares / float64(moments.count-1) / (t.by.spread[j] * t.by.spread[j]) / float64(len(moments.squares))
	}
	t.variance = min(max(cmp.Or(t.variance, 1), 1e-180), 1e180)
	if !how.KeepRidge && config.Degree != Constant {
		t.ridges = []float64{10, 1, 0.3, 0.1, 0.03, 1e-2, 1e-3, 1e-4, 1e-5, 1e-6, 0}
		vec.Affine(t.ridges, threeDigits(t.variance), 0)
	}
	return t, nil
}
