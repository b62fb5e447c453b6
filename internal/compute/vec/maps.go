package vec

import (
	"math"
	"slices"
	"unsafe"
)

// operation is an element-wise kernel: dst[i] = f(a[i], b[i], s, t).
// The order is that of the generator's list.
type operation int

const (
	opExp operation = iota
	opSqrt
	opReciprocal
	opLog
	opAffine
	opProduct
	opAddScaled
	opAddSquaredDiff
	opTricube
	opEpanechnikov
	opSubScalarMul
	opExclude
	opRootTricube
	opLesser
	opGreater
)

const (
	smallestNormal = 0x1p-1022
	// expFloor is where Decay flushes to zero, because subnormal numbers are slow on many CPUs.
	expFloor = -1021.5 * math.Ln2
)

// Decay sets dst to exp(−rate·x). Results below 3.2e-308 become 0.
func Decay(dst, x []float64, rate float64) { apply(opExp, dst, x, x, -rate, 0) }

// Sqrt sets x to its square root, and negative numbers to 0.
func Sqrt(x []float64) { apply(opSqrt, x, x, x, 0, 0) }

// Reciprocal sets x to 1/x.
func Reciprocal(x []float64) { apply(opReciprocal, x, x, x, 0, 0) }

// Log sets x to its natural logarithm, and to −∞ below the smallest normal number.
func Log(x []float64) { apply(opLog, x, x, x, 0, 0) }

// Affine sets x to scale·x + shift.
func Affine(x []float64, scale, shift float64) { apply(opAffine, x, x, x, scale, shift) }

// SubScalar sets dst to x − centre.
func SubScalar(dst, x []float64, centre float64) { apply(opAffine, dst, x, x, 1, -centre) }

// SubScalarMul sets dst to (x − centre)·by.
func SubScalarMul(dst, x []float64, centre float64, by []float64) {
	apply(opSubScalarMul, dst, x, by, centre, 0)
}

// Exclude sets dst to +∞ where key is below bound. No key may equal it.
func Exclude(dst, key []float64, bound float64) { apply(opExclude, dst, key, dst, bound, math.Inf(1)) }

// Widen moves the first of lows and highs outwards to take in x, element by element. A NaN in x moves neither.
func Widen(lows, highs, x []float64) {
	apply(opLesser, lows[:len(x)], x, lows, 0, 0)
	apply(opGreater, highs[:len(x)], x, highs, 0, 0)
}

// Product sets dst to a·b, element by element.
func Product(dst, a, b []float64) { apply(opProduct, dst, a, b, 0, 0) }

// AddScaled adds alpha·x to dst.
func AddScaled(dst []float64, alpha float64, x []float64) { apply(opAddScaled, dst, x, dst, alpha, 0) }

// Difference sets dst to a − b.
func Difference(dst, a, b []float64) { apply(opAddScaled, dst, b, a, -1, 0) }

// AddSquaredDiff adds (x − centre)² to dst.
func AddSquaredDiff(dst, x []float64, centre float64) {
	apply(opAddSquaredDiff, dst, x, dst, centre, 0)
}

// Tricube sets dst to (1 − u³)³ with u² = r2/h2, and to exactly 0 where r2 ≥ h2.
func Tricube(dst, r2 []float64, h2 float64) { apply(opTricube, dst, r2, r2, h2, 1/h2) }

// RootTricube sets dst to the square root of Tricube's weight.
func RootTricube(dst, r2 []float64, h2 float64) { apply(opRootTricube, dst, r2, r2, h2, 1/h2) }

// Epanechnikov sets dst to 1 − r2/h2, and to exactly 0 where r2 ≥ h2.
func Epanechnikov(dst, r2 []float64, h2 float64) { apply(opEpanechnikov, dst, r2, r2, h2, 1/h2) }

func apply(op operation, dst, a, b []float64, s, t float64) {
	if len(a) < len(dst) || len(b) < len(dst) {
		panic("vec: short operand")
	}
	if active == Portable {
		applyPortable(op, dst, a, b, s, t)
		return
	}
	whole := len(dst) &^ (Lanes - 1)
	if whole > 0 {
		applyAssembly(op, &dst[0], &a[0], &b[0], whole, s, t)
	}
	// The tail takes the same instructions, so that a result never depends on its position.
	if whole < len(dst) {
		var x, y [Lanes]float64
		copy(x[:], a[whole:len(dst)])
		copy(y[:], b[whole:len(dst)])
		applyAssembly(op, &x[0], &x[0], &y[0], Lanes, s, t)
		copy(dst[whole:], x[:])
	}
}

func applyPortable(op operation, dst, a, b []float64, s, t float64) {
	for i, x := range a[:len(dst)] {
		switch op {
		case opExp:
			x = expPortable(s * x)
		case opSqrt:
			x = math.Sqrt(max(x, 0))
		case opReciprocal:
			x = 1 / x
		case opLog:
			if x < smallestNormal {
				x = 0
			}
			x = math.Log(x)
		case opAffine:
			x = s*x + t
		case opProduct:
			x *= b[i]
		case opAddScaled:
			x = b[i] + s*x
		case opAddSquaredDiff:
			x = b[i] + (x-s)*(x-s)
		case opTricube, opRootTricube:
			if x = oneLessCube(x, s, t); op == opTricube {
				x *= x * x
			} else {
				x *= math.Sqrt(x)
			}
		case opEpanechnikov:
			x = max(s-x, 0) * t
		case opSubScalarMul:
			x = (x - s) * b[i]
		case opExclude:
			x = max((s-x)*t, b[i])
		case opLesser, opGreater:
			if !(op == opLesser && x < b[i] || op == opGreater && x > b[i]) {
				x = b[i]
			}
		}
		dst[i] = x
	}
}

func expPortable(x float64) float64 {
	if x < expFloor {
		return 0
	}
	if x > 709 { // math.Exp overflows early on amd64
		return math.Exp(x-1) * math.E
	}
	return math.Exp(x)
}

// reduction folds one or two vectors into a number. The order is that of the generator's list.
type reduction int

const (
	reduceDot reduction = iota
	reduceMin
	reduceMax
)

// Dot returns the sum of a[i]·b[i].
func Dot(a, b []float64) float64 { return reduce(reduceDot, a, b, 0) }

// Equal is [slices.Equal] for numbers without NaN, and faster for long ones that are equal.
func Equal(a, b []float64) bool {
	bits := func(x []float64) string { return unsafe.String((*byte)(unsafe.Pointer(unsafe.SliceData(x))), 8*len(x)) }
	return bits(a) == bits(b) || slices.Equal(a, b) // 0 and -0 are equal
}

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

// oneLessCube is the cube root of the tricube weight.
func oneLessCube(r2, h2, perH2 float64) float64 {
	u2 := max(1-max(h2-r2, 0)*perH2, 0)
	return 1 - u2*math.Sqrt(u2)
}
