package lwlr

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/kernflow/kernflow/numerics/internal/data"
	"github.com/kernflow/kernflow/numerics/internal/lsq"
)

// TuneConfig says how to search; see numerics.TuneConfig. Forward predicts later samples from earlier ones, in place of leaving one out.
type TuneConfig struct{ Forward, KeepRidge, LearnMetric, Slopes bool }

// Tuning has the chosen settings and their held-out error; see numerics.Tuning.
type Tuning struct {
	Config        Config
	RMSE, OLSRMSE float64
	Rows          int
	Serial        bool
}

const (
	// The whole range of widths is searched on at most coarseSamples, and the best is then refined on all.
	coarseSamples = 8000
	// A trial holds out as many samples as fit in trialNanoseconds for one width, within these bounds.
	minHeldOut, maxHeldOut, trialNanoseconds = 200, 1000, 1.5e8
	// maxQuadraticTerms keeps the search for degree 2 cheap.
	maxQuadraticTerms = 30
)

// tuner holds what all trials share.
type tuner struct {
	TuneConfig
	config  Config
	samples data.Samples
	scaling data.Scaling
	// deviations are those of the scaled features, and variance is the mean of their squares.
	deviations []float64
	variance   float64
	copies     copyRule
}

func newTuner(samples data.Samples, config Config, options TuneConfig) (*tuner, error) {
	if err := samples.Check(2); err != nil {
		return nil, err
	}
	moments := data.StatsOf(samples.X)
	scaling, err := moments.Scaling(config.Scale)
	least := 2 * blocks
	if !options.Forward {
		samples, least = samples.Newest(config.Window), 3
	}
	if err != nil {
		return nil, err
	} else if samples.X.Rows < least {
		return nil, fmt.Errorf("choosing a width takes at least %d samples, and there are %d; give one", least, samples.X.Rows)
	}
	t := &tuner{TuneConfig: options, config: config, samples: samples, scaling: scaling}
	for j, squares := range moments.Squares {
		if moments.Constant(j) {
			squares = 0
		}
		t.deviations = append(t.deviations, math.Sqrt(squares/float64(moments.Count-1))/scaling.Divisor[j])
	}
	t.variance = meanSquare(t.deviations[config.Near:])
	return t, nil
}

func meanSquare(x []float64) float64 {
	return min(max(cmp.Or(floats.Dot(x, x)/float64(len(x)), 1), 1e-180), 1e180)
}

// Tune chooses a width and a ridge, and a kernel and a degree if the config has none. docs/tuning.md has the method.
func Tune(ctx context.Context, samples data.Samples, config Config, options TuneConfig) (*Tuning, error) {
	t, err := newTuner(samples, config, options)
	if err != nil {
		return nil, err
	}
	used, features := someOf(t.samples, coarseSamples), samples.X.Cols-config.Near
	t.copies = t.findCopyRule(used)
	tooWide := cmp.Or(config.Degree, Linear).Terms(features) > maxMomentTerms
	if tooWide && config.Near > 0 {
		return nil, fmt.Errorf("a width can be chosen for up to %d terms, and this fit has more; give one", maxMomentTerms)
	}
	project := tooWide || t.LearnMetric && features > maxDirectFeatures
	if config.Robust > 0 {
		used = t.withoutOutliers(ctx, used, project)
	}
	var r recipe
	if project || t.LearnMetric && features > 1 {
		r = t.newRecipe(ctx, used, project)
		config.Metric = t.learnMetric(ctx, used, &r, slopeRows)
		features = config.Metric.Axes()
	}
	final := t.newTrial(ctx, t.splits(used, heldOutCount(used.X.Rows, features)), always(config.Metric))
	best := final.search(ctx, used.X.Rows == t.samples.X.Rows)
	if used.X.Rows < t.samples.X.Rows {
		final, best = t.refineOnAll(ctx, final, best, config.Metric)
	} else if config.Metric != nil && !math.IsInf(best.loss, 0) {
		final, best.squaredError = t.withoutOptimism(ctx, used, final, best, &config, &r)
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	} else if math.IsInf(best.loss, 0) {
		return nil, errors.New("the errors overflow at every width; express the target in larger units")
	}
	config.Kernel, config.Degree, config.Bandwidth, config.Neighbors, config.Ridge = best.kernel, best.degree, best.bandwidth, best.neighbors, best.ridge
	config.Clamp = true
	tuning := &Tuning{Config: config, RMSE: math.Sqrt(best.squaredError), Rows: final.rows}
	tuning.OLSRMSE, tuning.Serial, err = final.baseline(ctx)
	return tuning, err
}

