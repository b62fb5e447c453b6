package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// mirrored adds a·x to c and aᵀ·y to d, for as many rows of a, and columns of the others, as a vector has lanes.
// Each element of a serves two products, and the rows after these are fetched meanwhile.
func (s isa) mirrored() {
	s.kernel("mirrored", "func(c, d, a *float64, aStep int, x, y *float64, rowStep, n int)")
	rowStep, aStep := step("rowStep"), step("aStep")
	eachRow := func(name string, emit func(i int, row Mem)) {
		row := integer(name)
		for i := range s.lanes {
			emit(i, Mem{Base: row})
			ADDQ(rowStep, row)
		}
	}
	sums, y := s.zeros(s.lanes), s.vectors(s.lanes)
	eachRow("y", func(i int, row Mem) { VMOVUPD(row, y[i]) })
	// A pointer and a scaled index reach three rows of a.
	thirds := []reg.Register{integer("a")}
	for len(thirds)*3 < s.lanes {
		next := GP64()
		LEAQ(strided(thirds[len(thirds)-1], aStep, 2), next)
		ADDQ(aStep, next)
		thirds = append(thirds, next)
	}
	ahead, d, x := GP64(), integer("d"), integer("x")
	LEAQ(Mem{Base: thirds[0], Index: aStep, Scale: 8}, ahead)
	LEAQ(Mem{Base: ahead, Index: aStep, Scale: 8}, ahead)
	while(integer("n"), 1, func() {
		PREFETCHT0(Mem{Base: ahead})
		// Two sums for d halve the chain of additions that wait for each other.
		right, halves := s.load(Mem{Base: x}), []reg.VecVirtual{s.load(Mem{Base: d}), s.zero()}
		for i := range s.lanes {
			element := s.broadcast(strided(thirds[i/3], aStep, i%3))
			VFMADD231PD(element, right, sums[i])
			VFMADD231PD(element, y[i], halves[i%2])
		}
		VADDPD(halves[1], halves[0], halves[0])
		VMOVUPD(halves[0], Mem{Base: d})
		advance(8, thirds...)
		advance(s.bytes(), ahead)
		ADDQ(rowStep, x)
		ADDQ(rowStep, d)
	})
	eachRow("c", func(i int, row Mem) {
		VADDPD(row, sums[i], sums[i])
		VMOVUPD(sums[i], row)
	})
	leave()
}
