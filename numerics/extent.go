package numerics

import (
	"slices"
)

// extent is the range of some rows in every feature.
type extent struct {
	low, high []float64
}

func newExtent(features int) extent {
	ends := make([]float64, 2*features)
	return extent{low: ends[:features], high: ends[features:]}
}

func extentOf(x Matrix) extent {
	e := extent{low: slices.Clone(x.Row(0)), high: slices.Clone(x.Row(0))}
	for i := range x.Rows {
		for j, v := range x.Row(i) {
			if v < e.low[j] {
				e.low[j] = v
			} else if v > e.high[j] {
				e.high[j] = v
			}
		}
	}
	return e
}

func (e extent) contains(row []float64) bool {
	for j, v := range row {
		if v < e.low[j] || v > e.high[j] {
			return false
		}
	}
	return true
}

// constant reports whether feature j has one value only.
func (e extent) constant(j int) bool { return e.low[j] == e.high[j] }
