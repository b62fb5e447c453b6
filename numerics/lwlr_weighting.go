package numerics

import (
	"math"

	"github.com/kernflow/kernflow/internal/vec"
)

// Weighting is a kernel that gives a sample its weight from u, its distance over the bandwidth.
type Weighting string

// The weight kernels.
const (
	WeightGaussian     Weighting = "gaussian"     // exp(−u²/2)
	WeightExponential  Weighting = "exponential"  // exp(−u)
	WeightTricube      Weighting = "tricube"      // (1 − u³)³ for u < 1
	WeightEpanechnikov Weighting = "epanechnikov" // 1 − u² for u < 1
)

func (k Weighting) known() bool { return k == WeightGaussian || k == WeightExponential || k.compact() }

func (k Weighting) compact() bool { return k == WeightTricube || k == WeightEpanechnikov }

// window is a kernel at one squared bandwidth.
type window struct {
	kernel Weighting
	h2     float64
	// flat gives every sample within the bandwidth the same weight.
	flat bool
	// surveyed says to take the samples that have weight from the search for the bandwidth.
	surveyed bool
}

// weigh turns squared distances into weights. They are relative to that at the
// squared distance beside, which keeps those near it from underflowing. It may change r2.
func (w window) weigh(dst, r2 []float64, beside float64) {
	rate := 0.5 / w.h2
	switch {
	case w.flat:
		for i := range dst {
			dst[i] = 1
		}
		return
	case w.kernel == WeightTricube:
		vec.Tricube(dst, r2, w.h2)
		return
	case w.kernel == WeightEpanechnikov:
		vec.Epanechnikov(dst, r2, w.h2)
		return
	case w.kernel == WeightExponential:
		vec.Sqrt(r2)
		beside, rate = math.Sqrt(beside), 1/math.Sqrt(w.h2)
	}
	if beside > 0 {
		vec.Gaps(r2, r2, beside)
	}
	vec.Decay(dst, r2, rate)
}

// roots is like weigh, but gives the weights' square roots.
func (w window) roots(dst, r2 []float64, beside float64) {
	switch w.kernel {
	case WeightGaussian:
		w.h2 *= 2
	case WeightExponential:
		w.h2 *= 4
	}
	if w.weigh(dst, r2, beside); w.kernel.compact() {
		vec.Sqrt(dst)
	}
}

const (
	// supportLog is −ln 1e-300: a query whose nearest sample weighs less has no support.
	supportLog = 300 * math.Ln10
	// tieTolerance is the relative gap within which two squared distances count as
	// equal, so that rounding in the scaling cannot move a sample over an edge.
	tieTolerance = 1e-9
)

// reach returns the squared distance at which the weight has fallen to e^−drop of that at the squared distance beside.
func (w window) reach(beside, drop float64) float64 {
	switch {
	case w.flat:
		return w.h2 * (1 + tieTolerance)
	case w.kernel == WeightGaussian:
		return min(beside+2*drop*w.h2, anyDistance)
	case w.kernel == WeightExponential:
		r := math.Sqrt(beside) + drop*math.Sqrt(w.h2)
		return min(r*r, anyDistance)
	}
	return w.h2 * (1 - tieTolerance)
}

// supports reports whether a sample at the squared distance r2 has any weight.
func (w window) supports(r2 float64) bool { return r2 <= w.reach(0, supportLog) }

// leastMass is the total weight below which sums of raw weights lose precision:
// to underflow, or to cancellation at a compact kernel's edge.
func (k Weighting) leastMass() float64 {
	if k.compact() {
		return 1e-4
	}
	return 1e-150
}
