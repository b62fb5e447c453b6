package numerics

import (
	"context"
	"math"

	"github.com/kernflow/kernflow/internal/parallel"
	"github.com/kernflow/kernflow/internal/vec"
)

// projectBlock is how many queries share one pass over the samples.
const projectBlock = 48

// Projections holds one entry, or one row, for each query. Numbers are NaN where the status is InvalidInput.
type Projections struct {
	// Scores has a column for each component.
	Scores Matrix
	Status []Status

	// The rest is nil unless the model monitors.
	T2, SPE []float64
	Alarm   []bool
	// Suspects numbers, from 0, the features that contribute most to each alarm, greatest first.
	Suspects [][]int
}

// Project returns the scores of each row of queries.
func (m *KPCA) Project(ctx context.Context, queries Matrix) (*Projections, error) {
	if err := queries.checkQueries(m.scaling.features()); err != nil {
		return nil, err
	}
	n := queries.Rows
	out := &Projections{Scores: newMatrix(n, m.Components()), Status: make([]Status, n)}
	if m.basis.config.Monitor {
		out.T2, out.SPE, out.Alarm, out.Suspects = make([]float64, n), make([]float64, n), make([]bool, n), make([][]int, n)
	}
	err := parallel.Chunks(ctx, n, evenBlock(n, projectBlock), func() func(from, to int) {
		return func(from, to int) {
			w, ok := m.workers.Get().(*projector)
			if !ok || w.rows.Rows < to-from {
				w = newProjector(m, to-from)
			}
			w.project(queries.slice(from, to), out, from)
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
	model             *KPCA
	rows, sums        Matrix
	tile, spare, self []float64
	// These are for suspects.
	gradient, pulls, byScore []float64
}

func newProjector(m *KPCA, rows int) *projector {
	return &projector{
		model: m, rows: newMatrix(rows, m.basis.depth), sums: newMatrix(rows, m.bySample.Cols),
		tile: make([]float64, rows*panelWidth), spare: make([]float64, rows*panelWidth), self: make([]float64, rows),
	}
}

// project folds each tile of kernel values into the scores while it is in cache.
func (w *projector) project(queries Matrix, out *Projections, at int) {
	m, count := w.model, queries.Rows
	rows, tile := w.rows.slice(0, count), w.tile[:count*panelWidth]
	for i := range count {
		m.scaling.apply(rows.Row(i), queries.Row(i))
		m.basis.complete(rows.Row(i))
	}
	clear(w.sums.Data)
	for first := 0; first < m.basis.count; first += panelWidth {
		m.basis.pair(tile, w.spare, rows, first)
		m.basis.finish(tile, w.spare)
		vec.MulAdd(vec.Rows{Data: w.sums.Data, Step: w.sums.Cols}, vec.Scalars{Data: tile, RowStep: panelWidth, ColStep: 1},
			vec.Rows{Data: m.bySample.Data[first*m.bySample.Cols:], Step: m.bySample.Cols}, count, w.sums.Cols, min(panelWidth, m.basis.count-first))
	}
	if out.T2 != nil {
		m.basis.selfValues(w.self, w.spare, rows)
	}
	for i := range count {
		scores := out.Scores.Row(at + i)
		for c, offset := range m.offsets {
			scores[c] = w.sums.Row(i)[c] + offset
		}
		if firstNonFinite(queries.Row(i)) >= 0 || firstNonFinite(scores) >= 0 {
			out.Status[at+i] = InvalidInput
			vec.Affine(scores, 0, math.NaN())
		}
		if out.T2 != nil {
			w.watch(out, at+i, i)
		}
	}
}

func (w *projector) watch(out *Projections, at, i int) {
	m, scores := w.model, out.Scores.Row(at)
	t2, spe := m.statistics(scores, w.sums.Row(i)[len(scores)], w.self[i])
	if out.Status[at] == OK && !(t2+spe <= math.MaxFloat64) {
		t2, spe = math.MaxFloat64, math.MaxFloat64 // a row that overflows is certainly not normal
	}
	out.T2[at], out.SPE[at] = t2, spe
	if out.Alarm[at] = m.limits.Rows > 0 && (t2 > m.limits.T2 || spe > m.limits.SPE); out.Alarm[at] {
		out.Suspects[at] = w.suspects(w.rows.slice(i, i+1), scores, t2, spe)
	}
}
