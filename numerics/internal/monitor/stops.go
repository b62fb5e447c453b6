package monitor

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/kernflow/kernflow/numerics/internal/data"
)

const (
	// What happens more than fewStretches times, and in over shortShare of the rows, is a way in which the plant runs.
	fewStretches, shortShare = 3, 0.1
	// mostLeftOut is the share of the rows that stops may take.
	mostLeftOut = 0.25
	// leastStretch is how many rows tell a stretch from a glitch.
	leastStretch = 3
)

// StopError says that too much of the normal data is a stop or a dropout. Reading is the longest one.
type StopError struct {
	Reading
	// Share is that of all such rows.
	Share float64
}

func (e *StopError) Error() string {
	return fmt.Sprintf("%.0f%% of the normal rows are stops or dropouts, most of all rows %d to %d of column %d; cut them out", 100*e.Share, e.Row+1, e.Row+e.Rows, e.Sensor+1)
}

// stretch is a run of rows in which some sensors are far from their usual values.
type stretch struct {
	from, to int
	sensors  []int
	// A sensor is flat if it repeats one value, and off if it is near zero.
	flat, off bool
}

func (s stretch) rows() int { return s.to - s.from }

// dead tells a stop or a dropout from another load. One sensor near zero may be an angle.
func (s stretch) dead() bool { return s.flat || s.off && len(s.sensors) > 1 }

func rowsOf(stretches []stretch) (rows float64) {
	for _, s := range stretches {
		rows += float64(s.rows())
	}
	return rows
}

// usual returns the middle and the deviation of the densest half of some values, which a long stop does not move.
func usual(values []float64) (centre, deviation float64) {
	sorted := make([]float64, 0, min(len(values), mostLinearRows))
	for i := range cap(sorted) {
		sorted = append(sorted, values[i*len(values)/cap(sorted)])
	}
	slices.Sort(sorted)
	half, width, step := len(sorted)/2, math.Inf(1), math.Inf(1)
	for i, v := range sorted {
		if i+half < len(sorted) && sorted[i+half]-v < width {
			centre, width = sorted[i+half/2], sorted[i+half]-v
		}
		if i > 0 && v > sorted[i-1] {
			step = min(step, v-sorted[i-1])
		}
	}
	const halfOfNormal = 1.35
	return centre, max(width/halfOfNormal, step)
}

// farStretches returns those in which a column, with its gaps, goes far from its other values. Each includes the way out and back.
// It overwrites scratch, which is as long as the column.
func farStretches(column, scratch []float64) (stretches []stretch) {
	const near, far, mostPause = 3, 6, 2
	values := slices.DeleteFunc(append(scratch[:0], column...), math.IsNaN)
	if len(values) < 2*leastRows {
		return nil
	}
	centre, deviation := usual(values)
	var peaks []float64
	rest := values[:0]
	for i := 0; i < len(column); i++ {
		from, to, peak := i, i, centre
		for k := i; k < len(column) && (k == i || to > from && k <= to+mostPause); k++ {
			if distance := math.Abs(column[k] - centre); distance > near*deviation {
				if to = k + 1; distance > math.Abs(peak-centre) {
					peak = column[k]
				}
			}
		}
		if i = max(to-1, i); math.Abs(peak-centre) > far*deviation {
			stretches, peaks = append(stretches, stretch{from: from, to: to}), append(peaks, peak)
			continue
		}
		for _, v := range column[from : i+1] {
			if !math.IsNaN(v) {
				rest = append(rest, v)
			}
		}
	}
	if stretches == nil || len(rest) < leastRows || len(stretches) > fewStretches && rowsOf(stretches) > shortShare*float64(len(values)) {
		return nil
	}
	// A skewed sensor is often many deviations out, but not far beyond its other values.
	low, high := slices.Min(rest), slices.Max(rest)
	margin := (high - low) / 2
	if wanders(rest) { // nor has it shown its range
		margin *= 6
	}
	low, high = low-margin, high+margin
	kept, repeats := stretches[:0], map[float64]int{}
	for k, s := range stretches {
		repeats[peaks[k]] += countNear(column[s.from:s.to], peaks[k], 0)
	}
	for k, s := range stretches {
		if peak := peaks[k]; peak < low || peak > high || peak == 0 {
			s.flat = mostly(column[s.from:s.to], peak, 0) && repeats[peak] >= leastStretch && (peak == 0 || math.Abs(peak-centre) > 2*far*deviation)
			s.off = mostly(column[s.from:s.to], 0, math.Abs(centre)/10)
			kept = append(kept, s)
		}
	}
	return kept
}

