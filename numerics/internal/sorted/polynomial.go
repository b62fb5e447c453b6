package sorted

import (
	"math"

	"github.com/kernflow/kernflow/internal/compute/vec"
)

// Kernel turns u, the distance over the bandwidth, into a weight.
type Kernel int

// The kernels. The last two are relative to their weight at the centre of the moments, so that a far query's do not underflow.
const (
	Tricube      Kernel = iota // (1 − u³)³
	Epanechnikov               // 1 − u²
	Gaussian                   // exp(−u²/2)
	Exponential                // exp(−u)
)

// maxCoefficients is the number that a squared tricube has, and that a series keeps.
const maxCoefficients = 19

// coefficients counts those of a kernel's polynomial, and of its square's.
func (k Kernel) coefficients() (plain, squared int) {
	plain = [...]int{Tricube: 10, Epanechnikov: 3, Gaussian: maxCoefficients, Exponential: maxCoefficients}[k]
	return plain, min(2*plain-1, maxCoefficients)
}

// weigh turns each u into its weight. base is the centre's u.
func (k Kernel) weigh(u []float64, base float64) {
	switch k {
	case Tricube:
		for i, v := range u {
			w := 1 - v*v*v
			u[i] = w * w * w
		}
	case Epanechnikov:
		for i, v := range u {
			u[i] = 1 - v*v
		}
	case Gaussian:
		for i, v := range u {
			u[i] = (v - base) * (v + base)
		}
		vec.Decay(u, u, 0.5)
	case Exponential:
		vec.SubScalar(u, u, base)
		vec.Decay(u, u, 1)
	}
}

// polynomial is a kernel on one side of the query, in a table's t.
type polynomial struct {
	kernel       Kernel
	coefficients [maxCoefficients]float64
	count        int
	// terms are the coefficients of what a tricube cubes, or of an exponent.
	terms [4]float64
}

// expand takes the kernel at u = offset + slope·t.
func (p *polynomial) expand(offset, slope, base float64) {
	c := &p.coefficients
	switch p.count, _ = p.kernel.coefficients(); p.kernel {
	case Epanechnikov:
		c[0], c[1], c[2] = 1-offset*offset, -2*offset*slope, -slope*slope
		p.terms = [4]float64{c[0], c[1], c[2]}
	case Tricube:
		// 1 − u³ is expanded before it is cubed, so that near the edge the coefficients are as small as the weights.
		a0, a1, a2, a3 := 1-offset*offset*offset, -3*offset*offset*slope, -3*offset*slope*slope, -slope*slope*slope
		b0, b1, b2, b3, b4, b5, b6 := a0*a0, 2*a0*a1, 2*a0*a2+a1*a1, 2*(a0*a3+a1*a2), 2*a1*a3+a2*a2, 2*a2*a3, a3*a3
		c[0], c[1], c[2] = a0*b0, a0*b1+a1*b0, a0*b2+a1*b1+a2*b0
		c[3], c[4] = a0*b3+a1*b2+a2*b1+a3*b0, a0*b4+a1*b3+a2*b2+a3*b1
		c[5], c[6] = a0*b5+a1*b4+a2*b3+a3*b2, a0*b6+a1*b5+a2*b4+a3*b3
		c[7], c[8], c[9] = a1*b6+a2*b5+a3*b4, a2*b6+a3*b5, a3*b6
		p.terms[0], p.terms[1], p.terms[2], p.terms[3] = a0, a1, a2, a3
	case Gaussian:
		p.exponentiate((base-offset)*(base+offset)/2, -offset*slope, -slope*slope/2)
	case Exponential:
		p.exponentiate(base-offset, -slope, 0)
	}
}

// exponentiate takes the series of exp(a + b·t + c·t²), whose derivative is itself times b + 2c·t.
func (p *polynomial) exponentiate(a, b, c float64) {
	p.terms = [4]float64{a, b, c}
	before, term := 0.0, math.Exp(a)
	for k := range p.coefficients {
		p.coefficients[k], before, term = term, term, (b*term+2*c*before)*(1/float64(k+1))
	}
}

func (p *polynomial) square() {
	if p.kernel >= Gaussian {
		p.exponentiate(2*p.terms[0], 2*p.terms[1], 2*p.terms[2])
		return
	}
	a := p.coefficients
	p.coefficients = [maxCoefficients]float64{}
	for i, u := range a[:p.count] {
		product := p.coefficients[i:][:p.count]
		for j, v := range a[:len(product)] {
			product[j] += u * v
		}
	}
	p.count = 2*p.count - 1
}

// size, times the rounding, bounds the error of the kernel to the power 1 or 2, for t up to the limit in size.
// It is the sum of the terms' sizes, and for a series also what that leaves out.
func (p *polynomial) size(limit, power float64) float64 {
	b, c := math.Abs(p.terms[1])*limit, math.Abs(p.terms[2])*limit*limit
	if p.kernel >= Gaussian {
		b, c = power*b, power*c
		before, term := 0.0, 1.0
		for k := range maxCoefficients {
			before, term = term, (b*term+2*c*before)*(1/float64(k+1))
		}
		if b+2*c > maxCoefficients/2 { // later terms may not halve
			return math.Inf(1)
		}
		return math.Exp(power*p.terms[0]) * (math.Exp(b+c) + 4*(term+2*c*before/maxCoefficients)/rounding)
	}
	size := math.Abs(p.terms[0]) + b + c + math.Abs(p.terms[3])*limit*limit*limit
	if p.kernel == Tricube {
		size *= size * size
	}
	if power == 2 {
		size *= size
	}
	return size
}

// apply takes the rows below and above a table's anchor, from a channel on. It sets dst[stride·j] to the sum of the polynomial times tʲ.
func (p *polynomial) apply(dst, below, above []float64, stride int) {
	coefficients := vec.Scalars{Data: p.coefficients[:], ColStride: 1}
	vec.Mul(vec.Rows{Data: dst}, coefficients, vec.Rows{Data: below, Stride: stride}, 1, len(dst), p.count)
	vec.MulAdd(vec.Rows{Data: dst}, coefficients, vec.Rows{Data: above, Stride: stride}, 1, len(dst), p.count)
}

// recentre turns the sums of t's first five powers into those of unit·t + shift.
func recentre(s0, s1, s2, s3, s4, unit, shift float64) (_, _, _, _, _ float64) {
	s1, s2, s3, s4 = s1*unit, s2*unit*unit, s3*unit*unit*unit, s4*unit*unit*unit*unit
	s1, s2, s3, s4 = s1+shift*s0, s2+shift*s1, s3+shift*s2, s4+shift*s3
	s2, s3, s4 = s2+shift*s1, s3+shift*s2, s4+shift*s3
	s3, s4 = s3+shift*s2, s4+shift*s3
	return s0, s1, s2, s3, s4 + shift*s3
}
