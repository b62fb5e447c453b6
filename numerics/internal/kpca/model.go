// Package kpca is kernel PCA: an exact fit (fit.go), Nyström's approximation (landmarks.go),
// projection (model.go), fault monitoring (monitor.go), the way back from scores (inverse.go) and many kernels on the same rows (sweep.go).
package kpca

import (
	"context"
	"errors"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/kernflow/kernflow/internal/compute/parallel"
	"github.com/kernflow/kernflow/internal/compute/record"
	"github.com/kernflow/kernflow/internal/compute/vec"
	"github.com/kernflow/kernflow/numerics/internal/data"
)

// Model is immutable, and safe for concurrent use.
type Model struct {
	scaling exactScaling
	components
	Limits Limits
	// Glitches numbers the samples that a monitor's fit left out. It is not stored.
	Glitches  []int
	constants []int
	// inverse is nil unless the model reconstructs, with a kernel other than the linear.
	inverse *inverse
	// lateInverse is fitted when a model without one is first asked for rows.
	lateInverse parallel.Lazy[fittedInverse]

	basis *kernelBasis
	own   *ownRows
	// bySample is weights transposed, and padded to whole vectors.
	bySample data.Matrix
	// columns is samples transposed.
	columns parallel.Lazy[data.Matrix]
	workers sync.Pool
}

// components are what a fit learns. A query's scores are weights times its kernel values against samples, plus offsets.
type components struct {
	// samples are scaled: all Count of the fit's, or its landmarks, or a linear kernel's axes.
	samples data.Matrix
	Count   int
	// Values are the eigenvalues, largest first.
	Values []float64
	// weights has a row for each component, and then one that gives the mean kernel value against the fit's samples.
	weights data.Matrix
	offsets []float64
	// grandMean is the kernel matrix's mean, and Trace is the centred matrix's trace.
	grandMean, Trace float64
}

func newModel(config Config, scaling exactScaling, c components) *Model {
	rows := len(c.Values)
	if config.Monitor {
		rows++
	}
	m := &Model{scaling: scaling, components: c, basis: newKernelBasis(config, c.samples), bySample: data.NewMatrix(c.samples.Rows, vec.Pad(rows))}
	if m.own = newOwnRows(config, c.samples); config.Monitor {
		m.constants = constantFeatures(c.samples, scaling)
	}
	for k := range rows {
		for i, weight := range c.weights.Row(k) {
			m.bySample.Row(i)[k] = weight
		}
	}
	return m
}

// Gamma returns the given or the default gamma.
func (m *Model) Gamma() float64 { return m.basis.config.Gamma }

// Cost estimates the time for one query on one core, for sizing batches.
func (m *Model) Cost() time.Duration {
	operations := vec.Pad(m.basis.count) * (m.basis.depth + m.bySample.Cols + 16)
	if m.inverse != nil {
		operations += m.inverse.weights.Rows * (m.inverse.weights.Cols + len(m.Values) + 16)
	}
	return time.Duration(operations/20 + 2*m.samples.Cols + 50)
}

// exactScaling corrects a scaling for the rounding of its centre, as the polynomial and tanh kernels depend on the origin.
type exactScaling struct {
	data.Scaling
	// residue is the mean that rounding a large centre, such as 1.75e9, would leave in the scaled samples.
	residue []float64
	// mean is that of the scaled samples.
	mean []float64
	// onlyShifts spares the division, which is the slow part, where it changes nothing.
	onlyShifts bool
}

func onlyShifts(s data.Scaling) bool {
	return s.Features() > 2*vec.Lanes && s.Slack == nil && vec.Min(s.Divisor) == 1 && vec.Max(s.Divisor) == 1
}

func unscaled(features int) exactScaling {
	zeros := make([]float64, features)
	return exactScaling{Scaling: data.Scaling{Centre: zeros, Divisor: slices.Repeat([]float64{1}, features)}, residue: zeros, mean: zeros, onlyShifts: true}
}

