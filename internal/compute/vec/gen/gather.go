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

// packer moves the chosen lanes of vectors to the front. It packs in registers
// and stores whole vectors, as a packing store is very slow on Zen 4.
type packer struct {
	isa
	table                      reg.Register
	lanesInOrder, limit        reg.VecVirtual
	dst, dstStep, src, srcStep reg.Register
}

func (s isa) newPacker(table Mem) packer {
	p := packer{
		isa: s, table: GP64(), limit: s.broadcast(argument("limit")),
		dst: integer("dst"), dstStep: step("dstStep"), src: integer("src"), srcStep: step("srcStep"),
	}
	if s.lanes == block {
		p.lanesInOrder = s.vector()
		MOVQ(U64(0x0706050403020100), p.table)
		VMOVQ(p.table, p.lanesInOrder.AsX())
		VPMOVZXBQ(p.lanesInOrder.AsX(), p.lanesInOrder)
	} else {
		LEAQ(table, p.table)
	}
	return p
}

// orderOf returns the permutation for the keys within the limit, and their number.
func (p packer) orderOf(key reg.VecVirtual) (reg.VecVirtual, reg.GPVirtual) {
	order, chosen := p.vector(), GP64()
	if p.lanes == block {
		mask := K()
		VCMPPD(U8(lessOrEqual), p.limit, key, mask)
		KMOVB(mask, chosen.As32())
		VMOVAPD(key, order)
		VPCOMPRESSQ(p.lanesInOrder, mask, order)
	} else {
		VCMPPD(U8(lessOrEqual), p.limit, key, order)
		VMOVMSKPD(order, chosen.As32())
		SHLQ(U8(5), chosen)
		VMOVUPD(Mem{Base: p.table, Index: chosen, Scale: 1}, order)
	}
	POPCNTQ(chosen, chosen)
	return order, chosen
}

func (p packer) permute(x, order, dst Op) {
	if p.lanes == block {
		VPERMPD(x, order, dst)
	} else {
		VPERMPS(x, order, dst)
	}
}

// pack stores the keys within the limit and their columns, and moves on past them.
func (p packer) pack(keys ...reg.VecVirtual) {
	orders, ends, none := p.vectors(len(keys)), make([]reg.Register, len(keys)), newLabel("none")
	for i, key := range keys {
		orders[i], ends[i] = p.orderOf(key)
		if i > 0 {
			ADDQ(ends[i-1], ends[i])
		}
	}
	JZ(LabelRef(none))
	from, to := copyOf(p.src), copyOf(p.dst)
	store := func(source func(i int) Op) {
		for i, order := range orders {
			x, at := p.vector(), Mem{Base: to}
			if i > 0 {
				at.Index, at.Scale = ends[i-1], 8
			}
			p.permute(source(i), order, x)
			VMOVUPD(x, at)
		}
		ADDQ(p.dstStep, to)
	}
	store(func(i int) Op { return keys[i] })
	while(integer("rows"), 1, func() {
		store(func(i int) Op { return p.at(from, i) })
		ADDQ(p.srcStep, from)
	})
	LEAQ(Mem{Base: p.dst, Index: ends[len(keys)-1], Scale: 8}, p.dst)
	Label(none)
	advance(len(keys)*p.bytes(), p.src)
}

func (p packer) returnCount() {
	SUBQ(argument("dst"), p.dst)
	SHRQ(U8(3), p.dst)
	Store(p.dst, ReturnIndex(0))
	leave()
}

func (s isa) selections() {
	var table Mem
	if s.lanes != block {
		table = packingTable()
	}
	s.kernel("select", "func(dst *float64, dstStep int, src *float64, srcStep, rows int, keys *float64, n int, limit float64) int")
	p, keys := s.newPacker(table), integer("keys")
	while(integer("n"), s.lanes, func() {
		p.pack(s.load(Mem{Base: keys}))
		advance(s.bytes(), keys)
	})
	p.returnCount()

	s.kernel("selectNear", "func(dst *float64, dstStep int, src *float64, srcStep, rows int, point *float64, axes, n int, limit float64) int")
	p = s.newPacker(table)
	while(integer("n"), 4*s.lanes, func() {
		p.pack(s.distances(copyOf(p.src), p.srcStep)...)
	})
	p.returnCount()

	s.findNear(table)
}

