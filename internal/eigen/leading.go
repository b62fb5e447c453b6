package eigen

import (
	"context"
	"errors"
	"slices"

	"gonum.org/v1/gonum/mat"
)

// ErrNoConvergence says that the eigenpairs did not reach their accuracy.
var ErrNoConvergence = errors.New("the eigenvalue solver did not converge")

// Pairs are eigenvalues, largest first, and their orthonormal eigenvectors.
type Pairs struct {
	Values  []float64
	Vectors [][]float64
}

// Leading returns the k algebraically largest eigenpairs of a, or all of them
// if that is as quick. Eigenvalues up to noise are of no interest to the
// caller, and are found only to within noise.
func Leading(ctx context.Context, a *Symmetric, k int, noise float64) (Pairs, error) {
	if a.n <= 2*basisLimit(k) {
		return decompose(ctx, a.n, a.At)
	}
	return newKrylov(a, k, noise).solve(ctx, maxSteps)
}

// decompose finds all eigenpairs of a small matrix from its lower triangle.
func decompose(ctx context.Context, n int, at func(i, j int) float64) (Pairs, error) {
	dense := mat.NewSymDense(n, nil)
	for i := range n {
		for j := range i + 1 {
			dense.SetSym(i, j, at(i, j))
		}
	}
	// gonum cannot be interrupted, so an ended context leaves it to finish alone.
	var solver mat.EigenSym
	done := make(chan bool, 1)
	go func() { done <- solver.Factorize(dense, true) }()
	select {
	case <-ctx.Done():
		return Pairs{}, ctx.Err()
	case ok := <-done:
		if !ok {
			return Pairs{}, ErrNoConvergence
		}
	}
	var vectors mat.Dense
	solver.VectorsTo(&vectors)
	pairs := Pairs{Values: solver.Values(nil)}
	slices.Reverse(pairs.Values)
	for j := range n {
		pairs.Vectors = append(pairs.Vectors, mat.Col(nil, n-1-j, &vectors))
	}
	return pairs, nil
}
