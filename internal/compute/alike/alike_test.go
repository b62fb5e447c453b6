package alike

import (
	"math"
	"testing"
)

func TestRoundingIsConstantAndSignalsOnOffsetsAreNot(t *testing.T) {
	for _, values := range [][]float64{{0.3, 0.30000000000000004}, {1, 0.9999999999999998, 1.0000000000000004}, {-3e-200, -3.0000000000000004e-200}, {3e25, math.Nextafter(3e25, 0)}, {0, 0}} {
		if !Constant(values) {
			t.Errorf("%v is not constant", values)
		}
	}
	// Seconds, microseconds and nanoseconds since 1970, NIST's NumAcc4 and SmLs09, and small units.
	for _, values := range [][]float64{
		{1.75e9, 1.75e9 + 1e-4}, {1.75e15, 1.75e15 + 1}, {1.75e18, 1.75e18 + 1000}, {10000000.2, 10000000.1}, {1000000000000.4, 1000000000000.3}, {0, 1e-30},
	} {
		if Constant(values) {
			t.Errorf("%v is constant", values)
		}
	}
}

func TestHashSeesOrderAndSignButNotTheSignOfZero(t *testing.T) {
	seen := map[uint64]bool{}
	for i := range 21 * 21 * 21 {
		seen[Hash([]float64{float64(i%21 - 10), float64(i/21%21 - 10), float64(i/441 - 10)})] = true
	}
	if len(seen) != 21*21*21 || Hash([]float64{0}) != Hash([]float64{math.Copysign(0, -1)}) {
		t.Errorf("%d hashes", len(seen))
	}
}
