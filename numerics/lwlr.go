package numerics

import (
	"context"
	"runtime"
	"sync"
	"time"

	"github.com/kernflow/kernflow/internal/parallel"
	"github.com/kernflow/kernflow/internal/vec"
)

// LWLR predicts by fitting a polynomial around each query, to samples weighted by their distance from it.
type LWLR struct {
	config  LWLRConfig
	scaling scaling
	samples sampleColumns

	extent extent // of the scaled samples
	design design
	// Sums are taken about the targets' mean, and errors are judged by their deviation.
	targetMean, targetDeviation float64

	workers sync.Pool
}

// FitLWLR scales and stores the samples; the work of LWLR is in its predictions.
func FitLWLR(ctx context.Context, samples Samples, config LWLRConfig) (*LWLR, error) {
	config, err := config.resolved(samples.X.Cols)
	if err != nil {
		return nil, err
	}
	if err := samples.check(2); err != nil {
		return nil, err
	}
	by, err := fitScaling(samples.X, config.Scale)
	if err != nil {
		return nil, err
	}
	if n := samples.X.Rows; config.Window > 0 && n > config.Window {
		samples = Samples{X: samples.X.slice(n-config.Window, n), Y: samples.Y[n-config.Window:]}
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	return newLWLR(config, by, columnsOf(samples, by)), nil
}

func newLWLR(config LWLRConfig, by scaling, samples sampleColumns) *LWLR {
	m := &LWLR{config: config, scaling: by, samples: samples, extent: samples.extent()}
	m.design = newDesign(config.Degree, m.extent)
	mean, deviation := columnMoments(Matrix{Rows: samples.count, Cols: 1, Data: samples.targets()})
	m.targetMean, m.targetDeviation = mean[0], deviation[0]
	return m
}

// Config returns the settings, with their defaults filled in.
func (m *LWLR) Config() LWLRConfig { return m.config }

// Samples returns how many samples the model holds.
func (m *LWLR) Samples() int { return m.samples.count }

// Cost estimates the time for one query on one core, for sizing batches.
func (m *LWLR) Cost() time.Duration {
	operations := m.samples.count * (m.scaling.features() + momentCount(m.design.terms()) + 16)
	return time.Duration(operations/24 + 200)
}

// Predict answers each row of queries.
func (m *LWLR) Predict(ctx context.Context, queries Matrix, want Outputs) (*Predictions, error) {
	if err := queries.checkQueries(m.scaling.features()); err != nil {
		return nil, err
	}
	out := newPredictions(queries, want)
	job := &lwlrJob{ctx: ctx, queries: m.scaling.scaled(queries), out: out}
	valid := make([]int, 0, queries.Rows)
	for i := range queries.Rows {
		if firstNonFinite(queries.Row(i)) < 0 {
			valid = append(valid, i)
		} else {
			out.setMissing(i, InvalidInput)
		}
	}
	err := parallel.Chunks(ctx, len(valid), evenBlock(len(valid), denseBlock), func() func(from, to int) {
		return func(from, to int) {
			w, ok := m.workers.Get().(*lwlrWorker)
			if !ok {
				w = newLWLRWorker(m)
			}
			w.answer(job, valid[from:to])
			m.workers.Put(w)
		}
	})
	if err != nil {
		return nil, err
	}
	return out, nil
}

// evenBlock returns a block size up to limit that gives every core an equal share of n queries.
func evenBlock(n, limit int) int {
	cores := runtime.GOMAXPROCS(0)
	blocks := cores * (n/(cores*limit+1) + 1)
	return min(vec.Pad(n/blocks+1), limit)
}

// lwlrJob is one call of Predict.
type lwlrJob struct {
	ctx     context.Context
	queries Matrix // scaled
	out     *Predictions
}

// localFit is the answer for one query, in scaled features.
type localFit struct {
	value float64
	// slopes has an entry for each linear term.
	slopes []float64
	status Status
}

// lwlrWorker holds one goroutine's scratch space.
type lwlrWorker struct {
	model   *LWLR
	dense   *denseSums
	moments *momentSolver
	careful *qrSolver
}

func newLWLRWorker(m *LWLR) *lwlrWorker {
	w := &lwlrWorker{model: m, careful: newQRSolver(m)}
	if m.design.terms() <= maxDenseTerms {
		w.dense, w.moments = newDenseSums(m), newMomentSolver(m)
	}
	return w
}

// answer predicts the given rows from their moments, and by QR where those are too imprecise.
func (w *lwlrWorker) answer(job *lwlrJob, rows []int) {
	m := w.model
	if w.dense != nil {
		w.dense.sum(job, rows)
	}
	for lane, i := range rows {
		if job.ctx.Err() != nil {
			return
		}
		query := job.queries.Row(i)
		var fit localFit
		var precise bool
		if w.dense != nil {
			fit, precise = w.moments.solve(w.dense.moments(lane), query, job.out.Slopes.Cols > 0)
		}
		if !precise {
			fit = w.careful.solve(query)
		}
		m.record(job.out, i, query, fit)
	}
}

func (m *LWLR) record(out *Predictions, i int, query []float64, fit localFit) {
	if fit.status == NoSupport {
		out.setMissing(i, NoSupport)
		return
	}
	if fit.status == OK && !m.extent.contains(query) {
		fit.status = Extrapolated
	}
	out.Value[i], out.Status[i] = fit.value, fit.status
	if out.Slopes.Cols > 0 {
		for k, j := range m.design.features {
			out.Slopes.Row(i)[j] = fit.slopes[k] / m.scaling.spread[j]
		}
	}
}
