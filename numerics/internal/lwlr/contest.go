package lwlr

import (
	"context"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/kernflow/kernflow/internal/compute/vec"
	"github.com/kernflow/kernflow/numerics/internal/data"
	"github.com/kernflow/kernflow/numerics/internal/mapping"
)

const (
	// A table of up to smallTable samples gets smallMaps, and a longer one, whose queries count for more, largeMaps.
	smallTable, smallMaps, largeMaps = 4000, 5, 3
	// Fewer than leastForMaps samples cannot tell a feature's curve.
	leastForMaps = 50
	// A long table fills a space of fewAxes without a map, and has fast paths there.
	fewAxes = 3
)

// entry is a kind of metric with its best width, judged on rows whose targets it has not seen.
type entry struct {
	trial *trial
	best  candidate
	// metric learns the one for a model with the chosen candidate.
	metric func(chosen candidate) *Metric
}

// contest holds the folds on which all kinds of metric are judged.
type contest struct {
	*tuner
	samples data.Samples
	folds   []mapping.Fold
	groups  []int
	// small says that there is time for slower kinds of model.
	small bool
}

func (t *tuner) newContest(samples data.Samples) *contest {
	c := &contest{tuner: t, samples: samples, small: samples.X.Rows <= smallTable}
	c.folds, c.groups = t.folds(samples, c.maps())
	return c
}

func (c *contest) maps() int {
	if c.small {
		return smallMaps
	}
	return largeMaps
}

// trialOf takes each fold's metric.
func (c *contest) trialOf(ctx context.Context, metricOf func(fold int) *Metric) *trial {
	splits := make([]split, len(c.folds))
	for i, f := range c.folds {
		splits[i] = c.splitOf(c.samples, f)
		splits[i].metric = metricOf(i)
	}
	return c.newTrial(ctx, splits)
}

// trainingRows are those that a model starts with.
func (c *contest) trainingRows() []int {
	n := c.samples.X.Rows
	return rowsFrom(n-c.samples.Newest(c.config.Window).X.Rows, n)
}

// curved returns nil if there is nothing to learn.
func (c *contest) curved(ctx context.Context) *entry {
	table := mapping.Table{Samples: c.samples, Categories: c.Categories, Groups: c.groups, Smooth: c.Slopes, Variance: c.variance, Family: c.config.Family}
	table.X = c.scaling.Scaled(table.X)
	training := mapping.Learn(ctx, table, c.folds)
	if training == nil {
		return nil
	}
	e := &entry{trial: c.trialOf(ctx, func(fold int) *Metric { return &Metric{curved: training.Judged[fold:][:1]} })}
	e.trial.repeats = c.maps()
	e.best = e.trial.searchLearned(ctx, c.small)
	if !c.Forward {
		e.creditAveraging(ctx)
	}
	e.metric = func(chosen candidate) *Metric {
		metric := &Metric{curved: training.Judged, Importance: e.trial.importance(ctx, chosen)}
		if c.Forward { // the folds' maps have not seen the newest samples
			metric.curved = training.Again(ctx, c.trainingRows(), c.maps())
		} else if chosen.oneMap {
			metric.curved = metric.curved[:1]
		}
		return metric
	}
	return e
}

