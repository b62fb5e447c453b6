package lwlr

import (
	"context"
	"errors"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"

	"github.com/kernflow/kernflow/internal/compute/record"
	"github.com/kernflow/kernflow/internal/compute/vec"
	"github.com/kernflow/kernflow/numerics/internal/data"
	"github.com/kernflow/kernflow/numerics/internal/residual"
	"github.com/kernflow/kernflow/numerics/internal/store"
)

// HoldOut says how a fit holds out samples, to learn what new rows and their errors are like.
type HoldOut string

// The ways to hold out: at random, or later samples from earlier ones.
const (
	AtRandom HoldOut = "loo"
	ByTime   HoldOut = "time"
)

const (
	// A fit answers as many held-out rows as take answerNanoseconds, within these bounds, and measures the distances of measuredRows.
	leastAnswered, mostAnswered, answerNanoseconds, measuredRows = 1000, 4000, 1e8, 500
	// A query is unlike the held-out rows if it lies so many times further out than all but a hundredth of them.
	usualShare, gapFactor, marginFactor = 0.99, 1.5, 2.5
	// mostMargin keeps a wild value from passing, however far the held-out rows strayed.
	mostMargin = 0.5
)

// heldOut is what a fit learned from rows that it held out. Live samples leave it as it is.
type heldOut struct {
	// errors is nil if no row could be answered.
	errors *residual.Table
	// margin is how far a usual row may leave a feature's range, as a share of it.
	margin float64
	// gap is how far a usual row may be from the nearest sample where the fit measures distance, and featureGap is that in the scaled features.
	gap, featureGap float64
	// radius is the usual reach of the kernel.
	radius float64
	// least is 0 if no target was negative, and −∞ otherwise.
	least float64
}

// plain returns the models that answer: the members, or the model itself.
func (m *Model) plain() []*Model {
	if m.members != nil {
		return m.members
	}
	return []*Model{m}
}

// holdOut completes a new model of the given samples. It only fits and asks models, so it suits any width and metric.
func (m *Model) holdOut(ctx context.Context, samples data.Samples) error {
	h := &heldOut{least: math.Inf(-1)}
	if slices.Min(samples.Y) >= 0 {
		h.least = 0
	}
	var rows residual.Rows
	var lengths []int
	var margins, gaps, featureGaps, radii []float64
	splits := m.heldOutSplits(samples)
	for _, s := range splits {
		fit := m.like(s.train)
		before := len(rows.Errors)
		if err := m.addErrors(ctx, &rows, fit, s.test); err != nil {
			return err
		}
		lengths = append(lengths, len(rows.Errors)-before)
		test := m.like(someOf(s.test, measuredRows/len(splits)+1))
		for k, member := range fit.plain() {
			gaps, radii = member.appendGaps(gaps, test.plain()[k].All()), append(radii, member.kernelRadius())
		}
		if fit.members != nil {
			featureGaps = fit.appendGaps(featureGaps, test.All())
		}
		for scaled, i := m.scaling.Scaled(s.test.X), 0; i < scaled.Rows; i++ {
			margins = append(margins, min(beyond(scaled.Row(i), fit.Extent, m.Extent), 1))
		}
	}
	switch {
	case m.config.Family != "":
	case m.config.HoldOut == ByTime:
		h.errors = residual.NewDrifting(rows, lengths, 1+m.config.Widening)
	default:
		h.errors = residual.New(rows, max(1+m.config.Widening, m.shortfall(rows.Errors)))
	}
	// Beyond the clamp, an answer is that of another query. One feature of many moves it less, and strays more often.
	h.margin = min(usualLimit(margins, marginFactor), clampMargin*math.Sqrt(float64(samples.X.Cols)), mostMargin)
	h.radius = data.Quantile(append(radii, m.plain()[0].kernelRadius()), 0.5)
	// Many samples leave tiny gaps, and a wider one does no harm while the kernel spans it.
	h.gap = max(usualLimit(gaps, gapFactor), min(h.radius/2, 0.1*m.plain()[0].deviation()))
	h.featureGap = max(usualLimit(featureGaps, gapFactor), 0.1*m.deviation())
	m.config.heldOut = h
	for _, member := range m.members {
		member.config.heldOut = h
	}
	return ctx.Err()
}

// addErrors adds those of a fit on other samples. A family needs none, as it has its own distribution.
func (m *Model) addErrors(ctx context.Context, rows *residual.Rows, fit *Model, test data.Samples) error {
	if m.config.Family != "" {
		return nil
	}
	p, err := fit.Predict(ctx, test.X, data.Outputs{Interval: 0.5, Spread: true})
	if err != nil {
		return err
	}
	for _, i := range m.byWeight(test) {
		if e := test.Y[i] - p.Value[i]; !math.IsNaN(e) {
			rows.Values, rows.Spreads, rows.Errors = append(rows.Values, p.Value[i]), append(rows.Spreads, m.spreadOf(p, i)), append(rows.Errors, e)
		}
	}
	return nil
}

// byWeight lists as many rows as there are, each as often as its weight says.
func (m *Model) byWeight(samples data.Samples) (rows []int) {
	// A robust fit's outliers weigh nothing, but new rows will have some too.
	if samples.Weights == nil || m.config.Robust > 0 {
		return rowsFrom(0, samples.X.Rows)
	}
	mean, due := data.Mean(samples.Weights), 0.5
	for i, w := range samples.Weights {
		for due += w / mean; due >= 1; due-- {
			rows = append(rows, i)
		}
	}
	return rows
}

