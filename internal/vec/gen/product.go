package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// The values of vec.pairing.
const (
	addProduct  = 1
	setDistance = 2
)

// product keeps up to 6 rows of c in registers, 2 vectors wide on AVX2 (12 of
// 16 registers) and 4 wide on AVX-512 (24 of 32), while it runs down a and b.
func (s isa) product() {
	TEXT("product"+s.name, NOSPLIT, "func(pairing int, c *float64, cStep int, a *float64, aRow, aCol int, b *float64, bStep, m, n, k int)")
	Pragma("noescape")
	for rows := 6; rows >= 1; rows-- {
		when("m", rows, func() {
			when("pairing", setDistance, func() { s.productRows(rows, true) })
			s.productRows(rows, false)
		})
	}
	RET()
}

func (s isa) productRows(rows int, distance bool) {
	c, b, left := integer("c"), integer("b"), integer("n")
	aRow, aCol, bStep := step("aRow"), step("aCol"), step("bStep")
	widths := []int{2}
	if s.lanes == block {
		widths = []int{4, 1}
	}
	for _, width := range widths {
		while(left, width*s.lanes, func() {
			sums := make([][]reg.VecVirtual, rows)
			for i := range sums {
				for range width {
					sums[i] = append(sums[i], s.zero())
				}
			}
			// Two pointers and a scaled index reach six rows of a.
			upper, lower, right, depth := integer("a"), GP64(), copyOf(b), integer("k")
			LEAQ(Mem{Base: upper, Index: aRow, Scale: 2}, lower)
			ADDQ(aRow, lower)
			loop := newLabel("depth")
			Label(loop)
			y := s.vectors(width)
			for j := range y {
				VMOVUPD(Mem{Base: right, Disp: j * s.bytes()}, y[j])
			}
			for i := range rows {
				element := Mem{Base: []reg.Register{upper, lower}[i/3]}
				if i%3 > 0 {
					element.Index, element.Scale = aRow, uint8(i%3)
				}
				s.pair(sums[i], s.broadcast(element), y, distance)
			}
			ADDQ(aCol, upper)
			if rows > 3 {
				ADDQ(aCol, lower)
			}
			ADDQ(bStep, right)
			DECQ(depth)
			JNZ(LabelRef(loop))

			if !distance {
				when("pairing", addProduct, func() {
					s.eachOutput(c, sums, func(m Mem, sum reg.VecVirtual) { VADDPD(m, sum, sum) })
				})
			}
			s.eachOutput(c, sums, func(m Mem, sum reg.VecVirtual) { VMOVUPD(sum, m) })
			advance(width*s.bytes(), c, b)
		})
	}
	leave()
}

func (s isa) pair(sums []reg.VecVirtual, x reg.VecVirtual, y []reg.VecVirtual, distance bool) {
	for j, sum := range sums {
		if distance {
			diff := s.vector()
			VSUBPD(x, y[j], diff)
			VFMADD231PD(diff, diff, sum)
		} else {
			VFMADD231PD(x, y[j], sum)
		}
	}
}

func (s isa) eachOutput(c reg.Register, sums [][]reg.VecVirtual, emit func(Mem, reg.VecVirtual)) {
	row, cStep := copyOf(c), step("cStep")
	for i := range sums {
		if i > 0 {
			ADDQ(cStep, row)
		}
		for j, sum := range sums[i] {
			emit(Mem{Base: row, Disp: j * s.bytes()}, sum)
		}
	}
}
