package data

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/kernflow/kernflow/internal/record"
)

// Scale says how features are brought to a common unit before a fit.
type Scale string

// The scales.
const (
	ScaleZ    Scale = "z"
	ScaleNone Scale = "none"
)

// Scaling maps a raw row to (row − Centre) / Divisor. It is learned once and frozen.
// ScaleNone centres too, so that a large offset costs no precision.
type Scaling struct{ Centre, Divisor []float64 }

// FitScaling checks that the samples are enough for a fit, and learns their scaling.
func (s Samples) FitScaling(scale Scale) (Scaling, error) {
	if err := s.Check(2); err != nil {
		return Scaling{}, err
	}
	return StatsOf(s.X).Scaling(scale)
}

// Scaling returns the scaling of the rows added so far.
func (r *ColumnStats) Scaling(scale Scale) (Scaling, error) {
	if scale != "" && scale != ScaleZ && scale != ScaleNone {
		return Scaling{}, fmt.Errorf("unknown scale %q; use z or none", scale)
	}
	s := Scaling{Centre: r.Means(), Divisor: make([]float64, len(r.Mean))}
	for j, squares := range r.Squares {
		deviation := math.Sqrt(squares / float64(max(r.Count-1, 1)))
		if !(deviation < 1e150) {
			return Scaling{}, fmt.Errorf("feature %d varies too widely to square; express it in larger units", j+1)
		}
		s.Divisor[j] = deviation
		if deviation == 0 || scale == ScaleNone {
			s.Divisor[j] = 1
		}
	}
	return s, nil
}

// Features returns the length of a row.
func (s Scaling) Features() int { return len(s.Centre) }

// Apply writes the scaled row to dst.
func (s Scaling) Apply(dst, row []float64) {
	for j, v := range row {
		dst[j] = (v - s.Centre[j]) / s.Divisor[j]
	}
}

// Scaled returns a scaled copy of x.
func (s Scaling) Scaled(x Matrix) Matrix {
	out := NewMatrix(x.Rows, x.Cols)
	for i := range x.Rows {
		s.Apply(out.Row(i), x.Row(i))
	}
	return out
}

// Save adds the scaling to the arrays of a model file.
func (s Scaling) Save(arrays record.Arrays) {
	arrays["centre"], arrays["spread"] = s.Centre, s.Divisor
}

// LoadScaling is the inverse of Save.
func LoadScaling(arrays record.Arrays) (Scaling, error) {
	s := Scaling{Centre: arrays["centre"], Divisor: arrays["spread"]}
	if len(s.Centre) == 0 || len(s.Divisor) != len(s.Centre) ||
		FirstNonFinite(s.Centre) >= 0 || FirstNonFinite(s.Divisor) >= 0 || slices.Min(s.Divisor) <= 0 {
		return Scaling{}, errors.New("the stored scaling is damaged")
	}
	return s, nil
}

// ColumnStats accumulates each column's mean and sum of squared deviations. Mean is
// relative to the First row, which makes both exact for a constant column.
type ColumnStats struct {
	Count                int
	First, Mean, Squares []float64
}

// Add takes in a block of at least one row.
func (r *ColumnStats) Add(x Matrix) {
	if r.Count == 0 {
		r.First, r.Mean, r.Squares = slices.Clone(x.Row(0)), make([]float64, x.Cols), make([]float64, x.Cols)
	}
	mean, share := make([]float64, x.Cols), float64(x.Rows)/float64(r.Count+x.Rows)
	for i := range x.Rows {
		for j, v := range x.Row(i) {
			mean[j] += v - r.First[j]
		}
	}
	for j := range mean {
		mean[j] /= float64(x.Rows)
		diff := mean[j] - r.Mean[j]
		r.Mean[j], r.Squares[j] = r.Mean[j]+diff*share, r.Squares[j]+diff*share*float64(r.Count)*diff
	}
	for i := range x.Rows {
		for j, v := range x.Row(i) {
			d := v - r.First[j] - mean[j]
			r.Squares[j] += d * d
		}
	}
	r.Count += x.Rows
}

// Means returns the columns' means.
func (r *ColumnStats) Means() []float64 {
	means := slices.Clone(r.First)
	for j, v := range r.Mean {
		means[j] += v
	}
	return means
}

// StatsOf returns the statistics of the columns of x.
func StatsOf(x Matrix) *ColumnStats {
	r := new(ColumnStats)
	r.Add(x)
	return r
}

// Mean is exact for equal values.
func Mean(x []float64) float64 { return StatsOf(Matrix{Rows: len(x), Cols: 1, Data: x}).Means()[0] }

// Quantile interpolates linearly, and sorts x.
func Quantile(x []float64, share float64) float64 {
	slices.Sort(x)
	whole, part := math.Modf(share * float64(len(x)-1))
	below := int(whole)
	return x[below] + part*(x[min(below+1, len(x)-1)]-x[below])
}

// RandomRows draws min(count, n) different numbers below n, in increasing order.
func RandomRows(rng *rand.Rand, n, count int) (rows []int) {
	for i := 0; i < n && len(rows) < count; i++ {
		if rng.IntN(n-i) < count-len(rows) {
			rows = append(rows, i)
		}
	}
	return rows
}
