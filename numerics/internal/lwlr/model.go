// Package lwlr is locally weighted regression.
//
// A query's weighted moments are summed (sums.go) over the samples near it (scan.go) or read from a grid or from running
// sums (line.go), whichever the plan finds cheaper. The normal equations then give an answer and a bound on its error (solve.go). If the
// bound is too wide, the worker sums further out, and at last solves by QR. docs/design/lwlr-bounds.md derives the bounds.
package lwlr

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/kernflow/kernflow/internal/compute/kdtree"
	"github.com/kernflow/kernflow/internal/compute/record"
	"github.com/kernflow/kernflow/internal/compute/vec"
	"github.com/kernflow/kernflow/numerics/internal/data"
	"github.com/kernflow/kernflow/numerics/internal/grid"
	"github.com/kernflow/kernflow/numerics/internal/sorted"
	"github.com/kernflow/kernflow/numerics/internal/store"
)

// Config is a numerics.LWLRConfig that has been checked and has its defaults filled in.
type Config struct {
	Scale                         data.Scale
	Kernel                        Shape
	Degree                        Degree
	Bandwidth, Span, Ridge, Noise float64
	Widening, Tolerance           float64
	Neighbors, Window, Robust     int
	Exact, Clamp, Trend           bool
	Near, Pending                 int
	Metric                        *Metric
	HoldOut                       HoldOut
	// With a Family, all but Answer gives values on the scale of its link. Prior is then the precision of the intercept about its offset.
	Family data.Family
	Prior  float64
	// heldOut is what the fit learned that way. Members share it.
	heldOut *heldOut
	// curved says that the samples lie on a sheet in a map's space. Near a query it is often flat, and
	// spans only some of the axes. That is no fault of the fit, so with a ridge the rank needs no test.
	curved bool
}

// Degree is the kind of polynomial fitted around each query.
type Degree string

// The degrees.
const (
	Constant  Degree = "constant"
	Linear    Degree = "linear"
	Quadratic Degree = "quadratic"
)

// Terms counts the coefficients other than the intercept.
func (d Degree) Terms(features int) int {
	switch d {
	case Constant:
		return 0
	case Quadratic:
		return features + features*(features+1)/2
	}
	return features
}

// Model is immutable, and safe for concurrent use.
type Model struct {
	config        Config
	scaling       data.Scaling
	store.History // of scaled samples
	design        design
	plan          plan
	grids         [grid.Contents]*grid.Cache
	sorted        sorted.Index
	patches       *patches
	surfaces      *sync.Map // by data.Outputs
	workers       *sync.Pool
	// members answer for a model with a metric, which keeps its own samples only for their range and its file.
	members []*Model
	// constants were so at the fit, and have no scale. rescaled, if not nil, answers in place of this model (constant.go).
	constants []int
	rescaled  *Model
}

// Fit checks, scales and stores the samples.
func Fit(ctx context.Context, samples data.Samples, config Config) (*Model, error) {
	scaling, err := samples.FitScaling(config.Scale)
	if err := cmp.Or(err, config.Family.CheckTargets(samples.Y), ctx.Err()); err != nil {
		return nil, err
	}
	if all := config; config.Pending > 0 && config.HoldOut != "" { // pending samples are held out like any others
		all.Pending = 0
		whole, err := Fit(ctx, samples, all)
		if err != nil {
			return nil, err
		}
		config.heldOut = whole.config.heldOut
	}
	samples = samples.Slice(0, samples.X.Rows-config.Pending).Newest(config.Window)
	m, err := newModel(config, scaling, store.ScaledColumns(samples, scaling), nil)
	if err == nil && config.Robust > 0 {
		m, err = m.fitRobust(ctx, samples)
	}
	if err != nil || config.HoldOut == "" || config.heldOut != nil {
		return m, err
	}
	if all := m.All(); config.Robust > 0 && all.Weighted {
		samples.Weights = make([]float64, all.Count)
		vec.Product(samples.Weights, all.SqrtWeights(), all.SqrtWeights())
	}
	return m, m.holdOut(ctx, samples)
}

func newModel(config Config, scaling data.Scaling, samples store.Columns, constants []int) (*Model, error) {
	// A model never has fewer samples than at its fit, so one check is enough.
	switch n, k := samples.Count, config.neighborsOf(samples.Count); {
	case k > n:
		return nil, fmt.Errorf("%d neighbors are more than the %d samples in use; ask for fewer", k, n)
	case k == 0 && config.Span > 0:
		return nil, fmt.Errorf("a span of %v of %d samples holds none; widen it", config.Span, n)
	case n > kdtree.MaxPoints:
		return nil, fmt.Errorf("%d samples are too many for one fit", n)
	}
	m := (&Model{config: config, scaling: scaling}).withSamples(samples)
	if m.constants = constants; constants == nil {
		m.constants = m.findConstants()
	}
	m.rescaled = m.rescale(nil, samples)
	return m, nil
}

