package numerics

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/kernflow/kernflow/internal/vec"
)

const (
	// maxLandmarks bounds a fit's memory, which is about 40 bytes times their square.
	maxLandmarks = 10_000
	// A landmark is dropped if the others span all of it but this share of the
	// kernel's bound, as it would only magnify rounding errors.
	landmarkTolerance = 1e-9
)

// fitLandmarks is Nyström's method: PCA of the samples' projections onto the
// span of some of them. With K = L·Lᵀ among those, a row's coordinates are L⁻¹k.
func fitLandmarks(ctx context.Context, samples Stream, config KPCAConfig) (*KPCA, error) {
	var moments runningMoments
	subset := newReservoir(max(config.Landmarks, medianSamples))
	err := samples.checked()(func(block Matrix) error {
		moments.add(block)
		subset.add(block)
		return ctx.Err()
	})
	if err != nil {
		return nil, err
	}
	if err := checkComponents(min(config.Landmarks, moments.count), config.Components); err != nil {
		return nil, err
	}
	scaled := subset.matrix()
	config, by, err := prepareKPCA(ctx, &moments, scaled, config)
	if err != nil {
		return nil, err
	}
	drawn := seededSubset(scaled, config.Landmarks)
	landmarks, whitening, err := spanningLandmarks(ctx, config, drawn)
	if err != nil {
		return nil, err
	}
	basis := newKernelBasis(config, landmarks)
	sums := newKernelMoments(basis, by)
	if err := samples.checked()(func(block Matrix) error { return sums.add(ctx, block) }); err != nil {
		return nil, err
	}
	if sums.count != moments.count {
		return nil, errSamplesChanged
	}
	found, err := landmarkComponents(ctx, sums, whitening)
	if err != nil {
		return nil, err
	}
	found.samples = landmarks
	return orientOn(ctx, drawn, config, by, found)
}

// spanningLandmarks picks landmarks by a Cholesky factorisation with pivoting, and returns them with L⁻¹.
func spanningLandmarks(ctx context.Context, config KPCAConfig, drawn Matrix) (landmarks, whitening Matrix, err error) {
	basis := newKernelBasis(config, drawn)
	kernel, err := basis.matrix(ctx, drawn)
	if err != nil {
		return landmarks, whitening, err
	}
	// columns are L's, with an entry for each landmark drawn.
	var columns [][]float64
	var kept []int
	left := make([]float64, drawn.Rows)
	for i := range left {
		left[i] = kernel.At(i, i)
	}
	for most := vec.Max(left); most > landmarkTolerance*basis.bound() && ctx.Err() == nil; most = vec.Max(left) {
		pivot, column := slices.Index(left, most), make([]float64, drawn.Rows)
		for i := range column {
			column[i] = kernel.At(i, pivot)
		}
		for _, earlier := range columns {
			vec.AddScaled(column, -earlier[pivot], earlier)
		}
		vec.Affine(column, 1/math.Sqrt(most), 0)
		for i, v := range column {
			left[i] -= v * v
		}
		columns, kept, left[pivot] = append(columns, column), append(kept, pivot), 0
	}
	if len(kept) == 0 && ctx.Err() == nil {
		return landmarks, whitening, noVariance(config)
	}
	whitening = newMatrix(len(kept), len(kept))
	for i := 0; i < len(kept) && ctx.Err() == nil; i++ {
		row := whitening.Row(i)
		row[i] = 1
		for j := range i {
			vec.AddScaled(row[:j+1], -columns[j][kept[i]], whitening.Row(j))
		}
		vec.Affine(row, 1/columns[i][kept[i]], 0)
	}
	return drawn.pick(kept), whitening, ctx.Err()
}

func landmarkComponents(ctx context.Context, sums *kernelMoments, whitening Matrix) (components, error) {
	means, scatter := sums.centred()
	half, err := multiply(ctx, whitening, scatter)
	if err != nil {
		return components{}, err
	}
	if scatter, err = multiply(ctx, whitening, half.transposed()); err != nil {
		return components{}, err
	}
	if firstNonFinite(scatter.Data) >= 0 {
		return components{}, overflows(sums.basis.config)
	}
	matrix, err := symmetricOf(ctx, scatter)
	if err != nil {
		return components{}, err
	}
	centre := make([]float64, whitening.Rows)
	for i := range centre {
		centre[i] = vec.Dot(whitening.Row(i), means)
	}
	c := components{count: sums.count, grandMean: vec.Dot(centre, centre)}
	c.trace = sums.selfSum - float64(c.count)*c.grandMean
	if config := sums.basis.config; matrix.Trace() < config.Variance*c.trace*(1-1e-6) {
		return c, fmt.Errorf("the landmarks span only %.1f%% of the variance; use more of them, or ask for less variance", 100*matrix.Trace()/c.trace)
	}
	pairs, err := leadingComponents(ctx, matrix, &sums.basis.kernelFunction, c.count, c.trace)
	if err != nil {
		return c, err
	}
	axes := Matrix{Rows: len(pairs.Values) + 1, Cols: whitening.Rows, Data: append(slices.Concat(pairs.Vectors...), centre...)}
	c.values = pairs.Values
	if c.weights, err = multiply(ctx, axes, whitening); err != nil {
		return c, err
	}
	for k := range c.values {
		c.offsets = append(c.offsets, -vec.Dot(c.weights.Row(k), means))
	}
	return c, nil
}

// orientOn makes each component's largest score among the scaled rows positive.
func orientOn(ctx context.Context, rows Matrix, config KPCAConfig, by kpcaScaling, c components) (*KPCA, error) {
	p, err := newKPCA(config, unscaled(rows.Cols), c).Project(ctx, rows)
	if err != nil {
		return nil, err
	}
	scores := p.Scores.transposed()
	for k, value := range c.values {
		if vec.Affine(scores.Row(k), 1/math.Sqrt(value), 0); pointsDown(scores.Row(k)) {
			vec.Affine(c.weights.Row(k), -1, 0)
			c.offsets[k] = -c.offsets[k]
		}
	}
	return newKPCA(config, by, c), nil
}
