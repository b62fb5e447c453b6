package numerics

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/kernflow/kernflow/internal/eigen"
	"github.com/kernflow/kernflow/internal/vec"
)

// KPCASweep scores the same rows under many kernels, from distances and products that it computes once.
// It holds 16 bytes for each pair of a row and a sample, or 24 with ScaleNone, and is safe for concurrent use.
type KPCASweep struct {
	scale    Scale
	features int
	// These have a row for each sample and then each query, and a column for each sample.
	distances, products Matrix
	// originProducts differ from products where the features keep their own origin.
	originProducts Matrix
	median         float64
}

// NewKPCASweep learns the scaling from the samples alone. All numbers must be finite, and queries may have no rows.
func NewKPCASweep(ctx context.Context, samples, queries Matrix, scale Scale) (*KPCASweep, error) {
	if err := cmp.Or(samples.checkSamples(2), queries.checkQueries(samples.Cols), queries.checkSamples(0), checkExactSize(samples.Rows, 0)); err != nil {
		return nil, err
	}
	by, err := fitScaling(samples, scale)
	if err != nil {
		return nil, err
	}
	raw := Matrix{Rows: samples.Rows + queries.Rows, Cols: samples.Cols, Data: slices.Concat(samples.Data, queries.Data)}
	rows, n := by.scaled(raw), samples.Rows
	s := &KPCASweep{scale: scale, features: samples.Cols, distances: allPairs(rows, n, formDistance), products: allPairs(rows, n, formProduct)}
	if s.originProducts = s.products; scale == ScaleNone {
		s.originProducts = allPairs(raw, n, formProduct)
	}
	var squares []float64
	if n <= medianSamples {
		for i := range n {
			squares = append(squares, s.distances.Row(i)[:i]...)
		}
	} else if squares, err = squaredDistances(ctx, seededSubset(rows.slice(0, n), medianSamples)); err != nil {
		return nil, err
	}
	s.median = medianDistance(squares)
	return s, ctx.Err()
}

// allPairs pairs every row with the first n.
func allPairs(rows Matrix, n int, form pairForm) Matrix {
	samples, pairs := newPanels(rows.slice(0, n), form), newMatrix(rows.Rows, n)
	tile, spare := make([]float64, rows.Rows*panelWidth), make([]float64, rows.Rows*panelWidth)
	for first := 0; first < n; first += panelWidth {
		samples.pair(tile, spare, rows, first)
		for i := range rows.Rows {
			copy(pairs.Row(i)[first:], tile[i*panelWidth:][:panelWidth])
		}
	}
	return pairs
}

// Resolve fills in the defaults that a fit on the samples would, gamma among them.
func (s *KPCASweep) Resolve(config KPCAConfig) (KPCAConfig, error) {
	if config.Monitor || config.Landmarks > 0 {
		return config, errors.New("a sweep is exact, and does not monitor")
	}
	config.Scale = s.scale
	config, err := config.resolved(s.features)
	if err == nil && config.Gamma == 0 && config.Kernel.radial() {
		config.Gamma, err = gammaFor(s.median, config)
	}
	return config, err
}

// Scores returns what FitKPCA and Project would give for the samples, and for the queries.
func (s *KPCASweep) Scores(ctx context.Context, config KPCAConfig) (samples, queries Matrix, err error) {
	if config, err = s.Resolve(config); err != nil {
		return samples, queries, err
	}
	values := s.products
	if config.Kernel.hasOrigin() {
		values = s.originProducts
	}
	n, longest := values.Cols, 0.0
	for i := range n {
		longest = max(longest, values.Row(i)[i])
	}
	if config.Kernel.radial() {
		values = s.distances
	}
	k := newKernelFunction(config, longest)
	if err := cmp.Or(k.checkRange(), checkComponents(n, config.Components)); err != nil {
		return samples, queries, err
	}
	values.Data = slices.Clone(values.Data)
	for piece, spare := values.Data, make([]float64, 1024); len(piece) > 0; piece = piece[min(len(spare), len(piece)):] {
		k.finish(piece[:min(len(spare), len(piece))], spare)
	}
	matrix, err := symmetricOf(ctx, values.slice(0, n))
	if err != nil {
		return samples, queries, err
	}
	c, err := exactComponents(ctx, &k, matrix)
	if err != nil {
		return samples, queries, err
	}
	scores := newMatrix(values.Rows, len(c.values))
	for i := range scores.Rows {
		for j, offset := range c.offsets {
			scores.Row(i)[j] = vec.Dot(values.Row(i), c.weights.Row(j)) + offset
		}
	}
	if firstNonFinite(scores.Data) >= 0 {
		return samples, queries, overflows(config)
	}
	return scores.slice(0, n), scores.slice(n, scores.Rows), nil
}

func symmetricOf(ctx context.Context, square Matrix) (*eigen.Symmetric, error) {
	return eigen.NewSymmetric(ctx, square.Rows, func() func(eigen.Block) {
		return func(b eigen.Block) {
			for i := range b.Rows {
				copy(b.Data[i*eigen.Tile:], square.Row(b.Row + i)[b.Col:][:b.Cols])
			}
		}
	})
}