// heldOutSplits holds out a tenth of the samples at a time, or less of many.
func (m *Model) heldOutSplits(samples data.Samples) (splits []split) {
	const leastParts = 10
	t, err := newTuner(samples, m.config, TuneConfig{Forward: m.config.HoldOut == ByTime})
	if err != nil { // too few samples
		return nil
	}
	// Cost is only an estimate from the samples, so the same ones give the same count.
	count := min(max(int(answerNanoseconds/float64(m.Cost())), leastAnswered), mostAnswered)
	if t.Forward {
		return t.splits(samples, count)
	}
	t.copies = t.findCopyRule(someOf(samples, mostAnswered))
	parts := max(leastParts, samples.X.Rows/count)
	groups := t.copyGroups(samples)
	for fold, held := 0, 0; fold < parts && held < count*9/10; fold++ {
		var train, test []int
		for i, group := range groups {
			if group%parts == fold {
				test = append(test, i)
			} else {
				train = append(train, i)
			}
		}
		if len(train) >= 2 && len(test) > 0 {
			splits, held = append(splits, split{train: samples.Pick(train), test: someOf(samples.Pick(test), count)}), held+len(test)
		}
	}
	return splits
}

// like returns a model with the same settings and scaling, of other samples.
func (m *Model) like(samples data.Samples) *Model {
	other := &Model{config: m.config, scaling: m.scaling}
	c := &other.config
	c.Window, c.Tolerance = 0, 0
	if n := samples.X.Rows; c.Bandwidth == 0 {
		c.Neighbors, c.Span = min(m.config.neighborsOf(m.Count), n), 0
	}
	if c.Clamp { // so that the errors are those of supported answers
		c.heldOut = &heldOut{gap: math.Inf(1), radius: m.plain()[0].kernelRadius()}
	}
	return other.withSamples(store.ScaledColumns(samples, m.scaling))
}

// shortfall returns the factor by which errors are smaller than tuning promised, beyond what chance explains.
// That is so where the features or the metric have seen the held-out targets.
func (m *Model) shortfall(errors []float64) float64 {
	squares := make([]float64, len(errors))
	vec.Product(squares, errors, errors)
	mean, deviation := stat.MeanStdDev(squares, nil)
	// Chance is in which rows each held out, so a short table leaves none.
	judged := float64(min(len(errors), leastAnswered))
	most := math.Sqrt(mean + 2*deviation*math.Sqrt(max(1/judged-1/float64(m.Count), 0)))
	if !(most > 0) || m.config.Robust > 0 {
		return 1
	}
	return m.config.Noise / most
}

func usualLimit(sizes []float64, factor float64) float64 {
	if len(sizes) == 0 {
		return mostMargin
	}
	// Among few rows, even the largest is often passed.
	return data.Quantile(sizes, usualShare) * (factor + 10/float64(len(sizes)))
}

// appendGaps adds each point's distance from the nearest sample that is not at the point itself.
func (m *Model) appendGaps(gaps []float64, points store.Columns) []float64 {
	search, point := newNearby(m), make([]float64, points.Features)
	for i := range points.Count {
		points.Point(point, i)
		least := noLimit
		search.each(point, least, func(_ store.Columns, _ int, r2 float64) float64 {
			if r2 > 0 {
				least = min(least, r2)
			}
			return math.Nextafter(least, 0)
		})
		if least < noLimit {
			gaps = append(gaps, math.Sqrt(least))
		}
	}
	return gaps
}

// kernelRadius returns the distance within which a usual query finds most of its weight.
func (m *Model) kernelRadius() float64 {
	const probes = 15
	k := m.config.neighborsOf(m.Count)
	if k == 0 {
		return 2 * m.config.Bandwidth
	}
	spaced, scan := m.evenlySpaced(probes), newScanner(m)
	point, radii := make([]float64, spaced.Features), make([]float64, spaced.Count)
	for i := range radii {
		spaced.Point(point, i)
		radii[i] = math.Sqrt(min(scan.kthDistance(point, k), noLimit))
	}
	return data.Quantile(radii, 0.5)
}

// deviation returns the samples' root-mean-square distance from their mean.
func (m *Model) deviation() float64 {
	spaced, variance := m.evenlySpaced(1024), 0.0
	for j := range m.config.position(m.Low) {
		variance += stat.PopVariance(spaced.Column(j), nil)
	}
	return math.Sqrt(variance)
}

func (h *heldOut) save(arrays record.Arrays) {
	arrays["held_out"] = []float64{h.margin, h.gap, h.featureGap, h.radius, h.least}
	if h.errors != nil {
		h.errors.Save(arrays)
	}
}

func loadHeldOut(arrays record.Arrays) (h *heldOut, err error) {
	v := arrays["held_out"]
	if len(v) != 5 || !(slices.Min(v[:4]) >= 0 && v[4] <= 0) {
		return nil, errors.New("the stored distances of held-out rows are damaged")
	}
	h = &heldOut{margin: v[0], gap: v[1], featureGap: v[2], radius: v[3], least: v[4]}
	h.errors, err = residual.Load(arrays)
	return h, err
}
