package kpca

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/kernflow/kernflow/internal/compute/parallel"
	"github.com/kernflow/kernflow/internal/compute/vec"
	"github.com/kernflow/kernflow/numerics/internal/data"
)

// A landmark is dropped if the others span all but this share of the kernel's bound, as it would only magnify rounding errors.
const landmarkTolerance = 1e-9

// fitLandmarks is Nyström's method: PCA of the samples' projections onto the
// span of some of them. With K = L·Lᵀ among those, a row's coordinates are L⁻¹k.
func fitLandmarks(ctx context.Context, samples Stream, config Config) (*Model, error) {
	var moments data.ColumnStats
	subset := reservoir{size: max(config.Landmarks, medianSamples), rng: rand.New(rand.NewPCG(1, 1))}
	spares := newDistinctRows(config.Landmarks)
	err := samples.eachChecked(func(block data.Matrix) error {
		moments.Add(block)
		subset.add(block)
		spares.add(block)
		return ctx.Err()
	})
	if err := cmp.Or(err, checkComponents(min(config.Landmarks, moments.Count), config.Components)); err != nil {
		return nil, err
	}
	config, scaling, err := prepare(ctx, &moments, subset.rows, config)
	if err != nil {
		return nil, err
	}
	drawn := spares.replaceCopies(randomSubset(subset.rows, config.Landmarks), scaling)
	landmarks, whitening, err := pivotLandmarks(ctx, config, drawn)
	if err != nil {
		return nil, err
	}
	sums := newKernelMoments(newKernelBasis(config, landmarks), scaling)
	if err := samples.eachChecked(func(block data.Matrix) error { return sums.add(ctx, block) }); err != nil {
		return nil, err
	}
	if sums.count != moments.Count {
		return nil, errSamplesChanged
	}
	found, err := landmarkComponents(ctx, sums, whitening)
	if err != nil {
		return nil, err
	}
	found.samples = landmarks
	return fixSigns(ctx, drawn, config, scaling, found)
}

// pivotLandmarks picks landmarks by a Cholesky factorisation with pivoting, and returns them with L⁻¹.
func pivotLandmarks(ctx context.Context, config Config, drawn data.Matrix) (landmarks, whitening data.Matrix, err error) {
	basis := newKernelBasis(config, drawn)
	kernel, err := basis.matrix(ctx, drawn)
	if err != nil {
		return landmarks, whitening, err
	}
	// columns are L's, with an entry for each landmark drawn.
	var columns [][]float64
	var kept []int
	diagonal := make([]float64, drawn.Rows)
	for i := range diagonal {
		diagonal[i] = kernel.At(i, i)
	}
	for largest := vec.Max(diagonal); largest > landmarkTolerance*basis.bound() && ctx.Err() == nil; largest = vec.Max(diagonal) {
		pivot, column := slices.Index(diagonal, largest), make([]float64, drawn.Rows)
		for i := range column {
			column[i] = kernel.At(i, pivot)
		}
		for _, earlier := range columns {
			vec.AddScaled(column, -earlier[pivot], earlier)
		}
		vec.Affine(column, 1/math.Sqrt(largest), 0)
		for i, v := range column {
			diagonal[i] -= v * v
		}
		columns, kept, diagonal[pivot] = append(columns, column), append(kept, pivot), 0
	}
	if len(kept) == 0 && ctx.Err() == nil {
		return landmarks, whitening, noVariance(config)
	}
	whitening = data.NewMatrix(len(kept), len(kept))
	for i := 0; i < len(kept) && ctx.Err() == nil; i++ {
		row := whitening.Row(i)
		row[i] = 1
		for j := range i {
			vec.AddScaled(row[:j+1], -columns[j][kept[i]], whitening.Row(j))
		}
		vec.Affine(row, 1/columns[i][kept[i]], 0)
	}
	return drawn.Pick(kept), whitening, ctx.Err()
}

