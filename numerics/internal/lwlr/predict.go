package lwlr

import (
	"context"
	"math"

	"github.com/kernflow/kernflow/internal/kdtree"
	"github.com/kernflow/kernflow/internal/parallel"
	"github.com/kernflow/kernflow/internal/vec"
	"github.com/kernflow/kernflow/numerics/internal/data"
	"github.com/kernflow/kernflow/numerics/internal/grid"
	"github.com/kernflow/kernflow/numerics/internal/lsq"
)

// A call cheaper than minParallelCost nanoseconds ends before another core could help.
const minParallelCost = 30_000

// Predict answers each row of queries.
func (m *Model) Predict(ctx context.Context, queries data.Matrix, want data.Outputs) (*data.Predictions, error) {
	out, err := data.NewPredictions(m.scaling.Features(), queries, want)
	if err != nil {
		return nil, err
	}
	if m.config.Clamp || m.members != nil {
		return out, m.predictMoved(ctx, queries, want, out)
	}
	return out, m.predictPlain(ctx, queries, want, out)
}

func (m *Model) predictPlain(ctx context.Context, queries data.Matrix, want data.Outputs, out *data.Predictions) error {
	call := &job{ctx: ctx, queries: m.scaling.Scaled(queries), want: want, out: out, grid: m.acquireGrid(queries.Rows)}
	cost := m.plan.cost
	if call.grid != nil {
		defer m.grids.Release(call.grid)
		cost -= m.gridSaving()
	}
	valid := make([]int, 0, queries.Rows)
	for _, entry := range queryOrder(call.queries, cost) {
		if i := entry.Point(); data.FirstNonFinite(queries.Row(i)) >= 0 {
			out.SetMissing(i, data.InvalidInput)
		} else if data.FirstNonFinite(call.queries.Row(i)) >= 0 {
			out.SetMissing(i, data.NoSupport)
		} else {
			valid = append(valid, i)
		}
	}
	block := data.EvenBlock(len(valid), denseBlock)
	if cost*float64(len(valid)) < minParallelCost && want.Interval == 0 && !want.Diagnostics {
		block = denseBlock
	}
	return parallel.For(ctx, len(valid), block, func(from, to int) {
		w, ok := m.workers.Get().(*worker)
		if !ok {
			w = newWorker(m)
		}
		w.model = *m
		w.answer(call, valid[from:to])
		m.workers.Put(w)
	})
}

// queryOrder groups nearby queries, so that they find their samples in cache and lie close to their dense block's centre.
func queryOrder(queries data.Matrix, cost float64) []kdtree.Entry {
	group := queries.Rows
	if cost > 10*queryOverhead {
		group = 32
	}
	return kdtree.Order(vec.Scalars{Data: queries.Data, RowStride: queries.Cols, ColStride: 1}, queries.Rows, queries.Cols, group)
}

// job is one call of Predict.
type job struct {
	ctx     context.Context
	queries data.Matrix // scaled
	want    data.Outputs
	out     *data.Predictions
	grid    *grid.Grid // or nil
}

// localFit is the answer for one query, in scaled features.
type localFit struct {
	value float64
	// slopes has an entry for each linear term.
	slopes []float64
	status data.Status
	// sol is nil for a fit by QR, which makes it only on request.
	sol *solution
}

// worker holds one goroutine's scratch space. It tries the fastest method first, and falls back on more accurate ones.
type worker struct {
	// model is a copy that the parts below point to, so that overwriting it reuses them for a later version.
	model     Model
	scan      *scanner
	dense     *denseSums
	tree      treeSums
	perQuery  *querySums
	moments   *momentSolver
	qr        *qrSolver
	residuals *residualSums
	// kern is the last query's kernel, and anchor has the columns of its nearest sample.
	kern   kernel
	anchor []float64
}

func newWorker(m *Model) *worker {
	w := &worker{model: *m, anchor: make([]float64, m.Segments[0].Samples.Width())}
	w.scan = newScanner(&w.model)
	w.qr = newQRSolver(&w.model, w.scan)
	if m.design.terms() <= maxMomentTerms {
		w.perQuery, w.moments = newQuerySums(&w.model, w.scan), newMomentSolver(&w.model)
		w.tree.perQuery = w.perQuery
	}
	return w
}

// blockSums sums the moments of many queries at once.
type blockSums interface {
	sum(call *job, rows []int)
	moments(lane int) *lsq.Moments
}

// blockFor returns nil if the queries are best taken one by one.
func (w *worker) blockFor(call *job, queries int) blockSums {
	switch {
	case w.moments == nil || w.model.config.Bandwidth == 0 || call.grid != nil:
		return nil
	case w.model.plan.indexed:
		return &w.tree
	case queries < vec.Lanes, w.model.design.terms() > maxDenseTerms: // too much padding, or too little cache
		return nil
	case w.dense == nil:
		w.dense = newDenseSums(&w.model)
	}
	return w.dense
}

