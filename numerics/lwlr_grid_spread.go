package numerics

import (
	"math"
	"slices"
	"sync"

	"github.com/kernflow/kernflow/internal/vec"
)

const (
	// spreadGroup samples at most have their factors worked out together.
	spreadGroup = 32
	// A wide block is 1<<blockShift cells long, which is a cache line.
	blockShift = 3
	// crowdedCell samples to a cell are enough for blocks of one cell.
	crowdedCell = 4

	spreadWidth = gridWidth + 1<<blockShift
	acrossStep  = spreadWidth*spreadWidth + vec.Lanes
)

// spreader puts samples onto a tile, or takes them off. Those in one block of cells go in one
// product, which saves passes over the tile but touches more points the larger the block is.
type spreader struct {
	*lattice
	tile    *gridTile
	samples sampleColumns
	// added is how many of the samples are put on.
	added int
	// On each axis a block is 1<<shift cells long, and the tile has so many blocks.
	shift, blocks gridPlace

	// For each sample of a group: the first point that it touches, its steps past that, and a row of factors for each axis.
	firsts  [spreadGroup]gridPlace
	past    [spreadGroup * maxGridAxes]float64
	factors [spreadGroup * maxGridAxes * spreadWidth]float64
	// along has the factors on the first axis, scaled for each plane, and across the products of those on the other two.
	along  [spreadGroup * 2 * spreadWidth]float64
	across []float64
}

var spreaders = sync.Pool{New: func() any { return new(spreader) }}

// spread puts the first so many samples onto a tile, and takes the others off.
func (l *lattice) spread(t *gridTile, samples sampleColumns, added int) {
	s, _ := spreaders.Get().(*spreader)
	s.lattice, s.tile, s.samples, s.added = l, t, samples, added
	// On one or two axes, a block pays for its further points from about two samples on.
	perCell := float64(samples.count) / l.cells
	if samples.features < maxGridAxes && (perCell*[...]float64{1: 8, 2: 32}[samples.features] < 2 || samples.count == 1) {
		s.stampInTurn()
	} else {
		s.spreadByBlock(perCell >= crowdedCell)
	}
	s.lattice, s.tile, s.samples = nil, nil, sampleColumns{}
	spreaders.Put(s)
}

// stepsOf returns sample i's position in the tile along axis j.
func (s *spreader) stepsOf(i, j int) float64 {
	return (s.samples.data[j*s.samples.step+i] - s.tile.origin[j]) * s.perUnit
}

// blockAt returns the block of the first point that is touched from a position on axis j. Near an edge the points are moved inside.
func (s *spreader) blockAt(steps float64, j int) int {
	return min(max(int(steps)-gridBehind, 0), s.tile.size[j]-gridWidth) >> s.shift[j]
}

// blockOf numbers sample i's block, or returns -1 if it touches none of the tile's points.
func (s *spreader) blockOf(i int) (block int) {
	for j := s.samples.features - 1; j >= 0; j-- {
		steps := s.stepsOf(i, j)
		if !(steps > -gridWidth/2 && steps < float64(s.tile.size[j]+gridBehind)) {
			return -1
		}
		block = block*s.blocks[j] + s.blockAt(steps, j)
	}
	return block
}

func (s *spreader) spreadByBlock(crowded bool) {
	if s.shift = (gridPlace{}); !crowded {
		s.shift = gridPlace{blockShift, blockShift - 1, blockShift - 1}
	}
	for group := range slices.Chunk(s.sortByBlock(), spreadGroup) {
		s.spreadGroup(group)
	}
}

// sortByBlock lists the samples that touch the tile.
func (s *spreader) sortByBlock() []uint32 {
	blocks := 1
	for j := range s.samples.features {
		s.blocks[j] = (s.tile.size[j]-gridWidth)>>s.shift[j] + 1
		blocks *= s.blocks[j]
	}
	next := make([]uint32, blocks)
	for i := range s.samples.count {
		if block := s.blockOf(i); block >= 0 {
			next[block]++
		}
	}
	total := uint32(0)
	for block, count := range next {
		next[block], total = total, total+count
	}
	order := make([]uint32, total)
	for i := range s.samples.count {
		if block := s.blockOf(i); block >= 0 {
			order[next[block]] = uint32(i)
			next[block]++
		}
	}
	return order
}

