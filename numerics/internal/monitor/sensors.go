package monitor

import (
	"math"
	"slices"

	"github.com/kernflow/kernflow/internal/compute/alike"
	"github.com/kernflow/kernflow/numerics/internal/data"
)

// sensor is what normal data says about one sensor's own readings.
type sensor struct {
	// constant is the one value that it had, or NaN.
	constant float64
	// frozenAfter is how many rows without a change make it frozen, or 0 for never.
	frozenAfter float64
	// rests has those ends of its range at which it may stay, as a shut valve does, or NaN.
	rests [2]float64
	// clusters is nil unless its values lie in a few, far apart.
	clusters []cluster
	// jump is 0 unless it wanders. Its range then says little, but a larger step from one row to the next is a fault.
	jump float64
}

// Findings says what a fit made of its rows. Sensors and rows are numbered from 0.
type Findings struct {
	// Glitches were taken for gaps.
	Glitches []Reading
	// Stops were left out with their whole rows. Dropouts of one sensor were taken for gaps.
	Stops, Dropouts []Reading
	// Wandering sensors change too slowly to have shown their range, and are given a wider one.
	Wandering []int
	// Constant sensors raise an alarm when they move. The others are not watched: Empty ones have too few values,
	// Counters only rise, and Moved ones are constant in the samples, but not in the calibration rows.
	Empty, Counters, Constant, Moved []int
	// Unusual, if not nil, is the worst stretch of the rows that are so unlike the rest that the limits are wide.
	Unusual *Reading
}

// Reading is the place of a value, or of a stretch of values, of one sensor.
type Reading struct {
	Row, Sensor int
	// Rows is the length of the stretch that starts at Row.
	Rows int
	// Calibration says that Row counts the calibration rows, not the samples.
	Calibration bool
}

func onlyRises(values []float64) bool {
	var course alike.Rising
	for i := 0; i < len(values) && !course.RuledOut(); i++ {
		course.Add(values[i])
	}
	return course.OnlyRises()
}

// survey describes each sensor, and empties the columns of those that cannot be watched.
func survey(samples, calibration data.Matrix, columns [][]int, found *Findings) []sensor {
	sensors := make([]sensor, len(columns))
	var values []float64
	for s := range sensors {
		values = appendPresent(values[:0], samples, s)
		others := present(calibration, s)
		sensors[s] = sensor{constant: math.NaN(), rests: [2]float64{math.NaN(), math.NaN()}}
		switch {
		case len(values) < leastRows/2:
			found.Empty = append(found.Empty, s)
		case onlyRises(values):
			found.Counters = append(found.Counters, s)
		case !alike.Constant(values):
			values = append(values, others...)
			sensors[s].learnRuns(values)
			sensors[s].clusters = findClusters(values)
			continue
		case alike.Constant(slices.Concat(values, others)):
			sensors[s].constant, found.Constant = values[0], append(found.Constant, s)
		default:
			found.Moved = append(found.Moved, s)
		}
		for i := range samples.Rows {
			for _, j := range columns[s] {
				samples.Row(i)[j] = math.NaN()
			}
		}
	}
	return sensors
}

// learnJump allows some times its largest step in normal data.
func (s *sensor) learnJump(column int, periods ...data.Matrix) {
	const allowed = 2.5
	for _, x := range periods {
		for i := 1; i < x.Rows; i++ {
			if step := allowed * math.Abs(x.Row(i)[column]-x.Row(i - 1)[column]); step > s.jump && step < math.MaxFloat32 {
				s.jump = step
			}
		}
	}
}

// Jumps returns, for each sensor, the least step between two rows that is a fault, or 0 if none is.
func (m *Model) Jumps() []float64 {
	jumps := make([]float64, len(m.sensors))
	for s := range jumps {
		jumps[s] = m.sensors[s].jump
	}
	return jumps
}

// learnRuns sets how long a sensor may stay unchanged: three times as long as it ever did, and ten rows.
func (s *sensor) learnRuns(values []float64) {
	ends, longestAt := [2]float64{slices.Min(values), slices.Max(values)}, [2]int{}
	longest, run, changes := 1, 0, 0
	for i, v := range values {
		if run++; i > 0 && v != values[i-1] {
			run, changes = 1, changes+1
		}
		if end := slices.Index(ends[:], v); end >= 0 {
			longestAt[end] = max(longestAt[end], run)
		} else {
			longest = max(longest, run)
		}
	}
	if changes <= alike.FewValues { // a setting, which has no pace of its own
		return
	}
	s.frozenAfter = float64(3*longest + 10)
	for end, run := range longestAt {
		if run > longest {
			s.rests[end] = ends[end]
		}
	}
}