func newScaling(moments *data.ColumnStats, config Config) (exactScaling, error) {
	scaling, err := moments.Scaling(config.Scale)
	s := exactScaling{Scaling: scaling, residue: make([]float64, scaling.Features()), mean: make([]float64, scaling.Features())}
	for j := range s.residue {
		if config.Kernel.HasOrigin() && config.Scale == data.ScaleNone {
			s.mean[j], scaling.Centre[j], s.Slack = scaling.Centre[j], 0, nil
		} else if !moments.Constant(j) {
			s.residue[j] = (moments.First[j] - scaling.Centre[j] + moments.Mean[j]) / scaling.Divisor[j]
		}
	}
	s.onlyShifts = err == nil && onlyShifts(s.Scaling)
	return s, err
}

// apply writes the scaled row to the start of dst.
func (s exactScaling) apply(dst, row []float64) {
	dst = dst[:len(row)]
	if s.onlyShifts {
		vec.Difference(dst, row, s.Centre)
	} else {
		s.Apply(dst, row)
	}
	vec.AddScaled(dst, -1, s.residue)
}

// Arrays returns what a model file stores: the scaling, the scaled samples or landmarks, their weights and the limits.
func (m *Model) Arrays() record.Arrays {
	arrays := record.Arrays{
		"samples": m.samples.Data, "eigenvalues": m.Values, "weights": m.weights.Data, "offsets": m.offsets,
		"totals": {float64(m.Count), m.grandMean, m.Trace}, "limits": {m.Limits.T2, m.Limits.SPE, float64(m.Limits.Rows)},
		"residue": m.scaling.residue, "mean": m.scaling.mean,
	}
	m.scaling.Save(arrays)
	m.inverse.save(arrays)
	return arrays
}

// Load is the inverse of Arrays.
func Load(arrays record.Arrays, base data.Scaling, config Config) (*Model, error) {
	scaling := exactScaling{Scaling: base, residue: arrays["residue"], mean: arrays["mean"], onlyShifts: onlyShifts(base)}
	if len(scaling.residue) != base.Features() || len(scaling.mean) != base.Features() || data.FirstNonFinite(slices.Concat(scaling.residue, scaling.mean)) >= 0 {
		return nil, errors.New("the stored scaling is damaged")
	}
	c, totals, limits := components{Values: arrays["eigenvalues"], offsets: arrays["offsets"]}, arrays["totals"], arrays["limits"]
	c.samples = data.Matrix{Rows: len(arrays["samples"]) / scaling.Features(), Cols: scaling.Features(), Data: arrays["samples"]}
	c.weights = data.Matrix{Rows: len(c.Values) + 1, Cols: c.samples.Rows, Data: arrays["weights"]}
	if c.samples.CheckSamples(1) != nil || c.weights.CheckSamples(2) != nil || len(c.offsets) != len(c.Values) ||
		len(totals) != 3 || len(limits) != 3 || data.FirstNonFinite(slices.Concat(c.Values, c.offsets, totals, limits)) >= 0 ||
		slices.Min(c.Values) <= 0 || !(totals[0] >= 2 && totals[0] < 1<<53) || config.Gamma == 0 && config.Kernel != Linear {
		return nil, errors.New("the stored components are damaged")
	}
	c.Count, c.grandMean, c.Trace = int(totals[0]), totals[1], totals[2]
	m := newModel(config, scaling, c)
	m.Limits = Limits{T2: limits[0], SPE: limits[1], Rows: int(limits[2])}
	if config.Reconstruct && config.Kernel != Linear {
		return m, m.loadInverse(arrays)
	}
	return m, nil
}

// projectBlock is how many queries share one pass over the samples.
const projectBlock = 48

// Projections holds one entry, or one row, for each query. See numerics.Projections.
type Projections struct {
	Scores   data.Matrix
	Status   []data.Status
	T2, SPE  []float64
	Alarm    []bool
	Suspects [][]int
	Expected data.Matrix
}

