// Package lsq solves weighted least-squares problems: by a streaming QR factorisation ([QR]),
// from the normal equations ([Moments]), and as one plane through all samples ([Plane]).
package lsq

import (
	"math"

	"gonum.org/v1/gonum/lapack"
	"gonum.org/v1/gonum/lapack/gonum"

	"github.com/kernflow/kernflow/internal/compute/vec"
	"github.com/kernflow/kernflow/numerics/internal/data"
)

// ChunkRows is the most rows that one Update takes.
const ChunkRows = 256

// RankTolerance is the weighted standard deviation, in a term's units, that a direction needs to count in the rank.
const RankTolerance = 1e-7

// QR is the factor R of a weighted least-squares problem whose rows arrive
// in chunks. Its columns are the intercept, the terms and the target.
type QR struct {
	Terms, size int
	R           []float64 // size by size
	chunk       []float64 // size by ChunkRows
	B           []float64 // the terms' coefficients
	Rank        int       // of the terms, in the last Solve
	// Scratch space for the singular value decomposition.
	a, vt, singular, svdWork []float64
}

// NewQR returns the factor of no rows.
func NewQR(terms int) *QR {
	size := terms + 2
	floats := func(n int) []float64 { return make([]float64, n) }
	return &QR{
		Terms: terms, size: size, R: floats(size * size), chunk: floats(size * ChunkRows), B: floats(terms),
		a: floats(terms * terms), vt: floats(terms * terms), singular: floats(terms), svdWork: floats(5*terms + 1),
	}
}

// Reset forgets all rows.
func (t *QR) Reset() { clear(t.R) }

// NextRows returns room for up to ChunkRows new rows, stored column by column and padded with zeros.
func (t *QR) NextRows(rows int) vec.Rows {
	for j := range t.size {
		clear(t.chunk[j*ChunkRows:][rows:vec.Pad(rows)])
	}
	return vec.Rows{Data: t.chunk, Stride: ChunkRows}
}

// Update folds the rows written to NextRows into R, by Householder reflections.
func (t *QR) Update(rows int) {
	column := func(j int) []float64 { return t.chunk[j*ChunkRows:][:vec.Pad(rows)] }
	for j := range t.size {
		v, r := column(j), t.R[j*t.size:][:t.size]
		squares := vec.Dot(v, v)
		if squares < 1e-290 {
			continue
		}
		norm := -math.Copysign(math.Sqrt(r[j]*r[j]+squares), r[j])
		head := r[j] - norm
		for k := j + 1; k < t.size; k++ {
			factor := (head*r[k] + vec.Dot(v, column(k))) / (norm * head)
			r[k] += factor * head
			vec.AddScaled(column(k), factor, v)
		}
		r[j] = norm
	}
}

// Solve returns the intercept and the other coefficients, for weights normalised to sum to 1. It changes R.
func (t *QR) Solve(units []float64, ridge float64) (intercept float64, b []float64, status data.Status) {
	vec.Affine(t.R, 1/t.R[0], 0)
	t.Rank = t.Terms
	if !t.clearlyFullRank(units) {
		t.Rank = t.svdRank(units)
	}
	if t.Rank < t.Terms {
		status = data.RankDeficient
		t.removeNullSpace(units, t.Rank)
	}
	if ridge > 0 {
		t.addRows(t.Terms, func(i, j int) float64 {
			if i == j {
				return math.Sqrt(ridge)
			}
			return 0
		})
	}
	return t.backSubstitute(), t.B, status
}

// backSubstitute solves for the coefficients in B, and returns the intercept.
func (t *QR) backSubstitute() float64 {
	for i := t.Terms - 1; i >= 0; i-- {
		row := t.R[(i+1)*t.size+1:]
		t.B[i] = (row[t.Terms] - vec.Dot(t.B[i+1:], row[i+1:])) / row[i]
	}
	return t.R[t.size-1] - vec.Dot(t.B, t.R[1:])
}

