package numerics

import (
	"context"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/kernflow/kernflow/internal/parallel"
	"github.com/kernflow/kernflow/internal/vec"
)

// projectBlock is how many queries share one pass over the samples.
const projectBlock = 48

// KPCA projects rows onto the principal components of samples in a kernel's feature space.
type KPCA struct {
	scaling  kpcaScaling
	samples  Matrix // scaled
	spectrum spectrum

	// A query's scores are its kernel row against basis, times weights, plus offsets.
	basis   *kernelBasis
	weights Matrix // a row for each sample of basis, padded to whole vectors
	offsets []float64

	workers sync.Pool
}

func newKPCA(by kpcaScaling, samples Matrix, basis *kernelBasis, s spectrum) *KPCA {
	n, kept := samples.Rows, len(s.values)
	m := &KPCA{scaling: by, samples: samples, spectrum: s, basis: basis}
	m.weights, m.offsets = newMatrix(n, vec.Pad(kept)), make([]float64, kept)
	for c, value := range s.values {
		// Centring the weights has the effect of centring each query's kernel row.
		mean, _ := columnMoments(Matrix{Rows: n, Cols: 1, Data: s.vectors.Row(c)})
		for i, v := range s.vectors.Row(c) {
			weight := (v - mean[0]) / math.Sqrt(value)
			m.weights.Row(i)[c] = weight
			m.offsets[c] -= weight * s.means[i]
		}
	}
	if basis.config.Kernel == KernelLinear {
		m.collapseToAxes()
	}
	return m
}

// collapseToAxes replaces the samples of a linear kernel by the principal axes, which give the same scores.
func (m *KPCA) collapseToAxes() {
	x, axes := m.samples, newMatrix(m.Components(), m.samples.Cols)
	vec.Mul(vec.Rows{Data: axes.Data, Step: x.Cols}, vec.Scalars{Data: m.weights.Data, RowStep: 1, ColStep: m.weights.Cols},
		vec.Rows{Data: x.Data, Step: x.Cols}, axes.Rows, x.Cols, x.Rows)
	m.basis, m.weights = newKernelBasis(m.basis.config, axes), newMatrix(axes.Rows, m.weights.Cols)
	for c := range axes.Rows {
		m.weights.Row(c)[c] = 1
	}
}

// Config returns the settings, with their defaults and the chosen gamma filled in.
func (m *KPCA) Config() KPCAConfig { return m.basis.config.clone() }

// Samples returns how many samples the model was fitted on.
func (m *KPCA) Samples() int { return m.samples.Rows }

// Components returns how many were kept. That is fewer than asked if the other eigenvalues are not clearly positive.
func (m *KPCA) Components() int { return len(m.spectrum.values) }

// Eigenvalues returns those of the kept components in the centred kernel matrix, largest first.
func (m *KPCA) Eigenvalues() []float64 { return slices.Clone(m.spectrum.values) }

// Trace returns that of the centred kernel matrix: the sum of all its eigenvalues.
func (m *KPCA) Trace() float64 { return m.spectrum.trace }

// Cost estimates the time for one query on one core, for sizing batches.
func (m *KPCA) Cost() time.Duration {
	operations := vec.Pad(m.basis.count) * (m.basis.depth + m.weights.Cols + 16)
	return time.Duration(operations/20 + 2*m.samples.Cols + 50)
}

// Projections holds a row of scores and a status for each query.
type Projections struct {
	// Scores has a column for each component. They are NaN where the status is InvalidInput.
	Scores Matrix
	Status []Status
}

// Project returns the scores of each row of queries.
func (m *KPCA) Project(ctx context.Context, queries Matrix) (*Projections, error) {
	if err := queries.checkQueries(m.scaling.features()); err != nil {
		return nil, err
	}
	out := &Projections{Scores: newMatrix(queries.Rows, m.Components()), Status: make([]Status, queries.Rows)}
	err := parallel.Chunks(ctx, queries.Rows, evenBlock(queries.Rows, projectBlock), func() func(from, to int) {
		return func(from, to int) {
			w, ok := m.workers.Get().(*projector)
			if !ok || w.rows.Rows < to-from {
				w = newProjector(m, to-from)
			}
			w.project(queries.slice(from, to), out.Scores.slice(from, to), out.Status[from:to])
			m.workers.Put(w)
		}
	})
	if err != nil {
		return nil, err
	}
	return out, nil
}

// projector holds one goroutine's scratch space.
type projector struct {
	model       *KPCA
	rows, sums  Matrix
	tile, spare []float64
}

func newProjector(m *KPCA, rows int) *projector {
	return &projector{
		model: m, rows: newMatrix(rows, m.basis.depth), sums: newMatrix(rows, m.weights.Cols),
		tile: make([]float64, rows*panelWidth), spare: make([]float64, rows*panelWidth),
	}
}

// project folds each tile of kernel values into the scores while it is in cache.
func (w *projector) project(queries, scores Matrix, status []Status) {
	m, count := w.model, queries.Rows
	rows, tile := w.rows.slice(0, count), w.tile[:count*panelWidth]
	for i := range count {
		m.scaling.apply(rows.Row(i), queries.Row(i))
		m.basis.complete(rows.Row(i))
		if firstNonFinite(queries.Row(i)) >= 0 {
			status[i] = InvalidInput
		}
	}
	clear(w.sums.Data)
	for first := 0; first < m.basis.count; first += panelWidth {
		m.basis.pair(tile, w.spare, rows, first)
		m.basis.finish(tile, w.spare)
		vec.MulAdd(vec.Rows{Data: w.sums.Data, Step: w.sums.Cols}, vec.Scalars{Data: tile, RowStep: panelWidth, ColStep: 1},
			vec.Rows{Data: m.weights.Data[first*m.weights.Cols:], Step: m.weights.Cols}, count, w.sums.Cols, min(panelWidth, m.basis.count-first))
	}
	for i := range count {
		row := scores.Row(i)
		for c, offset := range m.offsets {
			row[c] = w.sums.Row(i)[c] + offset
		}
		if status[i] == InvalidInput || firstNonFinite(row) >= 0 {
			status[i] = InvalidInput
			vec.Affine(row, 0, math.NaN())
		}
	}
}
