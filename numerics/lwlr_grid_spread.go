package numerics

import "github.com/kernflow/kernflow/internal/vec"

// spreadGroup samples at most are spread in one product.
const spreadGroup = 32

// fill spreads the samples onto a tile. Those in one cell touch the same points, so they go together.
func (g *grid) fill(t *gridTile) *gridTile {
	t.data = make([]float64, t.length())
	order, ends := g.sortByCell(t)
	t.count = len(order)
	s := newSpreader(g, t)
	from := uint32(0)
	for cell, end := range ends {
		first := gridPlace{cell % t.size[0], cell / t.size[0] % t.size[1], cell / t.size[0] / t.size[1]}
		for ; from < end; from = min(from+spreadGroup, end) {
			s.spread(order[from:min(from+spreadGroup, end)], first)
		}
	}
	return t
}

// cellOf numbers the first point that sample i touches, or returns -1 if it touches none of the tile's.
// Near an edge its points are moved inside.
func (g *grid) cellOf(t *gridTile, i int) (cell int) {
	samples := &g.segment.samples
	for j := samples.features - 1; j >= 0; j-- {
		steps := (samples.data[j*samples.step+i] - t.origin[j]) * g.perUnit
		if !(steps > -gridWidth/2 && steps < float64(t.size[j]+gridBehind)) {
			return -1
		}
		cell = cell*t.size[j] + min(max(int(steps)-gridBehind, 0), t.size[j]-gridWidth)
	}
	return cell
}

// sortByCell lists the samples that touch a tile, and where in that list each cell ends.
func (g *grid) sortByCell(t *gridTile) (order, ends []uint32) {
	ends = make([]uint32, t.size[0]*t.size[1]*t.size[2])
	for i := range g.segment.samples.count {
		if cell := g.cellOf(t, i); cell >= 0 {
			ends[cell]++
		}
	}
	total := uint32(0)
	for cell, count := range ends {
		ends[cell], total = total, total+count
	}
	order = make([]uint32, total)
	for i := range g.segment.samples.count {
		if cell := g.cellOf(t, i); cell >= 0 {
			order[ends[cell]] = uint32(i)
			ends[cell]++
		}
	}
	return order, ends
}

type spreader struct {
	grid *grid
	tile *gridTile
	// steps has each sample's position past the first point, and factors a row of gridWidth for it, both axis by axis.
	steps, factors []float64
	// across has each sample's products of factors on the second and third axes.
	across, targets []float64
}

const acrossStep = gridWidth*gridWidth + vec.Lanes

func newSpreader(g *grid, t *gridTile) *spreader {
	return &spreader{
		grid: g, tile: t, steps: make([]float64, maxGridAxes*spreadGroup), factors: make([]float64, maxGridAxes*spreadGroup*gridWidth),
		across: make([]float64, spreadGroup*acrossStep), targets: make([]float64, spreadGroup),
	}
}

func (s *spreader) spread(group []uint32, first gridPlace) {
	samples, n := s.grid.segment.samples, len(group)
	for j := range samples.features {
		column := samples.column(j)
		for k, i := range group {
			s.steps[j*n+k] = (column[i]-s.tile.origin[j])*s.grid.perUnit - float64(first[j])
		}
	}
	for k, i := range group {
		s.targets[k] = samples.targets()[i] - s.grid.segment.whole.targetMean
	}
	factors := s.factors[:samples.features*n*gridWidth]
	vec.Distances(vec.Rows{Data: factors, Step: gridWidth}, vec.Scalars{Data: s.steps, RowStep: 1},
		vec.Rows{Data: gridOffsets[:]}, samples.features*n, gridWidth, 1)
	vec.Decay(factors, factors, gridStep*gridStep)

	along, across, lines, sheets := vec.Rows{Data: factors, Step: gridWidth}, vec.Scalars{Data: factors[n*gridWidth:], RowStep: 1, ColStep: gridWidth}, gridWidth, 1
	switch samples.features {
	case 1:
		across, lines = vec.Scalars{Data: gridOffsets[1:2]}, 1 // the number 1
	case 3:
		for k := range n {
			vec.Mul(vec.Rows{Data: s.across[k*acrossStep:], Step: gridWidth}, vec.Scalars{Data: factors[(2*n+k)*gridWidth:], RowStep: 1},
				vec.Rows{Data: factors[(n+k)*gridWidth:]}, gridWidth, gridWidth, 1)
		}
		across, sheets = vec.Scalars{Data: s.across, RowStep: 1, ColStep: acrossStep}, gridWidth
	}
	for k := 0; samples.weighted && k < n; k++ {
		root := samples.roots()[group[k]]
		vec.Affine(factors[k*gridWidth:][:gridWidth], root*root, 0)
	}
	for plane := range 2 {
		for k := 0; plane == 1 && k < n; k++ {
			vec.Affine(factors[k*gridWidth:][:gridWidth], s.targets[k], 0)
		}
		for sheet := range sheets {
			part := across
			part.Data = part.Data[sheet*gridWidth:]
			vec.MulAdd(s.tile.at(plane, gridPlace{first[0], first[1], first[2] + sheet}), part, along, lines, gridWidth, n)
		}
	}
}