// Add returns a new model that also holds the given samples, as the newest.
func (m *Model) Add(ctx context.Context, samples data.Samples) (*Model, error) {
	if m.config.Robust > 0 {
		return nil, errors.New("a robust model cannot take more samples, as each would change the others' weights; fit it again")
	}
	if err := cmp.Or(samples.CheckAdded(m.scaling.Features(), m.Segments[0].Samples.Weighted), m.config.Family.CheckTargets(samples.Y), ctx.Err()); err != nil || samples.X.Rows == 0 {
		return m, err
	}
	added := store.ScaledColumns(samples, m.scaling)
	for j := range added.Features {
		if i := data.FirstNonFinite(added.Column(j)); i >= 0 {
			return nil, fmt.Errorf("sample %d has %v as feature %d, which overflows on the scale of the first fit", i+1, samples.X.Row(i)[j], j+1)
		}
	}
	next := m.withSamples(added)
	next.rescaled = next.rescale(m.rescaled, added)
	return next, nil
}

// withSamples shares all that it can with m: old segments and their indexes, the grid, the plan, and scratch space.
func (m *Model) withSamples(added store.Columns) *Model {
	next := *m
	next.rescaled = nil
	next.History = m.History.Add(added, m.config.Window)
	if m.config.Metric != nil {
		next.members, next.plan.indexed = m.membersWith(added), true
		return &next
	}
	for content, cache := range m.grids {
		next.grids[content] = cache.Next(&m.History, &next.History)
	}
	if m.onLine() {
		next.sorted, next.patches = m.sorted.Next(next.Window()), nil
		// A model that learns a few samples at a time is replaced before a patch could repay its fits.
		if added.Count > store.TailSize {
			next.patches = new(patches)
		}
	}
	if m.config.Tolerance > 0 {
		next.surfaces = new(sync.Map)
	}
	if m.workers == nil || !slices.Equal(next.Low, m.Low) || !slices.Equal(next.High, m.High) {
		next.design = newDesign(m.config, next.Extent)
		if m.workers == nil || !slices.Equal(next.design.features, m.design.features) {
			next.workers = new(sync.Pool)
		}
	}
	next.plan.validFor -= added.Count
	if next.plan.validFor < 0 {
		next.plan = next.newPlan()
	}
	return &next
}

// Features counts those of a query.
func (m *Model) Features() int { return m.scaling.Features() }

// Recall unscales a part of one column of the samples.
func (m *Model) Recall(dst []float64, column, from int) {
	from += m.Window().From
	filled := dst[:0]
	for run := range m.RunsIn(store.Span{From: from, To: from + len(dst)}) {
		filled = append(filled, run.Column(column)...)
	}
	switch features := m.scaling.Features(); {
	case len(filled) < len(dst) || column >= m.Segments[0].Samples.Width():
		panic("lwlr: no such samples")
	case column < features:
		for i, v := range dst {
			dst[i] = float64(v*m.scaling.Divisor[column]) + m.scaling.Centre[column] // never fused, so always the same
		}
	case column > features:
		vec.Product(dst, dst, dst)
	}
}

// arrayNames returns what a model file calls each column of the samples.
func arrayNames(features int) (names []string) {
	for j := range features {
		names = append(names, fmt.Sprintf("x%d", j))
	}
	return append(names, "y", "root_weights")
}

// Arrays returns what a model file stores: the scaling and the scaled samples, oldest first.
func (m *Model) Arrays() record.Arrays {
	samples, arrays := m.All(), record.Arrays{}
	for j, name := range arrayNames(samples.Features)[:samples.Width()] {
		arrays[name] = samples.Column(j)
	}
	m.scaling.Save(arrays)
	for i := 0; i < len(m.constants) && m.rescaled != nil; i++ {
		arrays["constants"] = append(arrays["constants"], float64(m.constants[i]))
	}
	if m.config.Metric != nil {
		m.config.Metric.save(arrays)
	}
	if m.config.heldOut != nil {
		m.config.heldOut.save(arrays)
	}
	return arrays
}

// Load is the inverse of Arrays.
func Load(arrays record.Arrays, scaling data.Scaling, config Config) (*Model, error) {
	sqrtWeights, weighted := arrays["root_weights"]
	shape := store.Columns{Count: len(arrays["y"]), Features: scaling.Features(), Weighted: weighted}
	names := arrayNames(shape.Features)[:shape.Width()]
	damaged := func(name string) bool {
		return len(arrays[name]) != shape.Count || data.FirstNonFinite(arrays[name]) >= 0
	}
	if shape.Count < 2 || slices.ContainsFunc(names, damaged) || vec.Min(sqrtWeights) < 0 || config.Family.CheckTargets(arrays["y"]) != nil {
		return nil, errors.New("the stored samples are damaged")
	}
	samples := shape.NewLike(shape.Count)
	for j, name := range names {
		copy(samples.Column(j), arrays[name])
	}
	var constants []int
	for _, j := range arrays["constants"] {
		if !(j >= 0 && j < float64(shape.Features)) {
			return nil, errors.New("the stored constant features are damaged")
		}
		constants = append(constants, int(j))
	}
	if config.HoldOut != "" {
		var err error
		if config.heldOut, err = loadHeldOut(arrays); err != nil {
			return nil, err
		}
	}
	return newModel(config, scaling, samples, constants)
}
