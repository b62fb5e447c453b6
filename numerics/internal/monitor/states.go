package monitor

import (
	"math"
	"slices"

	"github.com/kernflow/kernflow/numerics/internal/data"
)

// rareStates has the columns that nearly always rest, as those of a standby pump do, with the rows in which each does not.
type rareStates struct {
	columns []int
	rows    [][]int
	// active marks the rows in which any of them does not rest.
	active []bool
}

func findRareStates(x data.Matrix) rareStates {
	states := rareStates{active: make([]bool, x.Rows)}
	for j := range x.Cols {
		if rows := rareRows(x, j); rows != nil {
			states.columns, states.rows = append(states.columns, j), append(states.rows, rows)
			for _, i := range rows {
				states.active[i] = true
			}
		}
	}
	return states
}

// rareRows returns the rows in which a flag has its rarer value, or a sensor that is mostly at zero is far from it. It returns nil for other columns.
func rareRows(x data.Matrix, j int) (rows []int) {
	// Above mostShare a state is common enough to need no help. A sensor is off below a share of its greatest reading.
	const mostShare, off = 0.15, 0.05
	count, ones, zeros, greatest := 0, 0, 0, 0.0
	for i := range x.Rows {
		switch v := x.Data[i*x.Cols+j]; {
		case math.IsNaN(v):
			continue
		case v == 0:
			zeros++
		case v == 1:
			ones, greatest = ones+1, max(greatest, 1)
		default:
			greatest = max(greatest, math.Abs(v))
		}
		count++
	}
	isFlag, rest := ones+zeros == count, 0.0
	if isFlag && ones > zeros {
		rest = 1
	}
	var noise, level float64
	lasts, varies := false, false
	for i := range x.Rows {
		if v := x.Row(i)[j]; math.Abs(v-rest) > off*greatest {
			if last := len(rows) - 1; last >= 0 {
				lasts, varies = lasts || rows[last] == i-1, varies || x.Row(rows[last])[j] != v
			}
			if rows, level = append(rows, i), level+math.Abs(v); float64(len(rows)) > mostShare*float64(count) {
				return nil
			}
		} else if !math.IsNaN(v) {
			noise += math.Abs(v)
		}
	}
	if isFlag || rows == nil {
		return rows
	}
	// Lone readings are glitches, one value among noisy ones is a code for a failure, and a long tail is no state.
	atZero := 2*zeros > count
	if !lasts && (!atZero || len(rows) <= 2) || !atZero && (!varies || noise/float64(count-len(rows)) > off/4*level/float64(len(rows))) {
		return nil
	}
	return rows
}

// cluster is a range in which a sensor's normal values lie, far from its others. reach is how far outside it a value is a fault.
type cluster struct{ low, high, reach float64 }

// findClusters returns the two or three clusters of a sensor whose deviation measures only the void between them, or nil.
func findClusters(values []float64) (clusters []cluster) {
	// A sensor with more clusters follows a set-point, which may take any value next.
	const mostClusters, leastValues, manyValues = 3, 5, 30
	if !hasVoid(values) {
		return nil
	}
	sorted := slices.Sorted(slices.Values(values))
	span, from, widest, narrowestVoid := sorted[len(sorted)-1]-sorted[0], 0, 0.0, math.Inf(1)
	for to := 1; to <= len(sorted); to++ {
		if to < len(sorted) {
			void := sorted[to] - sorted[to-1]
			if void <= span/5 {
				continue
			}
			narrowestVoid = min(narrowestVoid, void)
		}
		if to-from < leastValues || len(clusters) == mostClusters {
			return nil
		}
		c := cluster{low: sorted[from], high: sorted[to-1]}
		c.reach, widest = 0.6*(c.high-c.low), max(widest, c.high-c.low)
		// Few values, or wandering ones, have not shown their range.
		if own := slices.DeleteFunc(slices.Clone(values), func(v float64) bool { return v < c.low || v > c.high }); len(own) < manyValues {
			c.reach *= 2
		} else if wanders(own) {
			c.reach *= 6
		}
		clusters, from = append(clusters, c), to
	}
	if len(clusters) < 2 || widest < 1e-9*span || widest > narrowestVoid {
		return nil
	}
	for k := range clusters {
		clusters[k].reach = max(clusters[k].reach, 0.3*widest)
	}
	return clusters
}

// hasVoid spares most sensors a sort: a void of a fifth of the range leaves one of its tenths empty.
func hasVoid(values []float64) bool {
	var filled [10]bool
	low, high := slices.Min(values), slices.Max(values)
	for _, v := range values {
		if share := (v - low) / (high - low); share < 1 {
			filled[min(int(share*10), 9)] = true
		}
	}
	return slices.Contains(filled[:], false)
}

// outside returns what a value adds to T², in limits, for lying outside all clusters, and the middle of the nearest.
func (s *sensor) outside(v float64) (limits, nearest float64) {
	// One row on its way from one cluster to another must not lift the running mean over its limit.
	const most = 2
	if s.clusters == nil || !finite(v) {
		return 0, 0
	}
	least := math.Inf(1)
	for _, c := range s.clusters {
		if distance := max(c.low-v, v-c.high, 0) / c.reach; distance <= least {
			least, nearest = distance, (c.low+c.high)/2
		}
	}
	return min(least*least, most), nearest
}
