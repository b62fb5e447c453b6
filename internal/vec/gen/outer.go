package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// outerDepth is vec.outerDepth.
const outerDepth = 4

// outer adds a product of little depth to c. It keeps b in registers and runs down c, where product would do the opposite.
func (s isa) outer() {
	TEXT("outer"+s.name, NOSPLIT, "func(c *float64, cStep int, a *float64, aRow, aCol int, b *float64, bStep, m, n, k int)")
	Pragma("noescape")
	widths := []int{2}
	if s.lanes == block {
		widths = []int{5, 4, 1}
	}
	for depth := outerDepth; depth >= 1; depth-- {
		when("k", depth, func() {
			c, b, left := integer("c"), integer("b"), integer("n")
			for _, width := range widths {
				while(left, width*s.lanes, func() {
					s.outerStrip(c, b, depth, width)
					advance(width*s.bytes(), c, b)
				})
			}
			leave()
		})
	}
	RET()
}

func (s isa) outerStrip(c, b reg.Register, depth, width int) {
	y, right, bStep := make([][]reg.VecVirtual, depth), copyOf(b), step("bStep")
	for l := range y {
		y[l] = s.vectors(width)
		for j, v := range y[l] {
			VMOVUPD(Mem{Base: right, Disp: j * s.bytes()}, v)
		}
		ADDQ(bStep, right)
	}
	row, cStep, aRow, aCol, first, third := copyOf(c), step("cStep"), step("aRow"), step("aCol"), integer("a"), GP64()
	LEAQ(Mem{Base: first, Index: aCol, Scale: 2}, third)
	while(integer("m"), 1, func() {
		sums := s.vectors(width)
		for j, sum := range sums {
			VMOVUPD(Mem{Base: row, Disp: j * s.bytes()}, sum)
		}
		for l := range y {
			element := Mem{Base: []reg.Register{first, third}[l/2]}
			if l%2 == 1 {
				element.Index, element.Scale = aCol, 1
			}
			s.pair(sums, s.broadcast(element), y[l], false)
		}
		for j, sum := range sums {
			VMOVUPD(sum, Mem{Base: row, Disp: j * s.bytes()})
		}
		ADDQ(cStep, row)
		ADDQ(aRow, first)
		ADDQ(aRow, third)
	})
}
