// Package order tells whether a table's rows are in the order of time, and whether queries lie among them or after them.
// A column is a slice with a value for each row, or NaN for a gap.
package order

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"
)

// leastRows is the fewest in which an order shows.
const leastRows = 50

// Sorted reports whether a column runs one way, but for a rare step back, as between the units of a plant.
func Sorted(values []float64) bool {
	const mostStepsBack = 0.02
	var up, down float64
	for i := 1; i < len(values); i++ {
		if values[i] > values[i-1] {
			up++
		} else if values[i] < values[i-1] {
			down++
		}
	}
	return up+down > 0 && min(up, down) <= mostStepsBack*(up+down)
}

// Drift reports whether most columns move little from row to row and far over many rows, as sensors do.
// Those of a table that is sorted by something else scatter as much at once as they do later.
// Counters, flags and the axes of a grid have no say.
func Drift(columns [][]float64) bool {
	// A column drifts if its squared steps are below this share of those over many rows. Plants' sensors have about 0.1, and houses listed by district 0.6.
	const mostShare = 0.35
	votes := 0
	for _, values := range columns {
		switch {
		case len(values) < leastRows || Sorted(values) || repeats(values):
		case squaredStep(values, 1) < mostShare*squaredStep(values, min(len(values)/10, 50)):
			votes++
		default:
			votes--
		}
	}
	return votes > 0
}

func squaredStep(values []float64, lag int) float64 {
	var sum, count float64
	for i := lag; i < len(values); i++ {
		if step := values[i] - values[i-lag]; !math.IsNaN(step) {
			sum, count = sum+step*step, count+1
		}
	}
	return sum / count
}

// repeats reports whether most values are followed by the same value as when they last came.
func repeats(values []float64) bool {
	next, same := map[float64]float64{}, 0
	for i, v := range values[1:] {
		if before, seen := next[values[i]]; seen && before == v {
			same++
		}
		next[values[i]] = v
	}
	return 2*same >= len(values)
}

// Among reports whether queries fill gaps between the samples. They are then as near to a sample as a sample is to the others,
// where later rows are only as near as a sample is to those of other times. If the two do not differ, it reports false.
func Among(samples, queries [][]float64) bool {
	if len(samples) == 0 || len(queries) != len(samples) || len(queries[0]) == 0 {
		return false
	}
	n, s := len(samples[0]), newSpace(samples)
	own := s.typicalDistance(samples, func(row int) (int, int) { return row, row + 1 })
	otherTimes := s.typicalDistance(samples, func(row int) (int, int) { return row - n/10, row + n/10 + 1 })
	asked := s.typicalDistance(queries, func(int) (int, int) { return 0, 0 })
	const clearly = 1.2
	return otherTimes > clearly*own && asked*asked < own*otherTimes
}

// space measures distances to the samples, in their deviations.
type space struct {
	samples    [][]float64
	deviations []float64
}

func newSpace(samples [][]float64) space {
	s := space{samples: samples}
	for _, values := range samples {
		s.deviations = append(s.deviations, stat.StdDev(slices.DeleteFunc(slices.Clone(values), math.IsNaN), nil))
	}
	return s
}

// typicalDistance is the median distance from some of the points to their nearest sample outside a range of rows.
func (s space) typicalDistance(points [][]float64, without func(row int) (from, to int)) float64 {
	const probes = 100
	var nearest []float64
	squares := make([]float64, len(s.samples[0]))
	for row := 0; row < len(points[0]); row += (len(points[0]) + probes - 1) / probes {
		clear(squares)
		for j, values := range s.samples {
			at, scale := points[j][row], 1/s.deviations[j]
			for i := 0; i < len(values) && !math.IsNaN(at*scale*0); i++ {
				if diff := (values[i] - at) * scale; math.IsNaN(diff) {
					squares[i] += 2 // as for two values drawn at random
				} else {
					squares[i] += diff * diff
				}
			}
		}
		from, to := without(row)
		for i := max(from, 0); i < min(to, len(squares)); i++ {
			squares[i] = math.Inf(1)
		}
		nearest = append(nearest, slices.Min(squares))
	}
	slices.Sort(nearest)
	return math.Sqrt(nearest[len(nearest)/2])
}
