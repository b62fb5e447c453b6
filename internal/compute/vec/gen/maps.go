package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// operation turns the vectors x, loaded from a, into results in place.
// second(i) is the part of b beside x[i].
type operation func(x []reg.VecVirtual, second func(i int) Mem)

// apply works on four vectors at once, which hides the latency of long chains.
func (s isa) apply() {
	s.kernel("apply", "func(op int, dst, a, b *float64, n int, s, t float64)")
	dst, a, b, left := integer("dst"), integer("a"), integer("b"), integer("n")
	// In the order of vec.operation.
	for code, op := range []operation{
		s.exp, s.sqrt, s.reciprocal, s.log, s.affine, s.multiply, s.addScaled, s.addSquaredDiff, s.tricube, s.epanechnikov,
		s.subScalarMul, s.exclude, s.rootTricube, withSecond(VMINPD), withSecond(VMAXPD),
	} {
		when("op", code, func() {
			for _, count := range []int{4, block / s.lanes} {
				while(left, count*s.lanes, func() {
					x := s.loadRun(a, count)
					op(x, func(i int) Mem { return s.at(b, i) })
					s.storeRun(dst, x)
					advance(count*s.bytes(), dst, a, b)
				})
			}
			leave()
		})
	}
	RET()
}

// each emits x = x ∘ c for every x.
func each(instruction func(...Op), c Op, x []reg.VecVirtual) {
	for _, v := range x {
		instruction(c, v, v)
	}
}

// eachReversed emits x = c ∘ x for every x. In this order VMAXPD and VMINPD keep a NaN in x.
func eachReversed(instruction func(...Op), c Op, x []reg.VecVirtual) {
	for _, v := range x {
		instruction(v, c, v)
	}
}

// withSecond is the operation x = x ∘ b. In this order VMAXPD and VMINPD give b for a NaN in x.
func withSecond(instruction func(...Op)) operation {
	return func(x []reg.VecVirtual, second func(int) Mem) {
		for i, v := range x {
			instruction(second(i), v, v)
		}
	}
}

func (s isa) sqrt(x []reg.VecVirtual, _ func(int) Mem) {
	eachReversed(VMAXPD, s.zero(), x)
	for _, v := range x {
		VSQRTPD(v, v)
	}
}

func (s isa) reciprocal(x []reg.VecVirtual, _ func(int) Mem) {
	eachReversed(VDIVPD, s.constant(1), x)
}

func (s isa) affine(x []reg.VecVirtual, _ func(int) Mem) {
	scale, shift := s.broadcast(argument("s")), s.broadcast(argument("t"))
	for _, v := range x {
		VFMADD213PD(shift, scale, v)
	}
}

func (s isa) multiply(x []reg.VecVirtual, second func(int) Mem) {
	for i, v := range x {
		VMULPD(second(i), v, v)
	}
}

func (s isa) addScaled(x []reg.VecVirtual, second func(int) Mem) {
	alpha := s.broadcast(argument("s"))
	for i, v := range x {
		VFMADD213PD(second(i), alpha, v)
	}
}

func (s isa) addSquaredDiff(x []reg.VecVirtual, second func(int) Mem) {
	each(VSUBPD, s.broadcast(argument("s")), x)
	for i, v := range x {
		VFMADD213PD(second(i), v, v)
	}
}

func (s isa) epanechnikov(x []reg.VecVirtual, _ func(int) Mem) {
	eachReversed(VSUBPD, s.broadcast(argument("s")), x)
	eachReversed(VMAXPD, s.zero(), x)
	each(VMULPD, s.broadcast(argument("t")), x)
}

func (s isa) tricube(x []reg.VecVirtual, _ func(int) Mem) {
	s.oneLessCube(x)
	for _, v := range x {
		t := s.vector()
		VMULPD(v, v, t)
		VMULPD(t, v, v)
	}
}

func (s isa) rootTricube(x []reg.VecVirtual, _ func(int) Mem) {
	s.oneLessCube(x)
	for i, root := range s.unitRoots(x) {
		VMULPD(root, x[i], x[i])
	}
}

// oneLessCube gives 1 − u³. It gets u² from the Epanechnikov weight, so that it is exactly 1 at the edge and beyond.
func (s isa) oneLessCube(x []reg.VecVirtual) {
	s.epanechnikov(x, nil)
	one := s.constant(1)
	eachReversed(VSUBPD, one, x)
	eachReversed(VMAXPD, s.zero(), x)
	for i, root := range s.unitRoots(x) {
		VFNMADD213PD(one, root, x[i])
	}
}

// unitRoots returns the square roots of numbers that are 0 or from 1e-100 to 1. On AVX-512, two
// Newton steps from an estimate are several times faster than VSQRTPD, and within a unit of the last digit.
func (s isa) unitRoots(x []reg.VecVirtual) []reg.VecVirtual {
	if s.lanes != block {
		return repeat(len(x), func(i int) reg.VecVirtual {
			root := s.vector()
			VSQRTPD(x[i], root)
			return root
		})
	}
	tiny, half := s.constant(1e-200), s.constant(0.5)
	return repeat(len(x), func(i int) reg.VecVirtual {
		root, slope, rest := s.vector(), s.vector(), s.vector()
		VMAXPD(tiny, x[i], slope)
		VRSQRT14PD(slope, slope)
		VMULPD(x[i], slope, root)
		VMULPD(half, slope, slope)
		VMOVAPD(half, rest)
		VFNMADD231PD(root, slope, rest)
		VFMADD231PD(root, rest, root)
		VFMADD231PD(slope, rest, slope)
		VMOVAPD(x[i], rest)
		VFNMADD231PD(root, root, rest)
		VFMADD231PD(slope, rest, root)
		return root
	})
}

func (s isa) subScalarMul(x []reg.VecVirtual, second func(int) Mem) {
	each(VSUBPD, s.broadcast(argument("s")), x)
	s.multiply(x, second)
}

func (s isa) exclude(x []reg.VecVirtual, second func(int) Mem) {
	eachReversed(VSUBPD, s.broadcast(argument("s")), x)
	each(VMULPD, s.broadcast(argument("t")), x)
	for i, v := range x {
		VMAXPD(second(i), v, v)
	}
}

// reduce keeps four running results, to hide latency, and folds them at the end.
func (s isa) reduce() {
	s.kernel("reduce", "func(reduction int, a, b *float64, n int, identity float64) float64")
	a, b, left := integer("a"), integer("b"), integer("n")
	// In the order of vec.reduction. The first is the dot product.
	for code, fold := range []func(...Op){VADDPD, VMINPD, VMAXPD} {
		when("reduction", code, func() {
			results := repeat(4, func(int) reg.VecVirtual { return s.broadcast(argument("identity")) })
			for _, count := range []int{4, block / s.lanes} {
				while(left, count*s.lanes, func() {
					for i, result := range results[:count] {
						x := s.load(s.at(a, i))
						if code == 0 {
							VFMADD231PD(s.at(b, i), x, result)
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
