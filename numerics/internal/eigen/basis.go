package eigen

import (
	"context"
	"math"
	"math/rand/v2"

	"github.com/kernflow/kernflow/internal/compute/vec"
)

// A product takes strip elements each of up to layer vectors at a time, to stay in cache.
const strip, layer = 256, 24

// basis is an orthonormal basis of a Krylov space, which grows by a block of vectors at a time. Sets of vectors lie end to end.
type basis struct {
	matrix          *multiplier
	n, width, limit int
	// scale brings the matrix near 1, so that squares neither overflow nor vanish.
	scale float64
	rng   *rand.Rand

	size       int
	vectors    []float64
	next       []float64 // the block that joins next
	transposed []float64 // scratch: a block, transposed
	overlaps   []float64 // scratch: size by width
}

// newBasis makes room for limit vectors, and draws the first block.
func newBasis(a *Symmetric, width, limit int) *basis {
	s := &basis{
		matrix: newMultiplier(a, width), n: a.n, width: width, limit: limit, rng: rand.New(rand.NewPCG(1, 1)),
		vectors: vec.Large(limit * a.n), overlaps: make([]float64, limit*width),
		next: make([]float64, width*a.n), transposed: make([]float64, width*a.n),
	}
	s.randomise(s.next)
	s.orthonormaliseNext()
	return s
}

func (s *basis) vector(set []float64, i int) []float64 { return set[i*s.n:][:s.n] }

func (s *basis) randomise(x []float64) {
	for i := range x {
		x[i] = s.rng.NormFloat64()
	}
}

// grow moves the next block into the basis, and leaves its scaled image in its place.
func (s *basis) grow(ctx context.Context) error {
	block := s.vectors[s.size*s.n:][:len(s.next)]
	copy(block, s.next)
	if err := s.matrix.apply(ctx, s.next, block); err != nil {
		return err
	}
	if s.size == 0 {
		s.scale = 1 / max(vec.Max(s.next), -vec.Min(s.next), 1e-300)
	}
	vec.Affine(s.next, s.scale, 0)
	if math.IsNaN(vec.Dot(s.next, s.next)) {
		return errNotFinite
	}
	s.size += s.width
	return nil
}

// removeBasis orthogonalises the next block against the basis from vector first on, and leaves the negated coefficients in overlaps.
func (s *basis) removeBasis(first int) {
	vec.Transpose(s.transposed, s.next, s.width, s.n)
	for ; first < s.size; first += layer {
		count := min(layer, s.size-first)
		set, overlaps := s.vectors[first*s.n:][:count*s.n], s.overlaps[first*s.width:][:count*s.width]
		clear(overlaps)
		for at := 0; at < s.n; at += strip {
			vec.MulAdd(vec.Rows{Data: overlaps, Stride: s.width}, vec.Scalars{Data: set[at:], RowStride: s.n, ColStride: 1},
				vec.Rows{Data: s.transposed[at*s.width:], Stride: s.width}, count, s.width, min(strip, s.n-at))
		}
		vec.Affine(overlaps, -1, 0)
		s.addCombinations(s.next, vec.Scalars{Data: overlaps, RowStride: 1, ColStride: s.width}, set)
	}
}

// addCombinations adds to vector i of dst the vectors of set, weighted by row i of weights.
func (s *basis) addCombinations(dst []float64, weights vec.Scalars, set []float64) {
	for first, count := 0, len(set)/s.n; first < count; first += layer {
		part := weights
		part.Data = weights.Data[first*weights.ColStride:]
		for at := 0; at < s.n; at += strip {
			vec.MulAdd(vec.Rows{Data: dst[at:], Stride: s.n}, part, vec.Rows{Data: set[first*s.n+at:], Stride: s.n},
				len(dst)/s.n, min(strip, s.n-at), min(layer, count-first))
		}
	}
}

// orthonormaliseNext repeats Gram-Schmidt until a round shortens no vector by
// much. A vector that vanishes, as when the matrix has low rank, is drawn afresh.
func (s *basis) orthonormaliseNext() {
	s.orthonormaliseWithin(1e-100)
	for {
		s.removeBasis(0)
		if s.orthonormaliseWithin(1e-8) > 0.7 {
			return
		}
	}
}

// orthonormaliseWithin returns the shortest length that it had to normalise. Vectors beyond the matrix's order become 0.
func (s *basis) orthonormaliseWithin(minLength float64) (shortest float64) {
	shortest = 1
	room := min(s.width, max(s.n-s.size, 0))
	clear(s.next[room*s.n:])
	for i := range room {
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
