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
	// components is 0 unless the features are projected.
	components int
	// widths has the fit that gives the slopes of each round.
	widths []candidate
}

// standardised returns the samples with each feature divided by its deviation, and those factors for the scaled features.
func (t *tuner) standardised(samples data.Samples) (data.Samples, []float64) {
	factors := make([]float64, len(t.deviations))
	for j, deviation := range t.deviations {
		if deviation > 0 {
			factors[j] = 1 / deviation
		}
	}
	samples.X = t.scaling.Scaled(samples.X)
	for i := range samples.X.Rows {
		vec.Product(samples.X.Row(i), samples.X.Row(i), factors)
	}
	return samples, factors
}

func (t *tuner) newRecipe(ctx context.Context, samples data.Samples, project bool) (r recipe) {
	if project {
		r.components = t.chooseComponents(ctx, samples)
	}
	return r
}

// firstGuess is the kind of fit that gives the first slopes.
var firstGuess = candidate{kernel: Tricube, degree: Linear}

// chooseComponents cross-validates partial least squares. Scores that were fitted on all samples would flatter every count.
func (t *tuner) chooseComponents(ctx context.Context, samples data.Samples) int {
	squares, values := make([]float64, maxComponents), make([]float64, maxComponents)
	folds, _ := t.folds(samples, blocks)
	samples, _ = t.standardised(samples)
	for _, f := range folds {
		s := split{train: samples.Pick(f.Train), test: samples.Pick(f.Test)}
		pls := lsq.FitPLS(ctx, s.train, maxComponents)
		for i, y := range s.test.Y {
			pls.Values(values, s.test.X.Row(i))
			for k, value := range values {
				squares[k] += s.test.Weight(i) * (value - y) * (value - y)
			}
		}
	}
	return floats.MinIdx(squares) + 1
}

// baseMap gives the axes that a metric weighs and turns, each with variance 1: the features that vary, or their projection.
func (t *tuner) baseMap(ctx context.Context, samples data.Samples, r *recipe) data.Matrix {
	samples, factors := t.standardised(samples)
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
func (t *tuner) inBase(ctx context.Context, samples data.Samples, base data.Matrix) (*tuner, data.Samples) {
	inner := *t
	inner.scaling = data.Scaling{Centre: make([]float64, base.Rows), Divisor: slices.Repeat([]float64{1}, base.Rows)}
	inner.variance, inner.Slopes, inner.KeepRidge = 1, false, false
	samples.X, _ = data.Multiply(ctx, t.scaling.Scaled(samples.X), base.Transposed()) // the caller checks ctx
	return &inner, samples
}

// learnMetric follows a recipe, and chooses the widths that it lacks. rows is how many slopes to take in a round.
func (t *tuner) learnMetric(ctx context.Context, samples data.Samples, r *recipe, rows int) *Metric {
	base := t.baseMap(ctx, samples, r)
	inner, samples := t.inBase(ctx, samples, base)
	inner.config.Family = "" // least squares finds the same directions, and sooner
	splits, rounds := inner.splits(samples, rows), metricRounds
	if !t.LearnMetric || base.Rows == 1 || t.Forward && samples.X.Rows < 2*blocks {
		rounds = 0
	}
	var metric *Metric
	importance := slices.Repeat([]float64{1}, base.Rows)
	moments := mat.NewSymDense(base.Rows, diagonal(importance).Data)
	for round := range rounds {
		trial := inner.newTrial(ctx, under(metric, splits))
		if round == 0 && len(r.widths) == 0 {
			r.widths = append(r.widths, trial.nearestWidth(ctx, firstGuess))
		} else if round == len(r.widths) {
			r.widths = append(r.widths, trial.descend(ctx, trial.evaluate(ctx, r.widths[round-1]), 2))
		}
		next := trial.slopeMoments(ctx, r.widths[round])
		if stretch := stretchOf(next, samples.X); stretch != nil {
			metric, moments = stretch, next
		}
	}
	return t.overBase(ctx, base, cmp.Or(metric, &Metric{Maps: []data.Matrix{diagonal(importance)}}), moments)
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
		slopes := p.estimate(ctx, c, []float64{c.ridge}, true).slopes[0]
		if p.metric != nil {
			slopes, _ = data.Multiply(ctx, slopes, p.metric.Maps[0]) // the caller checks ctx
		}
		for i := range slopes.Rows {
			moments.SymRankOne(moments, p.test.Weight(i), mat.NewVecDense(slopes.Cols, slopes.Row(i)))
		}
	}
	return moments
}

// stretchOf stretches the space along the eigenvectors of the slopes' moments, where they are steep. It keeps the
// total variance of x, so that widths and ridges keep their meaning. It returns nil if there are no slopes.
func stretchOf(moments *mat.SymDense, x data.Matrix) *Metric {
	const floor = 1e-8 // of the moments, so that no direction vanishes
	n, total := moments.SymmetricDim(), moments.Trace()
	var eigen mat.EigenSym
	if !(total > 0 && total < math.MaxFloat64) || !eigen.Factorize(moments, true) {
		return nil
	}
	var vectors mat.Dense
	eigen.VectorsTo(&vectors)
	a := data.NewMatrix(n, n)
	for k, value := range eigen.Values(nil) {
		vec.AddScaled(a.Row(k), math.Pow(max(value/total, floor), 0.3), mat.Col(nil, k, &vectors))
	}
	mapped, _ := data.Multiply(context.Background(), x, a.Transposed())
	vec.Affine(a.Data, math.Sqrt(float64(n*x.Rows)/floats.Sum(data.StatsOf(mapped).Squares)), 0)
	if data.FirstNonFinite(a.Data) >= 0 {
		return nil
	}
	return &Metric{Maps: []data.Matrix{a}}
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
