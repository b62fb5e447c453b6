package numerics

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/kernflow/kernflow/internal/record"
)

// Scale says how features are brought to a common unit before a fit.
type Scale string

const (
	// ScaleZ subtracts the mean and divides by the standard deviation (n − 1).
	// It is what the empty Scale means.
	ScaleZ Scale = "z"
	// ScaleNone leaves the features in their own units.
	ScaleNone Scale = "none"
)

// scaling maps a raw row to (row − centre) / spread. It is learned once and frozen.
// ScaleNone centres too, so that a large offset costs no precision.
type scaling struct {
	centre, spread []float64
}

func fitScaling(x Matrix, scale Scale) (scaling, error) {
	var moments runningMoments
	moments.add(x)
	return moments.scaling(scale)
}

// runningMoments follows each column's mean and sum of squares about it. They
// are measured from the first row, which makes both exact for a constant column.
type runningMoments struct {
	count                int
	first, mean, squares []float64
}

func (r *runningMoments) add(x Matrix) {
	if r.count == 0 {
		r.first, r.mean, r.squares = slices.Clone(x.Row(0)), make([]float64, x.Cols), make([]float64, x.Cols)
	}
	mean, share := make([]float64, x.Cols), float64(x.Rows)/float64(r.count+x.Rows)
	for i := range x.Rows {
		for j, v := range x.Row(i) {
			mean[j] += v - r.first[j]
		}
	}
	for j := range mean {
		mean[j] /= float64(x.Rows)
		gap := mean[j] - r.mean[j]
		r.mean[j], r.squares[j] = r.mean[j]+gap*share, r.squares[j]+gap*share*float64(r.count)*gap
	}
	for i := range x.Rows {
		for j, v := range x.Row(i) {
			d := v - r.first[j] - mean[j]
			r.squares[j] += d * d
		}
	}
	r.count += x.Rows
}

func (r *runningMoments) means() []float64 {
	means := slices.Clone(r.first)
	for j, v := range r.mean {
		means[j] += v
	}
	return means
}

func (r *runningMoments) scaling(scale Scale) (scaling, error) {
	if scale != "" && scale != ScaleZ && scale != ScaleNone {
		return scaling{}, fmt.Errorf("unknown scale %q; use z or none", scale)
	}
	s := scaling{centre: r.means(), spread: make([]float64, len(r.mean))}
	for j, squares := range r.squares {
		deviation := math.Sqrt(squares / float64(max(r.count-1, 1)))
		if !(deviation < 1e150) {
			return scaling{}, fmt.Errorf("feature %d varies too widely to square; express it in larger units", j+1)
		}
		if s.spread[j] = deviation; deviation == 0 || scale == ScaleNone {
			s.spread[j] = 1
		}
	}
	return s, nil
}

func columnMeans(x Matrix) []float64 {
	var moments runningMoments
	moments.add(x)
	return moments.means()
}

func meanOf(x []float64) float64 { return columnMeans(Matrix{Rows: len(x), Cols: 1, Data: x})[0] }

func (s scaling) features() int { return len(s.centre) }

// apply writes the scaled row to dst.
func (s scaling) apply(dst, row []float64) {
	for j, v := range row {
		dst[j] = (v - s.centre[j]) / s.spread[j]
	}
}

// scaled returns a scaled copy of x.
func (s scaling) scaled(x Matrix) Matrix {
	out := newMatrix(x.Rows, x.Cols)
	for i := range x.Rows {
		s.apply(out.Row(i), x.Row(i))
	}
	return out
}

func (s scaling) save(arrays record.Arrays) {
	arrays["centre"], arrays["spread"] = s.centre, s.spread
}

func loadScaling(arrays record.Arrays) (scaling, error) {
	s := scaling{centre: arrays["centre"], spread: arrays["spread"]}
	if len(s.centre) == 0 || len(s.spread) != len(s.centre) ||
		firstNonFinite(s.centre) >= 0 || firstNonFinite(s.spread) >= 0 || slices.Min(s.spread) <= 0 {
		return scaling{}, errors.New("the stored scaling is damaged")
	}
	return s, nil
}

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
