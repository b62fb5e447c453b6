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
}

// Findings says what a fit made of its rows. Sensors and rows are numbered from 0.
type Findings struct {
	// Glitches were taken for gaps.
	Glitches []Reading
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

// onlyRises reports whether values are a clock, a counter or a running total, which is sure to leave its range. It may have been reset.
func onlyRises(values []float64) bool {
	const mostResets = 3
	rises, falls := 0, 0
	for i := 1; i < len(values); i++ {
		if values[i] > values[i-1] {
			rises++
		} else if values[i] < values[i-1] {
			falls++
		}
	}
	return falls <= mostResets && rises > alike.FewValues*(1+falls)
}

// survey describes each sensor, and empties the columns of those that cannot be watched.
func survey(samples, calibration data.Matrix, columns [][]int, found *Findings) []sensor {
	sensors := make([]sensor, len(columns))
	for s := range sensors {
		values, others := present(samples, s), present(calibration, s)
		sensors[s] = sensor{constant: math.NaN(), rests: [2]float64{math.NaN(), math.NaN()}}
		switch {
		case len(values) < leastRows/2:
			found.Empty = append(found.Empty, s)
		case onlyRises(values):
			found.Counters = append(found.Counters, s)
		case !alike.Constant(values):
			sensors[s].learnRuns(slices.Concat(values, others))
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

// glitchRanges is how far outside the range of the others a glitch lies: about 8 deviations from the mean, for Gaussian noise.
const glitchRanges = 1

// dropWildValues makes a gap of each value that is far from the rest of its column, and returns their places.
func dropWildValues(x data.Matrix) (places []int) {
	var ends data.Ends
	ends.Add(x)
	fences := ends.Fences(glitchRanges)
	for at, v := range x.Data {
		if j := at % x.Cols; v < fences.Low[j] || v > fences.High[j] {
			x.Data[at], places = math.NaN(), append(places, at)
		}
	}
	return places
}

// dropWildResiduals does the same to values that are within their range, but far from what the other columns expect.
// One wrong value disturbs its neighbours' residuals too, so a row loses only its worst.
func (l *linear) dropWildResiduals(x data.Matrix) (places []int) {
	const leastDeviations = 6
	residuals := l.scaled(x)
	var g gaps
	pulls := make([]float64, x.Cols)
	for i := range x.Rows {
		l.fill(residuals.Row(i), &g)
		l.pull(pulls, residuals.Row(i), &g)
		for j, pull := range pulls {
			residuals.Row(i)[j] = pull / math.Sqrt(l.precision.Row(j)[j])
		}
	}
	var ends data.Ends
	ends.Add(residuals)
	fences := ends.Fences(glitchRanges)
	for i := range x.Rows {
		worst, size := -1, float64(leastDeviations)
		for j, v := range residuals.Row(i) {
			if (v < fences.Low[j] || v > fences.High[j]) && math.Abs(v) > size {
				worst, size = j, math.Abs(v)
			}
		}
		if worst >= 0 {
			x.Row(i)[worst], places = math.NaN(), append(places, i*x.Cols+worst)
		}
	}
	return places
}
