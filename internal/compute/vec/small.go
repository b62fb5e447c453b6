package vec

import (
	"math"
	"slices"
)

// Split counts the numbers up to limit. It also returns the greatest of them, or −∞, and the least of the others, or +∞.
// x holds no NaN, and its length is a multiple of Lanes.
func Split(x []float64, limit float64) (count int, below, above float64) {
	if len(x) == 0 || len(x)%Lanes != 0 {
		panic("vec: not padded")
	}
	if active != Portable {
		return splitAssembly(x, limit)
	}
	below, above = math.Inf(-1), math.Inf(1)
	for _, v := range x {
		if v <= limit {
			count, below = count+1, max(below, v)
		} else {
			above = min(above, v)
		}
	}
	return count, below, above
}

// Least returns the first place of the least number. x holds no NaN.
func Least(x *[32]float64) (at int) {
	if active != Portable {
		return leastAssembly(x)
	}
	for i, v := range x {
		if v < x[at] {
			at = i
		}
	}
	return at
}

// Pick sets dst[Lanes·i+j] to (src[starts[j]+places[i]] − centre[j])·by[i]. So it turns some entries of Lanes columns into rows.
func Pick(dst, src []float64, starts *[Lanes]int, places []uint32, centre *[Lanes]float64, by []float64) {
	_, _ = &dst[Lanes*len(places)-1], &by[len(places)-1]
	if active != Portable {
		_, _ = &src[slices.Min(starts[:])], &src[slices.Max(starts[:])+int(slices.Max(places))]
		pickAssembly(dst, src, starts, places, centre, by)
		return
	}
	for i, place := range places {
		for j, start := range starts {
			dst[Lanes*i+j] = (src[start+int(place)] - centre[j]) * by[i]
		}
	}
}

// Invert replaces the first n rows and columns of a symmetric matrix by their inverse, by Gauss–Jordan elimination.
// The rest of a must be 0. It reports false if they are not positive definite.
func Invert(a *[Lanes][Lanes]float64, n int) bool {
	if n < 1 || n > Lanes {
		panic("vec: bad shape")
	}
	if active != Portable {
		return invertAssembly(a, n)
	}
	for k := range n {
		pivot := a[k][:n]
		if !(pivot[k] > 0) {
			return false
		}
		scale := 1 / pivot[k]
		pivot[k] = 1
		for j := range pivot {
			pivot[j] *= scale
		}
		for i := range n {
			if row, factor := a[i][:n], a[i][k]; i != k {
				row[k] = 0
				for j, v := range pivot {
					row[j] -= factor * v
				}
			}
		}
	}
	return true
}
