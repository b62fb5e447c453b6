package eigen

import (
	"context"
	"errors"
	"fmt"
)

const (
	// A pair has converged when its residual is below vectorTolerance times the
	// gap to its neighbours, which bounds the vector's error, or is as small,
	// beside the matrix, as rounding lets it become.
	vectorTolerance   = 1e-10
	roundingTolerance = 2e-14
	// Up to the order maxDense a full decomposition is fastest, and up to maxWide pairs a block as wide as they are.
	maxDense, maxWide = 256, 16
)

// ErrNoConvergence says that the eigenpairs did not reach their accuracy.
var ErrNoConvergence = errors.New("the eigenvalue solver did not converge")

var errNotFinite = fmt.Errorf("%w, because the matrix is not finite", ErrNoConvergence)

// Pairs are eigenvalues, largest first, and their orthonormal eigenvectors.
type Pairs struct {
	Values  []float64
	Vectors [][]float64
}

// Want says which of the algebraically largest eigenpairs to find.
type Want struct {
	Count int
	// Sum, if above 0, makes fewer pairs enough once their eigenvalues reach it.
	Sum float64
	// Eigenvalues up to Noise are of no interest, and are found only to within Noise.
	Noise float64
	// Tolerance, if it is above vectorTolerance, takes its place.
	Tolerance float64
}

// Leading returns the wanted eigenpairs of a, as far as it has so many.
func Leading(ctx context.Context, a *Symmetric, want Want) (Pairs, error) {
	want.Count = min(want.Count, a.n)
	if a.n <= maxDense {
		pairs, err := decompose(ctx, a.n, want.Count, a.At)
		pairs.Values = pairs.Values[:len(pairs.Vectors)]
		return pairs, err
	}
	if want.Count > maxWide {
		if pairs, err := newLanczos(a, want).solve(ctx); !errors.Is(err, errTooNarrow) {
			return pairs, err
		}
	}
	return newKrylov(a, want).solve(ctx, maxSteps)
}

// enough returns how many of the eigenvalues, which are those of the matrix times scale, are wanted.
func (w Want) enough(values []float64, scale float64) int {
	sum := 0.0
	for i, value := range values[:w.Count] {
		if sum += value / scale; w.Sum > 0 && sum >= w.Sum {
			return i + 1
		}
	}
	return w.Count
}

// roundingOf returns the residual that rounding may leave in a matrix with these sorted eigenvalues.
func roundingOf(values []float64) float64 {
	return roundingTolerance * max(values[0], -values[len(values)-1])
}

// allowedResidual is the residual at which pair i, which is not the last, has converged.
func allowedResidual(values []float64, i int, rounding, noise, tolerance float64) float64 {
	gap := values[i] - values[i+1]
	if i > 0 {
		gap = min(gap, values[i-1]-values[i])
	}
	return max(max(tolerance, vectorTolerance)*gap, rounding, min(noise, noise-values[i]))
}
