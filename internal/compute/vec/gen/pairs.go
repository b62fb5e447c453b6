package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// These kernels work on float32. The sizes and offsets are those of the types in package vec's pairs.go.
const (
	axes, laneBytes                      = 8, 64
	peerValue, peerGroup, peerWeight     = axes * laneBytes, (axes + 1) * laneBytes, (axes + 2) * laneBytes
	peersBytes, pullsBytes               = (axes + 3) * laneBytes, (axes + 1) * laneBytes
	probeGroup, probeMean, probeGain     = 4 * axes, 4*axes + 4, 4*axes + 8
	probeTotal, probeSum, probePull      = laneBytes, 2 * laneBytes, 3 * laneBytes
	probeBytes, weightsBytes, placeBytes = (axes + 3) * laneBytes, 2 * laneBytes, 8
)

func (s isa) pairs() {
	s.weighPeers()
	s.pullPeers()
	s.blend()
	s.spread()
}

func (s isa) single(m Mem) reg.VecVirtual {
	v := s.vector()
	VBROADCASTSS(m, v)
	return v
}

// held gives a number in all lanes. AVX-512 keeps it in a register, and AVX2, which has too few, loads it at each use.
func (s isa) held(m Mem) func() reg.VecVirtual {
	if s.lanes != block {
		return func() reg.VecVirtual { return s.single(m) }
	}
	v := s.single(m)
	return func() reg.VecVirtual { return v }
}

var singles = map[float32]Mem{}

func (s isa) heldConstant(x float32) func() reg.VecVirtual {
	if _, ok := singles[x]; !ok {
		singles[x] = ConstData(newLabel("single"), F32(x))
	}
	return s.held(singles[x])
}

// halves emits body for each vector of sixteen lanes, with its offset.
func (s isa) halves(body func(offset int)) {
	for offset := 0; offset < laneBytes; offset += s.bytes() {
		body(offset)
	}
}

// eachProbe emits body for each probe, with its row of the weights.
func eachProbe(body func(probe, weights reg.Register)) {
	probe, weights := integer("probes"), integer("weights")
	while(integer("count"), 1, func() {
		body(probe, copyOf(weights))
		advance(probeBytes, probe)
		ADDQ(argument("stride"), weights)
	})
	leave()
}

func (s isa) weighPeers() {
	s.kernel("weighPeers", "func(probes *float32, count int, peers *float32, blocks int, weights *float32, stride int)")
	floor, farthest, magic := s.heldConstant(1e-4), s.heldConstant(60), s.heldConstant(0x1.8p23)
	series := []func() reg.VecVirtual{s.heldConstant(-0.05583), s.heldConstant(0.24264), s.heldConstant(-0.69314), s.heldConstant(0.99992)}
	eachProbe(func(probe, weights reg.Register) {
		at := repeat(axes, func(k int) func() reg.VecVirtual { return s.held(Mem{Base: probe, Disp: 4 * k}) })
		group, peers := s.held(Mem{Base: probe, Disp: probeGroup}), integer("peers")
		total, sum := s.load(Mem{Base: probe, Disp: probeTotal}), s.load(Mem{Base: probe, Disp: probeSum})
		while(integer("blocks"), 1, func() {
			s.halves(func(offset int) {
				field := func(at int) Mem { return Mem{Base: peers, Disp: at + offset} }
				d, odd, inverse, power, w := s.vector(), s.vector(), s.vector(), s.vector(), s.vector()
				VMOVAPS(floor(), d)
				for k := range axes {
					diff := s.vector()
					VSUBPS(field(k*laneBytes), at[k](), diff)
					if k == 1 {
						VMULPS(diff, diff, odd)
					} else {
						VFMADD231PS(diff, diff, []reg.VecVirtual{d, odd}[k%2])
					}
				}
				VADDPS(odd, d, d)
				if s.lanes == block {
					VRSQRT14PS(d, inverse)
				} else {
					VRSQRTPS(d, inverse)
				}
				VMULPS(inverse, d, d)
				VMINPS(farthest(), d, d)
				// Adding 1.5·2²³ leaves the nearest integer in the low bits, from where it goes to the exponent.
				VADDPS(magic(), d, power)
				VSUBPS(magic(), power, w)
				VSUBPS(w, d, d)
				VMOVAPS(series[0](), w)
				for _, c := range series[1:] {
					VFMADD213PS(c(), d, w)
				}
				VPSLLD(U8(23), power, power)
				VPSUBD(power, w, w)
				const notEqual = 4
				if s.lanes == block {
					others := K()
					VCMPPS(U8(notEqual), field(peerGroup), group(), others)
					VMULPS_Z(field(peerWeight), w, others, w)
				} else {
					VCMPPS(U8(notEqual), field(peerGroup), group(), d)
					VMULPS(field(peerWeight), w, w)
					VANDPS(d, w, w)
				}
				VADDPS(w, total, total)
				VFMADD231PS(field(peerValue), w, sum)
				VMULPS(w, inverse, inverse)
				VMOVUPS(w, Mem{Base: weights, Disp: offset})
				VMOVUPS(inverse, Mem{Base: weights, Disp: laneBytes + offset})
			})
			advance(peersBytes, peers)
			advance(weightsBytes, weights)
		})
		VMOVUPS(total, Mem{Base: probe, Disp: probeTotal})
		VMOVUPS(sum, Mem{Base: probe, Disp: probeSum})
	})
}

