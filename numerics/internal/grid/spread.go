package grid

import (
	"math"
	"math/bits"
	"slices"
	"sync"

	"github.com/kernflow/kernflow/internal/compute/vec"
	"github.com/kernflow/kernflow/numerics/internal/store"
)

const (
	// groupSize is the most samples whose factors are computed together.
	groupSize = 32
	// A wide block is 1<<blockShift cells long, which is a cache line.
	blockShift = 3
	// From denseCell samples to a cell on, a block is a single cell.
	denseCell = 4

	spreadWidth  = stencil + 1<<blockShift
	acrossStride = spreadWidth*spreadWidth + vec.Lanes
)

// spreader adds samples to a tile, or removes them. The samples in one block of cells share one matrix
// product: larger blocks need fewer passes over the tile, but touch more points for each sample.
type spreader struct {
	*layout
	tile    *tile
	samples store.Columns
	// The first added samples are added, and the rest removed.
	added int
	// On each axis a block is 1<<shift cells long, and the tile is blocks of them long.
	shift, blocks index

	// For each sample of a group: the first point that it touches, its position from there, and a row of factors for each axis.
	firsts    [groupSize]index
	fromFirst [groupSize * MaxAxes]float64
	factors   [groupSize * MaxAxes * spreadWidth]float64
	// along has the factors on the first axis, scaled for each channel, and across the products of those on the other two.
	along  [groupSize * 2 * spreadWidth]float64
	across []float64

	stamper *vec.Stamper
	stamps  [groupSize]vec.Stamp
}

var spreaders = sync.Pool{New: func() any { return &spreader{stamper: vec.NewStamper(spacing * spacing)} }}

// spread adds the first added samples to a tile, and removes the others.
func (l *layout) spread(t *tile, samples store.Columns, added int) {
	s, _ := spreaders.Get().(*spreader)
	s.layout, s.tile, s.samples, s.added = l, t, samples, added
	// On one or two axes, sorting into blocks pays only when the blocks are well filled.
	perCell := float64(samples.Count) / l.cells
	if samples.Features < MaxAxes && (perCell < 0.25 || samples.Count <= groupSize) {
		s.stampEach()
	} else {
		s.spreadByBlock(perCell >= denseCell)
	}
	s.layout, s.tile, s.samples = nil, nil, store.Columns{}
	spreaders.Put(s)
}

// stepsOf returns sample i's position in the tile along axis j.
func (s *spreader) stepsOf(i, j int) float64 {
	return (s.samples.Data[j*s.samples.Stride+i] - s.tile.origin[j]) * s.stepsPerUnit
}

// blockAt returns the block in which a position's stencil starts on axis j. Near an edge the stencil is moved inside.
func (s *spreader) blockAt(steps float64, j int) int {
	return min(max(int(steps)-stencilBefore, 0), s.tile.size[j]-stencil) >> s.shift[j]
}

// blockOf numbers sample i's block, or returns -1 if it touches none of the tile's points.
func (s *spreader) blockOf(i int) (block int) {
	for j := s.samples.Features - 1; j >= 0; j-- {
		steps := s.stepsOf(i, j)
		if !(steps > -stencil/2 && steps < float64(s.tile.size[j]+stencilBefore)) {
			return -1
		}
		block = block*s.blocks[j] + s.blockAt(steps, j)
	}
	return block
}

func (s *spreader) spreadByBlock(dense bool) {
	s.shift = index{}
	if !dense {
		s.shift = index{blockShift, blockShift - 1, blockShift - 1}
	}
	for group := range slices.Chunk(s.sortByBlock(), groupSize) {
		s.spreadGroup(group)
	}
}

// sortByBlock lists the samples that touch the tile, by a counting sort.
func (s *spreader) sortByBlock() []uint32 {
	blocks := 1
	for j := range s.samples.Features {
		s.blocks[j] = (s.tile.size[j]-stencil)>>s.shift[j] + 1
		blocks *= s.blocks[j]
	}
	next := make([]uint32, blocks)
	for i := range s.samples.Count {
		if block := s.blockOf(i); block >= 0 {
			next[block]++
		}
	}
	total := uint32(0)
	for block, count := range next {
		next[block], total = total, total+count
	}
	order := make([]uint32, total)
	for i := range s.samples.Count {
		if block := s.blockOf(i); block >= 0 {
			order[next[block]] = uint32(i)
			next[block]++
		}
	}
	return order
}

// findFactors computes the group's Gaussian factors on each axis, and returns the length of a row of them.
func (s *spreader) findFactors(group []uint32) (width int) {
	axes, width := s.samples.Features, vec.Pad(stencil+1<<s.shift[0]-1)
	for k, i := range group {
		s.firsts[k] = index{}
		for j := range axes {
			steps := s.stepsOf(int(i), j)
			s.firsts[k][j] = s.blockAt(steps, j) << s.shift[j]
			s.fromFirst[k*axes+j] = steps - float64(s.firsts[k][j])
		}
	}
	factors := s.factors[:len(group)*axes*width]
	vec.Distances(vec.Rows{Data: factors, Stride: width}, vec.Scalars{Data: s.fromFirst[:], RowStride: 1}, vec.Rows{Data: offsets[:]}, len(group)*axes, width, 1)
	vec.Decay(factors, factors, spacing*spacing)
	return width
}

// contribution records sample i in the tile's statistics, and returns what it adds to each channel.
func (s *spreader) contribution(i int) (weights, targets float64) {
	c := &s.samples
	weight, target := 1.0, c.Data[c.Features*c.Stride+i]-s.TargetCentre
	if c.Weighted {
		weight = c.SqrtWeights()[i] * c.SqrtWeights()[i]
	}
	switch s.content {
	case SquaredTargets:
		target *= target
	case SquaredWeights:
		weight *= weight
	case Targets:
	}
	s.tile.count++
	if i >= s.added {
		return -weight, -weight * target
	}
	s.tile.add(weight, target)
	return weight, weight * target
}