func (w *worker) answer(call *job, rows []int) {
	w.kern = w.model.config.fixedKernel() // solve replaces it where the bandwidth depends on the query
	block := w.blockFor(call, len(rows))
	if block != nil {
		block.sum(call, rows)
	}
	for lane, i := range rows {
		if call.ctx.Err() != nil {
			return
		}
		query := call.queries.Row(i)
		var fit localFit
		switch {
		case block != nil:
			fit = w.solve(query, block.moments(lane), block == &w.tree, call.want.Slopes)
		case call.grid != nil:
			fit = w.solveByGrid(call, query)
		default:
			fit = w.solve(query, nil, false, call.want.Slopes)
		}
		w.model.record(call.out, i, query, fit)
		if call.want.Interval > 0 || call.want.Diagnostics {
			w.addUncertainty(call, i, fit)
		}
	}
}

// solveByGrid falls back on solve, and counts that cost towards a rebuild of the grid.
func (w *worker) solveByGrid(call *job, query []float64) localFit {
	if sums := w.perQuery.sumByGrid(query, call.grid); sums != nil {
		if fit, accurate := w.moments.solve(sums, query, call.want.Slopes); accurate {
			return fit
		}
	}
	fit := w.solve(query, nil, false, call.want.Slopes)
	call.grid.Missed.Add(int64(w.perQuery.summed))
	return fit
}

// addUncertainty fills in the interval and the diagnostics, which take a second pass over the samples.
func (w *worker) addUncertainty(call *job, i int, fit localFit) {
	query, out := call.queries.Row(i), call.out
	if call.want.Diagnostics {
		out.Distance[i] = w.scan.distanceFrom(query)
	}
	if fit.status == data.NoSupport {
		return
	}
	if fit.sol == nil {
		fit.sol = w.qr.lastSolution(query, w.anchor)
	}
	if w.residuals == nil {
		w.residuals = newResidualSums(&w.model, w.scan)
	}
	u := w.residuals.measure(query, w.kern, w.scan.nearest(query, nil, true), fit.sol)
	if call.want.Diagnostics {
		out.EffectiveN[i] = u.effectiveN
	}
	u.variance *= (1 + w.model.config.Widening) * (1 + w.model.config.Widening)
	if noise := w.model.config.Noise; noise > 0 && !(u.freedom >= 1) {
		// The fit passes almost through its samples, so their residuals say nothing.
		u.variance, u.freedom = noise*noise, math.Inf(1)
	} else if w.model.config.Robust > 0 {
		u.variance /= robustVariance
	}
	if call.want.Interval > 0 {
		out.SetInterval(i, u.variance, u.leverage, data.StudentT(call.want.Interval, u.freedom))
	}
}

// retryDecay is added to the cutoff's decay when a query's first error bound was too wide.
const retryDecay = 12

// solve tries the given sums, if any, then sums centred on the query unless those were, then more samples, and at last QR.
func (w *worker) solve(query []float64, sums *lsq.Moments, centred, slopes bool) localFit {
	if sums != nil {
		if fit, accurate := w.moments.solve(sums, query, slopes); accurate {
			return fit
		}
	}
	kern, found := w.scan.kernelAt(query)
	w.kern = kern
	if !found {
		return localFit{status: data.NoSupport}
	}
	decay := w.model.cutoffDecay()
	if w.moments != nil && !centred {
		sums = w.perQuery.sum(query, kern, 0, decay)
		if fit, accurate := w.moments.solve(sums, query, slopes); accurate {
			return fit
		}
	}
	nearest := w.scan.nearest(query, w.anchor, true)
	if !kern.supports(nearest) {
		return localFit{status: data.NoSupport}
	}
	if w.moments != nil && sums.Truncated() {
		if fit, accurate := w.moments.solve(w.perQuery.sum(query, kern, nearest, decay+retryDecay), query, slopes); accurate {
			return fit
		}
	}
	return w.qr.solve(query, kern, w.anchor, nearest)
}

func (m *Model) record(out *data.Predictions, i int, query []float64, fit localFit) {
	if fit.status == data.NoSupport {
		out.SetMissing(i, data.NoSupport)
		return
	}
	if fit.status == data.OK && !m.Contains(query) {
		fit.status = data.Extrapolated
	}
	out.Value[i], out.Status[i] = fit.value, fit.status
	if out.Slopes.Cols > 0 {
		for k, j := range m.design.features {
			out.Slopes.Row(i)[j] = fit.slopes[k] / m.scaling.Divisor[j]
		}
	}
}
