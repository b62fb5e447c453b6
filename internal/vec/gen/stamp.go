package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// stamp is bound by its stores, so AVX2's finer vectors serve AVX-512 too. vec.Stamper describes the seed.
func (s isa) stamp() {
	TEXT("stamp"+s.name, NOSPLIT, "func(dst *float64, dstStep int, along, across, seed *float64, first, second float64, rounded bool)")
	Pragma("noescape")
	dst, dstStep, along, across, seed, factors := integer("dst"), step("dstStep"), integer("along"), integer("across"), integer("seed"), s.vectors(9)
	seedAt := func(i int) reg.VecVirtual { return s.broadcast(Mem{Base: seed, Disp: 8 * i}) }
	VMOVUPD(Mem{Base: seed}, factors[4])
	up, down := seedAt(4), seedAt(5)
	for i := range 4 {
		VMULPD(up, factors[4+i], factors[5+i])
		VMULPD(down, factors[4-i], factors[3-i])
	}
	for i, v := range factors {
		VMULPD(Mem{Base: along, Disp: i * s.bytes()}, v, v)
	}
	term, ratio := seedAt(6), seedAt(7)
	scales := []reg.VecVirtual{s.broadcast(argument("first")), s.broadcast(argument("second"))}
	band := func(lines, inset int) {
		left := GP64()
		MOVQ(U32(lines), left)
		while(left, 1, func() {
			line := s.broadcast(Mem{Base: across})
			VMULPD(term, line, line)
			VMULPD(ratio, term, term)
			for _, scale := range scales {
				by := s.vector()
				VMULPD(scale, line, by)
				for i := inset; i < len(factors)-inset; i++ {
					at, sum := Mem{Base: dst, Disp: i * s.bytes()}, s.vector()
					VMOVUPD(at, sum)
					VFMADD231PD(by, factors[i], sum)
					VMOVUPD(sum, at)
				}
				ADDQ(dstStep, dst)
			}
			advance(8, across)
		})
	}
	square := newLabel("square")
	CMPB(argument("rounded"), U8(0))
	JE(LabelRef(square))
	// These bands leave out only what is 16 or more from all of lines 15 to 16 and columns 15 to 19.
	for _, b := range [][2]int{{2, 2}, {3, 1}, {22, 0}, {3, 1}, {2, 2}} {
		band(b[0], b[1])
	}
	leave()
	Label(square)
	band(32, 0)
	leave()
}
