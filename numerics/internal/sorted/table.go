package sorted

import (
	"math/bits"

	"github.com/kernflow/kernflow/internal/compute/parallel"
	"github.com/kernflow/kernflow/internal/compute/vec"
	"github.com/kernflow/kernflow/numerics/internal/data"
)

// A table has a row for every minStep to maxStep samples.
const minStep, maxStep = 16, 64

// The channels of a table: sums of t's powers times each sample's weight w, times w·y, times w·y², and times w².
const (
	weights = iota
	targets
	squaredTargets
	squaredWeights
	channels
)

// layout says where a row keeps each channel's powers. The first two alternate, so that one product serves both.
type layout struct {
	starts, strides, counts [channels]int
	width                   int
}

// newLayout keeps every power that a fit of the degree needs. Without intervals, only the total of w·y² is needed.
func newLayout(kernel Kernel, degree int, intervals bool) layout {
	coefficients, ofSquare := kernel.coefficients()
	powers, squares, squared := coefficients+2*degree, 1, 0
	if intervals {
		squares, squared = coefficients, ofSquare+2*degree
	}
	return layout{
		starts: [...]int{0, 1, 2 * powers, 2*powers + squares}, strides: [...]int{2, 2, 1, 1},
		counts: [...]int{powers, powers - degree, squares, squared}, width: 2*powers + squares + squared,
	}
}

func (l *layout) column(channel, power int) int { return l.starts[channel] + power*l.strides[channel] }

// table has running sums from one sample, the anchor, outwards in both directions, in t = (x − centre) / unit.
// A range that holds the anchor is the sum of two rows. Nothing is subtracted, so samples outside it leave no rounding.
type table struct {
	centre, unit float64
	// Row i sums the samples between the anchor and first + i·2^shift.
	first, shift, width int
	rows                []float64
}

// row goes on past the row's end, as vector kernels read whole vectors.
func (t *table) row(sample int) []float64 {
	return t.rows[(sample-t.first+1<<t.shift-1)>>t.shift*t.width:]
}

// tables are those of some samples, with one layout.
type tables struct {
	*samples
	layout
	step int
	// steps has a row for each column of the layout, with the sums over each step's own samples, in t = (x − middle) / radius.
	steps          data.Matrix
	middles, radii []float64
	// byLevel has at k those for ranges of up to 2ᵏ samples, in the order of their anchors.
	byLevel [][]parallel.Lazy[table]
}

func newTables(s *samples, l layout, step int) *tables {
	t := &tables{samples: s, layout: l, step: step, byLevel: make([][]parallel.Lazy[table], bits.Len(uint(len(s.x)))+1)}
	for level := bits.Len(uint(step)); level < len(t.byLevel); level++ {
		t.byLevel[level] = make([]parallel.Lazy[table], len(s.x)>>(level-1)+1)
	}
	t.sumSteps()
	return t
}

// inside returns the longest range within [from, to) that starts and ends at rows.
func (s *tables) inside(from, to int) (first, last int) {
	if to < len(s.x) {
		to &^= s.step - 1
	}
	return (from + s.step - 1) &^ (s.step - 1), to
}

// tableFor returns one whose anchor is in such a range.
func (s *tables) tableFor(from, to int) *table {
	level := bits.Len(uint(to - from - 1))
	reach := 1 << level
	if (to-1)&^(reach-1) < from {
		reach /= 2
	}
	anchor := (to - 1) &^ (reach - 1)
	lazy := &s.byLevel[level][anchor>>(level-1)]
	if t := lazy.Value.Load(); t != nil {
		return t
	}
	return lazy.Get(func() *table { return s.newTable(max(anchor-reach, 0), anchor, min(anchor+reach, len(s.x))) })
}

func (s *tables) newTable(from, anchor, to int) *table {
	count := (to-from+s.step-1)/s.step + 1
	t := &table{
		centre: s.x[anchor], unit: max(s.x[anchor]-s.x[from], s.x[to-1]-s.x[anchor], 1e-300),
		first: from, shift: bits.TrailingZeros(uint(s.step)), width: s.width, rows: vec.Large(count*s.width + 2*vec.Lanes),
	}
	s.moveSteps(t, from/s.step, anchor/s.step, t.rows)
	s.moveSteps(t, anchor/s.step, from/s.step+count-1, t.row(anchor)[s.width:])
	for _, direction := range []int{-1, 1} {
		// Kahan's summation keeps the rounding from growing with the number of rows.
		lost := make([]float64, s.width)
		for at := (anchor-from)/s.step + direction; at >= 0 && at < count; at += direction {
			row, before := t.rows[at*s.width:][:len(lost)], t.rows[(at-direction)*s.width:][:len(lost)]
			for k, v := range row {
				v -= lost[k]
				row[k] = before[k] + v
				lost[k] = (row[k] - before[k]) - v
			}
		}
	}
	return t
}
