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
		if len(group) == spreadGroup || i == s.samples.count-1 {
			s.stampGroup(group)
			group = group[:0]
		}
	}
}

func (s *spreader) stampGroup(group []uint32) {
	t, axes, width := s.tile, s.samples.features, s.findFactors(group)
	for k, i := range group {
		weight, target := s.enter(int(i))
		dst, factors := t.data[s.firsts[k][1]*2*t.row+s.firsts[k][0]:], s.factors[k*axes*width:]
		if axes == 1 {
			vec.AddScaled(dst[:width], weight, factors)
			vec.AddScaled(dst[t.row:][:width], target, factors)
			continue
		}
		x, y := s.past[2*k]-gridBehind, s.past[2*k+1]-gridBehind
		centred := 0 <= x && x <= vec.StampAlign && 0 <= y && y <= 1
		vec.Stamp(vec.Rows{Data: dst, Step: t.row}, factors, factors[width:], weight, target, centred)
	}
}
