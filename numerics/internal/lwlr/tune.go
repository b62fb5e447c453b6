package lwlr

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/kernflow/kernflow/numerics/internal/data"
	"github.com/kernflow/kernflow/numerics/internal/lsq"
)

// TuneConfig says how to search; see numerics.TuneConfig. Forward predicts later samples from earlier ones, in place of leaving one out.
type TuneConfig struct {
	Forward, KeepRidge, LearnMetric, Slopes bool
	// Categories marks the features whose values only name levels.
	Categories []bool
}

// Tuning has the chosen settings and their held-out error; see numerics.Tuning.
type Tuning struct {
	Config          Config
	RMSE, OLSRMSE   float64
	Loss, UsualLoss float64
	Rows            int
	Serial          bool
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
	if err := cmp.Or(samples.Check(2), config.Family.CheckTargets(samples.Y)); err != nil {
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

// Tune chooses a width and a ridge, and a kernel and a degree if the config has none. docs/design/methods.md has the method.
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
	var e *entry
	var baseline *trial
	if project || t.LearnMetric && features > 1 {
		all := t.samples
		if config.Robust > 0 { // the outliers are known only among the coarse samples
			all = used
		}
		e, baseline = t.newContest(all).winner(ctx, project)
		config.Metric = e.metric(e.best)
	} else {
		e = t.plainWinner(ctx, used)
		config.Trend = e.trial.config.Trend
	}
	final, best := e.trial, e.best
	if err := ctx.Err(); err != nil {
		return nil, err
	} else if math.IsInf(best.loss, 0) {
		return nil, errors.New("the errors overflow at every width; express the target in larger units")
	}
	config.Kernel, config.Degree, config.Bandwidth, config.Neighbors, config.Ridge = best.kernel, best.degree, best.bandwidth, best.neighbors, best.ridge
	config.Clamp = true
	tuning := &Tuning{Config: config, RMSE: math.Sqrt(best.squaredError), Rows: final.rows}
	if config.Family != "" {
		tuning.Config.Prior, tuning.Loss, tuning.UsualLoss = best.prior, best.loss, final.usualLoss()
		if t.interpolates(config.Metric) {
			tuning.Config.Tolerance = cmp.Or(config.Tolerance, tunedTolerance)
		}
	}
	tuning.OLSRMSE, tuning.Serial, err = cmp.Or(baseline, final).baseline(ctx)
	return tuning, err
}

// plainWinner searches without a metric. With Near, it also tries a trend along those features, unless one is a regressor already.
func (t *tuner) plainWinner(ctx context.Context, coarse data.Samples) *entry {
	e := cheapest(t.searchFromCoarse(ctx, coarse, nil))
	if t.config.Near == 0 || t.config.Degree != Linear || t.config.Trend || coarse.X.Cols > maxMomentTerms {
		return e
	}
	columns := coarse.X.Transposed()
	for j := range t.config.Near {
		for k := t.config.Near; k < columns.Rows; k++ {
			if slices.Equal(columns.Row(j), columns.Row(k)) {
				return e
			}
		}
	}
	trending := *t
	trending.config.Trend = true
	if other := cheapest(trending.searchFromCoarse(ctx, coarse, nil)); asGood*other.best.loss < e.best.loss {
		return other
	}
	return e
}

// searchFromCoarse searches the whole range of widths on the coarse samples, and refines the best on all. The metric may be nil.
func (t *tuner) searchFromCoarse(ctx context.Context, coarse data.Samples, metric *Metric) *entry {
	e := &entry{trial: t.newTrial(ctx, under(metric, t.splits(coarse, t.heldOutCount(coarse.X.Rows, coarse.X.Cols-t.config.Near, maxHeldOut))))}
	e.best = e.trial.search(ctx, coarse.X.Rows == t.samples.X.Rows)
	if coarse.X.Rows < t.samples.X.Rows || t.isLongCurve() {
		e.trial, e.best = t.refineOnAll(ctx, e.trial, cheapest(e).best, metric)
	}
	return e
}

// isLongCurve reports whether the width is to be refined on more rows than a trial has. A curve's user sees each wiggle that a lucky width adds.
func (t *tuner) isLongCurve() bool { return t.samples.X.Cols == 1 && t.samples.X.Rows > maxHeldOut }

// heldOutCount takes how many samples a query will weigh, and the most that there is use for.
func (t *tuner) heldOutCount(weighed, features, most int) int {
	perQuery := float64(weighed) * float64(features+lsq.MomentCount(features)+16) / 12
	count := int(min(max(trialNanoseconds/perQuery, minHeldOut), float64(most)))
	if t.config.Family == data.Binomial { // a yes or no says little
		return 2 * count
	}
	return count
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
		c := plain.newTrial(ctx, under(metric, plain.splits(samples, slopeRows))).searchNeighbors(ctx, firstGuess)
		fitted := plain.newTrial(ctx, []split{{samples, samples, true, metric}}).parts[0].estimate(ctx, c, []float64{c.ridge}, false)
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
