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
	s.kernel("product", "func(pairing int, c *float64, cStep int, a *float64, aRow, aCol int, b *float64, bStep, m, n, k int)")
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
			sums := repeat(rows, func(int) []reg.VecVirtual { return s.zeros(width) })
			// Two pointers and a scaled index reach six rows of a.
			upper, lower, right, depth := integer("a"), GP64(), copyOf(b), integer("k")
			LEAQ(Mem{Base: upper, Index: aRow, Scale: 2}, lower)
			ADDQ(aRow, lower)
			loop := newLabel("depth")
			Label(loop)
			y := s.loadRun(right, width)
			for i := range rows {
				element := strided([]reg.Register{upper, lower}[i/3], aRow, i%3)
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

// strided is i strides after a pointer, for i up to 2.
func strided(base, stride reg.Register, i int) Mem {
	if i == 0 {
		return Mem{Base: base}
	}
	return Mem{Base: base, Index: stride, Scale: uint8(i)}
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
			emit(s.at(row, j), sum)
		}
	}
}

// outerDepth is vec.outerDepth.
const outerDepth = 4

// outer adds a product of little depth to c. It keeps b in registers and runs down c, where product would do the opposite.
func (s isa) outer() {
	s.kernel("outer", "func(c *float64, cStep int, a *float64, aRow, aCol int, b *float64, bStep, m, n, k int)")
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
		y[l] = s.loadRun(right, width)
		ADDQ(bStep, right)
	}
	row, cStep, aRow, aCol, first, third := copyOf(c), step("cStep"), step("aRow"), step("aCol"), integer("a"), GP64()
	LEAQ(Mem{Base: first, Index: aCol, Scale: 2}, third)
	while(integer("m"), 1, func() {
		sums := s.loadRun(row, width)
		for l := range y {
			element := strided([]reg.Register{first, third}[l/2], aCol, l%2)
			s.pair(sums, s.broadcast(element), y[l], false)
		}
		s.storeRun(row, sums)
		ADDQ(cStep, row)
		ADDQ(aRow, first)
		ADDQ(aRow, third)
	})
}

// gram adds the products of three rows of a and three of b to nine vectors of partial sums.
func (s isa) gram() {
	s.kernel("gram", "func(sums, a, b *float64, rowStep, n int)")
	out, a, b, rowStep, left := integer("sums"), integer("a"), integer("b"), step("rowStep"), integer("n")
	rows := func(base reg.Register) []reg.VecVirtual {
		return repeat(3, func(i int) reg.VecVirtual { return s.load(strided(base, rowStep, i)) })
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
			y := rows(b)
			x := y
			if !diagonal {
				x = rows(a)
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