func (s *spreader) spreadGroup(group []uint32) {
	axes, width := s.samples.Features, s.findFactors(group)
	for k, i := range group {
		var by [2]float64
		by[0], by[1] = s.contribution(int(i))
		vec.Mul(vec.Rows{Data: s.along[k*2*width:], Stride: width}, vec.Scalars{Data: by[:], RowStride: 1}, vec.Rows{Data: s.factors[k*axes*width:]}, 2, width, 1)
	}
	blocks := make([]spreadBlock, 0, groupSize)
	for from, to := 0, 1; to <= len(group); to++ {
		if to == len(group) || s.firsts[to] != s.firsts[from] {
			blocks, from = append(blocks, s.blockFrom(from, to-from)), to
		}
	}
	// Neighbouring blocks overlap, so they take turns on each slab of the tile while it is in cache.
	across := s.acrossOf(len(group), width)
	for slab := range min(stencil+1<<s.shift[2]-1, s.tile.size[2]) {
		for i := range blocks {
			s.addSlab(&blocks[i], slab, across, width)
		}
	}
}

// spreadBlock is n samples of a group that share their first point.
type spreadBlock struct {
	from, n int
	// low and high bound their positions from that point, and points is how many they touch on each axis.
	low, high [MaxAxes]float64
	points    index
}

func (s *spreader) blockFrom(from, n int) spreadBlock {
	b, axes := spreadBlock{from: from, n: n}, s.samples.Features
	for j := range b.points {
		b.points[j] = min(stencil+1<<s.shift[j]-1, s.tile.size[j]-s.firsts[from][j])
	}
	for j := 1; j < axes; j++ {
		b.low[j], b.high[j] = math.Inf(1), math.Inf(-1)
		for k := from; k < from+n; k++ {
			b.low[j], b.high[j] = min(b.low[j], s.fromFirst[k*axes+j]), max(b.high[j], s.fromFirst[k*axes+j])
		}
	}
	return b
}

// addSlab adds a block to one position on the third axis. It skips the lines beyond the stencil's radius.
func (s *spreader) addSlab(b *spreadBlock, slab int, across vec.Scalars, width int) {
	diff := max(b.low[2]-float64(slab), float64(slab)-b.high[2], 0)
	radius, first := math.Sqrt(max(stencil*stencil/4-diff*diff, 0)), s.firsts[b.from]
	line, end := max(int(b.low[1]-radius+1), 0), min(int(math.Ceil(b.high[1]+radius)), b.points[1])
	if slab >= b.points[2] || line >= end || radius == 0 {
		return
	}
	across.Data = across.Data[b.from*across.ColStride+slab*width+line:]
	for channel := range 2 {
		vec.MulAdd(s.tile.at(channel, index{first[0], first[1] + line, first[2] + slab}), across,
			vec.Rows{Data: s.along[(2*b.from+channel)*width:], Stride: 2 * width}, end-line, vec.Pad(b.points[0]), b.n)
	}
}

// acrossOf has a row for each line of the tile that the group's n samples touch, and a column for each sample.
func (s *spreader) acrossOf(n, width int) vec.Scalars {
	factors := s.factors[:]
	switch s.samples.Features {
	case 1:
		return vec.Scalars{Data: offsets[1:2]} // the number 1
	case 2:
		return vec.Scalars{Data: factors[width:], RowStride: 1, ColStride: 2 * width}
	}
	if s.across == nil {
		s.across = make([]float64, groupSize*acrossStride)
	}
	for k := range n {
		vec.Mul(vec.Rows{Data: s.across[k*acrossStride:], Stride: width}, vec.Scalars{Data: factors[(3*k+2)*width:], RowStride: 1},
			vec.Rows{Data: factors[(3*k+1)*width:]}, width, width, 1)
	}
	return vec.Scalars{Data: s.across, RowStride: 1, ColStride: acrossStride}
}

// stampEach spreads samples of one or two features that are too few to share blocks.
func (s *spreader) stampEach() {
	s.shift = index{bits.TrailingZeros(vec.StampAlign)}
	group := make([]uint32, 0, groupSize)
	for i := range s.samples.Count {
		if s.blockOf(i) >= 0 {
			group = append(group, uint32(i))
		}
		if len(group) < groupSize && i < s.samples.Count-1 {
			continue
		}
		if s.samples.Features == 1 {
			s.stampOnLine(group)
		} else {
			s.stampOnPlane(group)
		}
		group = group[:0]
	}
}

func (s *spreader) stampOnLine(group []uint32) {
	t, width := s.tile, s.findFactors(group)
	for k, i := range group {
		weight, target := s.contribution(int(i))
		dst, factors := t.data[s.firsts[k][0]:], s.factors[k*width:]
		vec.AddScaled(dst[:width], weight, factors)
		vec.AddScaled(dst[t.stride:][:width], target, factors)
	}
}

func (s *spreader) stampOnPlane(group []uint32) {
	t, stamps := s.tile, s.stamps[:len(group)]
	for k, i := range group {
		x, y, p := s.stepsOf(int(i), 0), s.stepsOf(int(i), 1), &stamps[k]
		column, line := s.blockAt(x, 0)*vec.StampAlign, s.blockAt(y, 1)
		p.At, p.X, p.Y = line*2*t.stride+column, x-float64(column), y-float64(line)
		p.Heights[0], p.Heights[1] = s.contribution(int(i))
	}
	s.stamper.Add(vec.Rows{Data: t.data, Stride: t.stride}, stamps)
}
