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

	stamper *vec.Stamper
	stamps  [spreadGroup]vec.Stamp
}

var spreaders = sync.Pool{New: func() any { return &spreader{stamper: vec.NewStamper(gridStep * gridStep)} }}

// spread puts the first so many samples onto a tile, and takes the others off.
func (l *lattice) spread(t *gridTile, samples sampleColumns, added int) {
	s, _ := spreaders.Get().(*spreader)
	s.lattice, s.tile, s.samples, s.added = l, t, samples, added
	// On one or two axes, blocks pay for their sorting and their further points only when they are well filled.
	perCell := float64(samples.count) / l.cells
	if samples.features < maxGridAxes && (perCell < 0.25 || samples.count <= spreadGroup) {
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
	blocks := make([]spreadBlock, 0, spreadGroup)
	for from, to := 0, 1; to <= len(group); to++ {
		if to == len(group) || s.firsts[to] != s.firsts[from] {
			blocks, from = append(blocks, s.blockFrom(from, to-from)), to
		}
	}
	// Neighbouring blocks overlap, so they take turns on each sheet while it is in the cache.
	across := s.acrossOf(len(group), width)
	for sheet := range min(gridWidth+1<<s.shift[2]-1, s.tile.size[2]) {
		for i := range blocks {
			s.addSheet(&blocks[i], sheet, across, width)
		}
	}
}

// spreadBlock is n samples of a group that share their first point.
type spreadBlock struct {
	from, n int
	// Their steps past that point lie between low and high, and they touch up to reach points.
	low, high [maxGridAxes]float64
	reach     gridPlace
}

func (s *spreader) blockFrom(from, n int) spreadBlock {
	b, axes := spreadBlock{from: from, n: n}, s.samples.features
	for j := range b.reach {
		b.reach[j] = min(gridWidth+1<<s.shift[j]-1, s.tile.size[j]-s.firsts[from][j])
	}
	for j := 1; j < axes; j++ {
		b.low[j], b.high[j] = math.Inf(1), math.Inf(-1)
		for k := from; k < from+n; k++ {
			b.low[j], b.high[j] = min(b.low[j], s.past[k*axes+j]), max(b.high[j], s.past[k*axes+j])
		}
	}
	return b
}

// addSheet leaves out the lines that are far from all of the block's samples.
func (s *spreader) addSheet(b *spreadBlock, sheet int, across vec.Scalars, width int) {
	gap := max(b.low[2]-float64(sheet), float64(sheet)-b.high[2], 0)
	radius, first := math.Sqrt(max(gridWidth*gridWidth/4-gap*gap, 0)), s.firsts[b.from]
	line, end := max(int(b.low[1]-radius+1), 0), min(int(math.Ceil(b.high[1]+radius)), b.reach[1])
	if sheet >= b.reach[2] || line >= end || radius == 0 {
		return
	}
	across.Data = across.Data[b.from*across.ColStep+sheet*width+line:]
	for plane := range 2 {
		vec.MulAdd(s.tile.at(plane, gridPlace{first[0], first[1] + line, first[2] + sheet}), across,
			vec.Rows{Data: s.along[(2*b.from+plane)*width:], Step: 2 * width}, end-line, vec.Pad(b.reach[0]), b.n)
	}
}

// acrossOf has a row for each line of the tile that the group's n samples touch, and a column for each sample.
func (s *spreader) acrossOf(n, width int) vec.Scalars {
	factors := s.factors[:]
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
