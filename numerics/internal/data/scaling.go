package data

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/kernflow/kernflow/internal/compute/alike"
	"github.com/kernflow/kernflow/internal/compute/kdtree"
	"github.com/kernflow/kernflow/internal/compute/record"
	"github.com/kernflow/kernflow/internal/compute/vec"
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
type Scaling struct {
	Centre, Divisor []float64
	// Slack is nil unless some feature was constant. A value this near such a feature's centre is the centre, but for rounding.
	Slack []float64
}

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
	s := r.Centring(make([]float64, len(r.Mean)))
	for j, squares := range r.Squares {
		deviation := math.Sqrt(squares / float64(max(r.Count-1, 1)))
		if !(deviation < 1e150) {
			return Scaling{}, fmt.Errorf("feature %d varies too widely to square; express it in larger units", j+1)
		}
		s.Divisor[j] = deviation
		if deviation == 0 || r.Constant(j) || scale == ScaleNone {
			s.Divisor[j] = 1
		}
	}
	return s, nil
}

// Centring returns a scaling with the given divisors, and the centre of the rows added so far.
func (r *ColumnStats) Centring(divisor []float64) Scaling {
	s := Scaling{Centre: r.Means(), Divisor: divisor}
	for j, first := range r.First {
		if r.Constant(j) && first != 0 {
			if s.Slack == nil {
				s.Slack = make([]float64, len(r.First))
			}
			s.Centre[j], s.Slack[j] = first, alike.Slack(first)
		}
	}
	return s
}

// Centred returns a value of feature j less its centre, which is exactly 0 for a feature that is constant but for rounding.
func (s *Scaling) Centred(j int, v float64) float64 {
	v -= s.Centre[j]
	if s.Slack != nil && math.Abs(v) <= s.Slack[j] {
		return 0
	}
	return v
}

// Features returns the length of a row.
func (s Scaling) Features() int { return len(s.Centre) }

// Apply writes the scaled row to dst.
func (s Scaling) Apply(dst, row []float64) {
	for j, v := range row {
		dst[j] = s.Centred(j, v) / s.Divisor[j]
	}
}

// ApplyColumn writes the scaled column j of x to dst.
func (s Scaling) ApplyColumn(dst []float64, x Matrix, j int) {
	centre, divisor, slack := s.Centre[j], s.Divisor[j], 0.0
	if s.Slack != nil {
		slack = s.Slack[j]
	}
	for i := range dst[:x.Rows] {
		if dst[i] = 0; !(math.Abs(x.Data[i*x.Cols+j]-centre) <= slack) {
			dst[i] = (x.Data[i*x.Cols+j] - centre) / divisor
		}
	}
}

// Scaled returns a scaled copy of x.
func (s Scaling) Scaled(x Matrix) Matrix {
	out := NewMatrix(x.Rows, x.Cols)
	if x.Cols == 1 {
		s.ApplyColumn(out.Data, x, 0)
		return out
	}
	for i := range x.Rows {
		s.Apply(out.Row(i), x.Row(i))
	}
	return out
}

// Save adds the scaling to the arrays of a model file.
func (s Scaling) Save(arrays record.Arrays) {
	arrays["centre"], arrays["spread"] = s.Centre, s.Divisor
	if s.Slack != nil {
		arrays["slack"] = s.Slack
	}
}

// LoadScaling is the inverse of Save.
func LoadScaling(arrays record.Arrays) (Scaling, error) {
	s := Scaling{Centre: arrays["centre"], Divisor: arrays["spread"], Slack: arrays["slack"]}
	if len(s.Centre) == 0 || len(s.Divisor) != len(s.Centre) || s.Slack != nil && len(s.Slack) != len(s.Centre) || FirstNonFinite(s.Slack) >= 0 ||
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
	// varies marks the columns that have left the first row by more than rounding.
	varies []bool
}

// Constant reports whether column j is constant but for rounding.
func (r *ColumnStats) Constant(j int) bool { return !r.varies[j] }

// Add takes in a block of at least one row.
func (r *ColumnStats) Add(x Matrix) {
	if r.Count == 0 {
		r.First, r.Mean, r.Squares = slices.Clone(x.Row(0)), make([]float64, x.Cols), make([]float64, x.Cols)
		r.varies = make([]bool, x.Cols)
	}
	for j, first := range r.First {
		slack := alike.Slack(first)
		for i := 0; i < x.Rows && !r.varies[j]; i++ {
			r.varies[j] = math.Abs(x.Data[i*x.Cols+j]-first) > slack
		}
	}
	mean, share := make([]float64, x.Cols), float64(x.Rows)/float64(r.Count+x.Rows)
	r.sum(mean, x, nil)
	for j := range mean {
		mean[j] /= float64(x.Rows)
		diff := mean[j] - r.Mean[j]
		r.Mean[j], r.Squares[j] = r.Mean[j]+diff*share, r.Squares[j]+diff*share*float64(r.Count)*diff
	}
	r.sum(r.Squares, x, mean)
	r.Count += x.Rows
}

// sum adds up each column's differences from the first row, or with centres, the squares of their distances from those.
func (r *ColumnStats) sum(sums []float64, x Matrix, centres []float64) {
	const wide, side, long = 64, 64, 1 << 14
	if x.Cols >= wide {
		sumWide(sums, x, r.First, centres)
		return
	} else if whole := x.Rows - x.Rows%side; x.Rows*x.Cols >= long { // rows side by side are a wide table
		folded := make([]float64, side*x.Cols)
		sumWide(folded, Matrix{Rows: whole / side, Cols: len(folded), Data: x.Data}, slices.Repeat(r.First, side), slices.Repeat(centres, side))
		for row := range slices.Chunk(folded, x.Cols) {
			vec.AddScaled(sums, 1, row)
		}
		x = x.Slice(whole, x.Rows)
	}
	// A block's columns take turns while it is in cache, so that each sum stays in a register.
	block := min(2048/max(x.Cols, 1), 64)
	for rows := range slices.Chunk(x.Data[:x.Rows*x.Cols], block*x.Cols) {
		for j, first := range r.First {
			sum := sums[j]
			if centres == nil {
				for i := j; i < len(rows); i += x.Cols {
					sum += rows[i] - first
				}
			} else {
				for i, centre := j, centres[j]; i < len(rows); i += x.Cols {
					d := rows[i] - first - centre
					sum += d * d
				}
			}
			sums[j] = sum
		}
	}
}

func sumWide(sums []float64, x Matrix, first, centres []float64) {
	scratch := make([]float64, min(x.Cols, 1024))
	for i := range x.Rows {
		for at := 0; at < x.Cols; at += len(scratch) {
			d := scratch[:min(len(scratch), x.Cols-at)]
			if vec.Difference(d, x.Row(i)[at:], first[at:]); len(centres) > 0 {
				vec.AddScaled(d, -1, centres[at:])
				vec.Product(d, d, d)
			}
			vec.AddScaled(sums[at:at+len(d)], 1, d)
		}
	}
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

// Quantile interpolates linearly, and reorders x, which holds no NaN.
func Quantile(x []float64, share float64) float64 {
	whole, part := math.Modf(share * float64(len(x)-1))
	below := int(whole)
	if kdtree.Partition(x, below); below == len(x)-1 {
		return x[below]
	}
	return x[below] + part*(slices.Min(x[below+1:])-x[below])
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
