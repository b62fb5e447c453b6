package numerics

import (
	"cmp"
	"context"
	"math"
	"math/rand/v2"
	"slices"
	"sync"

	"gonum.org/v1/gonum/stat"

	"github.com/kernflow/kernflow/internal/parallel"
)

const (
	// Forward validation predicts each of these blocks but the first.
	forwardBlocks = 5
	// A trial holds out as many samples as fit in trialNanoseconds for one width, within these bounds.
	leastHeld, mostHeld, trialNanoseconds = 200, 2000, 1.5e8
	// trialDrop is enough to rank widths, which needs far fewer digits than an answer has.
	trialDrop = 18
)

// trial is a fixed set of held-out samples, on which widths are compared.
type trial struct {
	*tuner
	used          Samples
	samples       int
	mostNeighbors int
	folds         []fold
	held          []heldSample
}

// fold is a model of some of the samples, without a width.
type fold struct {
	model    *LWLR
	from, to int
}

type heldSample struct {
	row, fold int
	// place is where the fold's index has the sample itself, or -1.
	place int
}

// newTrial uses up to limit samples, of which a query will weigh about the given share.
func (t *tuner) newTrial(limit int, share float64) *trial {
	rng := rand.New(rand.NewPCG(1, 1))
	all, n := t.samples.X.Rows, min(limit, t.samples.X.Rows)
	r := &trial{tuner: t, used: t.samples, samples: n, mostNeighbors: n - 1}
	if n < all {
		r.used = t.samples.pick(seededRows(rng, all, n))
	}
	columns := columnsOf(r.used, t.by)
	newFold := func(from, to int) {
		m := &LWLR{config: t.config, scaling: t.by, plan: plan{indexed: true, good: math.MaxInt}}
		m.config.Window, m.config.Exact = math.MaxInt32, false // with a window, the index keeps each sample's number
		r.folds = append(r.folds, fold{m.with(columns.slice(from, to)), from, to})
	}
	perQuery := float64(n) * share * float64(t.by.features()+momentCount(t.terms)+16) / 12
	count := int(min(max(trialNanoseconds/perQuery, leastHeld), mostHeld))
	if t.how.Validation == LeaveOneOut {
		newFold(0, n)
		order := r.folds[0].model.segments[0].rowsByPlace()
		for _, place := range seededRows(rng, n, count) {
			r.held = append(r.held, heldSample{row: order(place), place: place})
		}
		return r
	}
	start := func(block int) int { return (block*n + forwardBlocks - 1) / forwardBlocks }
	for block := 1; block < forwardBlocks; block++ {
		from := 0
		if window := t.config.Window; window > 0 {
			from = max(start(block)-max(window*n/all, 2), 0)
		}
		newFold(from, start(block))
		r.mostNeighbors = start(block) - from
	}
	for _, i := range seededRows(rng, n-start(1), count) {
		r.held = append(r.held, heldSample{row: start(1) + i, fold: (start(1)+i)*forwardBlocks/n - 1, place: -1})
	}
	return r
}

// judge fills in a candidate's best ridge and its loss.
func (t *trial) judge(ctx context.Context, c candidate) candidate {
	losses, reached := newMatrix(len(t.held), len(t.ridges)), make([]float64, len(t.held))
	var workers sync.Pool
	_ = parallel.Chunks(ctx, len(t.held), 32, func() func(from, to int) { // the caller checks ctx
		query := make([]float64, t.by.features())
		return func(from, to int) {
			w, _ := workers.Get().(*lwlrWorker)
			for i, held := range t.held[from:to] {
				m := *t.folds[held.fold].model
				m.config.Kernel, m.config.Bandwidth, m.config.Neighbors = c.kernel, c.bandwidth, min(c.neighbors, m.count)
				if w == nil || w.model.workers != m.workers {
					w = newLWLRWorker(&m)
				}
				w.model, w.scan.hidden = m, held.place
				t.by.apply(query, t.used.X.Row(held.row))
				reached[from+i] = w.tryRidges(losses.Row(from+i), query, t.ridges)
				for k, value := range losses.Row(from + i) {
					gap := value - t.used.Y[held.row]
					losses.Row(from + i)[k] = t.used.weight(held.row) * gap * gap
				}
			}
			workers.Put(w)
		}
	})
	c.loss, c.reached = math.Inf(1), meanOf(reached)
	for k, byRidge := 0, losses.transposed(); k < len(t.ridges); k++ {
		if next := (candidate{loss: meanOf(byRidge.Row(k)) / t.meanWeight()}); next.beats(c) {
			c.loss, c.ridge = next.loss, threeDigits(t.ridges[k])
		}
	}
	if len(t.ridges) == 1 {
		c.ridge = t.ridges[0]
	}
	return c
}

func (t *trial) meanWeight() (mean float64) {
	for _, held := range t.held {
		mean += t.used.weight(held.row) / float64(len(t.held))
	}
	return max(mean, 1e-300)
}

// tryRidges writes the prediction under each ridge, and returns how many samples it weighed. Without support it predicts the mean.
func (w *lwlrWorker) tryRidges(values, query, ridges []float64) (reached float64) {
	window, found := w.scan.windowAt(query)
	nearest := w.scan.nearest(query, w.anchor, true)
	for k := range values {
		values[k] = w.model.targetMean
	}
	if !found || !window.supports(nearest) {
		return 0
	}
	w.moments.estimate(values, w.single.sum(query, window, nearest, trialDrop), ridges)
	return float64(w.single.taken)
}

// baseline judges least squares on the same samples, and says whether its residuals run in streaks.
func (t *trial) baseline(ctx context.Context) (rmse float64, serial bool, err error) {
	planes := make([]*OLS, len(t.folds))
	for i, f := range t.folds {
		if planes[i], err = FitOLS(ctx, t.used.slice(f.from, f.to), OLSConfig{Scale: t.config.Scale}); err != nil {
			return 0, false, err
		}
	}
	scratch := make([]float64, t.by.features()+1)
	for _, held := range t.held {
		plane, row := planes[held.fold], t.used.X.Row(held.row)
		gap := t.used.Y[held.row] - plane.valueAt(row)
		if held.place >= 0 {
			gap /= max(1-plane.reach(row, scratch)*t.used.weight(held.row)/plane.factor.mass(), 1e-8)
		}
		rmse += t.used.weight(held.row) * gap * gap
	}
	residuals, plane := slices.Clone(t.used.Y), planes[len(planes)-1]
	for i := range residuals {
		residuals[i] -= plane.valueAt(t.used.X.Row(i))
	}
	// A curve over one sorted feature leaves streaks by itself.
	smoothing := t.used.X.Cols == 1 && (slices.IsSorted(t.used.X.Data) || slices.IsSortedFunc(t.used.X.Data, func(a, b float64) int { return cmp.Compare(b, a) }))
	serial = !smoothing && len(residuals) >= 30 && stat.Correlation(residuals[1:], residuals[:len(residuals)-1], nil) > 0.5
	return math.Sqrt(rmse / float64(len(t.held)) / t.meanWeight()), serial, nil
}
