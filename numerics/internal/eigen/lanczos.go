package eigen

import (
	"context"
	"errors"
	"math"
	"slices"

	"github.com/kernflow/kernflow/internal/compute/vec"
)

// maxCached is about the order above which a pass over the matrix waits for memory, and so should serve more vectors.
const maxCached = 4000

var errTooNarrow = errors.New("the block is too narrow for these eigenvalues")

// lanczos reduces a matrix to a narrow band, block by block, until the wanted pairs have converged or the band
// is whole. For many pairs that takes a third or less of the products that krylov's wide block does.
type lanczos struct {
	*basis
	want Want
	// projected is VᵀAV, followed by the rows of the next block.
	projected band
	form      tridiagonal
	remainder []float64 // scratch: the part of a block's image that is new
}

func newLanczos(a *Symmetric, want Want) *lanczos {
	width := vec.Lanes
	if a.n > maxCached {
		width *= 2
	}
	limit := 4*want.Count + 80*width
	if a.n <= 2*basisLimit(want.Count) {
		limit = a.n // A whole reduction costs less than krylov would.
	}
	limit = (min(limit, a.n) + width - 1) / width * width
	return &lanczos{basis: newBasis(a, width, limit), want: want, projected: newBand(limit+width, width), remainder: make([]float64, width*a.n)}
}

// solve returns errTooNarrow if it has no room to make sure of the pairs.
func (s *lanczos) solve(ctx context.Context) (Pairs, error) {
	for goal := 2 * s.want.Count; s.size < s.limit; {
		if err := s.decompose(ctx, min(goal, s.limit)); err != nil {
			return Pairs{}, err
		}
		values, places := s.form.sorted()
		count := s.want.enough(values, s.scale)
		if s.size < s.n {
			if excess := s.excess(ctx, values, places[:count]); excess > 1 {
				goal = s.size + s.untilNextLook(excess)
				continue
			}
			if s.mayLackCopies(values, count) {
				if goal = s.n; goal > s.limit {
					break
				}
				continue
			}
		}
		return s.pairs(ctx, values[:count], places[:count])
	}
	return Pairs{}, errTooNarrow
}

// decompose extends the basis to at least the given size, and diagonalises the projected matrix.
func (s *lanczos) decompose(ctx context.Context, size int) error {
	for s.size < size {
		if err := s.extend(ctx); err != nil {
			return err
		}
	}
	if err := s.projected.reduce(ctx, min(s.size, s.n), &s.form); err != nil {
		return err
	}
	return s.form.diagonalise(ctx)
}

// extend moves the next block into the basis, and makes a new one of its image.
func (s *lanczos) extend(ctx context.Context) error {
	if err := s.grow(ctx); err != nil {
		return err
	}
	// But for rounding, the image overlaps only the last two blocks.
	first := s.size - s.width
	s.removeBasis(max(first-s.width, 0))
	for i := first; i < s.size; i++ {
		for j := range i - first + 1 {
			s.projected.from(i, first)[j] = -s.overlaps[i*s.width+j]
		}
	}
	copy(s.remainder, s.next)
	s.orthonormaliseNext()
	// Gram-Schmidt makes these products a triangle, which lies within the band.
	for i := range s.width {
		for j := i; j < s.width; j++ {
			s.projected.from(s.size+i, first+j)[0] = vec.Dot(s.vector(s.next, i), s.vector(s.remainder, j))
		}
	}
	return nil
}

// excess is the greatest ratio of a residual to its allowance. A residual lies along the next block, so rotating
// that block's rows of the projected matrix gives them all, and no eigenvector is needed.
func (s *lanczos) excess(ctx context.Context, values []float64, places []int) (worst float64) {
	residuals := make([]float64, s.size*s.width)
	for i := range s.width {
		for j := s.size - s.width + i; j < s.size; j++ {
			residuals[j*s.width+i] = s.projected.from(s.size+i, j)[0]
		}
	}
	s.form.rotate(ctx, residuals, s.width)
	for i, place := range places {
		r := residuals[place*s.width:][:s.width]
		if length := math.Sqrt(vec.Dot(r, r)); length > 0 {
			worst = max(worst, length/allowedResidual(values, i, roundingOf(values), s.want.Noise*s.scale, s.want.Tolerance))
		}
	}
	return worst
}

// untilNextLook returns how many vectors to add before looking for convergence again, which costs
// as much as adding about 1000·(size/n)² of them. Residuals gain a digit in about two steps.
func (s *lanczos) untilNextLook(excess float64) int {
	size := float64(s.size)
	look := 1000 * math.Pow(size/float64(s.n), 2)
	likely := max(2*float64(s.width)*(1+math.Log10(excess)), min(look/4, size/8))
	return 1 + int(min(likely, 16*look, size))
}

// mayLackCopies reports whether an eigenvalue has as many copies as a block is wide, which is the most that the
// iteration is sure to find, and further copies would displace smaller ones among the first count.
func (s *lanczos) mayLackCopies(values []float64, count int) bool {
	rounding := roundingOf(values)
	for i := 0; i+s.width < count; i++ {
		spread, drop := values[i]-values[i+s.width-1], values[i]-values[count-1]
		if spread <= min(1000*rounding, drop/4) && drop > max(rounding, s.want.Noise*s.scale) {
			return true
		}
	}
	return false
}

func (s *lanczos) pairs(ctx context.Context, values []float64, places []int) (Pairs, error) {
	vectors := vec.Large(len(places) * s.n)
	err := s.form.vectors(ctx, places, func(from, to int, columns vec.Rows) {
		s.addCombinations(vectors[from*s.n:to*s.n], vec.Scalars{Data: columns.Data, RowStride: 1, ColStride: columns.Stride}, s.vectors[:min(s.size, s.n)*s.n])
	})
	vec.Affine(values, 1/s.scale, 0)
	return Pairs{Values: values, Vectors: slices.Collect(slices.Chunk(vectors, s.n))}, err
}
