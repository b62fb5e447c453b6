package eigen

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/kernflow/kernflow/internal/vec"
)

const (
	// A pair has converged when its residual is below vectorTolerance times the
	// gap to its neighbours, which bounds the vector's error, or is as small,
	// beside the matrix, as rounding lets it become.
	vectorTolerance   = 1e-10
	roundingTolerance = 2e-14
	// minSteps lets an eigenvalue emerge from just above a cluster, where even random vectors have small residuals.
	minSteps = 3
	maxSteps = 1000
	// strip is how many elements of each vector a product takes at a time, to stay in cache.
	strip = 128
)

// basisLimit is the size at which the basis for k pairs is cut back.
func basisLimit(k int) int { return max(128, 6*vec.Pad(k)) }

// krylov is a block Lanczos iteration with full orthogonalisation and thick
// restarts. Its block is at least as wide as the number of pairs wanted, so no
// copy of a repeated eigenvalue is missed. Sets of vectors lie end to end.
type krylov struct {
	matrix          *multiplier
	want            Want
	n, width, limit int
	// scale brings the matrix near 1, so that squares neither overflow nor vanish.
	scale float64
	rng   *rand.Rand

	size, restarts int
	basis, images  []float64 // V and A·V
	projected      []float64 // VᵀAV, limit by limit; the lower triangle is used
	next           []float64 // the block that joins the basis next
	transposed     []float64 // scratch: a block, transposed
	overlaps       []float64 // scratch: size by width
}

func newKrylov(a *Symmetric, want Want) *krylov {
	n, width, limit := a.n, vec.Pad(want.Count), basisLimit(want.Count)
	floats := func(n int) []float64 { return make([]float64, n) }
	return &krylov{
		matrix: newMultiplier(a, width), n: n, want: want, width: width, limit: limit,
		rng:   rand.New(rand.NewPCG(1, 1)),
		basis: vec.Large(limit * n), images: vec.Large(limit * n), projected: floats(limit * limit),
		next: floats(width * n), transposed: floats(width * n), overlaps: floats(limit * width),
	}
}

