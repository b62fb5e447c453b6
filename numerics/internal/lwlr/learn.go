package lwlr

import (
	"cmp"
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/kernflow/kernflow/internal/compute/vec"
	"github.com/kernflow/kernflow/numerics/internal/data"
	"github.com/kernflow/kernflow/numerics/internal/lsq"
)

const (
	// Above maxDirectFeatures, the metric starts from at most maxComponents scores of partial least squares.
	maxDirectFeatures, maxComponents = 40, 20
	// The slopes at slopeRows held-out samples give a metric, which gives better slopes.
	slopeRows, metricRounds = 600, 2
)

// recipe is what was chosen while learning a metric. With it, the same can be learned from other samples without a search.
type recipe struct {
	warps warps
	// components is 0 unless the features are projected.
	components int
	// widths has the fit that gives the slopes of each round.
	widths []candidate
}

// standardised returns the samples with each feature divided by its deviation, and those factors for the scaled features.
func (t *tuner) standardised(samples data.Samples, ws warps) (data.Samples, []float64) {
	factors := make([]float64, len(t.deviations))
	for j, deviation := range t.deviations {
		if deviation > 0 {
			factors[j] = 1 / deviation
		}
	}
	samples.X = ws.apply(t.scaling.Scaled(samples.X))
	for i := range samples.X.Rows {
		vec.Product(samples.X.Row(i), samples.X.Row(i), factors)
	}
	return samples, factors
}

// newRecipe decides on a projection and on warps. Warps usually help, but they bend a target that is straight in the
// features as given, so they are dropped if that is clearly better.
func (t *tuner) newRecipe(ctx context.Context, samples data.Samples, project bool) (plain recipe) {
	var warped recipe
	if t.LearnMetric {
		warped.warps = fitWarps(t.scaling.Scaled(samples.X))
	}
	lossOf := func(r *recipe) (loss float64) {
		if project {
			r.components, loss = t.chooseComponents(ctx, samples, r.warps)
		} else if warped.warps != nil {
			inner, mapped := t.inBase(ctx, samples, r.warps, t.baseMap(ctx, samples, r))
			r.widths = []candidate{inner.newTrial(ctx, inner.splits(mapped, slopeRows), always(nil)).searchNeighbors(ctx, firstGuess)}
			loss = r.widths[0].loss
		}
		return loss
	}
	if loss := lossOf(&plain); warped.warps != nil && 0.9*lossOf(&warped) < loss {
		return warped
	}
	return plain
}

// firstGuess is the kind of fit that gives the first slopes.
var firstGuess = candidate{kernel: Tricube, degree: Linear}

// chooseComponents cross-validates partial least squares. Scores that were fitted on all samples would flatter every count.
func (t *tuner) chooseComponents(ctx context.Context, samples data.Samples, ws warps) (components int, loss float64) {
	squares, values := make([]float64, maxComponents), make([]float64, maxComponents)
	for _, s := range t.folds(samples, samples.X.Rows) {
		s.train, _ = t.standardised(s.train, ws)
		s.test, _ = t.standardised(s.test, ws)
		pls := lsq.FitPLS(ctx, s.train, maxComponents)
		for i, y := range s.test.Y {
			pls.Values(values, s.test.X.Row(i))
			for k, value := range values {
				squares[k] += s.test.Weight(i) * (value - y) * (value - y)
			}
		}
	}
	return floats.MinIdx(squares) + 1, floats.Min(squares)
}

// baseMap gives the axes that a metric weighs and turns, each with variance 1: the features that vary, or their projection.
func (t *tuner) baseMap(ctx context.Context, samples data.Samples, r *recipe) data.Matrix {
	samples, factors := t.standardised(samples, r.warps)
	base, components := data.Matrix{Cols: len(factors)}, r.components
	if components > 0 {
		base = lsq.FitPLS(ctx, samples, components).Directions
	}
	for j := range factors {
		// A projection finds nothing if the target is constant, and any one axis will do then.
		if components == 0 && factors[j] > 0 || base.Rows == 0 && j == len(factors)-1 {
			base.Rows, base.Data = base.Rows+1, append(base.Data, make([]float64, base.Cols)...)
			base.Row(base.Rows - 1)[j] = 1
		}
	}
	for k := range base.Rows {
		vec.Product(base.Row(k), base.Row(k), factors)
	}
	return base
}

// inBase returns a tuner and the samples in the base's space, which is far smaller for a wide table.
func (t *tuner) inBase(ctx context.Context, samples data.Samples, ws warps, base data.Matrix) (*tuner, data.Samples) {
	inner := *t
	inner.scaling = data.Scaling{Centre: make([]float64, base.Rows), Divisor: slices.Repeat([]float64{1}, base.Rows)}
	inner.variance, inner.Slopes, inner.KeepRidge = 1, false, false
	samples.X, _ = data.Multiply(ctx, ws.apply(t.scaling.Scaled(samples.X)), base.Transposed()) // the caller checks ctx
	return &inner, samples
}