// creditAveraging corrects the errors of a trial, in which only one map can judge each row. The mean of all the maps
// has that squared error less their variance (Krogh and Vedelsby, 1995), which any two that have seen the row show.
// Each candidate also stays in the contest with one map and its measured error.
func (e *entry) creditAveraging(ctx context.Context) {
	const rows, most = 150, 0.3
	t, maps := e.trial, len(e.trial.parts)
	variance, weight := 0.0, 0.0
	for i := 0; i < maps && maps > 2; i++ {
		test := someOf(t.parts[i].test, rows)
		valuesBy := func(other trialPart) []float64 {
			other.test = test
			other = t.partOf(ctx, other.split, other.model)
			return other.estimate(ctx, e.best, []float64{e.best.ridge}, false).values.Data
		}
		a, b := valuesBy(t.parts[(i+1)%maps]), valuesBy(t.parts[(i+2)%maps])
		for row := range a {
			gain := (a[row] - b[row]) * (a[row] - b[row]) / 2
			if family := t.config.Family; family != "" { // the loss curves by half the variance
				gain *= family.Variance(min(a[row]/2+b[row]/2, t.parts[i].model.mostLink())) / 2
			}
			variance, weight = variance+test.Weight(row)*gain, weight+test.Weight(row)
		}
	}
	loss := e.best.squaredError
	if t.config.Family != "" {
		loss = e.best.loss
	}
	if share := variance / weight * (1 - 1/float64(maps)) / loss; share > 0 {
		t.averaging = min(share, most)
	}
	credit := func(c *candidate) { c.loss, c.squaredError = (1-t.averaging)*c.loss, (1-t.averaging)*c.squaredError }
	credit(&e.best)
	single := *t
	single.repeats = 1
	for i, c := range t.tried {
		c.oneMap, c.cost = true, single.costOf(c)
		t.tried = append(t.tried, c)
		credit(&t.tried[i])
	}
}

// importance returns each feature's share of the local effects, in a trial of curved maps.
func (t *trial) importance(ctx context.Context, c candidate) []float64 {
	shares := make([]float64, t.scaling.Features())
	if c.degree == Constant {
		c.degree, c.ridge = Linear, t.variance
	}
	for _, p := range t.parts {
		slopes := p.estimate(ctx, c, []float64{c.ridge}, true).slopes[0]
		vec.AddScaled(shares, 1, p.metric.curved[0].Effects(t.scaling.Scaled(p.test.X), slopes))
	}
	vec.Sqrt(shares)
	vec.Affine(shares, 1/max(floats.Sum(shares), 1e-300), 0)
	return shares
}

// linearPerFold learns a linear metric, and judges it by those of the folds.
func (c *contest) linearPerFold(ctx context.Context, project bool) *entry {
	some := c.samples.Pick(someRows(c.trainingRows(), smallTable))
	r := c.newRecipe(ctx, some, project)
	metric := c.learnMetric(ctx, some, &r, slopeRows)
	e := &entry{metric: func(candidate) *Metric { return metric }}
	e.trial = c.trialOf(ctx, func(fold int) *Metric {
		return c.learnMetric(ctx, c.samples.Pick(someRows(c.folds[fold].Train, smallTable)), &r, slopeRows/4)
	})
	return e
}

// linearOnce is for a long table, which can spare the held-out rows.
func (c *contest) linearOnce(ctx context.Context, project bool) *entry {
	held := make([]bool, c.samples.X.Rows)
	for _, f := range c.folds {
		for _, row := range f.Test {
			held[row] = true
		}
	}
	some := c.samples.Pick(someRows(slices.DeleteFunc(c.trainingRows(), func(row int) bool { return held[row] }), smallTable))
	r := c.newRecipe(ctx, some, project)
	metric := c.learnMetric(ctx, some, &r, slopeRows)
	all := split{train: c.samples, overlap: true, metric: metric}
	all.test = c.samples.Pick(slices.DeleteFunc(c.trainingRows(), func(row int) bool { return !held[row] }))
	return &entry{trial: c.newTrial(ctx, []split{all}), metric: func(candidate) *Metric { return metric }}
}

