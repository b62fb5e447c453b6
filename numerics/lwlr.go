package numerics

import (
	"cmp"
	"context"
	"runtime"
	"sync"

	"github.com/kernflow/kernflow/internal/kdtree"
	"github.com/kernflow/kernflow/internal/parallel"
	"github.com/kernflow/kernflow/internal/vec"
)

// LWLR predicts by fitting a polynomial around each query, to samples weighted by their distance from it.
type LWLR struct {
	config  LWLRConfig
	scaling scaling
	history // of scaled samples
	design  design
	plan    plan
	grids   *gridKeeper
	workers *sync.Pool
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
	samples = samples.newest(config.Window)
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	m, err := newLWLR(config, by, columnsOf(samples, by))
	if err != nil || config.Robust == 0 {
		return m, err
	}
	return m.reweighed(ctx, samples)
}

func newLWLR(config LWLRConfig, by scaling, samples sampleColumns) (*LWLR, error) {
	if err := config.checkCount(samples.count); err != nil {
		return nil, err
	}
	return (&LWLR{config: config, scaling: by}).with(samples), nil
}

// Config returns the settings, with their defaults filled in.
func (m *LWLR) Config() LWLRConfig { return m.config }

// Samples returns how many samples the model holds.
func (m *LWLR) Samples() int { return m.count }

// Work of less than wakeCost nanoseconds is over before another core could help.
const wakeCost = 30_000

// Predict answers each row of queries.
func (m *LWLR) Predict(ctx context.Context, queries Matrix, want Outputs) (*Predictions, error) {
	if err := cmp.Or(queries.checkQueries(m.scaling.features()), want.check()); err != nil {
		return nil, err
	}
	out := newPredictions(queries, want)
	job := &lwlrJob{ctx: ctx, queries: m.scaling.scaled(queries), want: want, out: out}
	if job.grid = m.borrowGrid(queries.Rows); job.grid != nil {
		defer m.grids.giveBack(job.grid)
	}
	cost := m.plan.cost
	if job.grid != nil {
		cost -= m.gridSaves()
	}
	valid := make([]int, 0, queries.Rows)
	for _, i := range queryOrder(job.queries, cost) {
		if firstNonFinite(queries.Row(i)) >= 0 {
			out.setMissing(i, InvalidInput)
		} else if firstNonFinite(job.queries.Row(i)) >= 0 {
			out.setMissing(i, NoSupport)
		} else {
			valid = append(valid, i)
		}
	}
	block := evenBlock(len(valid), denseBlock)
	if cost*float64(len(valid)) < wakeCost && want.Interval == 0 && !want.Diagnostics {
		block = denseBlock
	}
	err := parallel.Chunks(ctx, len(valid), block, func() func(from, to int) {
		return func(from, to int) {
			w, ok := m.workers.Get().(*lwlrWorker)
			if !ok {
				w = newLWLRWorker(m)
			}
			w.model = *m
			w.answer(job, valid[from:to])
			m.workers.Put(w)
		}
	})
	if err != nil {
		return nil, err
	}
	return out, nil
}

// queryOrder puts near queries together, so that they find their samples in cache, and a dense block has a near centre.
func queryOrder(queries Matrix, cost float64) []int {
	group := queries.Rows
	if cost > 10*queryOverhead {
		group = 32
	}
	order := make([]int, queries.Rows)
	for i, e := range kdtree.Order(vec.Scalars{Data: queries.Data, RowStep: queries.Cols, ColStep: 1}, queries.Rows, queries.Cols, group) {
		order[i] = e.Point()
	}
	return order
}

// evenBlock returns a block size up to limit that gives every core an equal share of n queries.
func evenBlock(n, limit int) int {
	cores := runtime.GOMAXPROCS(0)
	blocks := cores * (n/(cores*limit+1) + 1)
	return min(vec.Pad(n/blocks+1), limit)
}
