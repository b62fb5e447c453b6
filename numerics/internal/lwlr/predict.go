package lwlr

import (
	"context"
	"math"
	"slices"

	"github.com/kernflow/kernflow/internal/compute/kdtree"
	"github.com/kernflow/kernflow/internal/compute/parallel"
	"github.com/kernflow/kernflow/internal/compute/vec"
	"github.com/kernflow/kernflow/numerics/internal/data"
	"github.com/kernflow/kernflow/numerics/internal/grid"
	"github.com/kernflow/kernflow/numerics/internal/lsq"
)

// A call cheaper than minParallelCost nanoseconds ends before another core could help.
const minParallelCost = 30_000

// Predict answers each row of queries.
func (m *Model) Predict(ctx context.Context, queries data.Matrix, want data.Outputs) (*data.Predictions, error) {
	if m.rescaled != nil {
		return m.rescaled.Predict(ctx, queries, want)
	}
	out, err := data.NewPredictions(m.scaling.Features(), queries, want)
	if err != nil {
		return nil, err
	}
	queries, moved := m.atConstants(queries)
	if m.config.Clamp || m.members != nil {
		err = m.predictMoved(ctx, queries, want, out)
	} else {
		err = m.predictPlain(ctx, queries, want, out)
	}
	for _, i := range moved {
		out.Status[i] = max(out.Status[i], data.Extrapolated)
	}
	return out, err
}

func (m *Model) predictPlain(ctx context.Context, queries data.Matrix, want data.Outputs, out *data.Predictions) error {
	call := &job{ctx: ctx, queries: m.scaling.Scaled(queries), want: want, out: out}
	valid, allFinite := make([]int, 0, queries.Rows), data.FirstNonFinite(call.queries.Data) < 0
	for i := range queries.Rows {
		if allFinite || data.FirstNonFinite(call.queries.Row(i)) < 0 {
			valid = append(valid, i)
		} else if data.FirstNonFinite(queries.Row(i)) >= 0 {
			out.SetMissing(i, data.InvalidInput)
		} else {
			out.SetMissing(i, data.NoSupport)
		}
	}
	answer := m.answer
	if m.interpolates() {
		answer = m.interpolate
	}
	if !m.config.supported() {
		return answer(call, valid)
	} else if err := answer(call, slices.Clone(valid)); err != nil {
		return err
	}
	return m.support(call, valid)
}

// answer fits exactly at the given rows, which are finite.
func (m *Model) answer(call *job, rows []int) error {
	cost := m.plan.cost
	for content := range call.grids {
		if content == 0 || call.grids[content-1] != nil && call.wantsSpread() {
			call.grids[content] = m.acquireGrid(grid.Content(content), len(rows))
		}
		if g := call.grids[content]; g != nil {
			defer m.grids[content].Release(g)
			cost = m.plan.cost - m.gridSaving()
		}
	}
	var repeats [][2]int
	if m.plan.sorted {
		rows, repeats = sortedRows(call.queries.Data, rows)
	} else if cost > 10*queryOverhead || m.plan.indexed && m.config.Bandwidth == 0 {
		rows = queryOrder(call.queries, rows)
	}
	block := data.EvenBlock(len(rows), denseBlock)
	if cost*float64(len(rows)) < minParallelCost && !call.wantsSpread() {
		block = denseBlock
	}
	err := parallel.For(call.ctx, len(rows), block, func(from, to int) {
		w, ok := m.workers.Get().(*worker)
		if !ok {
			w = newWorker(m)
		}
		w.model = *m
		w.answer(call, rows[from:to])
		m.workers.Put(w)
	})
	for _, pair := range repeats {
		call.out.CopyRow(pair[0], pair[1])
	}
	return err
}

// queryOrder groups nearby queries, so that they find their samples in cache and lie close to their dense block's centre.
func queryOrder(queries data.Matrix, rows []int) []int {
	if len(rows) < queries.Rows {
		queries = queries.Pick(rows)
	}
	ordered := make([]int, len(rows))
	for i, e := range kdtree.Order(vec.Scalars{Data: queries.Data, RowStride: queries.Cols, ColStride: 1}, queries.Rows, queries.Cols, 8) {
		ordered[i] = rows[e.Point()]
	}
	return ordered
}

