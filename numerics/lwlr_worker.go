package numerics

import (
	"context"
	"math"

	"github.com/kernflow/kernflow/internal/vec"
)

// lwlrJob is one call of Predict.
type lwlrJob struct {
	ctx     context.Context
	queries Matrix // scaled
	want    Outputs
	out     *Predictions
	grid    *grid // or nil
}

// localFit is the answer for one query, in scaled features.
type localFit struct {
	value float64
	// slopes has an entry for each linear term.
	slopes []float64
	status Status
	// shape is nil for a fit by QR, which makes it only on request.
	shape *localShape
}

// lwlrWorker holds one goroutine's scratch space, and tries the ways to an answer from the quickest to the surest.
type lwlrWorker struct {
	// model is a copy that the parts below point to, so that a later version can take its place.
	model   LWLR
	scan    *scanner
	dense   *denseSums
	tree    treeSums
	single  *singleSums
	moments *momentSolver
	careful *qrSolver
	spread  *spreadSums
	// window is the last query's, and anchor has the columns of its nearest sample.
	window window
	anchor []float64
}

func newLWLRWorker(m *LWLR) *lwlrWorker {
	w := &lwlrWorker{model: *m, anchor: make([]float64, m.segments[0].samples.columns())}
	w.scan = newScanner(&w.model)
	w.careful = newQRSolver(&w.model, w.scan)
	if m.design.terms() <= maxMomentTerms {
		w.single, w.moments = newSingleSums(&w.model, w.scan), newMomentSolver(&w.model)
		w.tree.single = w.single
	}
	return w
}

// blockSums sums the moments of many queries at once.
type blockSums interface {
	sum(job *lwlrJob, rows []int)
	moments(lane int) *momentSums
}

// blockFor returns nil if the queries are best taken one by one.
func (w *lwlrWorker) blockFor(job *lwlrJob, queries int) blockSums {
	switch {
	case w.moments == nil || w.model.config.Bandwidth == 0 || job.grid != nil:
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

func (w *lwlrWorker) answer(job *lwlrJob, rows []int) {
	block := w.blockFor(job, len(rows))
	if block != nil {
		block.sum(job, rows)
	}
	for lane, i := range rows {
		if job.ctx.Err() != nil {
			return
		}
		query := job.queries.Row(i)
		var fit localFit
		switch {
		case block != nil:
			fit = w.solve(query, block.moments(lane), block == &w.tree, job.want.Slopes)
		case job.grid != nil:
			fit = w.solveByGrid(job, query)
		default:
			fit = w.solve(query, nil, false, job.want.Slopes)
		}
		if w.model.record(job.out, i, query, fit); job.want.Interval > 0 || job.want.Diagnostics {
			w.assess(job, i, fit)
		}
	}
}

// solveByGrid tells the grid what its misses cost.
func (w *lwlrWorker) solveByGrid(job *lwlrJob, query []float64) localFit {
	if sums := w.single.sumByGrid(query, job.grid); sums != nil {
		if fit, precise := w.moments.solve(sums, query, job.want.Slopes); precise {
			w.window = w.model.config.fixedWindow()
			return fit
		}
	}
	fit := w.solve(query, nil, false, job.want.Slopes)
	job.grid.missed.Add(int64(w.single.taken))
	return fit
}

// assess adds what needs a second look at the samples.
func (w *lwlrWorker) assess(job *lwlrJob, i int, fit localFit) {
	query, out := job.queries.Row(i), job.out
	if job.want.Diagnostics {
		if r2 := w.scan.nearest(query, nil, false); r2 <= anyDistance {
			out.Distance[i] = math.Sqrt(r2)
		}
	}
	if fit.status == NoSupport {
		return
	}
	if fit.shape == nil {
		fit.shape = w.careful.lastShape(query, w.anchor)
	}
	if w.spread == nil {
		w.spread = newSpreadSums(&w.model, w.scan)
	}
	spread := w.spread.measure(query, w.window, w.scan.nearest(query, nil, true), fit.shape)
	if job.want.Diagnostics {
		out.EffectiveN[i] = spread.effective
	}
	if job.want.Interval > 0 {
		out.setInterval(i, spread.variance, spread.reach, studentT(job.want.Interval, spread.freedom))
	}
}

// secondDrop is how much further the weights may fall when a query's first sums were too doubtful.
const secondDrop = 12

// solve starts from sums, if there are any yet. centred says that they are as good as a first try here would be.
func (w *lwlrWorker) solve(query []float64, sums *momentSums, centred, slopes bool) localFit {
	if w.window = w.model.config.fixedWindow(); sums != nil {
		if fit, precise := w.moments.solve(sums, query, slopes); precise {
			return fit
		}
	}
	window, found := w.scan.windowAt(query)
	if w.window = window; !found {
		return localFit{status: NoSupport}
	}
	drop := w.model.firstDrop()
	if w.moments != nil && !centred {
		sums = w.single.sum(query, window, 0, drop)
		if fit, precise := w.moments.solve(sums, query, slopes); precise {
			return fit
		}
	}
	nearest := w.scan.nearest(query, w.anchor, true)
	if !window.supports(nearest) {
		return localFit{status: NoSupport}
	}
	if w.moments != nil && sums.truncated() {
		if fit, precise := w.moments.solve(w.single.sum(query, window, nearest, drop+secondDrop), query, slopes); precise {
			return fit
		}
	}
	return w.careful.solve(query, window, w.anchor, nearest)
}

func (m *LWLR) record(out *Predictions, i int, query []float64, fit localFit) {
	if fit.status == NoSupport {
		out.setMissing(i, NoSupport)
		return
	}
	if fit.status == OK && !m.contains(query) {
		fit.status = Extrapolated
	}
	out.Value[i], out.Status[i] = fit.value, fit.status
	if out.Slopes.Cols > 0 {
		for k, j := range m.design.features {
			out.Slopes.Row(i)[j] = fit.slopes[k] / m.scaling.spread[j]
		}
	}
}
