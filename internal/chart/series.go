package chart

import "math"

// mostBuckets is about the width of a panel in pixels, and is even.
const mostBuckets = 1000

// Series keeps the least and greatest value of each run of rows, so that a spike of one row stays visible. X is the row, from 1.
type Series struct {
	rows int64
	// A bucket holds 1 << doublings rows.
	doublings int
	buckets   []bucket
}

type bucket struct {
	filled          bool
	least, greatest extreme
}

type extreme struct {
	row   int64
	value float64
}

func (b *bucket) merge(other bucket) {
	switch {
	case !b.filled:
		*b = other
	case other.filled:
		if other.least.value < b.least.value {
			b.least = other.least
		}
		if other.greatest.value > b.greatest.value {
			b.greatest = other.greatest
		}
	}
}

// Add appends a row's value, which is NaN if it has none.
func (s *Series) Add(value float64) {
	if s.rows>>s.doublings == mostBuckets {
		for i := range mostBuckets / 2 {
			s.buckets[i] = s.buckets[2*i]
			s.buckets[i].merge(s.buckets[2*i+1])
		}
		s.buckets, s.doublings = s.buckets[:mostBuckets/2], s.doublings+1
	}
	if s.rows>>s.doublings == int64(len(s.buckets)) {
		s.buckets = append(s.buckets, bucket{})
	}
	s.rows++
	s.buckets[len(s.buckets)-1].merge(bucket{finite(value), extreme{s.rows, value}, extreme{s.rows, value}})
}

// Points returns the extremes in the order of their rows, with a gap for each run that has no value.
func (s *Series) Points() (points []Point) {
	for _, b := range s.buckets {
		first, second := b.least, b.greatest
		if first.row > second.row {
			first, second = second, first
		}
		if !b.filled {
			first.value = math.NaN()
		}
		points = append(points, Point{X: float64(first.row), Y: first.value})
		if second.row != first.row {
			points = append(points, Point{X: float64(second.row), Y: second.value})
		}
	}
	return points
}

// Envelope returns the band that holds two series of the same length.
func Envelope(lower, upper *Series) []Point {
	points := make([]Point, len(lower.buckets))
	for i, b := range lower.buckets {
		points[i] = Point{X: float64(b.least.row), Y: b.least.value, Low: b.least.value, High: upper.buckets[i].greatest.value}
	}
	return points
}
