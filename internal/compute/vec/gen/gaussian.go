package main

import (
	"cmp"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// These are vec.NearBlock and vec.MaxGaussianAxes.
const nearBlock, maxGaussianAxes = 32, 5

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

// gaussianWeights writes the weights of blocks of samples. sqrtWeights and keys may be nil.
func (s isa) gaussianWeights() {
	s.kernel("gaussianWeights",
		"func(weights, src *float64, srcStep int, starts *uint32, blocks int, centre *float64, axes int, sqrtWeights, keys *float64, minKey, s float64)")
	for axes := 1; axes <= maxGaussianAxes; axes++ {
		when("axes", axes, func() {
			s.eachBlock(4, s.columns(axes).weigh)
			leave()
		})
	}
	RET()
}

func (c columns) weigh(entry func(int) Mem, weights reg.Register) {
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
	c.exp(x, nil)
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

// gaussianMoments adds to vectors of partial sums, in as many passes over the blocks as the registers need.
func (s isa) gaussianMoments() {
	s.kernel("gaussianMoments", "func(sums, weights, src *float64, srcStep int, starts *uint32, blocks int, centre *float64, axes int)")
	for axes := 1; axes <= maxGaussianAxes; axes++ {
		when("axes", axes, func() {
			c, factors := s.columns(axes+1), axes+2
			for first := 0; first < factors; {
				// Besides the sums, a pass holds its diffs, a weight and a product.
				end, free := first, 4*s.lanes-(factors-max(first-1, 1))-2
				for end < factors && c.sumsOf(first, end+1) <= free {
					end++
				}
				c.momentPass(first, end)
				first = end
			}
			leave()
		})
	}
	RET()
}

// sumsOf counts the moments that begin with the factors from first to end. Factor 0 is 1, and the others are diffs.
// A factor's product with 1 is counted with the factor, as it needs only an addition there.
func (c columns) sumsOf(first, end int) (count int) {
	for i := first; i < end; i++ {
		count++
		if i > 0 {
			count += len(c.rows) + 1 - i
		}
	}
	return count
}

func (c columns) momentPass(first, end int) {
	out, factors := integer("sums"), len(c.rows)+1
	var places []Mem
	sum := map[[2]int]reg.VecVirtual{}
	var sums []reg.VecVirtual
	for i, at := 0, 0; i < factors; i++ {
		for j := i; j < factors; j, at = j+1, at+1 {
			// As in sumsOf, a product with 1 belongs to its other factor.
			if owner := cmp.Or(i, j); first <= owner && owner < end {
				place := Mem{Base: out, Disp: 8 * block * at}
				sum[[2]int{i, j}] = c.load(place)
				sums, places = append(sums, sum[[2]int{i, j}]), append(places, place)
			}
		}
	}
	c.eachBlock(1, func(entry func(int) Mem, weights reg.Register) {
		diffs, weight := make([]reg.VecVirtual, factors), c.vector()
		for j := max(first, 1); j < factors; j++ {
			diffs[j] = c.diff(j-1, entry(0), nil)
		}
		VMOVUPD(Mem{Base: weights}, weight)
		for i := first; i < end; i++ {
			weighted := weight
			if i > 0 {
				weighted = c.vector()
				VMULPD(weight, diffs[i], weighted)
			}
			VADDPD(weighted, sum[[2]int{0, i}], sum[[2]int{0, i}])
			for j := i; i > 0 && j < factors; j++ {
				VFMADD231PD(weighted, diffs[j], sum[[2]int{i, j}])
			}
		}
	})
	for k, v := range sums {
		VMOVUPD(v, places[k])
	}
}