// withoutOptimism corrects the error of a trial whose metric has seen the held-out targets. It compares that metric, fold by
// fold, with metrics that have not. The folds' own error would be too high, as they have fewer samples.
func (t *tuner) withoutOptimism(ctx context.Context, samples data.Samples, final *trial, best candidate, config *Config, r *recipe) (*trial, float64) {
	folds := t.folds(samples, final.rows)
	if folds == nil {
		return final, best.squaredError
	}
	errorOf := func(trial *trial) float64 { return trial.evaluateRidges(ctx, best, []float64{best.ridge}).squaredError }
	unseen := t.newTrial(ctx, folds, func(train data.Samples) *Metric { return t.learnMetric(ctx, train, r, slopeRows/4) })
	squaredError := errorOf(unseen)
	if optimism := squaredError / errorOf(t.newTrial(ctx, folds, always(config.Metric))); optimism < math.MaxFloat64 {
		squaredError = optimism * best.squaredError
		if r.components > 0 { // otherwise the smoothing bias in the residuals makes up for it
			config.Widening = math.Sqrt(max(optimism, 1)) - 1
		}
	}
	return unseen, squaredError
}

// heldOutCount takes how many samples a query will weigh.
func heldOutCount(weighed, features int) int {
	perQuery := float64(weighed) * float64(features+lsq.MomentCount(features)+16) / 12
	return int(min(max(trialNanoseconds/perQuery, minHeldOut), maxHeldOut))
}

// withoutOutliers gives the weight 0 to the samples that a robust fit would drop, as their errors would choose the width.
// The first round may smooth far too much, but still finds the worst of them.
func (t *tuner) withoutOutliers(ctx context.Context, samples data.Samples, project bool) data.Samples {
	const rounds = 3
	plain, scale := *t, newResidualScale(samples)
	plain.Forward, plain.LearnMetric = false, false
	for range rounds {
		var metric *Metric
		if project {
			r := plain.newRecipe(ctx, samples, project)
			metric = plain.learnMetric(ctx, samples, &r, 0)
		}
		c := plain.newTrial(ctx, plain.splits(samples, slopeRows), always(metric)).searchNeighbors(ctx, firstGuess)
		fitted := plain.newTrial(ctx, []split{{samples, samples, true}}, always(metric)).parts[0].estimate(ctx, c, []float64{c.ridge}, false)
		if weights := scale.weigh(fitted.values.Data, func(u float64) float64 { return 1 - math.Floor(u) }); weights != nil && ctx.Err() == nil {
			samples.Weights = weights
		}
	}
	return samples
}

// ridges lists those to try, from the largest, which wins a tie.
func (t *tuner) ridges(degree Degree) []float64 {
	if t.KeepRidge || degree == Constant {
		return []float64{t.config.Ridge}
	}
	ridges := []float64{10, 1, 0.3, 0.1, 0.03, 1e-2, 3e-3, 1e-3, 1e-4, 1e-5, 1e-6, 0}
	for i := range ridges {
		ridges[i] = threeDigits(ridges[i] * t.variance)
	}
	return ridges
}

// shrinkageCost multiplies the error of a ridge that takes the given share off the slopes. A narrow kernel with
// flattened slopes often predicts as well as a wider one with true slopes, and the second explains more.
func (t *tuner) shrinkageCost(shrinkage float64) float64 {
	const harmless = 0.05
	switch {
	case t.KeepRidge:
		return 1
	case t.Slopes:
		return 1 + 10*max(shrinkage-harmless, 0)
	}
	return 1 + 0.03*max(shrinkage-harmless, 0)
}
