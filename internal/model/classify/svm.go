package classify

import (
	"context"
	"errors"
	"math"
	"slices"

	"github.com/kernflow/kernflow/internal/compute/vec"
)

// kernelRow writes the SVM's kernel between a row and all points.
func (c *Config) kernelRow(dst []float64, row vec.Scalars, p *points) {
	dst = dst[:p.Stride]
	if c.Linear {
		vec.Mul(vec.Rows{Data: dst}, row, p.Rows, 1, p.Stride, p.inputs)
		return
	}
	vec.Distances(vec.Rows{Data: dst}, row, p.Rows, 1, p.Stride, p.inputs)
	vec.Decay(dst, dst, c.Gamma)
}

// slot is where a point of one class keeps its multiplier against another.
func slot(own, other int) int {
	if other > own {
		return other - 1
	}
	return other
}

// fitSVM trains one machine for each pair of classes, and keeps the points that any of them uses.
func (m *Model) fitSVM(ctx context.Context) error {
	others := m.classes - 1
	weights := make([]float64, m.points.count*others)
	solver := newSMO(&m.config, m.points.count)
	for a := range m.classes {
		for b := a + 1; b < m.classes; b++ {
			members := m.members(nil, a)
			first := len(members)
			members = m.members(members, b)
			if first == 0 || first == len(members) {
				m.offsets = append(m.offsets, float64(2*first-len(members))) // the class that exists wins
				continue
			}
			multipliers, offset, err := solver.solve(ctx, m.points.pick(members), first)
			if err != nil {
				return err
			}
			m.offsets = append(m.offsets, offset)
			for k, i := range members {
				if k < first {
					weights[i*others+slot(a, b)] = multipliers[k]
				} else {
					weights[i*others+slot(b, a)] = multipliers[k]
				}
			}
		}
	}
	var support []int
	ends := make([]int, m.classes)
	for class := range ends {
		for _, i := range m.members(nil, class) {
			if row := weights[i*others:][:others]; slices.ContainsFunc(row, func(w float64) bool { return w != 0 }) {
				support, m.weights = append(support, i), append(m.weights, row...)
			}
		}
		ends[class] = len(support)
	}
	m.points, m.ends = m.points.pick(support), ends
	return nil
}

func (m *Model) members(list []int, class int) []int {
	for i, end := m.span(class); i < end; i++ {
		list = append(list, i)
	}
	return list
}

// voteSVM gives a vote to the winner of each pair: the earlier class if the decision value is positive.
func (v *voter) voteSVM() {
	v.config.kernelRow(v.pairs, vec.Scalars{Data: v.row, ColStride: 1}, &v.points)
	part := func(own, other int) (sum float64) {
		at, step := slot(own, other), v.classes-1
		for i, end := v.span(own); i < end; i++ {
			sum += v.pairs[i] * v.weights[i*step+at]
		}
		return sum
	}
	pair := 0
	for a := range v.classes {
		for b := a + 1; b < v.classes; b, pair = b+1, pair+1 {
			v.decisions[pair] = part(a, b) + part(b, a) + v.offsets[pair]
			if v.decisions[pair] > 0 {
				v.votes[a]++
			} else {
				v.votes[b]++
			}
		}
	}
}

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