// findNear packs every vector, as a branch on whether one has any to keep would often be mispredicted.
func (s isa) findNear(table Mem) {
	s.kernel("findNear", "func(dst *float64, dstStep int, src *float64, srcStep int, numbers *float64, blocks uint64, point *float64, axes int, first, limit float64) int")
	p, first, blocks, loop := s.newPacker(table), s.broadcast(argument("first")), integer("blocks"), newLabel("loop")
	Label(loop)
	samples := GP64()
	BSFQ(blocks, samples)
	BTRQ(samples, blocks)
	SHLQ(U8(8), samples) // a block of 32 has 256 bytes
	numbers := copyOf(samples)
	ADDQ(argument("numbers"), numbers)
	ADDQ(p.src, samples)
	for range 32 / (4 * s.lanes) {
		for i, key := range s.distances(copyOf(samples), p.srcStep) {
			order, count := p.orderOf(key)
			number := s.vector()
			VADDPD(s.at(numbers, i), first, number)
			p.permute(key, order, key)
			p.permute(number, order, number)
			VMOVUPD(key, Mem{Base: p.dst})
			VMOVUPD(number, Mem{Base: p.dst, Index: p.dstStep, Scale: 1})
			LEAQ(Mem{Base: p.dst, Index: count, Scale: 8}, p.dst)
		}
		advance(4*s.bytes(), samples, numbers)
	}
	TESTQ(blocks, blocks)
	JNZ(LabelRef(loop))
	p.returnCount()
}

// distances returns four vectors of squared distances from the point to the columns at row.
func (s isa) distances(row, rowStep reg.Register) []reg.VecVirtual {
	sums, point := s.zeros(4), integer("point")
	while(integer("axes"), 1, func() {
		x := s.broadcast(Mem{Base: point})
		for i, sum := range sums {
			diff := s.vector()
			VSUBPD(s.at(row, i), x, diff)
			VFMADD231PD(diff, diff, sum)
		}
		ADDQ(rowStep, row)
		advance(8, point)
	})
	return sums
}

func (s isa) boxDistances() {
	s.kernel("boxDistances", "func(dst *float64, n int, boxes *float64, boxStep int, point *float64, axes int)")
	dst, left, boxes, boxStep := integer("dst"), integer("n"), integer("boxes"), step("boxStep")
	for _, count := range []int{4, block / s.lanes} {
		while(left, count*s.lanes, func() {
			sums := s.zeros(count)
			low, point := copyOf(boxes), integer("point")
			while(integer("axes"), 1, func() {
				x := s.broadcast(Mem{Base: point})
				for i, sum := range sums {
					diff := s.vector()
					VMINPD(Mem{Base: low, Index: boxStep, Scale: 1, Disp: i * s.bytes()}, x, diff)
					VMAXPD(s.at(low, i), diff, diff)
					VSUBPD(x, diff, diff)
					VFMADD231PD(diff, diff, sum)
				}
				LEAQ(Mem{Base: low, Index: boxStep, Scale: 2}, low)
				advance(8, point)
			})
			s.storeRun(dst, sums)
			advance(count*s.bytes(), dst, boxes)
		})
	}
	leave()
}

func (s isa) within() {
	s.kernel("within", "func(x *[32]float64, limit float64) uint32")
	Store(s.bitsWithin(integer("x"), s.broadcast(argument("limit"))).As32(), ReturnIndex(0))
	leave()
}

// bitsWithin has a bit for each of the 32 numbers at x that is at most limit.
func (s isa) bitsWithin(x reg.Register, limit reg.VecVirtual) reg.GPVirtual {
	result := GP64()
	all := result.As32()
	XORL(all, all)
	for i := 32/s.lanes - 1; i >= 0; i-- {
		v, bits := s.load(s.at(x, i)), GP32()
		if s.lanes == block {
			mask := K()
			VCMPPD(U8(lessOrEqual), limit, v, mask)
			KMOVB(mask, bits)
		} else {
			VCMPPD(U8(lessOrEqual), limit, v, v)
			VMOVMSKPD(v, bits)
		}
		SHLL(U8(s.lanes), all)
		ORL(bits, all)
	}
	return result
}
