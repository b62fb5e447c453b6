package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
)

// rotate applies a list of vec.Rotation, each three words long, to rows of n elements that lie end to end.
func (s isa) rotate() {
	s.kernel("rotate", "func(rows *float64, n int, rotations *float64, count int)")
	rows, rowBytes, rotation := integer("rows"), step("n"), integer("rotations")
	while(integer("count"), 1, func() {
		cos, sin, row := s.broadcast(Mem{Base: rotation}), s.broadcast(Mem{Base: rotation, Disp: 8}), GP64()
		MOVQ(Mem{Base: rotation, Disp: 16}, row)
		IMULQ(rowBytes, row)
		ADDQ(rows, row)
		while(integer("n"), s.lanes, func() {
			upper, lower := strided(row, rowBytes, 0), strided(row, rowBytes, 1)
			x, y, newX, newY := s.load(upper), s.load(lower), s.vector(), s.vector()
			VMULPD(cos, x, newX)
			VMULPD(cos, y, newY)
			VFMADD231PD(sin, y, newX)
			VFNMADD231PD(sin, x, newY)
			VMOVUPD(newX, upper)
			VMOVUPD(newY, lower)
			advance(s.bytes(), row)
		})
		advance(24, rotation)
	})
	leave()
}
