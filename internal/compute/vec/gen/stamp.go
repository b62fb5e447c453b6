package main

import (
	"math"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// stamp is bound by its stores, so AVX2's finer vectors serve AVX-512 too. vec.Stamper describes the seed.
func (s isa) stamp() {
	s.kernel("stamp", "func(dst *float64, dstStep int, along, across, seed *float64, first, second float64, shape int)")
	dst, dstStep, along, across, seed, factors := integer("dst"), step("dstStep"), integer("along"), integer("across"), integer("seed"), s.vectors(9)
	seedAt := func(i int) reg.VecVirtual { return s.broadcast(Mem{Base: seed, Disp: 8 * i}) }
	VMOVUPD(Mem{Base: seed}, factors[4])
	up, down := seedAt(4), seedAt(5)
	for i := range 4 {
		VMULPD(up, factors[4+i], factors[5+i])
		VMULPD(down, factors[4-i], factors[3-i])
	}
	for i, v := range factors {
		VMULPD(s.at(along, i), v, v)
	}
	term, ratio := seedAt(6), seedAt(7)
	scales := []reg.VecVirtual{s.broadcast(argument("first")), s.broadcast(argument("second"))}
	band := func(lines int, vectors [2]int) {
		left := GP64()
		MOVQ(U32(lines), left)
		while(left, 1, func() {
			line := s.broadcast(Mem{Base: across})
			VMULPD(term, line, line)
			VMULPD(ratio, term, term)
			for _, scale := range scales {
				by := s.vector()
				VMULPD(scale, line, by)
				for i := vectors[0]; i < vectors[1]; i++ {
					sum := s.load(s.at(dst, i))
					VFMADD231PD(by, factors[i], sum)
					VMOVUPD(sum, s.at(dst, i))
				}
				ADDQ(dstStep, dst)
			}
			advance(8, across)
		})
	}
	for shape := range 4 {
		when("shape", shape, func() {
			for from, to := 0, 1; to <= 32; to++ {
				if to == 32 || chord(shape, to) != chord(shape, from) {
					band(to-from, chord(shape, from))
					from = to
				}
			}
			leave()
		})
	}
	band(32, [2]int{0, len(factors)})
	leave()
}

// chord gives the vectors of a line that come within 16 of the cell whose corner is column 15 + shape of line 15.
func chord(shape, line int) [2]int {
	diff := float64(max(15-line, line-16))
	half := math.Sqrt(16*16 - diff*diff)
	first, last := int(math.Floor(float64(15+shape)-half))+1, int(math.Ceil(float64(16+shape)+half))-1
	return [2]int{first / 4, last/4 + 1}
}
