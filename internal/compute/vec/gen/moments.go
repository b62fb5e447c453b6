package main

import (
	"cmp"
	"slices"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// These are vec.NearBlock, vec.MaxMomentAxes and vec.QuadraticAxes.
const nearBlock, maxMomentAxes, quadraticAxes = 32, 5, 2

// columns are some rows of src, each with its entry of centre.
type columns struct {
	isa
	rows   []reg.Register
	centre reg.Register
}

func (s isa) columns(count int) columns {
	c, srcStep := columns{isa: s, rows: []reg.Register{integer("src")}, centre: integer("centre")}, step("srcStep")
	for range count - 1 {
		row := copyOf(c.rows[len(c.rows)-1])
		ADDQ(srcStep, row)
		c.rows = append(c.rows, row)
	}
	return c
}

// diff returns row j at an entry, less its centre.
func (c columns) diff(j int, entry Mem, centre reg.VecVirtual) reg.VecVirtual {
	entry.Base = c.rows[j]
	diff := c.load(entry)
	if centre == nil {
		centre = c.broadcast(Mem{Base: c.centre, Disp: 8 * j})
	}
	VSUBPD(centre, diff, diff)
	return diff
}

// eachBlock emits body for so many vectors at a time of every block. An entry lacks its base.
func (s isa) eachBlock(vectors int, body func(entry func(i int) Mem, weights reg.Register)) {
	starts, weights := integer("starts"), integer("weights")
	while(integer("blocks"), 1, func() {
		start := GP64()
		MOVL(Mem{Base: starts}, start.As32())
		for first := 0; first < nearBlock/s.lanes; first += vectors {
			body(func(i int) Mem { return Mem{Index: start, Scale: 8, Disp: (first + i) * s.bytes()} }, weights)
			advance(vectors*s.bytes(), weights)
		}
		advance(4, starts)
	})
}

// momentWeights writes the weights of blocks of samples: Gaussian, or tricube if that is 1. sqrtWeights and keys may be nil.
func (s isa) momentWeights() {
	s.kernel("momentWeights",
		"func(weights, src *float64, srcStep int, starts *uint32, blocks int, centre *float64, axes, tricube int, sqrtWeights, keys *float64, minKey, s, t float64)")
	for axes := 1; axes <= maxMomentAxes; axes++ {
		when("axes", axes, func() {
			for tricube, shape := range []func([]reg.VecVirtual, func(int) Mem){s.exp, s.tricube} {
				when("tricube", tricube, func() {
					c := s.columns(axes)
					s.eachBlock(4, func(entry func(int) Mem, weights reg.Register) { c.weigh(shape, entry, weights) })
					leave()
				})
			}
		})
	}
	RET()
}

func (c columns) weigh(shape func([]reg.VecVirtual, func(int) Mem), entry func(int) Mem, weights reg.Register) {
	x := c.vectors(4)
	for j := range c.rows {
		centre := c.broadcast(Mem{Base: c.centre, Disp: 8 * j})
		for i := range x {
			diff := c.diff(j, entry(i), centre)
			if j == 0 {
				VMULPD(diff, diff, x[i])
			} else {
				VFMADD231PD(diff, diff, x[i])
			}
		}
	}
	shape(x, nil)
	ifGiven := func(parameter string, use func(weight, value reg.VecVirtual)) {
		column, none := integer(parameter), newLabel("none")
		TESTQ(column, column)
		JZ(LabelRef(none))
		for i, weight := range x {
			at := entry(i)
			at.Base = column
			use(weight, c.load(at))
		}
		Label(none)
	}
	ifGiven("keys", func(weight, key reg.VecVirtual) {
		c.choose(weight, key, less, c.broadcast(argument("minKey")), c.zero())
	})
	ifGiven("sqrtWeights", func(weight, root reg.VecVirtual) {
		VMULPD(root, root, root)
		VMULPD(root, weight, weight)
	})
	c.storeRun(weights, x)
}

// monomial has a power of each row's diff.
type monomial [maxMomentAxes + 1]int

func (m monomial) times(other monomial) monomial {
	for j, power := range other {
		m[j] += power
	}
	return m
}

// factorsOf lists 1, the axes, their products if quadratic, and the target.
func factorsOf(axes int, quadratic bool) []monomial {
	factors := make([]monomial, axes+2)
	for j := range axes + 1 {
		factors[j+1][j] = 1
	}
	for i := 1; quadratic && i <= axes; i++ {
		for j := i; j <= axes; j++ {
			factors = slices.Insert(factors, len(factors)-1, factors[i].times(factors[j]))
		}
	}
	return factors
}

// moment is the weighted sum of the product of two factors. Other pairs may have the same product, so it has several places.
type moment struct {
	owner, other int
	places       []int
}

// momentsOf sorts them by owner. A product with 1 belongs to its other factor, as it needs only an addition there.
func momentsOf(factors []monomial) (moments []*moment) {
	known, place := map[monomial]*moment{}, 0
	for i := range factors {
		for j := i; j < len(factors); j, place = j+1, place+1 {
			product := factors[i].times(factors[j])
			if known[product] == nil {
				known[product] = &moment{owner: cmp.Or(i, j), other: min(i, 1) * j}
				moments = append(moments, known[product])
			}
			known[product].places = append(known[product].places, place)
		}
	}
	slices.SortStableFunc(moments, func(a, b *moment) int { return a.owner - b.owner })
	return moments
}

// momentSums adds to vectors of partial sums, in as many passes over the blocks as the registers need.
func (s isa) momentSums() {
	s.kernel("momentSums", "func(sums, weights, src *float64, srcStep int, starts *uint32, blocks int, centre *float64, axes, quadratic int)")
	emit := func(axes int, quadratic bool) {
		c, factors := s.columns(axes+1), factorsOf(axes, quadratic)
		for left := momentsOf(factors); len(left) > 0; {
			// Besides the sums, a pass holds its factors, a weight and a product.
			held := len(factors) - max(left[0].owner-1, 1)
			if quadratic {
				held = len(factors) - 1
			}
			count := min(4*s.lanes-held-2, len(left))
			c.momentPass(factors, left[:count])
			left = left[count:]
		}
		leave()
	}
	when("quadratic", 1, func() { emit(quadraticAxes, true) })
	for axes := 1; axes <= maxMomentAxes; axes++ {
		when("axes", axes, func() { emit(axes, false) })
	}
	RET()
}

func (c columns) momentPass(factors []monomial, moments []*moment) {
	out := integer("sums")
	at := func(place int) Mem { return Mem{Base: out, Disp: 8 * block * place} }
	sums := repeat(len(moments), func(k int) reg.VecVirtual { return c.load(at(moments[k].places[0])) })
	c.eachBlock(1, func(entry func(int) Mem, weights reg.Register) {
		values, weight := map[monomial]reg.VecVirtual{}, c.load(Mem{Base: weights})
		weighted, owner := weight, 0
		for k, m := range moments {
			if m.owner != owner {
				weighted, owner = c.vector(), m.owner
				VMULPD(weight, c.value(values, factors[owner], entry(0)), weighted)
			}
			if m.other == 0 {
				VADDPD(weighted, sums[k], sums[k])
			} else {
				VFMADD231PD(weighted, c.value(values, factors[m.other], entry(0)), sums[k])
			}
		}
	})
	for k, m := range moments {
		for _, place := range m.places {
			VMOVUPD(sums[k], at(place))
		}
	}
}

// value returns a monomial at an entry, and computes it unless it is known.
func (c columns) value(known map[monomial]reg.VecVirtual, m monomial, entry Mem) reg.VecVirtual {
	if known[m] != nil {
		return known[m]
	}
	row, first, rest := slices.IndexFunc(m[:], func(power int) bool { return power > 0 }), monomial{}, m
	first[row], rest[row] = 1, m[row]-1
	if m == first {
		known[m] = c.diff(row, entry, nil)
	} else {
		known[m] = c.vector()
		VMULPD(c.value(known, first, entry), c.value(known, rest, entry), known[m])
	}
	return known[m]
}
