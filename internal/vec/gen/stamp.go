package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// stamp is bound by its stores, so AVX2's finer vectors serve AVX-512 too. The shape is that of vec.stampInset.
func (s isa) stamp() {
	TEXT("stamp"+s.name, NOSPLIT, "func(dst *float64, dstStep int, along, across *float64, first, second float64, rounded bool)")
	Pragma("noescape")
	dst, dstStep, along, across, factors := integer("dst"), step("dstStep"), integer("along"), integer("across"), s.vectors(9)
	for i, v := range factors {
		VMOVUPD(Mem{Base: along, Disp: i * s.bytes()}, v)
	}
	scales := []reg.VecVirtual{s.broadcast(argument("first")), s.broadcast(argument("second"))}
	band := func(lines, inset int) {
		left := GP64()
		MOVQ(U32(lines), left)
		while(left, 1, func() {
			for _, scale := range scales {
				by := s.broadcast(Mem{Base: across})
				VMULPD(scale, by, by)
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
	for _, b := range [][2]int{{2, 2}, {3, 1}, {22, 0}, {3, 1}, {2, 2}} {
		band(b[0], b[1])
	}
	leave()
	Label(square)
	band(32, 0)
	leave()
}
