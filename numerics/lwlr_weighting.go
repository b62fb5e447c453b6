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

// weigh turns squared distances into weights, in place, for the squared bandwidth h2.
func (k Weighting) weigh(r2 []float64, h2 float64) { k.weighBeside(r2, h2, 0) }

// weighBeside is like weigh, times a factor that keeps weights near the squared
// distance nearest from underflowing.
func (k Weighting) weighBeside(r2 []float64, h2, nearest float64) {
	rate := 0.5 / h2
	switch k {
	case WeightTricube:
		vec.Tricube(r2, r2, h2)
		return
	case WeightEpanechnikov:
		vec.Epanechnikov(r2, r2, h2)
		return
	case WeightExponential:
		vec.Sqrt(r2)
		nearest, rate = math.Sqrt(nearest), 1/math.Sqrt(h2)
	}
	if nearest > 0 {
		vec.Gaps(r2, r2, nearest)
	}
	vec.Decay(r2, r2, rate)
}

const (
	// supportLog is −ln 1e-300: a query whose nearest sample weighs less has no support.
	supportLog = 300 * math.Ln10
	// tieTolerance is the relative gap within which two squared distances count as
	// equal, so that rounding in the scaling cannot move a sample over an edge.
	tieTolerance = 1e-9
)

// reach returns the squared distance at which the weight has fallen to e^−drop.
func (k Weighting) reach(h2, drop float64) float64 {
	switch k {
	case WeightGaussian:
		return 2 * drop * h2
	case WeightExponential:
		return drop * drop * h2
	}
	return h2
}

// supports reports whether a sample at the squared distance r2 has any weight.
func (k Weighting) supports(r2, h2 float64) bool {
	if k.compact() {
		return r2 < h2*(1-tieTolerance)
	}
	return r2 <= k.reach(h2, supportLog)
}

// leastMass is the total weight below which sums of raw weights lose precision:
// to underflow, or to cancellation at a compact kernel's edge.
func (k Weighting) leastMass() float64 {
	if k.compact() {
		return 1e-4
	}
	return 1e-150
}