func (s isa) pullPeers() {
	s.kernel("pullPeers", "func(probes *float32, count int, peers *float32, blocks int, weights *float32, stride int, pulls *float32)")
	eachProbe(func(probe, weights reg.Register) {
		at := repeat(axes, func(k int) func() reg.VecVirtual { return s.held(Mem{Base: probe, Disp: 4 * k}) })
		mean, gain := s.held(Mem{Base: probe, Disp: probeMean}), s.held(Mem{Base: probe, Disp: probeGain})
		own := repeat(axes, func(k int) reg.VecVirtual { return s.load(Mem{Base: probe, Disp: probePull + k*laneBytes}) })
		peers, pulls := integer("peers"), integer("pulls")
		while(integer("blocks"), 1, func() {
			s.halves(func(offset int) {
				addTo := func(row int, a reg.VecVirtual, b Op) {
					to := Mem{Base: pulls, Disp: row*laneBytes + offset}
					sum := s.load(to)
					VFMADD231PS(b, a, sum)
					VMOVUPS(sum, to)
				}
				g := s.vector()
				VSUBPS(Mem{Base: peers, Disp: peerValue + offset}, mean(), g)
				VMULPS(Mem{Base: weights, Disp: laneBytes + offset}, g, g)
				VMULPS(gain(), g, g)
				for k := range axes {
					diff := s.vector()
					VSUBPS(Mem{Base: peers, Disp: k*laneBytes + offset}, at[k](), diff)
					VFMADD231PS(g, diff, own[k])
					VFNMADD213PS(Mem{Base: pulls, Disp: k*laneBytes + offset}, g, diff)
					VMOVUPS(diff, Mem{Base: pulls, Disp: k*laneBytes + offset})
				}
				addTo(axes, gain(), Mem{Base: weights, Disp: offset})
			})
			advance(peersBytes, peers)
			advance(pullsBytes, pulls)
			advance(weightsBytes, weights)
		})
		for k, v := range own {
			VMOVUPS(v, Mem{Base: probe, Disp: probePull + k*laneBytes})
		}
	})
}

const placesSignature = "func(points *float32, table *float32, places *int32, width int, rows *int32, count int)"

// eachPlace emits, for each of the rows, start and then visit for each of its places, and then finish.
func (s isa) eachPlace(start func(point reg.Register), visit func(knot reg.Register, share reg.VecVirtual), finish func(point reg.Register)) {
	point, table, rows, rowBytes := integer("points"), integer("table"), integer("rows"), step("width")
	while(integer("count"), 1, func() {
		place := GP64()
		MOVLQSX(Mem{Base: rows}, place)
		IMULQ(rowBytes, place)
		ADDQ(argument("places"), place)
		start(point)
		while(integer("width"), 1, func() {
			knot := GP64()
			MOVLQSX(Mem{Base: place}, knot)
			SHLQ(U8(6), knot)
			ADDQ(table, knot)
			visit(knot, s.single(Mem{Base: place, Disp: 4}))
			advance(placeBytes, place)
		})
		finish(point)
		advance(laneBytes, point)
		advance(4, rows)
	})
	leave()
}

func (s isa) blend() {
	s.kernel("blend", placesSignature)
	var sums []reg.VecVirtual
	s.eachPlace(func(reg.Register) { sums = s.zeros(laneBytes / s.bytes()) }, func(knot reg.Register, share reg.VecVirtual) {
		for i, sum := range sums {
			low, high := s.load(s.at(knot, i)), s.load(s.at(knot, i+len(sums)))
			VSUBPS(low, high, high)
			VFMADD231PS(share, high, low)
			VADDPS(low, sum, sum)
		}
	}, func(point reg.Register) { s.storeRun(point, sums) })
}

func (s isa) spread() {
	s.kernel("spread", placesSignature)
	var parts []reg.VecVirtual
	s.eachPlace(func(point reg.Register) { parts = s.loadRun(point, laneBytes/s.bytes()) }, func(knot reg.Register, share reg.VecVirtual) {
		for i, part := range parts {
			low, high := s.vector(), s.vector()
			VMULPS(share, part, high)
			VSUBPS(high, part, low)
			for k, v := range []reg.VecVirtual{low, high} {
				VADDPS(s.at(knot, i+k*len(parts)), v, v)
				VMOVUPS(v, s.at(knot, i+k*len(parts)))
			}
		}
	}, func(reg.Register) {})
}