// At returns an element of the part of R that belongs to the terms: the factor of their covariance.
func (t *QR) At(i, j int) float64 { return t.R[(i+1)*t.size+j+1] }

// clearlyFullRank bounds the smallest singular value by the norm of the inverse, so that most fits need no SVD.
func (t *QR) clearlyFullRank(units []float64) bool {
	norm2 := 0.0
	for j := range t.Terms {
		x := t.B[:j+1]
		x[j] = 1 / t.At(j, j)
		for i := j - 1; i >= 0; i-- {
			x[i] = -vec.Dot(x[i+1:], t.R[(i+1)*t.size+i+2:]) / t.At(i, i)
		}
		for i, v := range x {
			norm2 += v * v * units[i] * units[i]
		}
	}
	return norm2*RankTolerance*RankTolerance < 1
}

// svdRank returns the numerical rank of the terms, in their units, and leaves the singular vectors in vt.
func (t *QR) svdRank(units []float64) (rank int) {
	p := t.Terms
	for i := range p {
		for j := range p {
			t.a[i*p+j] = t.At(i, j) / units[j]
		}
	}
	if data.FirstNonFinite(t.a) >= 0 ||
		!(gonum.Implementation{}).Dgesvd(lapack.SVDNone, lapack.SVDAll, p, p, t.a, p, t.singular, nil, 1, t.vt, p, t.svdWork, len(t.svdWork)) {
		// With no direction known to be spanned, the answer is the weighted mean.
		clear(t.vt)
		for i := range p {
			t.vt[i*p+i] = 1
		}
		return 0
	}
	for rank < p && t.singular[rank] > RankTolerance {
		rank++
	}
	return rank
}

// removeNullSpace makes the problem full rank, with the least-norm solution: it projects
// the null space out of the rows, and adds rows that hold the coefficients along it at 0.
func (t *QR) removeNullSpace(units []float64, rank int) {
	p := t.Terms
	null := func(k int) []float64 { return t.vt[(rank+k)*p:][:p] }
	for i := range p {
		row := t.a[i*p:][:p]
		for j := range row {
			row[j] = t.At(i, j) / units[j]
		}
		for k := range p - rank {
			vec.AddScaled(row, -vec.Dot(row, null(k)), null(k))
		}
		vec.Product(row, row, units)
		t.B[i] = t.At(i, p)
	}
	// The least norm is that of the coefficients, so convert the null vectors back from
	// the units. Orthogonalising them again keeps the new problem well conditioned.
	for k := range p - rank {
		v := null(k)
		for j := range v {
			v[j] /= units[j]
		}
		for pass := range 2 * k {
			vec.AddScaled(v, -vec.Dot(v, null(pass%k)), null(pass%k))
		}
		vec.Affine(v, 1/math.Sqrt(vec.Dot(v, v)), 0)
	}
	for k := range p - rank {
		v, size := null(k), 0.0
		for j := range v {
			size = max(size, math.Abs(v[j])/units[j])
		}
		vec.Affine(v, 1/size, 0)
	}
	clear(t.R[t.size:])
	t.addRows(2*p-rank, func(i, j int) float64 {
		switch {
		case i < p && j < p:
			return t.a[i*p+j]
		case i < p:
			return t.B[i]
		case j < p:
			return null(i - p)[j]
		}
		return 0
	})
}

// addRows adds rows with 0 in the intercept's column. The columns j are the terms and then the target.
func (t *QR) addRows(count int, element func(i, j int) float64) {
	for from := 0; from < count; from += ChunkRows {
		rows := min(ChunkRows, count-from)
		columns := t.NextRows(rows)
		clear(columns.Data[:rows])
		for j := range t.Terms + 1 {
			for i := range rows {
				columns.Data[(j+1)*columns.Stride+i] = element(from+i, j)
			}
		}
		t.Update(rows)
	}
}
