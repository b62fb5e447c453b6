package classify

import (
	"context"
	"errors"
	"math"
	"slices"

	"github.com/kernflow/kernflow/internal/vec"
)

const (
	// smoTolerance is how far the optimality conditions may be broken at the end, as in LIBSVM.
	smoTolerance = 1e-3
	smoMaxSteps  = 10_000_000
	cacheBytes   = 256 << 20
)

// smo solves the soft-margin dual by sequential minimal optimisation, with the second-order
// choice of pairs of Fan, Chen and Lin (2005). Its unknowns are the multipliers times
// the labels, so they sum to 0 and lie in [0, C] for the first class and [−C, 0] for the second.
type smo struct {
	config *Config
	points points
	// cache is direct-mapped: kernel row i goes in slot i modulo the slots, and owners says which row each slot holds.
	cache  []float64
	owners []int

	multipliers, residuals, diagonal, first []float64
}

func newSMO(config *Config, most int) *smo {
	floats := func() []float64 { return make([]float64, vec.Pad(most)) }
	return &smo{config: config, multipliers: floats(), residuals: floats(), diagonal: floats(), first: floats()}
}

func (s *smo) row(i int) []float64 {
	p, at := &s.points, i%len(s.owners)
	row := s.cache[at*p.Stride:][:p.Stride]
	if s.owners[at] != i {
		s.owners[at] = i
		s.config.kernelRow(row, vec.Scalars{Data: p.Data[i:], ColStride: p.Stride}, p)
	}
	return row
}

func (s *smo) start(p points, positives int) {
	slots := max(min(p.count, cacheBytes/8/p.Stride), 1)
	s.points, s.owners, s.cache = p, slices.Repeat([]int{-1}, slots), slices.Grow(s.cache[:0], slots*p.Stride)[:slots*p.Stride]
	clear(s.multipliers)
	for i := range p.count {
		s.residuals[i], s.diagonal[i] = 1, 1
		if i >= positives {
			s.residuals[i] = -1
		}
	}
	if s.config.Linear {
		clear(s.diagonal)
		for j := range p.inputs {
			vec.AddSquaredDiff(s.diagonal[:p.count], p.column(j), 0)
		}
	}
}

// solve takes the first positives points as one class. The multipliers are valid until the next call.
func (s *smo) solve(ctx context.Context, p points, positives int) (multipliers []float64, offset float64, err error) {
	s.start(p, positives)
	multipliers, residuals := s.multipliers[:p.count], s.residuals[:p.count]
	upperBound := func(i int) float64 {
		if i < positives {
			return s.config.C
		}
		return 0
	}
	for step := 0; step < smoMaxSteps; step++ {
		if step%1024 == 1023 && ctx.Err() != nil {
			return nil, 0, ctx.Err()
		}
		up, highest := 0, math.Inf(-1)
		for i, r := range residuals {
			if r > highest && multipliers[i] < upperBound(i) {
				up, highest = i, r
			}
		}
		first := s.first[:copy(s.first, s.row(up))]
		down, lowest, gain, length := 0, math.Inf(1), 0.0, 0.0
		for i, r := range residuals {
			if multipliers[i] <= upperBound(i)-s.config.C {
				continue
			}
			if r < lowest {
				lowest = r
			}
			if slope, curvature := highest-r, s.diagonal[up]+s.diagonal[i]-2*first[i]+1e-12; slope > 0 && slope*slope > gain*curvature {
				down, gain, length = i, slope*slope/curvature, slope/math.Abs(curvature)
			}
		}
		if highest-lowest < smoTolerance {
			return multipliers, s.offset((highest + lowest) / 2), nil
		}
		// Assigning the bounds themselves keeps a multiplier that reaches one exactly on it.
		top, bottom := upperBound(up), upperBound(down)-s.config.C
		rise, fall := top-multipliers[up], multipliers[down]-bottom
		length = min(length, rise, fall)
		multipliers[up] += length
		if length == rise {
			multipliers[up] = top
		}
		multipliers[down] -= length
		if length == fall {
			multipliers[down] = bottom
		}
		vec.AddScaled(s.residuals[:p.Stride], -length, first)
		vec.AddScaled(s.residuals[:p.Stride], length, s.row(down))
	}
	return nil, 0, errors.New("the SVM did not converge; lower its C")
}

// offset is the mean residual of the points on the margin, or else the middle of the range left open.
func (s *smo) offset(middle float64) float64 {
	sum, free := 0.0, 0
	for i, w := range s.multipliers[:s.points.count] {
		if w != 0 && math.Abs(w) < s.config.C {
			sum, free = sum+s.residuals[i], free+1
		}
	}
	if free == 0 {
		return middle
	}
	return sum / float64(free)
}