func landmarkComponents(ctx context.Context, sums *kernelMoments, whitening data.Matrix) (components, error) {
	means, scatter := sums.centred()
	half, err := data.Multiply(ctx, whitening, scatter)
	if err != nil {
		return components{}, err
	}
	if scatter, err = data.Multiply(ctx, whitening, half.Transposed()); err != nil {
		return components{}, err
	}
	if data.FirstNonFinite(scatter.Data) >= 0 {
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
	c := components{Count: sums.count, grandMean: vec.Dot(centre, centre)}
	c.Trace = sums.diagonalSum - float64(c.Count)*c.grandMean
	if config := sums.basis.config; !config.Capped && matrix.Trace() < config.Variance*c.Trace*(1-1e-6) {
		return c, fmt.Errorf("the landmarks span only %.1f%% of the variance; use more of them, or ask for less variance", 100*matrix.Trace()/c.Trace)
	}
	pairs, err := leadingComponents(ctx, matrix, &sums.basis.kernelFunction, c.Count, c.Trace)
	if err != nil {
		return c, err
	}
	axes := data.Matrix{Rows: len(pairs.Values) + 1, Cols: whitening.Rows, Data: append(slices.Concat(pairs.Vectors...), centre...)}
	c.Values = pairs.Values
	if c.weights, err = data.Multiply(ctx, axes, whitening); err != nil {
		return c, err
	}
	for k := range c.Values {
		c.offsets = append(c.offsets, -vec.Dot(c.weights.Row(k), means))
	}
	return c, nil
}

// fixSigns makes each component's largest score among the scaled rows positive.
func fixSigns(ctx context.Context, rows data.Matrix, config Config, scaling exactScaling, c components) (*Model, error) {
	p, err := newModel(config, unscaled(rows.Cols), c).project(ctx, rows)
	if err != nil {
		return nil, err
	}
	scores := p.Scores.Transposed()
	for k, value := range c.Values {
		vec.Affine(scores.Row(k), 1/math.Sqrt(value), 0)
		if needsSignFlip(scores.Row(k)) {
			vec.Affine(c.weights.Row(k), -1, 0)
			c.offsets[k] = -c.offsets[k]
		}
	}
	return newModel(config, scaling, c), nil
}

// momentRows samples are taken at a time, in strips that stay in cache.
const momentRows, momentStrip = 768, 96

// kernelMoments sums the samples' kernel rows against a basis, and their outer products.
type kernelMoments struct {
	basis   *kernelBasis
	scaling exactScaling
	count   int
	// diagonalSum is Σ k(x, x).
	diagonalSum float64
	// Rows are measured from shift, the mean of the first ones, to limit cancellation.
	shift, sums []float64
	// products has only its tiles on and below the diagonal.
	products data.Matrix
	tiles    [][2]int

	rows data.Matrix
	// values holds momentRows by panelWidth kernel values for each panel.
	values, self, ones []float64
}

func newKernelMoments(basis *kernelBasis, scaling exactScaling) *kernelMoments {
	panels := (basis.count + panelWidth - 1) / panelWidth
	width := panels * panelWidth
	k := &kernelMoments{
		basis: basis, scaling: scaling, shift: make([]float64, width), sums: make([]float64, width), products: data.NewMatrix(width, width),
		rows: data.NewMatrix(momentRows, basis.depth), values: make([]float64, momentRows*width),
		self: make([]float64, 2*momentRows), ones: slices.Repeat([]float64{1}, momentRows),
	}
	for i := range panels {
		for j := range i + 1 {
			k.tiles = append(k.tiles, [2]int{i * panelWidth, j * panelWidth})
		}
	}
	return k
}

func (k *kernelMoments) add(ctx context.Context, block data.Matrix) error {
	if block.Cols != k.scaling.Features() {
		return errSamplesChanged
	}
	for from := 0; from < block.Rows; from += momentRows {
		rows := k.rows.Slice(0, min(momentRows, block.Rows-from))
		for i := range rows.Rows {
			k.scaling.apply(rows.Row(i), block.Row(from+i))
			k.basis.augment(rows.Row(i))
		}
		k.diagonalSum += vec.Dot(k.basis.selfValues(k.self, k.self[momentRows:], rows), k.ones)
		if err := cmp.Or(k.evaluate(ctx, rows), k.addProducts(ctx, rows.Rows)); err != nil {
			return err
		}
		k.count += rows.Rows
	}
	return nil
}

func (k *kernelMoments) evaluate(ctx context.Context, rows data.Matrix) error {
	return parallel.Chunks(ctx, k.basis.count, panelWidth, func() func(int, int) {
		scratch := make([]float64, momentRows*panelWidth)
		return func(first, _ int) {
			tile, shift := k.values[first*momentRows:][:rows.Rows*panelWidth], k.shift[first:][:panelWidth]
			sumInto := func(dst []float64) {
				vec.MulAdd(vec.Rows{Data: dst}, vec.Scalars{Data: k.ones}, vec.Rows{Data: tile, Stride: panelWidth}, 1, panelWidth, rows.Rows)
			}
			k.basis.pair(tile, scratch, rows, first)
			k.basis.evaluate(tile, scratch)
			if k.count == 0 {
				sumInto(shift)
				vec.Affine(shift, 1/float64(rows.Rows), 0)
			}
			for at := 0; at < len(tile); at += panelWidth {
				vec.AddScaled(tile[at:][:panelWidth], -1, shift)
			}
			sumInto(k.sums[first:])
		}
	})
}

func (k *kernelMoments) addProducts(ctx context.Context, rows int) error {
	return parallel.For(ctx, len(k.tiles), 1, func(tile, _ int) {
		i, j := k.tiles[tile][0], k.tiles[tile][1]
		for at := 0; at < rows; at += momentStrip {
			vec.MulAdd(vec.Rows{Data: k.products.Data[i*k.products.Cols+j:], Stride: k.products.Cols},
				vec.Scalars{Data: k.values[i*momentRows+at*panelWidth:], RowStride: 1, ColStride: panelWidth},
				vec.Rows{Data: k.values[j*momentRows+at*panelWidth:], Stride: panelWidth},
				min(panelWidth, k.basis.count-i), min(panelWidth, vec.Pad(k.basis.count-j)), min(momentStrip, rows-at))
		}
	})
}

// centred returns the mean kernel row, and the sum of outer products about it.
func (k *kernelMoments) centred() (means []float64, scatter data.Matrix) {
	n, count := k.basis.count, float64(k.count)
	means, scatter = make([]float64, n), data.NewMatrix(n, n)
	for i := range n {
		means[i] = k.shift[i] + k.sums[i]/count
		for j := range i + 1 {
			v := k.products.Row(i)[j] - k.sums[i]*k.sums[j]/count
			scatter.Data[i*n+j], scatter.Data[j*n+i] = v, v
		}
	}
	return means, scatter
}

// reservoir keeps a uniform random subset of up to size rows of a stream.
type reservoir struct {
	size, seen int
	rng        *rand.Rand
	rows       data.Matrix
}

func (r *reservoir) add(block data.Matrix) {
	for i := range block.Rows {
		r.seen++
		if r.seen <= r.size {
			r.rows = data.Matrix{Rows: r.seen, Cols: block.Cols, Data: append(r.rows.Data, block.Row(i)...)}
		} else if at := r.rng.IntN(r.seen); at < r.size {
			copy(r.rows.Row(at), block.Row(i))
		}
	}
}
