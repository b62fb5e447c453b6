package lwlr

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"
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
	// metric may be nil.
	metric *Metric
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
		return []split{{train: samples, test: someOf(samples, count), overlap: true}}
	}
	for _, f := range t.forwardFolds(samples.X.Rows, count) {
		splits = append(splits, t.splitOf(samples, f))
	}
	return splits
}

// under gives all the splits one metric.
func under(metric *Metric, splits []split) []split {
	splits = slices.Clone(splits)
	for i := range splits {
		splits[i].metric = metric
	}
	return splits
}

// trial is a fixed set of held-out samples, on which widths are compared.
type trial struct {
	*tuner
	parts              []trialPart
	rows, maxNeighbors int
	axes               int
	// repeats is how many curved members the model will have for each one of a part.
	repeats int
	// averaging is the share of the squared error that their mean will spare.
	averaging float64
	tried     []candidate
}

// trialPart is a split, with models that have no width yet.
type trialPart struct {
	split
	model   *Model
	members []*Model
	// queries has the test samples in each member's space, and copies has their copies among those to fit.
	queries []data.Matrix
	copies  []leftOut
	// additive has each member's additive predictions of them.
	additive [][]float64
}

func (t *tuner) newTrial(ctx context.Context, splits []split) *trial {
	r := &trial{tuner: t, repeats: 1, parts: make([]trialPart, len(splits))}
	for i, s := range splits {
		p := t.newPart(ctx, s)
		r.parts[i], r.rows = p, r.rows+s.test.X.Rows
		r.maxNeighbors, r.axes = max(r.maxNeighbors, s.train.X.Rows-1), max(r.axes, p.queries[0].Cols-t.config.Near)
	}
	return r
}

func (t *tuner) newPart(ctx context.Context, s split) trialPart {
	m := &Model{config: t.config, scaling: t.scaling, plan: plan{indexed: t.config.Near == 0, validFor: math.MaxInt}}
	m.config.Window, m.config.Exact, m.config.Clamp, m.config.Metric = 0, false, true, s.metric
	return t.partOf(ctx, s, m.withSamples(store.ScaledColumns(s.train, t.scaling)))
}

// partOf takes the model of the split's samples and metric.
func (t *tuner) partOf(ctx context.Context, s split, m *Model) trialPart {
	queries, none := m.clampAll(t.scaling.Scaled(s.test.X)), make([]float64, s.test.X.Rows)
	p := trialPart{split: s, model: m, members: []*Model{m}, queries: []data.Matrix{queries}, additive: [][]float64{none}}
	if s.metric != nil {
		p.members, p.queries, p.additive = m.members, nil, nil
		for k, member := range m.members {
			mapped, additive, _ := s.metric.place(ctx, k, queries) // the caller checks ctx
			if additive == nil {
				additive = none
			}
			p.queries, p.additive = append(p.queries, member.clampAll(mapped)), append(p.additive, additive)
		}
	}
	scan := newScanner(p.members[0])
	for i, y := range s.test.Y {
		if ctx.Err() == nil {
			p.copies = append(p.copies, t.copiesOf(scan, s, p.queries[0].Row(i), p.stored(0, i, y)))
		}
	}
	return p
}

// stored returns the target of test sample i as a member holds it.
func (p *trialPart) stored(member, i int, y float64) float64 {
	if p.model.config.Family != "" {
		return y
	}
	return y - p.additive[member][i]
}

// estimates holds the members' mean answers for the test samples of a part, with a column for each ridge.
type estimates struct {
	values data.Matrix
	// explained is the variance that the local slopes explain, and penalty what the ridge adds to it.
	explained, penalty data.Matrix
	// slopes has each member's along its own axes, under the last ridge.
	slopes []data.Matrix
	// weighed counts the samples that each query weighed.
	weighed []float64
}

// at returns a copy of a trial's model that has a candidate's width.
func (m *Model) at(c candidate) *Model {
	next := *m
	next.config.Kernel, next.config.Degree, next.config.Bandwidth, next.config.Neighbors = c.kernel, c.degree, c.bandwidth, c.neighbors
	if next.config.Prior = plainPrior; m.config.curved {
		next.config.Prior = c.prior
	}
	next.design = newDesign(next.config, next.Extent)
	return &next
}

func (p *trialPart) estimate(ctx context.Context, c candidate, ridges []float64, wantSlopes bool) estimates {
	n, shares := p.test.X.Rows, p.metric.shares()
	newColumns := func() data.Matrix { return data.NewMatrix(n, len(ridges)) }
	e := estimates{values: newColumns(), explained: newColumns(), penalty: newColumns(), weighed: make([]float64, n)}
	for k, member := range p.members {
		if wantSlopes {
			e.slopes = append(e.slopes, data.NewMatrix(n, p.queries[k].Cols))
		}
		m, share := member.at(c), shares[k]
		var workers sync.Pool
		_ = parallel.For(ctx, n, 16, func(from, to int) { // the caller checks ctx
			w, ok := workers.Get().(*worker)
			if !ok {
				w = newWorker(m)
			}
			defer workers.Put(w)
			for i := from; i < to && ctx.Err() == nil; i++ {
				vec.Affine(e.values.Row(i), 1, share*p.additive[k][i])
				copies := p.copies[i].shifted(p.stored(k, i, 0) - p.stored(0, i, 0))
				if w.likelihood != nil {
					e.addLikely(w, k, i, share, p.queries[k].Row(i), copies, ridges)
					continue
				} else if !w.sumWithout(p.queries[k].Row(i), copies) {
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
					if wantSlopes {
						e.slopes[k].Row(i)[j] = w.moments.b[term]
					}
				}
			}
		})
	}
	return e
}

// evaluate fills in a candidate's best ridge and its loss.
func (t *trial) evaluate(ctx context.Context, c candidate) candidate {
	c.cost = t.costOf(c)
	if t.config.Family != "" {
		c = t.evaluateLikelihood(ctx, c)
	} else {
		c = t.evaluateRidges(ctx, c, t.ridges(c.degree))
	}
	t.tried = append(t.tried, c)
	return c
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
		next.ridge, next.squaredError = ridge, (1-t.averaging)*squares[r]/totalWeight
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
