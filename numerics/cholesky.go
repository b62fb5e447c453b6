package numerics

import "math"

// invertPositive writes the inverse of the n by n matrix whose lower triangle is
// in a, with rows step apart. It reports false if that is not positive definite.
func invertPositive(dst, a []float64, n, step int) bool {
	// The Cholesky factor L, with reciprocals on its diagonal.
	for i := range n {
		row := dst[i*n:][:i+1]
		for j := range row {
			sum := a[i*step+j]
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
	invertFactored(dst, n)
	return true
}

// invertFactored turns a lower triangle L, with reciprocals on its diagonal, into the inverse of L·Lᵀ.
func invertFactored(dst []float64, n int) {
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