// learnMetric follows a recipe, and chooses the widths that it lacks. rows is how many slopes to take in a round.
func (t *tuner) learnMetric(ctx context.Context, samples data.Samples, r *recipe, rows int) *Metric {
	base := t.baseMap(ctx, samples, r)
	inner, samples := t.inBase(ctx, samples, r.warps, base)
	splits, rounds := inner.splits(samples, rows), metricRounds
	if !t.LearnMetric || base.Rows == 1 || t.Forward && samples.X.Rows < 2*blocks {
		rounds = 0
	}
	var metric *Metric
	importance := slices.Repeat([]float64{1}, base.Rows)
	moments := mat.NewSymDense(base.Rows, diagonal(importance).Data)
	for round := range rounds {
		trial := inner.newTrial(ctx, splits, always(metric))
		if round == 0 && len(r.widths) == 0 {
			r.widths = append(r.widths, trial.searchNeighbors(ctx, firstGuess))
		} else if round == len(r.widths) {
			r.widths = append(r.widths, trial.descend(ctx, trial.evaluate(ctx, r.widths[round-1]), 2))
		}
		next := trial.slopeMoments(ctx, r.widths[round])
		if maps := mapsOf(next, samples.X); maps != nil {
			metric, moments = &Metric{Maps: maps}, next
		}
	}
	metric = t.overBase(ctx, base, cmp.Or(metric, &Metric{Maps: []data.Matrix{diagonal(importance)}}), moments)
	metric.warps = r.warps
	return metric
}

func diagonal(values []float64) data.Matrix {
	a := data.NewMatrix(len(values), len(values))
	for j, v := range values {
		a.Row(j)[j] = v
	}
	return a
}

// slopeMoments returns the sum of g·gᵀ over the slopes g at the held-out samples.
func (t *trial) slopeMoments(ctx context.Context, c candidate) *mat.SymDense {
	moments := mat.NewSymDense(t.scaling.Features(), nil)
	for _, p := range t.parts {
		slopes := p.estimate(ctx, c, []float64{c.ridge}, true).slopes
		for i := range slopes.Rows {
			moments.SymRankOne(moments, p.test.Weight(i), mat.NewVecDense(slopes.Cols, slopes.Row(i)))
		}
	}
	return moments
}

// mapsOf stretches the space where the slopes are steep: along each axis, and along the eigenvectors of their moments.
// The first suits features that act alone, and the second those that act together. It returns nil if there are no slopes.
func mapsOf(moments *mat.SymDense, x data.Matrix) []data.Matrix {
	const floor = 1e-8 // of the moments, so that no direction vanishes
	n, total := moments.SymmetricDim(), moments.Trace()
	var eigen mat.EigenSym
	if !(total > 0 && total < math.MaxFloat64) || !eigen.Factorize(moments, true) {
		return nil
	}
	var vectors mat.Dense
	eigen.VectorsTo(&vectors)
	along, across := data.NewMatrix(n, n), data.NewMatrix(n, n)
	for k, value := range eigen.Values(nil) {
		along.Row(k)[k] = math.Sqrt(max(moments.At(k, k)/total, floor))
		vec.AddScaled(across.Row(k), math.Pow(max(value/total, floor), 0.3), mat.Col(nil, k, &vectors))
	}
	// Each keeps the total variance, so that one width and one ridge suit both.
	for _, a := range []data.Matrix{along, across} {
		mapped, _ := data.Multiply(context.Background(), x, a.Transposed())
		vec.Affine(a.Data, math.Sqrt(float64(n*x.Rows)/floats.Sum(data.StatsOf(mapped).Squares)), 0)
	}
	if data.FirstNonFinite(slices.Concat(along.Data, across.Data)) >= 0 {
		return nil
	}
	return []data.Matrix{along, across}
}

// overBase turns a metric of the base's axes into one of the scaled features.
func (t *tuner) overBase(ctx context.Context, base data.Matrix, inner *Metric, moments *mat.SymDense) *Metric {
	metric := &Metric{Importance: make([]float64, base.Cols)}
	for _, a := range inner.Maps {
		product, _ := data.Multiply(ctx, a, base)
		vec.Affine(product.Data, math.Sqrt(t.variance), 0)
		metric.Maps = append(metric.Maps, product)
	}
	for j, columns := 0, base.Transposed(); j < base.Cols; j++ {
		column := mat.NewVecDense(base.Rows, columns.Row(j))
		metric.Importance[j] = t.deviations[j] * math.Sqrt(max(mat.Inner(column, moments, column), 0))
	}
	vec.Affine(metric.Importance, 1/max(floats.Sum(metric.Importance), 1e-300), 0)
	return metric
}
