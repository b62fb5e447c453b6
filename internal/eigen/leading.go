package eigen

import (
	"context"
	"errors"
)

// ErrNoConvergence says that the eigenpairs did not reach their accuracy.
var ErrNoConvergence = errors.New("the eigenvalue solver did not converge")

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
}

// Leading returns the wanted eigenpairs of a, as far as it has so many.
func Leading(ctx context.Context, a *Symmetric, want Want) (Pairs, error) {
	if a.n > 2*basisLimit(want.Count) {
		return newKrylov(a, want).solve(ctx, maxSteps)
	}
	pairs, err := decompose(ctx, a.n, min(want.Count, a.n), a.At)
	pairs.Values = pairs.Values[:len(pairs.Vectors)]
	return pairs, err
}
