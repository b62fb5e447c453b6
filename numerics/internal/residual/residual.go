// Package residual turns a regression's errors on held-out rows into quantiles of new ones.
//
// Each error is divided by the spread that the fit itself found around that row, so quantiles follow the noise of
// live samples. The shape comes from the held-out rows with the most similar prediction and spread.
package residual

import (
	"errors"
	"math"
	"slices"
	"sort"

	"github.com/kernflow/kernflow/internal/compute/kdtree"
	"github.com/kernflow/kernflow/internal/compute/record"
	"github.com/kernflow/kernflow/internal/compute/vec"
	"github.com/kernflow/kernflow/numerics/internal/data"
)

// Shapes are kept at side × side nodes, each from its nodeRows nearest rows: fifteen for a tail of a 95% interval.
const side, nodeRows = 5, 600

// leastChange keeps an interval open where a few equal targets leave no spread.
const leastChange = 0.1

// Rows are held-out answers. An error is the target less the value. A spread is NaN where the fit could tell none.
type Rows struct{ Values, Spreads, Errors []float64 }

// Table never changes.
type Table struct {
	// values, spreads and ratios describe the rows. A ratio is an error over its steadied spread.
	values, spreads, ratios []float64
	// floor steadies a spread, which may rest on few samples, and usual stands in for a missing one.
	floor, usual float64
	// A spread outside least to most is one that held-out rows hardly had, so the noise has changed in proportion.
	least, most float64
	// axes has the nodes' values and spreads, and nodes their sorted ratios. A pooled table has one node.
	axes  [2][side]float64
	nodes [][]float64
}

// New takes independent rows, and widens their errors by a factor. It returns nil if there are none.
func New(rows Rows, factor float64) *Table {
	t := standardise(rows, factor, 0.98)
	if t != nil {
		t.index()
	}
	return t
}

// NewDrifting takes runs of rows in time order. A run's mean error is drift, which can go either way next time.
// Rows in a run are too alike to tell how the shape varies, so there is one.
func NewDrifting(rows Rows, lengths []int, factor float64) *Table {
	t := standardise(rows, factor, 1)
	if t == nil {
		return nil
	}
	rest := t.ratios
	for _, n := range lengths {
		if n > 1 {
			drift := data.Mean(rest[:n])
			for i := 1; i < n; i += 2 {
				rest[i] -= 2 * drift
			}
		}
		rest = rest[n:]
	}
	t.values, t.spreads = nil, nil
	t.index()
	return t
}

// standardise takes the share of the spreads that count as usual.
func standardise(rows Rows, factor, usualShare float64) *Table {
	n := float64(len(rows.Errors))
	t := &Table{values: rows.Values, usual: math.Sqrt(vec.Dot(rows.Errors, rows.Errors) / n)}
	if !(t.usual < math.MaxFloat64) {
		return nil
	}
	known := slices.DeleteFunc(slices.Clone(rows.Spreads), math.IsNaN)
	if len(known) > 0 && slices.Max(known) > 0 {
		t.usual, t.least, t.most = data.Quantile(known, 0.75), slices.Min(known), data.Quantile(known, usualShare)
	}
	t.usual = max(t.usual, 1e-150)
	t.most = max(t.most, t.usual)
	// The floor is the one under which Laplace errors are most likely.
	best, least := t.usual, math.Inf(1)
	for _, share := range []float64{8, 2, 1, 0.5, 0.25, 0.1, 0.03} {
		t.floor = share * t.usual
		var sizes, logs float64
		for i, e := range rows.Errors {
			s := t.steadied(rows.Spreads[i])
			sizes, logs = sizes+math.Abs(e)/s, logs+math.Log(s)
		}
		if cost := n*math.Log(sizes) + logs; cost < least {
			best, least = t.floor, cost
		}
	}
	t.floor = best
	for i, e := range rows.Errors {
		s := t.steadied(rows.Spreads[i])
		t.spreads, t.ratios = append(t.spreads, s), append(t.ratios, factor*e/s)
	}
	return t
}

func (t *Table) steadied(spread float64) float64 {
	if math.IsNaN(spread) {
		spread = t.usual
	}
	if within := min(max(spread, t.least), t.most); within != spread {
		return math.Hypot(within, t.floor) * max(spread/within, leastChange)
	}
	return math.Hypot(spread, t.floor)
}