// job is one call of Predict.
type job struct {
	ctx     context.Context
	queries data.Matrix // scaled
	want    data.Outputs
	out     *data.Predictions
	// grids has nil for those that are not in use.
	grids [grid.Contents]*grid.Grid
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
	model      Model
	scan       *scanner
	dense      *denseSums
	tree       treeSums
	perQuery   *querySums
	moments    *momentSolver
	qr         *qrSolver
	residuals  *residualSums
	gridSums   *gridSums
	line       lineState
	likelihood *likelihood
	// kern is the last query's kernel, and anchor has the columns of its nearest sample.
	kern   kernel
	anchor []float64
}

func newWorker(m *Model) *worker {
	w := &worker{model: *m, anchor: make([]float64, m.Segments[0].Samples.Width())}
	w.scan = newScanner(&w.model)
	if m.config.Family != "" {
		w.likelihood = newLikelihood(&w.model, w.scan)
		return w
	}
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
	// squared returns the moments under the squared weights, or nil if it has none.
	squared(lane int) *lsq.Moments
}

// blockFor returns nil if the queries are best taken one by one.
func (w *worker) blockFor(call *job, queries int) blockSums {
	switch {
	case w.moments == nil || w.model.config.Bandwidth == 0 || call.grids[grid.Targets] != nil:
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
	if w.model.plan.sorted {
		w.answerOnLine(call, rows)
		return
	} else if w.likelihood != nil {
		w.answerByLikelihood(call, rows)
		return
	}
	block := w.blockFor(call, len(rows))
	if block != nil {
		block.sum(call, rows)
	}
	for lane, i := range rows {
		if call.ctx.Err() != nil {
			return
		}
		query := call.queries.Row(i)
		// A query among many equal samples weighs them all, and is likely to have its equals beside it.
		if w.kern.uniform && lane > 0 && slices.Equal(query, call.queries.Row(rows[lane-1])) {
			call.out.CopyRow(i, rows[lane-1])
			continue
		}
		fit, squared := w.solveBy(call, query, block, lane)
		w.model.record(call.out, i, query, fit)
		if call.want.Diagnostics && w.kern.reuseSearch {
			call.out.Distance[i] = math.Sqrt(w.kern.nearest)
		} else if call.want.Diagnostics {
			call.out.Distance[i] = w.scan.distanceFrom(query)
		}
		if !call.wantsSpread() || fit.status == data.NoSupport || squared != nil && w.addSpreadFromMoments(call, i, squared) {
			continue
		}
		w.addSpread(call, i, fit)
		call.missed(w.residuals.summed, grid.SquaredTargets, grid.SquaredWeights)
	}
}

// solveBy tries the block's sums or the grid's. If they are accurate, it also returns any that they have under the squared weights.
func (w *worker) solveBy(call *job, query []float64, block blockSums, lane int) (fit localFit, squared *lsq.Moments) {
	var sums *lsq.Moments
	if block != nil {
		sums, squared = block.moments(lane), block.squared(lane)
	} else if call.grids[grid.Targets] != nil {
		if w.gridSums == nil {
			w.gridSums = newGridSums(w.perQuery)
		}
		sums, squared = w.gridSums.read(query, &call.grids)
	}
	if sums != nil {
		if fit, accurate := w.moments.solve(sums, query, call.want.Slopes); accurate {
			return fit, squared
		}
	}
	if block != &w.tree {
		sums = nil
	}
	fit = w.solve(query, sums, call.want.Slopes)
	if w.perQuery != nil {
		call.missed(w.perQuery.summed, grid.Targets)
	}
	return fit, nil
}

// missed counts samples that had to be summed directly, towards a rebuild of the grids.
func (call *job) missed(samples int, contents ...grid.Content) {
	for _, content := range contents {
		if g := call.grids[content]; g != nil {
			g.Missed.Add(int64(samples))
		}
	}
}

// retryDecay is added to the cutoff's decay when a query's first error bound was too wide.
const retryDecay = 12

// solve tries sums centred on the query, unless the given ones were, then more samples, and at last QR.
func (w *worker) solve(query []float64, sums *lsq.Moments, slopes bool) localFit {
	kern, found := w.scan.kernelAt(query)
	w.kern = kern
	if !found {
		return localFit{status: data.NoSupport}
	}
	decay := w.model.cutoffDecay()
	if w.moments != nil && sums == nil {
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
