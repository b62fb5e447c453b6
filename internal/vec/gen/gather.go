package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

const lessOrEqual = 0x12

// packingTable gives, for each mask of four lanes, the VPERMPS indices that move the chosen lanes to the front.
func packingTable() Mem {
	table := GLOBL("packing", RODATA|NOPTR)
	for mask := range 16 {
		order := make([]int, 0, 4)
		for lane := range 4 {
			if mask>>lane&1 == 1 {
				order = append(order, lane)
			}
		}
		for i, lane := range order[:4] {
			DATA(32*mask+8*i, U64(uint64(2*lane)|uint64(2*lane+1)<<32))
		}
	}
	return table
}

// selectColumns packs in registers and stores whole vectors, as a packing store is very slow on Zen 4.
func (s isa) selectColumns() {
	var table Mem
	if s.lanes != block {
		table = packingTable()
	}
	TEXT("select"+s.name, NOSPLIT, "func(dst *float64, dstStep int, src *float64, srcStep, rows int, keys *float64, n int, limit float64) int")
	Pragma("noescape")
	dst, src, keys, left := integer("dst"), integer("src"), integer("keys"), integer("n")
	dstStep, srcStep, limit := step("dstStep"), step("srcStep"), s.broadcast(argument("limit"))
	packing := GP64()
	if s.lanes != block {
		LEAQ(table, packing)
	}
	while(left, s.lanes, func() {
		key, chosen, none := s.vector(), GP64(), newLabel("none")
		VMOVUPD(Mem{Base: keys}, key)
		var pack func(x reg.VecVirtual)
		if s.lanes == block {
			mask := K()
			VCMPPD(U8(lessOrEqual), limit, key, mask)
			KMOVB(mask, chosen.As32())
			pack = func(x reg.VecVirtual) { VCOMPRESSPD(x, mask, x) }
		} else {
			order := s.vector()
			VCMPPD(U8(lessOrEqual), limit, key, order)
			VMOVMSKPD(order, chosen.As32())
			SHLQ(U8(5), chosen)
			VMOVUPD(Mem{Base: packing, Index: chosen, Scale: 1}, order)
			pack = func(x reg.VecVirtual) { VPERMPS(x, order, x) }
		}
		POPCNTQ(chosen, chosen)
		JZ(LabelRef(none))
		pack(key)
		VMOVUPD(key, Mem{Base: dst})
		from, to := copyOf(src), copyOf(dst)
		while(integer("rows"), 1, func() {
			x := s.vector()
			VMOVUPD(Mem{Base: from}, x)
			pack(x)
			ADDQ(dstStep, to)
			VMOVUPD(x, Mem{Base: to})
			ADDQ(srcStep, from)
		})
		LEAQ(Mem{Base: dst, Index: chosen, Scale: 8}, dst)
		Label(none)
		advance(s.bytes(), src, keys)
	})
	SUBQ(argument("dst"), dst)
	SHRQ(U8(3), dst)
	Store(dst, ReturnIndex(0))
	leave()
}

func (s isa) boxDistances() {
	TEXT("boxDistances"+s.name, NOSPLIT, "func(dst *float64, n int, boxes *float64, boxStep int, point *float64, axes int)")
	Pragma("noescape")
	dst, left, boxes, boxStep := integer("dst"), integer("n"), integer("boxes"), step("boxStep")
	for _, count := range []int{4, block / s.lanes} {
		while(left, count*s.lanes, func() {
			sums := make([]reg.VecVirtual, count)
			for i := range sums {
				sums[i] = s.zero()
			}
			low, point := copyOf(boxes), integer("point")
			while(integer("axes"), 1, func() {
				x := s.broadcast(Mem{Base: point})
				for i, sum := range sums {
					gap := s.vector()
					VMINPD(Mem{Base: low, Index: boxStep, Scale: 1, Disp: i * s.bytes()}, x, gap)
					VMAXPD(Mem{Base: low, Disp: i * s.bytes()}, gap, gap)
					VSUBPD(x, gap, gap)
					VFMADD231PD(gap, gap, sum)
				}
				LEAQ(Mem{Base: low, Index: boxStep, Scale: 2}, low)
				advance(8, point)
			})
			for i, sum := range sums {
				VMOVUPD(sum, Mem{Base: dst, Disp: i * s.bytes()})
			}
			advance(count*s.bytes(), dst, boxes)
		})
	}
	leave()
}
