package numerics

import (
	"math"
	"slices"

	"github.com/kernflow/kernflow/internal/vec"
)

// Bounds on the grid's errors along one axis: as a share of a sample's own weight for
// aliasing, 2·exp(−π²/2·step²), and of a weight of 1 for truncation. Each power of a
// feature multiplies them by up to gridErrorReach bandwidths.
const (
	gridAliasing   = 7e-15
	gridTruncation = 4e-17
	gridErrorReach = 12.5
)

// gridReader reads a query's moments from a grid. With s the way from the query
// to a point, the factor Heₖ(2s)·exp(−s²) gives the k-th moment on that axis.
type gridReader struct {
	model *LWLR
	// powers is how many of them there are on each axis, counting 0.
	powers  int
	moments []gridMoment
	// factors has a row for each power, with gridWidth for each axis.
	factors, twice []float64
	// sheets and lines are the grid with one axis, and then all but the first, summed out.
	sheets []float64
	lines  [2][]float64
}

// gridMoment says where one entry of momentSums comes from.
type gridMoment struct {
	at, line, power int
	target          bool
	scale           float64
}

func newGridReader(m *LWLR) *gridReader {
	terms := []gridPlace{{}}
	for _, j := range m.design.features {
		var powers gridPlace
		powers[j] = 1
		terms = append(terms, powers)
	}
	plus := func(a, b gridPlace) gridPlace { return gridPlace{a[0] + b[0], a[1] + b[1], a[2] + b[2]} }
	for _, p := range m.design.products {
		terms = append(terms, plus(terms[1+p[0]], terms[1+p[1]]))
	}
	axes, powers := m.scaling.features(), 1+2*slices.Index(degrees, m.config.Degree)
	floats := func(rows int) []float64 { return make([]float64, rows*gridWidth) }
	r := &gridReader{
		model: m, powers: powers, factors: floats(powers * axes), twice: floats(axes),
		sheets: floats(gridWidth * powers), lines: [2][]float64{floats(powers * powers), floats(powers * powers)},
	}
	norm := math.Pow(gridStep/math.Sqrt(math.Pi/2), float64(axes))
	for i, a := range terms {
		for j := i; j <= len(terms); j++ {
			p, target := a, j == len(terms)
			if !target {
				p = plus(a, terms[j])
			}
			r.moments = append(r.moments, gridMoment{
				at: len(r.moments), line: p[2]*powers + p[1], power: p[0], target: target,
				scale: norm * math.Pow(m.config.Bandwidth, float64(p[0]+p[1]+p[2])),
			})
		}
	}
	return r
}

// add adds a grid's moments about sums.centre, and reports false where it does not reach.
func (r *gridReader) add(sums *momentSums, g *grid) bool {
	t := g.tileAt(sums.centre)
	if t == nil {
		return false
	}
	first, ok := r.findFactors(g, t, sums.centre)
	if !ok {
		return false
	}
	r.sumOut(t, first, 0, r.powers)
	r.sumOut(t, first, 1, r.powers/2+1)

	axes, shift, mass := len(sums.centre), g.centre-r.model.targetMean, 0.0
	for _, m := range r.moments {
		factors := r.factors[m.power*axes*gridWidth:][:gridWidth]
		sum := vec.Dot(factors, r.lines[0][m.line*gridWidth:])
		if m.at == 0 {
			mass = sum * m.scale
		}
		if m.target {
			sum = sum*shift + vec.Dot(factors, r.lines[1][m.line*gridWidth:])
		}
		sums.data[m.at] += sum * m.scale
	}
	t.addDoubt(sums, max(mass, 0), math.Abs(shift))
	return true
}

// gridPeakMass is, by the number of axes, the mass that a query reads where every point weighs 1.
var gridPeakMass = [...]float64{1: math.Sqrt2, 2: 2, 3: 2 * math.Sqrt2}

// addDoubt allows for the errors of a mass read from the tile, and of targets whose centre was moved so far.
func (t *gridTile) addDoubt(sums *momentSums, mass, shift float64) {
	axes, h2 := len(sums.centre), sums.bandwidth*sums.bandwidth
	// A tile has no local sums of squared targets, so their size is bounded from all that it has held.
	target := func(mass float64) float64 { return min(t.reach, math.Sqrt(t.squares/max(mass, 1e-200))) + shift }
	sums.rounding = roundingOfSum(t.count) + 0x1p-52*float64(max(t.size[0], t.size[1], t.size[2]))
	// A sample that is taken off takes its aliasing along, but not its rounding.
	gross := mass
	if t.peak > 0 {
		gross += (t.peak + t.unmeasured) * gridPeakMass[axes]
	}
	sums.doubt.add(gross*sums.rounding, 4*h2, target(gross))
	sums.doubt.add(mass*gridAliasing*float64(axes), gridErrorReach*gridErrorReach*h2, target(mass))
	sums.doubt.add(gridTruncation*float64(axes)*t.weight, gridErrorReach*gridErrorReach*h2, t.reach+shift)
}

// findFactors returns the first of the points around the query.
func (r *gridReader) findFactors(g *grid, t *gridTile, query []float64) (first gridPlace, ok bool) {
	for j, v := range query {
		steps := (v - t.origin[j]) * g.perUnit
		if first[j] = int(steps) - gridBehind; first[j] < 0 || first[j] > t.size[j]-gridWidth {
			return first, false
		}
		vec.Gaps(r.twice[j*gridWidth:][:gridWidth], gridOffsets[:], steps-float64(first[j]))
	}
	vec.Affine(r.twice, 2*gridStep, 0)
	row := func(power int) []float64 { return r.factors[power*len(r.twice):][:len(r.twice)] }
	vec.Product(row(0), r.twice, r.twice)
	vec.Decay(row(0), row(0), 0.25)
	for k := 1; k < r.powers; k++ {
		if vec.Product(row(k), r.twice, row(k-1)); k > 1 {
			vec.AddScaled(row(k), float64(1-k), row(k-2))
		}
	}
	return first, true
}

// sumOut fills lines for one plane, up to some power on the second and third axes.
func (r *gridReader) sumOut(t *gridTile, first gridPlace, plane, powers int) {
	factors := func(axis int) vec.Scalars {
		return vec.Scalars{Data: r.factors[axis*gridWidth:], RowStep: len(r.twice), ColStep: 1}
	}
	switch lines := r.lines[plane]; len(r.twice) / gridWidth {
	case 1:
		copy(lines[:gridWidth], t.at(plane, first).Data)
	case 2:
		vec.Mul(vec.Rows{Data: lines, Step: gridWidth}, factors(1), t.at(plane, first), powers, gridWidth, gridWidth)
	default:
		step := r.powers * gridWidth
		for sheet := range gridWidth {
			vec.Mul(vec.Rows{Data: r.sheets[sheet*step:], Step: gridWidth}, factors(1),
				t.at(plane, gridPlace{first[0], first[1], first[2] + sheet}), powers, gridWidth, gridWidth)
		}
		vec.Mul(vec.Rows{Data: lines, Step: step}, factors(2), vec.Rows{Data: r.sheets, Step: step}, powers, powers*gridWidth, gridWidth)
	}
}