func (s *krylov) solve(ctx context.Context, steps int) (Pairs, error) {
	s.randomise(s.next)
	s.orthonormaliseNext()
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

func (s *krylov) vector(set []float64, i int) []float64 { return set[i*s.n:][:s.n] }

func (s *krylov) randomise(x []float64) {
	for i := range x {
		x[i] = s.rng.NormFloat64()
	}
}

// extend moves the next block into the basis, and makes a new one of its image.
func (s *krylov) extend(ctx context.Context) error {
	image := s.images[s.size*s.n:][:len(s.next)]
	copy(s.basis[s.size*s.n:], s.next)
	if err := s.matrix.apply(ctx, image, s.next); err != nil {
		return err
	}
	if s.size == 0 {
		s.scale = 1 / max(vec.Max(image), -vec.Min(image), 1e-300)
	}
	vec.Affine(image, s.scale, 0)
	if math.IsNaN(vec.Dot(image, image)) {
		return fmt.Errorf("%w, because the matrix is not finite", ErrNoConvergence)
	}
	s.size += s.width
	copy(s.next, image)
	s.removeBasis()
	for j := range s.width {
		for i := range s.size {
			s.projected[(s.size-s.width+j)*s.limit+i] = -s.overlaps[i*s.width+j]
		}
	}
	s.orthonormaliseNext()
	return nil
}

// removeBasis orthogonalises the next block against the basis, and leaves the negated coefficients in overlaps.
func (s *krylov) removeBasis() {
	if s.size == 0 {
		return
	}
	vec.Transpose(s.transposed, s.next, s.width, s.n)
	overlaps := s.overlaps[:s.size*s.width]
	clear(overlaps)
	for at := 0; at < s.n; at += strip {
		vec.MulAdd(vec.Rows{Data: overlaps, Stride: s.width}, vec.Scalars{Data: s.basis[at:], RowStride: s.n, ColStride: 1},
			vec.Rows{Data: s.transposed[at*s.width:], Stride: s.width}, s.size, s.width, min(strip, s.n-at))
	}
	vec.Affine(overlaps, -1, 0)
	s.addCombinations(s.next, vec.Scalars{Data: overlaps, RowStride: 1, ColStride: s.width}, s.basis)
}

// addCombinations adds to vector i of dst the vectors of set, weighted by row i of weights.
func (s *krylov) addCombinations(dst []float64, weights vec.Scalars, set []float64) {
	for at := 0; at < s.n; at += strip {
		vec.MulAdd(vec.Rows{Data: dst[at:], Stride: s.n}, weights, vec.Rows{Data: set[at:], Stride: s.n}, len(dst)/s.n, min(strip, s.n-at), s.size)
	}
}

// orthonormaliseNext repeats Gram-Schmidt until a round shortens no vector by
// much. A vector that vanishes, as when the matrix has low rank, is drawn afresh.
func (s *krylov) orthonormaliseNext() {
	s.orthonormaliseWithin(1e-100)
	for {
		s.removeBasis()
		if s.orthonormaliseWithin(1e-8) > 0.7 {
			return
		}
	}
}

// orthonormaliseWithin returns the shortest length that it had to normalise.
func (s *krylov) orthonormaliseWithin(minLength float64) (shortest float64) {
	shortest = 1
	for i := range s.width {
		v := s.vector(s.next, i)
		for j := range i {
			u := s.vector(s.next, j)
			vec.AddScaled(v, -vec.Dot(u, v), u)
		}
		length := math.Sqrt(vec.Dot(v, v))
		shortest = min(shortest, length)
		if length < minLength {
			s.randomise(v)
			length = math.Sqrt(vec.Dot(v, v))
		}
		vec.Affine(v, 1/length, 0)
	}
	return shortest
}

// rotated returns the combinations of set that the first count Ritz vectors give.
func (s *krylov) rotated(set []float64, ritz Pairs, count int) []float64 {
	out := make([]float64, count*s.n)
	s.addCombinations(out, vec.Scalars{Data: slices.Concat(ritz.Vectors[:count]...), RowStride: s.size, ColStride: 1}, set)
	return out
}

// converged measures the residuals of the wanted pairs, and returns the pairs if all are small.
func (s *krylov) converged(ritz Pairs) (pairs Pairs, ok bool) {
	values := ritz.Values
	vectors, residuals := s.rotated(s.basis, ritz, s.want.Count), s.rotated(s.images, ritz, s.want.Count)
	rounding := roundingTolerance * math.Sqrt(float64(1+s.restarts)) * max(values[0], -values[s.size-1])
	noise, sum := s.want.Noise*s.scale, 0.0
	for i, value := range values[:s.want.Count] {
		v, r := s.vector(vectors, i), s.vector(residuals, i)
		vec.AddScaled(r, -value, v)
		gap := value - values[i+1]
		if i > 0 {
			gap = min(gap, values[i-1]-value)
		}
		if !(math.Sqrt(vec.Dot(r, r)) <= max(vectorTolerance*gap, rounding, min(noise, noise-value))) {
			return Pairs{}, false
		}
		pairs.Values, pairs.Vectors = append(pairs.Values, value/s.scale), append(pairs.Vectors, v)
		sum += pairs.Values[i]
		if s.want.Sum > 0 && sum >= s.want.Sum {
			break
		}
	}
	return pairs, true
}

// kept is how many Ritz vectors a restart keeps.
func (s *krylov) kept() int { return max(2*s.width, s.limit/3/s.width*s.width) }

// restart cuts the basis back to its leading Ritz vectors, to which the next block is still orthogonal.
func (s *krylov) restart(ritz Pairs) {
	keep := s.kept()
	copy(s.basis, s.rotated(s.basis, ritz, keep))
	copy(s.images, s.rotated(s.images, ritz, keep))
	clear(s.projected)
	for i, value := range ritz.Values[:keep] {
		s.projected[i*s.limit+i] = value
	}
	s.size = keep
	s.restarts++
}
