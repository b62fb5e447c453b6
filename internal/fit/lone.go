package fit

import (
	"slices"

	"github.com/kernflow/kernflow/numerics"
)

const (
	// Up to mostLone values at each end of a feature are lone if they lie loneDistance times the others' range beyond them.
	mostLone, loneDistance = 4, 3
	// Fewer rows, or fewer than loneValues different values among them, say too little about what is usual.
	loneRows, loneValues = 50, 8
)

// findLone returns the rows with a lone value in a feature that is no category, in order. One such row would set the scale
// of its feature and decide the choice of a metric, and it could serve no query but those beside it.
func findLone(x numerics.Matrix, categories []bool) (rows []int) {
	if x.Rows < loneRows {
		return nil
	}
	// Each end has the most extreme values so far, the innermost last. The low ones are negated.
	ends := make([][2][mostLone + 1]float64, x.Cols)
	for i := range x.Rows {
		for j, v := range x.Row(i) {
			keepGreatest(&ends[j][0], -v, i)
			keepGreatest(&ends[j][1], v, i)
		}
	}
	for j, end := range ends {
		low, high := -end[0][mostLone], end[1][mostLone]
		low, high = low-loneDistance*(high-low), high+loneDistance*(high-low)
		if categories[j] || -end[0][0] >= low && end[1][0] <= high {
			continue
		}
		var lone []int
		usual := map[float64]bool{}
		for i := range x.Rows {
			if v := x.Row(i)[j]; v < low || v > high {
				lone = append(lone, i)
			} else if len(usual) < loneValues {
				usual[v] = true
			}
		}
		if len(usual) == loneValues && standApart(x, j, lone) {
			rows = append(rows, lone...)
		}
	}
	slices.Sort(rows)
	// Among very many features with long tails, many rows have some lone value, and are usual.
	if rows = slices.Compact(rows); len(rows) > max(x.Rows/100, 1) {
		return nil
	}
	return rows
}

// standApart reports whether feature j has no tail that leads up to the lone rows.
func standApart(x numerics.Matrix, j int, lone []int) bool {
	var rest []float64
	for i := range x.Rows {
		if !slices.Contains(lone, i) {
			rest = append(rest, x.Row(i)[j])
		}
	}
	low, high := slices.Min(rest), slices.Max(rest)
	return !slices.ContainsFunc(lone, func(i int) bool { return max(low-x.Row(i)[j], x.Row(i)[j]-high) < loneDistance*(high-low) })
}

// keepGreatest puts a value into a falling list that has seen some before.
func keepGreatest(list *[mostLone + 1]float64, v float64, seen int) {
	at := min(seen, mostLone)
	if seen > mostLone && v <= list[at] {
		return
	}
	for ; at > 0 && list[at-1] < v; at-- {
		list[at] = list[at-1]
	}
	list[at] = v
}

// without returns the samples but some rows, which are in order.
func without(s numerics.Samples, rows []int) numerics.Samples {
	kept, from := numerics.Samples{X: numerics.Matrix{Rows: s.X.Rows - len(rows), Cols: s.X.Cols}}, 0
	for _, to := range append(slices.Clone(rows), s.X.Rows) {
		kept.X.Data, kept.Y = append(kept.X.Data, s.X.Data[from*s.X.Cols:to*s.X.Cols]...), append(kept.Y, s.Y[from:to]...)
		if s.Weights != nil {
			kept.Weights = append(kept.Weights, s.Weights[from:to]...)
		}
		from = to + 1
	}
	return kept
}
