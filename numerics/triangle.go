package numerics

import (
	"math"

	"gonum.org/v1/gonum/lapack"
	"gonum.org/v1/gonum/lapack/gonum"

	"github.com/kernflow/kernflow/internal/vec"
)

// triangle is the factor R of a weighted least-squares problem whose rows arrive
// in chunks. Its columns are the intercept, the terms and the target.
type triangle struct {
	terms, size int
	r           []float64 // size by size
	chunk       []float64 // size by qrChunk
	b           []float64

	// Scratch space for the singular value decomposition.
	a, vt, singular, svdWork []float64
}

func newTriangle(terms int) *triangle {
	size := terms + 2
	floats := func(n int) []float64 { return make([]float64, n) }
	return &triangle{
		terms: terms, size: size, r: floats(size * size), chunk: floats(size * qrChunk), b: floats(terms),
		a: floats(terms * terms), vt: floats(terms * terms), singular: floats(terms), svdWork: floats(5*terms + 1),
	}
}

func (t *triangle) reset() { clear(t.r) }

// incoming returns room for up to qrChunk new rows, stored column by column and padded with zeros.
func (t *triangle) incoming(rows int) vec.Rows {
	for j := range t.size {
		clear(t.chunk[j*qrChunk:][rows:vec.Pad(rows)])
	}
	return vec.Rows{Data: t.chunk, Step: qrChunk}
}

// absorb folds the incoming rows into the factor by Householder reflections.
func (t *triangle) absorb(rows int) {
	column := func(j int) []float64 { return t.chunk[j*qrChunk:][:vec.Pad(rows)] }
	for j := range t.size {
		v, r := column(j), t.r[j*t.size:][:t.size]
		below := vec.Dot(v, v)
		if below < 1e-290 {
			continue
		}
		norm := -math.Copysign(math.Sqrt(r[j]*r[j]+below), r[j])
		head := r[j] - norm
		for k := j + 1; k < t.size; k++ {
			pull := (head*r[k] + vec.Dot(v, column(k))) / (norm * head)
			r[k] += pull * head
			vec.AddScaled(column(k), pull, v)
		}
		r[j] = norm
	}
}

// solve returns the intercept and the other coefficients, for weights
// normalised to sum to 1. It leaves the factor changed.
func (t *triangle) solve(units []float64, ridge float64) (intercept float64, b []float64, status Status) {
	vec.Affine(t.r, 1/t.r[0], 0)
	rank := t.terms
	if !t.clearlyFullRank(units) {
		rank = t.decompose(units)
	}
	if rank < t.terms {
		status = RankDeficient
		t.dropUnspanned(units, rank)
	}
	if ridge > 0 {
		t.absorbRows(t.terms, func(i, j int) float64 {
			if i == j {
				return math.Sqrt(ridge)
			}
			return 0
		})
	}
	for i := t.terms - 1; i >= 0; i-- {
		row := t.r[(i+1)*t.size+1:]
		t.b[i] = (row[t.terms] - vec.Dot(t.b[i+1:], row[i+1:])) / row[i]
	}
	return t.r[t.size-1] - vec.Dot(t.b, t.r[1:]), t.b, status
}

// at returns an element of the part of R that belongs to the terms: the factor of their covariance.
func (t *triangle) at(i, j int) float64 { return t.r[(i+1)*t.size+j+1] }

// clearlyFullRank bounds the smallest singular value by the norm of the inverse, which spares most fits the SVD.
func (t *triangle) clearlyFullRank(units []float64) bool {
	norm2 := 0.0
	for j := range t.terms {
		x := t.b[:j+1]
		x[j] = 1 / t.at(j, j)
		for i := j - 1; i >= 0; i-- {
			x[i] = -vec.Dot(x[i+1:], t.r[(i+1)*t.size+i+2:]) / t.at(i, i)
		}
		for i, v := range x {
			norm2 += v * v * units[i] * units[i]
		}
	}
	return norm2*rankTolerance*rankTolerance < 1
}

// decompose finds the directions of the terms, in their units, and returns how many are spanned.
func (t *triangle) decompose(units []float64) (rank int) {
	p := t.terms
	for i := range p {
		for j := range p {
			t.a[i*p+j] = t.at(i, j) / units[j]
		}
	}
	if firstNonFinite(t.a) >= 0 ||
		!(gonum.Implementation{}).Dgesvd(lapack.SVDNone, lapack.SVDAll, p, p, t.a, p, t.singular, nil, 1, t.vt, p, t.svdWork, len(t.svdWork)) {
		// With no direction known to be spanned, the answer is the weighted mean.
		clear(t.vt)
		for i := range p {
			t.vt[i*p+i] = 1
		}
		return 0
	}
	for rank < p && t.singular[rank] > rankTolerance {
		rank++
	}
	return rank
}

// dropUnspanned replaces the problem by one of full rank whose solution has the
// least norm: the unspanned directions are taken out of the rows, and new rows
// hold the coefficients along them at 0.
func (t *triangle) dropUnspanned(units []float64, rank int) {
	p := t.terms
	null := func(k int) []float64 { return t.vt[(rank+k)*p:][:p] }
	for i := range p {
		row := t.a[i*p:][:p]
		for j := range row {
			row[j] = t.at(i, j) / units[j]
		}
		for k := range p - rank {
			vec.AddScaled(row, -vec.Dot(row, null(k)), null(k))
		}
		vec.Product(row, row, units)
		t.b[i] = t.at(i, p)
	}
	// The norm is that of the coefficients themselves, so the directions leave the
	// units. Orthogonal rows keep the new problem well conditioned.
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
	clear(t.r[t.size:])
	t.absorbRows(2*p-rank, func(i, j int) float64 {
		switch {
		case i < p && j < p:
			return t.a[i*p+j]
		case i < p:
			return t.b[i]
		case j < p:
			return null(i - p)[j]
		}
		return 0
	})
}

// absorbRows adds rows that leave the intercept free. Column j is a term, or after them the target.
func (t *triangle) absorbRows(count int, element func(i, j int) float64) {
	for from := 0; from < count; from += qrChunk {
		rows := min(qrChunk, count-from)
		columns := t.incoming(rows)
		clear(columns.Data[:rows])
		for j := range t.terms + 1 {
			for i := range rows {
				columns.Data[(j+1)*columns.Step+i] = element(from+i, j)
			}
		}
		t.absorb(rows)
	}
}
