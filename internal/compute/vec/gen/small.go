package main

import (
	"math"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// small emits the kernels of a fit on a few neighbours.
func (s isa) small() {
	s.split()
	s.least()
	s.invert()
	if s.lanes != block { // its loads are scalar, so wider vectors gain nothing
		s.pick()
	}
}

func (s isa) split() {
	s.kernel("split", "func(x *float64, n int, limit float64) (count int, below, above float64)")
	x, limit, count := integer("x"), s.broadcast(argument("limit")), GP64()
	lowest, highest := s.constant(math.Inf(-1)), s.constant(math.Inf(1))
	below, above := s.constant(math.Inf(-1)), s.constant(math.Inf(1))
	XORQ(count, count)
	while(integer("n"), s.lanes, func() {
		v, bits, other := s.load(Mem{Base: x}), GP64(), s.vector()
		if s.lanes == block {
			mask := K()
			VCMPPD(U8(lessOrEqual), limit, v, mask)
			KMOVB(mask, bits.As32())
			VBLENDMPD(highest, v, mask, other)
			VBLENDMPD(v, lowest, mask, v)
		} else {
			mask := s.vector()
			VCMPPD(U8(lessOrEqual), limit, v, mask)
			VMOVMSKPD(mask, bits.As32())
			VBLENDVPD(mask, highest, v, other)
			VBLENDVPD(mask, v, lowest, v)
		}
		VMAXPD(v, below, below)
		VMINPD(other, above, above)
		POPCNTQ(bits, bits)
		ADDQ(bits, count)
		advance(s.bytes(), x)
	})
	greatest, least := s.foldLanes(VMAXPD, below), s.foldLanes(VMINPD, above)
	VZEROUPPER()
	Store(count, ReturnIndex(0))
	Store(greatest, ReturnIndex(1))
	Store(least, ReturnIndex(2))
	RET()
}

func (s isa) least() {
	s.kernel("least", "func(x *[32]float64) int")
	x := integer("x")
	parts := s.loadRun(x, 32/s.lanes)
	for ; len(parts) > 1; parts = parts[:len(parts)/2] {
		for i := range len(parts) / 2 {
			VMINPD(parts[i+len(parts)/2], parts[i], parts[i])
		}
	}
	limit := s.vector()
	VBROADCASTSD(s.foldLanes(VMINPD, parts[0]), limit)
	all := s.bitsWithin(x, limit)
	BTSL(U8(31), all.As32()) // so that even NaN gives a place
	BSFL(all.As32(), all.As32())
	Store(all, ReturnIndex(0))
	leave()
}

func (s isa) pick() {
	s.kernel("pick", "func(dst, src *float64, starts *[8]int, places *uint32, n int, centre *[8]float64, by *float64)")
	centre, starts := s.loadRun(integer("centre"), 2), integer("starts")
	columns := repeat(block, func(j int) reg.Register {
		column := GP64()
		MOVQ(Mem{Base: starts, Disp: 8 * j}, column)
		SHLQ(U8(3), column)
		ADDQ(argument("src"), column)
		return column
	})
	dst, places, by := integer("dst"), integer("places"), integer("by")
	while(integer("n"), 1, func() {
		place, scale := GP64(), s.broadcast(Mem{Base: by})
		MOVL(Mem{Base: places}, place.As32())
		for half := range centre {
			x := repeat(4, func(j int) reg.VecVirtual { return s.broadcast(Mem{Base: columns[4*half+j], Index: place, Scale: 8}) })
			VBLENDPD(U8(0b0010), x[1], x[0], x[0])
			VBLENDPD(U8(0b1000), x[3], x[2], x[2])
			VBLENDPD(U8(0b1100), x[2], x[0], x[0])
			VSUBPD(centre[half], x[0], x[0])
			VMULPD(scale, x[0], x[0])
			VMOVUPD(x[0], s.at(dst, half))
		}
		advance(8*block, dst)
		advance(4, places)
		advance(8, by)
	})
	leave()
}

// invert keeps the matrix in memory, which AVX2's registers could not hold. Each step waits for its division anyway.
func (s isa) invert() {
	s.kernel("invert", "func(a *[8][8]float64, n int) bool")
	// Read from 8 − k on, this has all bits set in lane k alone.
	table := GLOBL("oneLane"+s.name, RODATA|NOPTR)
	for i := range 2 * block {
		DATA(8*i, U64(map[bool]uint64{true: math.MaxUint64}[i == block]))
	}
	a, lane, one, zero, positive := integer("a"), GP64(), s.constant(1), s.zero(), GP8()
	LEAQ(table.Offset(8*block), lane)
	pivotRow, column, diagonal, parts, done := copyOf(a), copyOf(a), copyOf(a), block/s.lanes, newLabel("done")
	while(integer("n"), 1, func() {
		scale := s.broadcast(Mem{Base: diagonal})
		VUCOMISD(zero.AsX(), scale.AsX())
		SETHI(positive)
		JLS(LabelRef(done))
		VDIVPD(scale, one, scale)
		masks, pivot := s.loadRun(lane, parts), s.loadRun(pivotRow, parts)
		for p, v := range pivot {
			unit := s.vector()
			VANDPD(one, masks[p], unit)
			VANDNPD(v, masks[p], v)
			VORPD(unit, v, v)
			VMULPD(scale, v, v)
		}
		for i := range block {
			factor := s.broadcast(Mem{Base: column, Disp: 8 * block * i})
			for p := range parts {
				v := s.vector()
				VANDNPD(s.at(a, i*parts+p), masks[p], v)
				VFNMADD231PD(factor, pivot[p], v)
				VMOVUPD(v, s.at(a, i*parts+p))
			}
		}
		s.storeRun(pivotRow, pivot)
		advance(8*block, pivotRow)
		advance(8*block+8, diagonal)
		advance(8, column)
		SUBQ(U8(8), lane)
	})
	Label(done)
	Store(positive, ReturnIndex(0))
	leave()
}