func (t *Table) index() {
	n := len(t.ratios)
	if len(t.values) <= nodeRows {
		t.values, t.spreads, t.nodes = nil, nil, [][]float64{slices.Sorted(slices.Values(t.ratios))}
		return
	}
	var places [2][]float64
	for axis, column := range [2][]float64{t.values, t.spreads} {
		ordered := slices.Sorted(slices.Values(column))
		for k := range side {
			t.axes[axis][k] = ordered[(2*k+1)*n/(2*side)]
		}
		for _, v := range column {
			places[axis] = append(places[axis], place(&t.axes[axis], v))
		}
	}
	entries := make([]kdtree.Entry, n)
	for node := range side * side {
		for i := range entries {
			a, b := places[0][i]-float64(node/side), places[1][i]-float64(node%side)
			entries[i] = kdtree.Entry(math.Float32bits(float32(a*a+b*b)))<<32 | kdtree.Entry(i)
		}
		kdtree.Partition(entries, nodeRows-1)
		ratios := make([]float64, nodeRows)
		for i := range ratios {
			ratios[i] = t.ratios[entries[i].Point()]
		}
		slices.Sort(ratios)
		t.nodes = append(t.nodes, ratios)
	}
}

// place returns where a number lies among the nodes of an axis, from 0 to side − 1.
func place(axis *[side]float64, v float64) float64 {
	k := sort.SearchFloat64s(axis[:], v)
	if k == 0 || k == side {
		return float64(min(k, side-1))
	}
	return float64(k) - (axis[k]-v)/(axis[k]-axis[k-1])
}

// quantile is that of a new draw, which falls below the k-th of n with the chance k / (n + 1).
// Beyond the outermost, the tail goes on as an exponential one.
func quantile(ordered []float64, share float64) float64 {
	n := len(ordered)
	outer, rank := min(n-1, 10, (n+3)/4), share*float64(n+1)
	switch {
	case n == 1:
		return ordered[0]
	case rank < 1:
		return ordered[0] + (ordered[outer]-data.Mean(ordered[:outer]))*math.Log(rank)
	case rank >= float64(n):
		return ordered[n-1] - (data.Mean(ordered[n-outer:])-ordered[n-1-outer])*math.Log((1-share)*float64(n+1))
	}
	k := int(rank)
	return ordered[k-1] + (rank-float64(k))*(ordered[k]-ordered[k-1])
}

// Quantiles returns, for each answer, the target below which a share of new ones lie. It never falls as the share grows.
func (t *Table) Quantiles(values, spreads []float64, share float64) []float64 {
	var ratios [side * side]float64
	for k, node := range t.nodes {
		ratios[k] = quantile(node, share)
	}
	out := make([]float64, len(values))
	for i, value := range values {
		spread, ratio := t.steadied(spreads[i]), ratios[0]
		if len(t.nodes) > 1 && !math.IsNaN(value) {
			a, b := place(&t.axes[0], value), place(&t.axes[1], spread)
			row, column := min(int(a), side-2), min(int(b), side-2)
			a, b = a-float64(row), b-float64(column)
			r := ratios[row*side+column:]
			ratio = (1-a)*((1-b)*r[0]+b*r[1]) + a*((1-b)*r[side]+b*r[side+1])
		}
		out[i] = value + spread*ratio
	}
	return out
}

// Save adds the table to the arrays of a model file.
func (t *Table) Save(arrays record.Arrays) {
	arrays["residual_scale"], arrays["residual_ratios"] = []float64{t.floor, t.usual, t.most, t.least}, t.ratios
	arrays["residual_values"], arrays["residual_spreads"] = t.values, t.spreads
}

// Load is the inverse of Save. It returns nil if the arrays hold no table.
func Load(arrays record.Arrays) (*Table, error) {
	scale, stored := arrays["residual_scale"]
	if !stored {
		return nil, nil
	}
	t := &Table{ratios: arrays["residual_ratios"], values: arrays["residual_values"], spreads: arrays["residual_spreads"]}
	if len(scale) != 4 || !(slices.Min(scale[:3]) > 0) || len(t.ratios) == 0 || len(t.values) != len(t.spreads) || len(t.values) > 0 && len(t.values) != len(t.ratios) ||
		data.FirstNonFinite(slices.Concat(scale, t.ratios, t.values, t.spreads)) >= 0 {
		return nil, errors.New("the stored errors are damaged")
	}
	t.floor, t.usual, t.most, t.least = scale[0], scale[1], scale[2], scale[3]
	t.index()
	return t, nil
}