// Project returns the scores of each row of queries.
func (m *Model) Project(ctx context.Context, queries data.Matrix) (*Projections, error) {
	out, err := m.project(ctx, queries)
	if err == nil && m.basis.config.Reconstruct {
		out.Expected, err = m.reconstruct(ctx, m.inverse, queries, out.Scores)
	}
	return out, err
}

func (m *Model) project(ctx context.Context, queries data.Matrix) (*Projections, error) {
	if err := queries.CheckQueries(m.scaling.Features()); err != nil {
		return nil, err
	}
	n := queries.Rows
	out := &Projections{Scores: data.NewMatrix(n, len(m.Values)), Status: make([]data.Status, n)}
	if m.basis.config.Monitor {
		out.T2, out.SPE, out.Alarm, out.Suspects = make([]float64, n), make([]float64, n), make([]bool, n), make([][]int, n)
	}
	return out, parallel.For(ctx, n, data.EvenBlock(n, projectBlock), func(from, to int) {
		w, ok := m.workers.Get().(*projector)
		if !ok || w.rows.Rows < to-from {
			w = newProjector(m, to-from)
		}
		w.project(queries.Slice(from, to), out, from)
		m.workers.Put(w)
	})
}

// projector holds one goroutine's scratch space.
type projector struct {
	model               *Model
	rows, sums          data.Matrix
	tile, scratch, self []float64
	// places says which query each of the rows is.
	places []int
	// Scratch space for suspects.
	coefficients     []float64
	weighted, slopes data.Matrix
}

func newProjector(m *Model, rows int) *projector {
	return &projector{
		model: m, rows: data.NewMatrix(rows, m.basis.depth), sums: data.NewMatrix(rows, m.bySample.Cols),
		tile: make([]float64, rows*panelWidth), scratch: make([]float64, rows*panelWidth), self: make([]float64, rows),
	}
}

// takeNewRows gives the model's own samples their scores, scales the other queries into rows, and returns how many those are.
func (w *projector) takeNewRows(queries, scores data.Matrix) int {
	m := w.model
	w.places = w.places[:0]
	for i := range queries.Rows {
		row := w.rows.Row(len(w.places))
		m.scaling.apply(row, queries.Row(i))
		if sample, ok := m.own.find(row); ok {
			vec.Product(scores.Row(i), m.Values, m.bySample.Row(sample))
			continue
		}
		m.basis.augment(row)
		w.places = append(w.places, i)
	}
	return len(w.places)
}

// project folds each tile of kernel values into the scores while it is in cache.
func (w *projector) project(queries data.Matrix, out *Projections, at int) {
	m, count := w.model, w.takeNewRows(queries, out.Scores.Slice(at, at+queries.Rows))
	if count == 0 {
		return
	}
	rows, tile := w.rows.Slice(0, count), w.tile[:count*panelWidth]
	clear(w.sums.Data)
	for first := 0; first < m.basis.count; first += panelWidth {
		m.basis.pair(tile, w.scratch, rows, first)
		m.basis.evaluate(tile, w.scratch)
		vec.MulAdd(vec.Rows{Data: w.sums.Data, Stride: w.sums.Cols}, vec.Scalars{Data: tile, RowStride: panelWidth, ColStride: 1},
			vec.Rows{Data: m.bySample.Data[first*m.bySample.Cols:], Stride: m.bySample.Cols}, count, w.sums.Cols, min(panelWidth, m.basis.count-first))
	}
	if out.T2 != nil {
		m.basis.selfValues(w.self, w.scratch, rows)
	}
	for i, place := range w.places {
		scores := out.Scores.Row(at + place)
		copy(scores, w.sums.Row(i))
		vec.AddScaled(scores, 1, m.offsets)
		if data.FirstNonFinite(queries.Row(place)) >= 0 || data.FirstNonFinite(scores) >= 0 {
			out.Status[at+place] = data.InvalidInput
			vec.Affine(scores, 0, math.NaN())
		}
		if out.T2 != nil {
			w.monitor(out, at+place, i)
		}
	}
}
