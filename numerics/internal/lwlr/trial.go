package lwlr

import (
	"context"
	"math"
	"math/rand/v2"
	"sync"

	"github.com/kernflow/kernflow/internal/compute/parallel"
	"github.com/kernflow/kernflow/internal/compute/vec"
	"github.com/kernflow/kernflow/numerics/internal/data"
	"github.com/kernflow/kernflow/numerics/internal/store"
)

const (
	// Forward validation predicts each of these blocks but the first. Cross-validation has as many folds.
	blocks = 5
	// trialDecay is enough to rank widths, which needs far fewer digits than an answer has.
	trialDecay = 18
)

// split is some samples to fit, and others to predict.
type split struct {
	train, test data.Samples
	// overlap says that the first hold the second, which are then left out with their copies.
	overlap bool
}

func newRandom() *rand.Rand { return rand.New(rand.NewPCG(1, 1)) }

func someOf(samples data.Samples, limit int) data.Samples {
	if limit >= samples.X.Rows {
		return samples
	}
	return samples.Pick(data.RandomRows(newRandom(), samples.X.Rows, limit))
}

// splits holds out about count of the samples, in the way that the settings ask for.
func (t *tuner) splits(samples data.Samples, count int) (splits []split) {
	if !t.Forward {
		return []split{{samples, someOf(samples, count), true}}
	}
	n := samples.X.Rows
	start := func(block int) int { return (block*n + blocks - 1) / blocks }
	for block := 1; block < blocks; block++ {
		from := 0
		if window := t.config.Window; window > 0 {
			from = max(start(block)-max(window*n/t.samples.X.Rows, 2), 0)
		}
		splits = append(splits, split{samples.Slice(from, start(block)), someOf(samples.Slice(start(block), start(block+1)), count/(blocks-1)+1), false})
	}
	return splits
}

// folds is like splits, but no fit holds a sample that it predicts. That is for judging all that is learned from the targets.
func (t *tuner) folds(samples data.Samples, count int) (splits []split) {
	if t.Forward {
		return t.splits(samples, count)
	}
	parts := blocks
	if samples.X.Rows < 1000 { // where the error still falls quickly with more samples
		parts *= 2
	}
	folds := t.deal(samples, parts)
	for fold := range parts {
		var train, test []int
		for i, f := range folds {
			if f == fold {
				test = append(test, i)
			} else {
				train = append(train, i)
			}
		}
		if len(train) >= 2 && len(test) > 0 {
			splits = append(splits, split{samples.Pick(train), someOf(samples.Pick(test), count/parts+1), false})
		}
	}
	return splits
}

// trial is a fixed set of held-out samples, on which widths are compared.
type trial struct {
	*tuner
	parts              []trialPart
	rows, maxNeighbors int
	axes               int
}

// trialPart is a split, with models that have no width yet.
type trialPart struct {
	split
	metric  *Metric
	members []*Model
	// queries has the test samples in each member's space, and copies has their copies among those to fit.
	queries []data.Matrix
	copies  []leftOut
}

// newTrial takes each split's metric from metricOf, which may return nil.
func (t *tuner) newTrial(ctx context.Context, splits []split, metricOf func(train data.Samples) *Metric) *trial {
	r := &trial{tuner: t}
	for _, s := range splits {
		m := &Model{config: t.config, scaling: t.scaling, plan: plan{indexed: t.config.Near == 0, validFor: math.MaxInt}}
		m.config.Window, m.config.Exact, m.config.Clamp, m.config.Metric = 0, false, true, metricOf(s.train)
		m = m.withSamples(store.ScaledColumns(s.train, t.scaling))
		queries := m.clampAll(t.scaling.Scaled(s.test.X))
		p := trialPart{split: s, metric: m.config.Metric, members: []*Model{m}, queries: []data.Matrix{queries}}
		if p.metric != nil {
			p.members, p.queries, queries = m.members, nil, m.warped(queries)
			for k, a := range p.metric.Maps {
				mapped, _ := data.Multiply(ctx, queries, a.Transposed()) // the caller checks ctx
				p.queries = append(p.queries, m.members[k].clampAll(mapped))
			}
		}
		scan := newScanner(p.members[0])
		for i, y := range s.test.Y {
			if ctx.Err() == nil {
				p.copies = append(p.copies, t.copiesOf(scan, s, p.queries[0].Row(i), y))
			}
		}
		r.parts, r.rows = append(r.parts, p), r.rows+s.test.X.Rows
		r.maxNeighbors, r.axes = max(r.maxNeighbors, s.train.X.Rows-1), max(r.axes, p.queries[0].Cols-t.config.Near)
	}
	return r
}

