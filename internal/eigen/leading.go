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

// Want says which of the algebraically largest eigenpairs to find.
type Want struct {
	Count int
	// Sum, if above 0, makes fewer pairs enough once their eigenvalues reach it.
	Sum float64
	// Eigenvalues up to Noise are of no interest, and are found only to within Noise.
	Noise float64
}

// Leading returns the wanted eigenpairs of a, or all of them if that is as quick.
func Leading(ctx context.Context, a *Symmetric, want Want) (Pairs, error) {
	if a.n <= 2*basisLimit(want.Count) {
		return decompose(ctx, a.n, a.At)
	}
	return newKrylov(a, want).solve(ctx, maxSteps)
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
