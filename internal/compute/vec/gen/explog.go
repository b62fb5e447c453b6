package main

import (
	"math"
	"math/big"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// ln 2 in two parts. The first is short enough for its multiples to be exact.
const (
	ln2High = 0x1.62e42feep-1
	ln2Low  = math.Ln2 - ln2High
)

func (s isa) exp(x []reg.VecVirtual, _ func(int) Mem) {
	each(VMULPD, s.broadcast(argument("s")), x)
	if s.lanes == block {
		s.expByTable(x)
	} else {
		s.expBySeries(x)
	}
}

// expByTable writes x as (n + j/16)·ln 2 + r and returns 2ⁿ·2^(j/16)·eʳ, for which a short series will do.
func (s isa) expByTable(x []reg.VecVirtual) {
	eachReversed(VMINPD, s.constant(710), x)
	floor, normal := s.constant(-1021.5*math.Ln2), make([]reg.OpmaskVirtual, len(x))
	for i := range x {
		normal[i] = K()
		VCMPPD(U8(notLess), floor, x[i], normal[i])
	}
	// Adding 1.5·2⁴⁸ rounds to sixteenths, and leaves j in the low bits.
	magic, log2e, power, part := s.constant(0x1.8p48), s.constant(math.Log2E), s.vectors(len(x)), s.vectors(len(x))
	for i := range x {
		VMOVAPD(magic, part[i])
		VFMADD231PD(log2e, x[i], part[i])
		VSUBPD(magic, part[i], power[i])
	}
	high, low := s.constant(ln2High), s.constant(ln2Low)
	first, second := s.load(sixteenths), s.load(sixteenths.Offset(s.bytes()))
	for i := range x {
		VFNMADD231PD(high, power[i], x[i])
		VFNMADD231PD(low, power[i], x[i])
		VPERMI2PD(second, first, part[i])
	}
	// The series' leading 1 is added last, with the table's entry, which saves a rounding.
	for i, p := range s.polynomial(expSeries(1, 7, math.Ln2/32)[1:], x) {
		VMULPD(part[i], x[i], x[i])
		VFMADD213PD(part[i], x[i], p)
		VSCALEFPD_Z(power[i], p, normal[i], x[i])
	}
}

// sixteenths holds 2^(j/16).
var sixteenths Mem

func sixteenthsTable() Mem {
	table, step := GLOBL("sixteenths", RODATA|NOPTR), big.NewFloat(2).SetPrec(200)
	for range 4 {
		step.Sqrt(step)
	}
	for j, power := 0, big.NewFloat(1).SetPrec(200); j < 16; j++ {
		rounded, _ := power.Float64()
		DATA(8*j, U64(math.Float64bits(rounded)))
		power.Mul(power, step)
	}
	return table
}

// expBySeries writes x as n·ln 2 + r and returns 2ⁿ⁻¹·2eʳ. With the power of two one
// short, both ends need no test: its exponent field is 0, making the number 0,
// just where results would turn subnormal, and the product overflows by itself.
func (s isa) expBySeries(x []reg.VecVirtual) {
	eachReversed(VMAXPD, s.constant(-1022*math.Ln2), x)
	eachReversed(VMINPD, s.constant(710), x)

	// Adding 1.5·2⁵² rounds to an integer and leaves it, biased, in the low bits.
	magic, log2e, power := s.constant(0x1.8p52+1022), s.constant(math.Log2E), s.vectors(len(x))
	for i := range x {
		VMOVAPD(magic, power[i])
		VFMADD231PD(log2e, x[i], power[i])
	}
	high, low := s.constant(ln2High), s.constant(ln2Low)
	for i := range x {
		n := s.vector()
		VSUBPD(magic, power[i], n)
		VFNMADD231PD(high, n, x[i])
		VFNMADD231PD(low, n, x[i])
		VPSLLQ(U8(52), power[i], power[i])
	}
	for i, p := range s.polynomial(expSeries(2, 12, math.Ln2/2), x) {
		VMULPD(p, power[i], x[i])
	}
}

// expSeries returns the coefficients kept of scale·eʳ on |r| ≤ radius: the Taylor
// series, with its higher terms folded in by way of Chebyshev polynomials.
func expSeries(scale float64, kept int, radius float64) []float64 {
	terms, series := kept+4, []float64{scale}
	// Chebyshev polynomials on the interval, scaled to lead with 1.
	monic := [][]float64{{1}, {0, 1}, {-radius * radius / 2, 0, 1}}
	for k := 1; k < terms; k++ {
		series = append(series, series[k-1]/float64(k))
		if k >= 3 {
			next := append([]float64{0}, monic[k-1]...)
			for i, c := range monic[k-2] {
				next[i] = math.FMA(-radius*radius/4, c, next[i])
			}
			monic = append(monic, next)
		}
	}
	for k := terms - 1; k >= kept; k-- {
		for i, c := range monic[k][:k] {
			series[i] = math.FMA(-series[k], c, series[i])
		}
	}
	return series[:kept]
}

// polynomial evaluates coefficients, lowest first, at every x.
func (s isa) polynomial(coefficients []float64, x []reg.VecVirtual) []reg.VecVirtual {
	last := len(coefficients) - 1
	p := repeat(len(x), func(int) reg.VecVirtual { return s.constant(coefficients[last]) })
	for k := last - 1; k >= 0; k-- {
		c := s.constant(coefficients[k])
		for i := range p {
			VFMADD213PD(c, x[i], p[i])
		}
	}
	return p
}

// log writes x as 2ⁿ·m with m between √½ and √2, and sums the series of
// ln m = 2·atanh((m − 1)/(m + 1)).
func (s isa) log(all []reg.VecVirtual, _ func(int) Mem) {
	rootHalf := math.Float64bits(math.Sqrt2 / 2)
	series := repeat(11, func(k int) float64 { return 2 / float64(2*k+1) })
	for _, x := range all {
		n, m, z, z2 := s.vector(), s.vector(), s.vector(), s.vector()
		VPADDQ(s.bits(math.Float64bits(1)-rootHalf), x, m)
		VPSRLQ(U8(52), m, n)
		VORPD(s.constant(0x1p52), n, n)
		VSUBPD(s.constant(0x1p52+1023), n, n)
		VANDPD(s.bits(1<<52-1), m, m)
		VPADDQ(s.bits(rootHalf), m, m)
		one := s.constant(1)
		VSUBPD(one, m, z)
		VADDPD(one, m, m)
		VDIVPD(m, z, z)
		VMULPD(z, z, z2)
		VMULPD(s.polynomial(series, []reg.VecVirtual{z2})[0], z, z)
		VFMADD231PD(s.constant(ln2Low), n, z)
		VFMADD231PD(s.constant(ln2High), n, z)
		s.choose(z, x, less, s.constant(0x1p-1022), s.constant(math.Inf(-1)))
		s.choose(z, x, notLess, s.constant(math.Inf(1)), x)
		VMOVAPD(z, x)
	}
}

// Predicates of VCMPPD. notLess holds for NaN.
const (
	less    = 1
	notLess = 5
)

// choose replaces dst by other in the lanes where x compares so with limit.
func (s isa) choose(dst, x reg.VecVirtual, predicate int, limit, other reg.VecVirtual) {
	if s.lanes == block {
		mask := K()
		VCMPPD(U8(predicate), limit, x, mask)
		VBLENDMPD(other, dst, mask, dst)
		return
	}
	mask := s.vector()
	VCMPPD(U8(predicate), limit, x, mask)
	VBLENDVPD(mask, other, dst, dst)
}