// linear returns nil for a long table on which it is far behind a rival, or would have to measure too many samples for each query.
func (c *contest) linear(ctx context.Context, project bool, rival *entry) (e *entry) {
	const mostCost = 100_000
	bounded := !c.small && rival != nil
	if bounded && !c.promising(ctx, project, rival) {
		return nil
	} else if c.small || c.Forward {
		e = c.linearPerFold(ctx, project)
	} else {
		e = c.linearOnce(ctx, project)
	}
	switch {
	case bounded && e.trial.costOf(e.trial.usualWidth(firstGuess)) > mostCost:
		return nil
	case !c.small && e.trial.axes <= fewAxes && c.config.Robust == 0:
		searched := c.searchFromCoarse(ctx, someOf(c.samples, coarseSamples), e.metric(e.best))
		e.best = e.trial.evaluate(ctx, cheapest(searched).best)
	default:
		e.best = e.trial.searchLearned(ctx, c.small)
	}
	return e
}

// promising reports whether a few samples, in the features as they are, already come near a rival. That is so where there is hardly any noise.
func (c *contest) promising(ctx context.Context, project bool, rival *entry) bool {
	const rows, forwardSlack = 200, 2
	some := someOf(c.samples, smallTable)
	r := c.newRecipe(ctx, some, project)
	inner, some := c.inBase(ctx, some, c.baseMap(ctx, some, &r))
	t := inner.newTrial(ctx, inner.splits(some, rows))
	if c.Forward { // whose errors differ much from one stretch to another
		return t.nearestWidth(ctx, firstGuess).loss < forwardSlack*rival.best.loss
	}
	return t.evaluate(ctx, t.usualWidth(firstGuess)).loss < rival.best.loss
}

// both judges the mean of a linear and a curved metric, which err in different ways.
func both(ctx context.Context, linear, curved *entry) *entry {
	t := *curved.trial
	t.parts, t.tried = slices.Clone(t.parts), nil
	t.averaging *= (1 - linearShare) * (1 - linearShare)
	for i := range t.parts {
		p, l := &t.parts[i], linear.trial.parts[i]
		p.metric, p.copies = mixed(l.metric, p.metric), l.copies
		p.members, p.queries, p.additive = slices.Concat(l.members, p.members), slices.Concat(l.queries, p.queries), slices.Concat(l.additive, p.additive)
	}
	e := &entry{trial: &t, metric: func(c candidate) *Metric { return mixed(linear.metric(c), curved.metric(c)) }}
	e.best = t.evaluate(ctx, curved.best)
	if other := linear.best; other.degree == e.best.degree {
		e.best = e.best.unless(t.evaluate(ctx, other))
	}
	e.best = t.refine(ctx, e.best, 2)
	return e
}

// winner judges the kinds of metric. It also returns the linear one's trial, if there was one.
func (c *contest) winner(ctx context.Context, project bool) (*entry, *trial) {
	if c.folds == nil { // all samples are copies
		return c.unjudged(ctx, project), nil
	}
	var curved *entry
	if c.suitsMaps() {
		curved = c.curved(ctx)
	}
	linear := c.linear(ctx, project, curved)
	switch {
	case linear == nil:
		return cheapest(curved), nil
	case curved == nil, c.config.Family == data.Binomial && linear.best.loss < asGood*curved.best.loss: // on so little evidence, maps win by luck
		return cheapest(linear), linear.trial
	case c.small && linear.best.loss < 2*curved.best.loss && curved.best.loss < 2*linear.best.loss:
		return cheapest(linear, curved, both(ctx, linear, curved)), linear.trial
	}
	return cheapest(linear, curved), linear.trial
}

func (c *contest) suitsMaps() bool {
	filled := !c.small && c.samples.X.Cols <= fewAxes && !slices.Contains(c.Categories, true)
	return c.LearnMetric && c.samples.X.Rows >= leastForMaps && c.config.Tolerance == 0 && !filled
}

func (c *contest) unjudged(ctx context.Context, project bool) *entry {
	some := someOf(c.samples, coarseSamples)
	r := c.newRecipe(ctx, some, project)
	metric := c.learnMetric(ctx, some, &r, slopeRows)
	e := c.searchFromCoarse(ctx, some, metric)
	e.metric = func(candidate) *Metric { return metric }
	return e
}
