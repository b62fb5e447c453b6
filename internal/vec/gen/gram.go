package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// gram adds the products of three rows of a and three of b to nine vectors of partial sums.
func (s isa) gram() {
	TEXT("gram"+s.name, NOSPLIT, "func(sums, a, b *float64, rowStep, n int)")
	Pragma("noescape")
	out, a, b, rowStep, left := integer("sums"), integer("a"), integer("b"), step("rowStep"), integer("n")
	row := func(base reg.Register, i int) reg.VecVirtual {
		m, v := Mem{Base: base}, s.vector()
		if i > 0 {
			m.Index, m.Scale = rowStep, uint8(i)
		}
		VMOVUPD(m, v)
		return v
	}
	emit := func(diagonal bool) {
		sums := s.vectors(9)
		each := func(do func(k int)) {
			for k := range sums {
				if !diagonal || k%3 >= k/3 {
					do(k)
				}
			}
		}
		each(func(k int) { VMOVUPD(Mem{Base: out, Disp: 8 * block * k}, sums[k]) })
		while(left, s.lanes, func() {
			y := []reg.VecVirtual{row(b, 0), row(b, 1), row(b, 2)}
			x := y
			if !diagonal {
				x = []reg.VecVirtual{row(a, 0), row(a, 1), row(a, 2)}
			}
			each(func(k int) { VFMADD231PD(x[k/3], y[k%3], sums[k]) })
			advance(s.bytes(), a, b)
		})
		each(func(k int) { VMOVUPD(sums[k], Mem{Base: out, Disp: 8 * block * k}) })
		leave()
	}
	apart := newLabel("apart")
	CMPQ(a, b)
	JNE(LabelRef(apart))
	emit(true)
	Label(apart)
	emit(false)
}