func always(metric *Metric) func(data.Samples) *Metric {
	return func(data.Samples) *Metric { return metric }
}

// estimates holds the members' mean answers for the test samples of a part, with a column for each ridge.
type estimates struct {
	values data.Matrix
	// explained is the variance that the local slopes explain, and penalty what the ridge adds to it.
	explained, penalty data.Matrix
	// slopes are by the scaled features, under the last ridge.
	slopes data.Matrix
	// weighed counts the samples that each query weighed.
	weighed []float64
}

func (p *trialPart) estimate(ctx context.Context, c candidate, ridges []float64, wantSlopes bool) estimates {
	n, share := p.test.X.Rows, 1/float64(len(p.members))
	newColumns := func() data.Matrix { return data.NewMatrix(n, len(ridges)) }
	e := estimates{values: newColumns(), explained: newColumns(), penalty: newColumns(), weighed: make([]float64, n)}
	if wantSlopes {
		e.slopes = data.NewMatrix(n, p.test.X.Cols)
	}
	for k, member := range p.members {
		m := *member
		m.config.Kernel, m.config.Degree, m.config.Bandwidth, m.config.Neighbors = c.kernel, c.degree, c.bandwidth, c.neighbors
		m.design = newDesign(m.config, m.Extent)
		var workers sync.Pool
		_ = parallel.For(ctx, n, 16, func(from, to int) { // the caller checks ctx
			w, ok := workers.Get().(*worker)
			if !ok {
				w = newWorker(&m)
			}
			defer workers.Put(w)
			for i := from; i < to && ctx.Err() == nil; i++ {
				if !w.sumWithout(p.queries[k].Row(i), p.copies[i]) {
					vec.Affine(e.values.Row(i), 1, share*m.TargetMean)
					continue
				}
				e.weighed[i] += share * float64(w.perQuery.summed)
				for r, ridge := range ridges {
					value, explained, penalty := w.moments.estimate(ridge)
					e.values.Row(i)[r] += share * value
					e.explained.Row(i)[r] += explained
					e.penalty.Row(i)[r] += penalty
				}
				for term, j := range m.design.features {
					if wantSlopes && p.metric != nil {
						vec.AddScaled(e.slopes.Row(i), share*w.moments.b[term], p.metric.Maps[k].Row(j))
					} else if wantSlopes {
						e.slopes.Row(i)[j] = w.moments.b[term]
					}
				}
			}
		})
	}
	return e
}

// evaluate fills in a candidate's best ridge and its loss.
func (t *trial) evaluate(ctx context.Context, c candidate) candidate {
	return t.evaluateRidges(ctx, c, t.ridges(c.degree))
}

func (t *trial) evaluateRidges(ctx context.Context, c candidate, ridges []float64) candidate {
	squares, explained, penalty := make([]float64, len(ridges)), make([]float64, len(ridges)), make([]float64, len(ridges))
	totalWeight := 1e-300
	c.weighed = 0
	for _, p := range t.parts {
		e := p.estimate(ctx, c, ridges, false)
		for i, y := range p.test.Y {
			for r, value := range e.values.Row(i) {
				squares[r] += p.test.Weight(i) * (value - y) * (value - y)
			}
			vec.AddScaled(explained, p.test.Weight(i), e.explained.Row(i))
			vec.AddScaled(penalty, p.test.Weight(i), e.penalty.Row(i))
			totalWeight, c.weighed = totalWeight+p.test.Weight(i), c.weighed+e.weighed[i]/float64(t.rows)
		}
	}
	c.loss = math.Inf(1)
	for r, ridge := range ridges {
		next := c
		next.ridge, next.squaredError = ridge, squares[r]/totalWeight
		next.loss = next.squaredError * t.shrinkageCost(penalty[r]/(explained[r]+penalty[r]+1e-300))
		if next.betterThan(c) {
			c = next
		}
	}
	return c
}

// sumWithout sums the moments about a query, without its copies.
// It reports whether any other sample supports the query.
func (w *worker) sumWithout(query []float64, out leftOut) bool {
	m, copies := &w.model, out.count
	if copies == m.Count {
		return false
	}
	kern, nearest := w.scan.kernelWithout(query, copies)
	if !kern.supports(nearest) {
		return false
	}
	w.perQuery.leftOut = out
	sums := w.perQuery.sum(query, kern, nearest, trialDecay)
	if !(sums.Data[0] > 0) {
		return false
	}
	w.moments.startEstimates(sums)
	return true
}
