package numerics

import (
	"context"

	"github.com/kernflow/kernflow/internal/vec"
)

// lwlrJob is one call of Predict.
type lwlrJob struct {
	ctx     context.Context
	queries Matrix // scaled
	out     *Predictions
	// grids has an entry for each segment, or is nil if none has a grid.
	grids []*grid
}

// localFit is the answer for one query, in scaled features.
type localFit struct {
	value float64
	// slopes has an entry for each linear term.
	slopes []float64
	status Status
}

// lwlrWorker holds one goroutine's scratch space, and tries the ways to an answer from the quickest to the surest.
type lwlrWorker struct {
	// model is a copy that the parts below point to, so that a later version can take its place.
	model   LWLR
	scan    *scanner
	dense   *denseSums
	single  *singleSums
	moments *momentSolver
	careful *qrSolver
	// anchor is the nearest sample's features and target.
	anchor []float64
}

func newLWLRWorker(m *LWLR) *lwlrWorker {
	w := &lwlrWorker{model: *m, anchor: make([]float64, m.scaling.features()+1)}
	w.scan = newScanner(&w.model)
	w.careful = newQRSolver(&w.model, w.scan)
	if m.design.terms() <= maxDenseTerms {
		w.single, w.moments = newSingleSums(&w.model, w.scan), newMomentSolver(&w.model)
	}
	return w
}

func (w *lwlrWorker) answer(job *lwlrJob, rows []int) {
	m := &w.model
	// With fewer queries than lanes, the product form would mostly multiply padding.
	together := w.moments != nil && !m.plan.indexed && m.config.Bandwidth > 0 && job.grids == nil && len(rows) >= vec.Lanes
	if together {
		if w.dense == nil {
			w.dense = newDenseSums(m)
		}
		w.dense.sum(job, rows)
	}
	for lane, i := range rows {
		if job.ctx.Err() != nil {
			return
		}
		query, slopes := job.queries.Row(i), job.out.Slopes.Cols > 0
		var fit localFit
		var precise bool
		if together {
			fit, precise = w.moments.solve(w.dense.moments(lane), query, slopes)
		} else if job.grids != nil {
			if sums := w.single.sumByGrids(query, job.grids); sums != nil {
				fit, precise = w.moments.solve(sums, query, slopes)
			}
		}
		if !precise {
			fit = w.alone(query, slopes)
		}
		m.record(job.out, i, query, fit)
	}
}

// secondDrop is how much further the weights may fall when a query's first sums were too doubtful.
const secondDrop = 14

func (w *lwlrWorker) alone(query []float64, slopes bool) localFit {
	window, found := w.scan.windowAt(query)
	if !found {
		return localFit{status: NoSupport}
	}
	drop := w.model.firstDrop()
	if w.moments != nil {
		if fit, precise := w.moments.solve(w.single.sum(query, window, 0, drop), query, slopes); precise {
			return fit
		}
	}
	nearest := w.scan.nearest(query, w.anchor)
	if !window.supports(nearest) {
		return localFit{status: NoSupport}
	}
	if w.moments != nil && w.single.truncationMatters() {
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