func countNear(values []float64, centre, distance float64) (count int) {
	for _, v := range values {
		if math.Abs(v-centre) <= distance {
			count++
		}
	}
	return count
}

// mostly allows for the way to a value, and back.
func mostly(values []float64, centre, distance float64) bool {
	return 3*countNear(values, centre, distance) >= len(values)
}

// heldStretches returns the few in which a lively sensor repeats its last value, as a historian does for a lost signal.
// It may rest at an end of its range, as a valve does.
func heldStretches(column, _ []float64) (stretches []stretch) {
	const leastHeld, times = 10, 4
	low, high, longestOther, changes := math.Inf(1), math.Inf(-1), 1, 0
	for from, to := 0, 0; from < len(column); from = to {
		for to = from + 1; to < len(column) && column[to] == column[from]; {
			to++
		}
		if math.IsNaN(column[from]) {
			continue
		} else if low, high, changes = min(low, column[from]), max(high, column[from]), changes+1; to-from > leastHeld {
			stretches = append(stretches, stretch{from: from + 1, to: to, flat: true})
		} else {
			longestOther = max(longestOther, to-from)
		}
	}
	stretches = slices.DeleteFunc(stretches, func(s stretch) bool {
		return column[s.from] == low || column[s.from] == high
	})
	if len(stretches) > fewStretches || 2*changes < len(column) {
		return nil
	}
	return slices.DeleteFunc(stretches, func(s stretch) bool { return s.rows() < times*longestOther })
}

// merged joins the stretches that overlap.
func merged(stretches []stretch) (joined []stretch) {
	slices.SortStableFunc(stretches, func(a, b stretch) int { return cmp.Compare(a.from, b.from) })
	for _, s := range stretches {
		if len(joined) == 0 || s.from >= joined[len(joined)-1].to {
			joined = append(joined, s)
			continue
		}
		last := &joined[len(joined)-1]
		last.to, last.flat, last.off = max(last.to, s.to), last.flat || s.flat, last.off || s.off
		if !slices.Contains(last.sensors, s.sensors[0]) {
			last.sensors = append(last.sensors, s.sensors[0])
		}
	}
	return joined
}

// findStops returns the stretches of x to leave out, of those that some functions find in its columns.
func findStops(x data.Matrix, sensors []int, states rareStates, finders ...func(column, scratch []float64) []stretch) (stops []stretch) {
	var all, odd []stretch
	varying, column, scratch := map[int]bool{}, make([]float64, x.Rows), make([]float64, x.Rows)
	for j, sensor := range sensors {
		for i := range column {
			column[i] = x.Data[i*x.Cols+j]
		}
		if slices.Contains(states.columns, j) || !hasMoreValuesThan(column, 2) {
			continue
		}
		varying[sensor] = true
		for _, find := range finders {
			for _, s := range find(column, scratch) {
				s.sensors = []int{sensor}
				all = append(all, s)
			}
		}
	}
	for _, s := range merged(all) {
		active := 0
		for _, is := range states.active[s.from:s.to] {
			if is {
				active++
			}
		}
		switch most := 2*len(s.sensors) > len(varying); {
		case 2*active >= s.rows() && (!most || !s.dead()): // a pump that seldom runs explains it
		case !s.dead():
			odd = append(odd, s)
		case most || len(s.sensors) == 1 || float64(s.rows()) <= shortShare*float64(x.Rows): // otherwise one part of the plant was on standby
			stops = append(stops, s)
		}
	}
	stops = append(stops, upsets(odd, x.Rows)...)
	slices.SortFunc(stops, func(a, b stretch) int { return cmp.Compare(a.from, b.from) })
	return stops
}

// upsets returns those of some stretches that are few and short. A sensor that has a long one has another load, and keeps its short ones too.
func upsets(odd []stretch, rows int) []stretch {
	lasting := slices.DeleteFunc(slices.Clone(odd), func(s stretch) bool { return s.rows() < leastStretch })
	if len(lasting) > fewStretches || len(odd) > 2*fewStretches {
		return nil
	}
	return slices.DeleteFunc(lasting, func(s stretch) bool {
		return slices.ContainsFunc(odd, func(load stretch) bool {
			return float64(load.rows()) > shortShare*float64(rows) && slices.Contains(load.sensors, s.sensors[0])
		})
	})
}

func hasMoreValuesThan(column []float64, count int) bool {
	var seen []float64
	for _, v := range column {
		if !math.IsNaN(v) && !slices.Contains(seen, v) {
			if seen = append(seen, v); len(seen) > count {
				return true
			}
		}
	}
	return false
}
