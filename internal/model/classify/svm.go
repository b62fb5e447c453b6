package classify

import (
	"context"
	"errors"
	"math"
	"slices"
	"sync"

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
	solver := solvers.Get().(*smo)
	defer solvers.Put(solver)
	solver.config = m.config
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
	if n := v.points.count; v.against == nil && n > 0 {
		v.against = make([]float64, len(v.weights))
		vec.Transpose(v.against, v.weights, n, v.classes-1)
	}
	part := func(own, other int) float64 {
		from, to := v.span(own)
		return vec.Dot(v.pairs[from:to], v.against[slot(own, other)*v.points.count+from:])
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
	config Config
	points points
	// cache is direct-mapped: kernel row i goes in slot i modulo the slots, and owners says which row each slot holds.
	cache  []float64
	owners []int

	multipliers, diagonal, first, gains, curvatures []float64
	// rising has the residuals of the multipliers that can rise, and otherwise −∞. falling has those that can fall, and otherwise +∞.
	// So a pair is chosen by vector operations alone.
	rising, falling []float64
}

// solvers saves a study, which fits thousands of machines, from clearing a new cache for each.
var solvers = sync.Pool{New: func() any { return new(smo) }}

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
	for _, x := range []*[]float64{&s.multipliers, &s.diagonal, &s.first, &s.gains, &s.curvatures, &s.rising, &s.falling} {
		*x = append((*x)[:0], make([]float64, p.Stride)...)
	}
	for i := range p.Stride {
		s.rising[i], s.falling[i] = math.Inf(-1), math.Inf(1)
		if i < positives {
			s.rising[i] = 1
		} else if i < p.count {
			s.falling[i] = -1
		}
	}
	for j := 0; j < p.inputs && s.config.Linear; j++ {
		vec.AddSquaredDiff(s.diagonal[:p.count], p.column(j), 0)
	}
}

// solve takes the first positives points as one class. The multipliers are valid until the next call.
func (s *smo) solve(ctx context.Context, p points, positives int) (multipliers []float64, offset float64, err error) {
	s.start(p, positives)
	multipliers = s.multipliers[:p.count]
	bounds := func(i int) (bottom, top float64) {
		if i < positives {
			return 0, s.config.C
		}
		return -s.config.C, 0
	}
	move := func(i int, to, residual float64) {
		multipliers[i], s.rising[i], s.falling[i] = to, residual, residual
		if bottom, top := bounds(i); to >= top {
			s.rising[i] = math.Inf(-1)
		} else if to <= bottom {
			s.falling[i] = math.Inf(1)
		}
	}
	for step := 0; step < smoMaxSteps; step++ {
		if step%1024 == 1023 && ctx.Err() != nil {
			return nil, 0, ctx.Err()
		}
		highest, lowest := vec.Max(s.rising), vec.Min(s.falling)
		if highest-lowest < smoTolerance {
			return multipliers, s.offset((highest + lowest) / 2), nil
		}
		up := max(slices.Index(s.rising, highest), 0)
		down, length := s.partner(up)
		// Assigning the bounds themselves keeps a multiplier that reaches one exactly on it.
		_, top := bounds(up)
		bottom, _ := bounds(down)
		rise, fall := top-multipliers[up], multipliers[down]-bottom
		if length = min(length, rise, fall); length < rise {
			top = multipliers[up] + length
		}
		if length < fall {
			bottom = multipliers[down] - length
		}
		vec.AddScaled(s.first, -1, s.row(down))
		vec.AddScaled(s.rising, -length, s.first)
		vec.AddScaled(s.falling, -length, s.first)
		move(up, top, s.rising[up])
		move(down, bottom, s.falling[down])
	}
	return nil, 0, errors.New("the SVM did not converge; lower its C")
}

// partner returns the multiplier whose fall gains most when another rises, and the best length of that step. It leaves the other's kernel row in first.
func (s *smo) partner(up int) (down int, length float64) {
	// An Epanechnikov kernel of width 1 is max(1 − x, 0).
	copy(s.first, s.row(up))
	if s.config.Linear {
		vec.SubScalar(s.curvatures, s.first, s.diagonal[up]/2-1)
		vec.AddScaled(s.curvatures, -0.5, s.diagonal)
		vec.Epanechnikov(s.curvatures, s.curvatures, 1)
	} else {
		vec.Epanechnikov(s.curvatures, s.first, 1)
	}
	vec.Affine(s.curvatures, 2, 1e-12)
	vec.Reciprocal(s.curvatures)
	vec.SubScalar(s.gains, s.falling, s.rising[up]-1)
	vec.Epanechnikov(s.gains, s.gains, 1)
	vec.Product(s.gains, s.gains, s.gains)
	vec.Product(s.gains, s.gains, s.curvatures)
	down = max(slices.Index(s.gains, vec.Max(s.gains)), 0)
	return down, (s.rising[up] - s.falling[down]) * s.curvatures[down]
}

// offset is the mean residual of the points on the margin, or else the middle of the range left open.
func (s *smo) offset(middle float64) float64 {
	sum, free := 0.0, 0
	for i, w := range s.multipliers[:s.points.count] {
		if w != 0 && math.Abs(w) < s.config.C {
			sum, free = sum+s.rising[i], free+1
		}
	}
	if free == 0 {
		return middle
	}
	return sum / float64(free)
}
