package lsq

import (
	"math"

	"github.com/kernflow/kernflow/internal/compute/vec"
)

// Moments are the weighted sums of all products of 1, the terms and the
// target: the upper triangle of their matrix, row by row.
type Moments struct {
	Data   []float64
	Stride int
	// Centre is the point that the terms are measured from.
	Centre    []float64
	Bandwidth float64
	// Rounding bounds a sum's rounding error, relative to the sum of its terms' absolute values.
	Rounding   float64
	ErrorBound ErrorBound
}

// Reset empties the sums, for a new centre.
func (s *Moments) Reset(centre []float64, bandwidth float64) {
	s.Centre, s.Bandwidth, s.Rounding, s.ErrorBound = centre, bandwidth, 0, ErrorBound{}
	clear(s.Data)
}

// Truncated reports whether the error from skipped samples exceeds a thousandth of that from rounding.
func (s *Moments) Truncated() bool { return s.ErrorBound.Constant*1e3 > s.Rounding*s.Data[0] }

// ErrorBound bounds the moments' errors other than rounding, for each kind of factor. The error of
// Σw·u·v is at most the geometric mean of the bounds for u and v. See docs/design/lwlr-bounds.md.
type ErrorBound struct{ Constant, Linear, Quadratic, Target float64 }

// Add allows for an error of weight, on samples within the squared distance r2 and with centred targets up to target.
func (d *ErrorBound) Add(weight, r2, target float64) {
	d.Constant, d.Linear, d.Quadratic, d.Target = d.Constant+weight, d.Linear+weight*r2, d.Quadratic+weight*r2*r2, d.Target+weight*target*target
}

// MomentCount returns the number of moments of a fit with the given terms.
func MomentCount(terms int) int { return (terms + 2) * (terms + 3) / 2 }

// SumRounding is the relative error allowed for n additions, whose errors add up like a random walk.
func SumRounding(n int) float64 { return 0x1p-53 * (32 + math.Sqrt(float64(n))) }

// InvertPositive writes the inverse of the n by n matrix whose lower triangle is
// in a, with rows stride apart. It reports false if that is not positive definite.
func InvertPositive(dst, a []float64, n, stride int) bool {
	if n >= minVectorTerms && n <= vec.Lanes {
		return invertSmall(dst, a, n, stride)
	}
	if !cholesky(dst, a, n, stride) {
		return false
	}
	InvertFactored(dst, n)
	return true
}

// Below minVectorTerms, scalar code inverts a matrix faster than a vector kernel does.
const minVectorTerms = 4

func invertSmall(dst, a []float64, n, stride int) bool {
	var square [vec.Lanes][vec.Lanes]float64
	for i := range square[:n] {
		for j, v := range a[i*stride:][:i+1] {
			square[i][j], square[j][i] = v, v
		}
	}
	positive := vec.Invert(&square, n)
	for i := range n {
		copy(dst[i*n:], square[i][:n])
	}
	return positive
}

// SolvePositive solves a·x = b for such a matrix, with room for its factor in scratch.
func SolvePositive(x, scratch, a, b []float64, stride int) bool {
	n := len(b)
	if !cholesky(scratch, a, n, stride) {
		return false
	}
	for i := range n {
		sum := b[i]
		for k, v := range scratch[i*n:][:i] {
			sum -= v * x[k]
		}
		x[i] = sum * scratch[i*n+i]
	}
	for i := n - 1; i >= 0; i-- {
		x[i] *= scratch[i*n+i]
		for k, v := range scratch[i*n:][:i] {
			x[k] -= v * x[i]
		}
	}
	return true
}

// cholesky writes the lower factor, with reciprocals on its diagonal.
func cholesky(dst, a []float64, n, stride int) bool {
	for i := range n {
		row := dst[i*n:][:i+1]
		for j := range row {
			sum := a[i*stride+j]
			for k, v := range dst[j*n:][:j] {
				sum -= v * row[k]
			}
			if j < i {
				row[j] = sum * dst[j*n+j]
			} else if sum > 0 {
				row[j] = 1 / math.Sqrt(sum)
			} else {
				return false
			}
		}
	}
	return true
}

// InvertFactored turns a lower triangle L, with reciprocals on its diagonal, into the inverse of L·Lᵀ.
func InvertFactored(dst []float64, n int) {
	// L⁻¹, in place.
	for i := range n {
		for j := range i {
			sum := 0.0
			for k := j; k < i; k++ {
				sum -= dst[i*n+k] * dst[k*n+j]
			}
			dst[i*n+j] = sum * dst[i*n+i]
		}
	}
	// L⁻ᵀL⁻¹, in place: row i needs only rows from i on.
	for i := range n {
		for j := 0; j <= i; j++ {
			sum := 0.0
			for k := i; k < n; k++ {
				sum += dst[k*n+i] * dst[k*n+j]
			}
			dst[i*n+j], dst[j*n+i] = sum, sum
		}
	}
}
