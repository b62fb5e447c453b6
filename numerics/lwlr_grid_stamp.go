package numerics

import (
	"math/bits"

	"github.com/kernflow/kernflow/internal/vec"
)

// stampInTurn spreads samples of one or two features that are too few to share blocks.
func (s *spreader) stampInTurn() {
	s.shift = gridPlace{bits.TrailingZeros(vec.StampAlign)}
	group := make([]uint32, 0, spreadGroup)
	for i := range s.samples.count {
		if s.blockOf(i) >= 0 {
			group = append(group, uint32(i))
		}
		if len(group) < spreadGroup && i < s.samples.count-1 {
			continue
		}
		if s.samples.features == 1 {
			s.stampOnLine(group)
		} else {
			s.stampOnPlane(group)
		}
		group = group[:0]
	}
}

func (s *spreader) stampOnLine(group []uint32) {
	t, width := s.tile, s.findFactors(group)
	for k, i := range group {
		weight, target := s.enter(int(i))
		dst, factors := t.data[s.firsts[k][0]:], s.factors[k*width:]
		vec.AddScaled(dst[:width], weight, factors)
		vec.AddScaled(dst[t.row:][:width], target, factors)
	}
}

func (s *spreader) stampOnPlane(group []uint32) {
	t, stamps := s.tile, s.stamps[:len(group)]
	for k, i := range group {
		x, y, p := s.stepsOf(int(i), 0), s.stepsOf(int(i), 1), &stamps[k]
		column, line := s.blockAt(x, 0)*vec.StampAlign, s.blockAt(y, 1)
		p.At, p.X, p.Y = line*2*t.row+column, x-float64(column), y-float64(line)
		p.Heights[0], p.Heights[1] = s.enter(int(i))
	}
	s.stamper.Add(vec.Rows{Data: t.data, Step: t.row}, stamps)
}
