package numerics

import (
	"math"
	"math/rand/v2"
	"slices"
)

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

func columnMeans(x Matrix) []float64 {
	var moments runningMoments
	moments.add(x)
	return moments.means()
}

func meanOf(x []float64) float64 { return columnMeans(Matrix{Rows: len(x), Cols: 1, Data: x})[0] }

// quantile interpolates linearly, and sorts x.
func quantile(x []float64, share float64) float64 {
	slices.Sort(x)
	whole, part := math.Modf(share * float64(len(x)-1))
	below := int(whole)
	return x[below] + part*(x[min(below+1, len(x)-1)]-x[below])
}

// seededRows returns count numbers below n, or all, in order.
func seededRows(rng *rand.Rand, n, count int) (rows []int) {
	for i := 0; i < n && len(rows) < count; i++ {
		if rng.IntN(n-i) < count-len(rows) {
			rows = append(rows, i)
		}
	}
	return rows
}
