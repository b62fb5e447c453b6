package kpca

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"github.com/kernflow/kernflow/internal/compute/vec"
	"github.com/kernflow/kernflow/numerics/internal/data"
	"github.com/kernflow/kernflow/numerics/internal/eigen"
)

// Sweep scores the same rows under many kernels, from distances and products that it computes once.
type Sweep struct {
	// Tolerance is as in an [eigen.Want].
	Tolerance float64
	// These have a row for each sample and then each query, and a column for each sample.
	distances, products data.Matrix
	// originProducts differ from products where the features keep their own origin.
	originProducts data.Matrix
	median         float64
}

// NewSweep learns the scaling from the samples alone.
func NewSweep(ctx context.Context, samples, queries data.Matrix, scale data.Scale) (*Sweep, error) {
	if err := cmp.Or(samples.CheckSamples(2), queries.CheckQueries(samples.Cols), queries.CheckSamples(0), checkExactSize(samples.Rows, 0)); err != nil {
		return nil, err
	}
	scaling, err := data.StatsOf(samples).Scaling(scale)
	if err != nil {
		return nil, err
	}
	raw := data.Matrix{Rows: samples.Rows + queries.Rows, Cols: samples.Cols, Data: slices.Concat(samples.Data, queries.Data)}
	rows, n := scaling.Scaled(raw), samples.Rows
	s := &Sweep{distances: allPairs(rows, n, formDistance), products: allPairs(rows, n, formProduct)}
	s.originProducts = s.products
	if scale == data.ScaleNone {
		s.originProducts = allPairs(raw, n, formProduct)
	}
	var squares []float64
	if n <= medianSamples {
		for i := range n {
			squares = append(squares, s.distances.Row(i)[:i]...)
		}
	} else if squares, err = squaredDistances(ctx, randomSubset(rows.Slice(0, n), medianSamples)); err != nil {
		return nil, err
	}
	s.median = medianDistance(squares)
	return s, ctx.Err()
}

// allPairs pairs every row with the first n.
func allPairs(rows data.Matrix, n int, form pairForm) data.Matrix {
	samples, pairs := newPanels(rows.Slice(0, n), form), data.NewMatrix(rows.Rows, n)
	tile, scratch := make([]float64, rows.Rows*panelWidth), make([]float64, rows.Rows*panelWidth)
	for first := 0; first < n; first += panelWidth {
		samples.pair(tile, scratch, rows, first)
		for i := range rows.Rows {
			copy(pairs.Row(i)[first:], tile[i*panelWidth:][:panelWidth])
		}
	}
	return pairs
}

// DefaultGamma returns the gamma that a fit would choose for a radial kernel.
func (s *Sweep) DefaultGamma(config Config) (float64, error) { return gammaFor(s.median, config) }

// kernelRoom spares each setting the page faults of a new matrix.
var kernelRoom = sync.Pool{New: func() any { return new([]float64) }}

// Scores returns the scores of the samples and of the queries. The config must have its gamma.
func (s *Sweep) Scores(ctx context.Context, config Config) (samples, queries data.Matrix, err error) {
	values := s.products
	if config.Kernel.HasOrigin() {
		values = s.originProducts
	}
	n, maxNorm2 := values.Cols, 0.0
	for i := range n {
		maxNorm2 = max(maxNorm2, values.Row(i)[i])
	}
	if config.Kernel.Radial() {
		values = s.distances
	}
	k := newKernelFunction(config, maxNorm2)
	k.tolerance = s.Tolerance
	if err := cmp.Or(k.checkRange(), checkComponents(n, config.Components)); err != nil {
		return samples, queries, err
	}
	room := kernelRoom.Get().(*[]float64)
	defer kernelRoom.Put(room)
	*room = append((*room)[:0], values.Data...)
	values.Data = *room
	scratch := make([]float64, 1024)
	for piece := range slices.Chunk(values.Data, len(scratch)) {
		k.evaluate(piece, scratch)
	}
	matrix, err := symmetricOf(ctx, values.Slice(0, n))
	if err != nil {
		return samples, queries, err
	}
	c, err := exactComponents(ctx, &k, matrix)
	if err != nil {
		return samples, queries, err
	}
	scores := data.NewMatrix(values.Rows, len(c.Values))
	for i := range scores.Rows {
		for j, offset := range c.offsets {
			scores.Row(i)[j] = vec.Dot(values.Row(i), c.weights.Row(j)) + offset
		}
	}
	if data.FirstNonFinite(scores.Data) >= 0 {
		return samples, queries, overflows(config)
	}
	return scores.Slice(0, n), scores.Slice(n, scores.Rows), nil
}

func symmetricOf(ctx context.Context, square data.Matrix) (*eigen.Symmetric, error) {
	return eigen.NewSymmetric(ctx, square.Rows, func() func(eigen.Block) {
		return func(b eigen.Block) {
			for i := range b.Rows {
				copy(b.Data[i*eigen.Tile:], square.Row(b.Row + i)[b.Col:][:b.Cols])
			}
		}
	})
}