// findFactors returns the length of a row of them.
func (s *spreader) findFactors(group []uint32) (width int) {
	axes, width := s.samples.features, vec.Pad(gridWidth+1<<s.shift[0]-1)
	for k, i := range group {
		s.firsts[k] = gridPlace{}
		for j := range axes {
			steps := s.stepsOf(int(i), j)
			s.firsts[k][j] = s.blockAt(steps, j) << s.shift[j]
			s.past[k*axes+j] = steps - float64(s.firsts[k][j])
		}
	}
	factors := s.factors[:len(group)*axes*width]
	vec.Distances(vec.Rows{Data: factors, Step: width}, vec.Scalars{Data: s.past[:], RowStep: 1}, vec.Rows{Data: gridOffsets[:]}, len(group)*axes, width, 1)
	vec.Decay(factors, factors, gridStep*gridStep)
	return width
}

// enter counts sample i in the tile's use, and returns what it adds to each plane.
func (s *spreader) enter(i int) (weights, targets float64) {
	c := &s.samples
	weight, target := 1.0, c.data[c.features*c.step+i]-s.centre
	if c.weighted {
		weight = c.roots()[i] * c.roots()[i]
	}
	if s.tile.count++; i >= s.added {
		return -weight, -weight * target
	}
	s.tile.add(weight, target)
	return weight, weight * target
}

func (s *spreader) spreadGroup(group []uint32) {
	axes, width := s.samples.features, s.findFactors(group)
	for k, i := range group {
		var by [2]float64
		by[0], by[1] = s.enter(int(i))
		vec.Mul(vec.Rows{Data: s.along[k*2*width:], Step: width}, vec.Scalars{Data: by[:], RowStep: 1}, vec.Rows{Data: s.factors[k*axes*width:]}, 2, width, 1)
	}
	for from, to := 0, 1; to <= len(group); to++ {
		if to == len(group) || s.firsts[to] != s.firsts[from] {
			s.addBlock(from, to-from, width)
			from = to
		}
	}
}

// addBlock adds n samples of the group, which share their first point. It leaves out the lines that are far from them all.
func (s *spreader) addBlock(from, n, width int) {
	t, axes, first := s.tile, s.samples.features, s.firsts[from]
	var low, high [maxGridAxes]float64
	var reach gridPlace
	for j := range reach {
		reach[j] = min(gridWidth+1<<s.shift[j]-1, t.size[j]-first[j])
	}
	for j := 1; j < axes; j++ {
		low[j], high[j] = math.Inf(1), math.Inf(-1)
		for k := from; k < from+n; k++ {
			low[j], high[j] = min(low[j], s.past[k*axes+j]), max(high[j], s.past[k*axes+j])
		}
	}
	across := s.acrossOf(s.factors[from*axes*width:], n, width)
	for sheet := range reach[2] {
		gap := max(low[2]-float64(sheet), float64(sheet)-high[2], 0)
		radius := math.Sqrt(max(gridWidth*gridWidth/4-gap*gap, 0))
		line, end := max(int(low[1]-radius+1), 0), min(int(math.Ceil(high[1]+radius)), reach[1])
		for plane := 0; plane < 2 && line < end && radius > 0; plane++ {
			vec.MulAdd(t.at(plane, gridPlace{first[0], first[1] + line, first[2] + sheet}),
				vec.Scalars{Data: across.Data[sheet*width+line:], RowStep: across.RowStep, ColStep: across.ColStep},
				vec.Rows{Data: s.along[(2*from+plane)*width:], Step: 2 * width}, end-line, vec.Pad(reach[0]), n)
		}
	}
}

// acrossOf has a row for each line of the tile that n samples touch, and a column for each sample.
func (s *spreader) acrossOf(factors []float64, n, width int) vec.Scalars {
	switch s.samples.features {
	case 1:
		return vec.Scalars{Data: gridOffsets[1:2]} // the number 1
	case 2:
		return vec.Scalars{Data: factors[width:], RowStep: 1, ColStep: 2 * width}
	}
	if s.across == nil {
		s.across = make([]float64, spreadGroup*acrossStep)
	}
	for k := range n {
		vec.Mul(vec.Rows{Data: s.across[k*acrossStep:], Step: width}, vec.Scalars{Data: factors[(3*k+2)*width:], RowStep: 1},
			vec.Rows{Data: factors[(3*k+1)*width:]}, width, width, 1)
	}
	return vec.Scalars{Data: s.across, RowStep: 1, ColStep: acrossStep}
}
