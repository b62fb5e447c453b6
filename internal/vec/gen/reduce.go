package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// reduce keeps four running results, to hide latency, and folds them at the end.
func (s isa) reduce() {
	TEXT("reduce"+s.name, NOSPLIT, "func(reduction int, a, b *float64, n int, identity float64) float64")
	Pragma("noescape")
	a, b, left := integer("a"), integer("b"), integer("n")
	// In the order of vec.reduction. The first is the dot product.
	for code, fold := range []func(...Op){VADDPD, VMINPD, VMAXPD} {
		when("reduction", code, func() {
			results := make([]reg.VecVirtual, 4)
			for i := range results {
				results[i] = s.broadcast(argument("identity"))
			}
			for _, count := range []int{4, block / s.lanes} {
				while(left, count*s.lanes, func() {
					for i, result := range results[:count] {
						x := s.vector()
						VMOVUPD(Mem{Base: a, Disp: i * s.bytes()}, x)
						if code == 0 {
							VFMADD231PD(Mem{Base: b, Disp: i * s.bytes()}, x, result)
						} else {
							fold(x, result, result)
						}
					}
					advance(count*s.bytes(), a, b)
				})
			}
			for _, other := range results[1:] {
				fold(other, results[0], results[0])
			}
			Store(s.foldLanes(fold, results[0]), ReturnIndex(0))
			leave()
		})
	}
	RET()
}

// foldLanes folds the lanes of v into the lowest.
func (s isa) foldLanes(fold func(...Op), v reg.VecVirtual) reg.Register {
	half := YMM()
	if s.lanes == block {
		VEXTRACTF64X4(U8(1), v, half)
		fold(v.AsY(), half, half)
	} else {
		VMOVAPD(v, half)
	}
	quarter, last := XMM(), XMM()
	VEXTRACTF128(U8(1), half, quarter)
	fold(half.AsX(), quarter, quarter)
	VUNPCKHPD(quarter, quarter, last)
	fold(quarter, last, last)
	return last
}
