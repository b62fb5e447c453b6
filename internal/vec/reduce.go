package vec

import "math"

// reduction folds one or two vectors into a number. The order is that of the generator's list.
type reduction int

const (
	reduceDot reduction = iota
	reduceMin
	reduceMax
)

// Dot returns the sum of a[i]·b[i].
func Dot(a, b []float64) float64 { return reduce(reduceDot, a, b, 0) }

// Min returns the least of x, which holds no NaN, or +∞ if it is empty.
func Min(x []float64) float64 { return reduce(reduceMin, x, x, math.Inf(1)) }

// Max returns the greatest of x, which holds no NaN, or −∞ if it is empty.
func Max(x []float64) float64 { return reduce(reduceMax, x, x, math.Inf(-1)) }

func reduce(r reduction, a, b []float64, result float64) float64 {
	if len(b) < len(a) {
		panic("vec: short operand")
	}
	if whole := len(a) &^ (Lanes - 1); active != Portable && whole > 0 {
		result = reduceAssembly(r, &a[0], &b[0], whole, result)
		a, b = a[whole:], b[whole:]
	}
	for i, x := range a {
		if r == reduceDot {
			result += x * b[i]
		} else if (x < result) == (r == reduceMin) {
			result = x
		}
	}
	return result
}
