package eigen

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/kernflow/kernflow/internal/compute/vec"
)

const (
	// minSteps lets an eigenvalue emerge from just above a cluster, where even random vectors have small residuals.
	minSteps = 3
	maxSteps = 1000
)

// basisLimit is the size at which the basis for k pairs is cut back.
func basisLimit(k int) int { return max(128, 6*vec.Pad(k)) }

// krylov is a block Lanczos iteration with full orthogonalisation and thick
// restarts. Its block is at least as wide as the number of pairs wanted, so no
// copy of a repeated eigenvalue is missed.
type krylov struct {
	*basis
	want      Want
	restarts  int
	images    []float64 // A·V
	projected []float64 // VᵀAV, limit by limit; the lower triangle is used
}

func newKrylov(a *Symmetric, want Want) *krylov {
	limit := basisLimit(want.Count)
	return &krylov{basis: newBasis(a, vec.Pad(want.Count), limit), want: want, images: vec.Large(limit * a.n), projected: make([]float64, limit*limit)}
}

func (s *krylov) solve(ctx context.Context, steps int) (Pairs, error) {
	for step := 1; step <= steps; step++ {
		if err := s.extend(ctx); err != nil {
			return Pairs{}, err
		}
		full := s.size+s.width > s.limit
		// Looking for convergence must not cost more than the step that it might save.
		cheap := 40*math.Pow(float64(s.size), 3) <= float64(s.n)*float64(s.n)*float64(s.width)
		if !full && (step < minSteps || !cheap) {
			continue
		}
		ritz, err := decompose(ctx, s.size, min(s.kept(), s.size), func(i, j int) float64 { return s.projected[i*s.limit+j] })
		if err != nil {
			return Pairs{}, err
		}
		if pairs, ok := s.converged(ritz); ok {
			return pairs, nil
		}
		if full {
			s.restart(ritz)
		}
	}
	return Pairs{}, fmt.Errorf("%w in %d steps", ErrNoConvergence, steps)
}

// extend moves the next block into the basis, and makes a new one of its image.
func (s *krylov) extend(ctx context.Context) error {
	if err := s.grow(ctx); err != nil {
		return err
	}
	copy(s.images[(s.size-s.width)*s.n:], s.next)
	s.removeBasis(0)
	for j := range s.width {
		for i := range s.size {
			s.projected[(s.size-s.width+j)*s.limit+i] = -s.overlaps[i*s.width+j]
		}
	}
	s.orthonormaliseNext()
	return nil
}

// rotated returns the combinations of set that the first count Ritz vectors give.
func (s *krylov) rotated(set []float64, ritz Pairs, count int) []float64 {
	out := make([]float64, count*s.n)
	s.addCombinations(out, vec.Scalars{Data: slices.Concat(ritz.Vectors[:count]...), RowStride: s.size, ColStride: 1}, set[:s.size*s.n])
	return out
}

// converged measures the residuals of the wanted pairs, and returns the pairs if all are small.
func (s *krylov) converged(ritz Pairs) (pairs Pairs, ok bool) {
	count := s.want.enough(ritz.Values, s.scale)
	vectors, residuals := s.rotated(s.vectors, ritz, count), s.rotated(s.images, ritz, count)
	rounding := math.Sqrt(float64(1+s.restarts)) * roundingOf(ritz.Values)
	for i, value := range ritz.Values[:count] {
		v, r := s.vector(vectors, i), s.vector(residuals, i)
		vec.AddScaled(r, -value, v)
		if !(math.Sqrt(vec.Dot(r, r)) <= allowedResidual(ritz.Values, i, rounding, s.want.Noise*s.scale, s.want.Tolerance)) {
			return Pairs{}, false
		}
		pairs.Values, pairs.Vectors = append(pairs.Values, value/s.scale), append(pairs.Vectors, v)
	}
	return pairs, true
}

// kept is how many Ritz vectors a restart keeps.
func (s *krylov) kept() int { return max(2*s.width, s.limit/3/s.width*s.width) }

// restart cuts the basis back to its leading Ritz vectors, to which the next block is still orthogonal.
func (s *krylov) restart(ritz Pairs) {
	keep := s.kept()
	copy(s.vectors, s.rotated(s.vectors, ritz, keep))
	copy(s.images, s.rotated(s.images, ritz, keep))
	clear(s.projected)
	for i, value := range ritz.Values[:keep] {
		s.projected[i*s.limit+i] = value
	}
	s.size = keep
	s.restarts++
}
