package classify

import (
	"context"
	"slices"

	"github.com/kernflow/kernflow/internal/vec"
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
