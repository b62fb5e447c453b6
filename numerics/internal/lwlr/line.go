package lwlr

import (
	"math"

	"github.com/kernflow/kernflow/numerics/internal/data"
	"github.com/kernflow/kernflow/numerics/internal/sorted"
	"github.com/kernflow/kernflow/numerics/internal/store"
)

// lineState is what a worker keeps for the sorted path, which serves one feature.
type lineState struct {
	// reader is one of plain and forIntervals. They are made on first use, and so are merged and its worker, which solve by QR.
	reader, plain, forIntervals *sorted.Reader
	// limit is the squared distance of the last query's cutoff.
	limit  float64
	merged store.Columns
	worker *worker
}

// lineDecay is the cutoff for kernels that reach every sample.
const lineDecay = 50

var sortedKernels = map[Shape]sorted.Kernel{
	Tricube: sorted.Tricube, Epanechnikov: sorted.Epanechnikov, Gaussian: sorted.Gaussian, Exponential: sorted.Exponential, Sharp: sorted.Exponential,
}

// sortedRows puts the rows of one feature in order. Of those that are equal it keeps the first, and pairs the others with it. It may change rows.
func sortedRows(queries []float64, rows []int) (distinct []int, repeats [][2]int) {
	values := queries
	if len(rows) < len(queries) {
		values = data.Matrix{Rows: len(queries), Cols: 1, Data: queries}.Pick(rows).Data
	}
	values, rows = sorted.Sort(values, rows)
	distinct, last := rows[:0], math.NaN()
	for i, row := range rows {
		if values[i] == last {
			repeats = append(repeats, [2]int{row, distinct[len(distinct)-1]})
		} else {
			distinct, last = append(distinct, row), values[i]
		}
	}
	return distinct, repeats
}

func (w *worker) answerOnLine(call *job, rows []int) {
	m, reader := &w.model, &w.line.plain
	if call.wantsSpread() {
		reader = &w.line.forIntervals
	}
	if *reader == nil {
		*reader = sorted.NewReader(sortedKernels[m.config.Kernel], m.config.Degree.Terms(1), call.wantsSpread())
	}
	weighed := m.config.neighborsOf(m.Count)
	if weighed == 0 {
		weighed = int(float64(m.Count) * min(2*m.config.Bandwidth/(m.High[0]-m.Low[0]), 1))
	}
	w.line.reader = *reader
	w.line.reader.Open(m.sorted, &m.History, weighed)
	patched := m.patches != nil && call.queries.Rows >= minPatchedCall && m.config.Kernel == Tricube && weighed >= minPatch*patchesPerWindow[0] && !call.wantsSpread() && !call.want.Slopes
	for len(rows) > 0 {
		if patched {
			if done := w.answerByPatch(call, rows, weighed); done > 0 {
				rows = rows[done:]
				continue
			}
		}
		i, query := rows[0], call.queries.Row(rows[0])
		rows = rows[1:]
		nearest := w.line.reader.Seek(query[0])
		if distance := math.Abs(nearest - query[0]); call.want.Diagnostics && distance*distance <= noLimit {
			call.out.Distance[i] = distance
		}
		if !w.selectOnLine(query[0], nearest) {
			call.out.SetMissing(i, data.NoSupport)
		} else if !w.solveOnLine(call, i, nearest) && call.ctx.Err() != nil {
			return
		}
	}
}

// selectOnLine sets the kernel as kernelAt does, and reports whether any sample is inside it.
func (w *worker) selectOnLine(query, nearest float64) bool {
	config, r2 := &w.model.config, (nearest-query)*(nearest-query)
	if k := config.neighborsOf(w.model.Count); k > 0 {
		h := w.line.reader.KthDistance(query, k)
		w.kern = config.Kernel.reaching(h*h, r2)
	}
	if w.kern.h2 > noLimit || !w.kern.supports(r2) {
		return false
	}
	w.line.limit = w.kern.cutoff(r2*(1+tieTolerance), lineDecay)
	w.line.reader.Select(math.Sqrt(w.line.limit))
	return true
}

// solveOnLine records the answer, and reports whether the tables alone gave it. It takes the moments about
// the nearest sample, as about a query in a gap they would cancel.
func (w *worker) solveOnLine(call *job, i int, nearest float64) bool {
	m, sums, query, h := &w.model, w.line.reader, call.queries.Row(i), math.Sqrt(w.kern.h2)
	if sums.Plain.Bandwidth = h; w.kern.uniform {
		h = 0
	}
	bounded := w.kern.shape.compact() || w.kern.uniform
	var fit localFit
	var accurate bool
	for _, magnify := range [...]float64{sorted.Quick, sorted.Careful} {
		if sums.Sum(h, nearest, m.design.terms(), magnify); !bounded {
			skipped := float64(m.Count) * math.Exp(-lineDecay) * m.MaxWeight
			sums.Plain.ErrorBound.Add(skipped, 4*w.line.limit, m.TargetRadius())
			sums.Squared.ErrorBound.Add(skipped*math.Exp(-lineDecay)*m.MaxWeight, 4*w.line.limit, 0)
		} else if sums.Plain.Data[0] == 0 {
			call.out.SetMissing(i, data.NoSupport)
			return true
		}
		if fit, accurate = w.moments.solve(&sums.Plain, query, call.want.Slopes); accurate {
			if m.record(call.out, i, query, fit); !call.wantsSpread() || w.addSpreadFromMoments(call, i, &sums.Squared) {
				return true
			}
		}
	}
	if !accurate && bounded {
		fit = w.solveMerged(query)
	} else if !accurate {
		fit = w.solve(query, nil, call.want.Slopes)
	}
	if m.record(call.out, i, query, fit); call.wantsSpread() && fit.status != data.NoSupport {
		w.addSpread(call, i, fit)
	}
	return false
}

// solveMerged solves by QR, on a model that has one sample for each value that the query weighs.
func (w *worker) solveMerged(query []float64) localFit {
	if w.line.merged.Data == nil {
		w.line.merged = store.NewColumns(0, 1, true)
	}
	w.line.merged = w.line.reader.Merged(w.line.merged)
	m := w.model
	m.History, m.plan = store.History{}.Add(w.line.merged, 0), plan{}
	m.Low, m.High = w.model.Low, w.model.High // or two values in the window would pass for a feature with two levels
	if w.line.worker == nil {
		w.line.worker = newWorker(&m)
	}
	few := w.line.worker
	few.model = m
	fit := few.qr.solve(query, w.kern, few.anchor, few.scan.nearest(query, few.anchor, true))
	fit.sol = few.qr.lastSolution(query, few.anchor)
	fit.sol.mean[m.design.terms()] += m.TargetMean - w.model.TargetMean
	return fit
}
