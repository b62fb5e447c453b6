package numerics

import (
	"math/bits"
	"sync"

	"github.com/kernflow/kernflow/internal/vec"
)

const (
	// spreadGroup samples at most are spread in one product.
	spreadGroup = 32
	// Samples in one cell touch the same points, so they go together. With fewer than crowdedCell
	// to a cell, those of spreadBlock cells on each axis do, at the price of touching more points.
	spreadBlock = vec.Lanes
	crowdedCell = 4

	spreadWidth = gridWidth + spreadBlock
	acrossStep  = spreadWidth*spreadWidth + vec.Lanes
)

// spreader puts samples onto one tile, or takes them off.
type spreader struct {
	*lattice
	tile    *gridTile
	samples sampleColumns
	// The samples from added on are taken off.
	added int
	// A block is 1<<shift cells on each axis, and the tile has so many of them.
	shift  int
	blocks gridPlace
	*spreadScratch
}

type spreadScratch struct {
	// past has each sample's steps past the first point, and factors a row for it, both axis by axis.
	past    [maxGridAxes * spreadGroup]float64
	factors [maxGridAxes * spreadGroup * spreadWidth]float64
	// across has each sample's products of factors on the second and third axes.
	across []float64
}

var spreadScratches = sync.Pool{New: func() any { return new(spreadScratch) }}

// spread puts the first samples onto a tile, and takes off those from added on.
func (l *lattice) spread(t *gridTile, samples sampleColumns, added int) {
	s := spreader{lattice: l, tile: t, samples: samples, added: added, blocks: gridPlace{1, 1, 1}}
	s.spreadScratch, _ = spreadScratches.Get().(*spreadScratch)
	defer spreadScratches.Put(s.spreadScratch)
	if samples.count < crowdedCell*l.points {
		s.shift = bits.TrailingZeros(spreadBlock)
	}
	for j := range samples.features {
		s.blocks[j] = (t.size[j]-gridWidth)>>s.shift + 1
	}
	order, ends := s.sortByBlock()
	t.count += len(order)
	from := uint32(0)
	for block, end := range ends {
		for ; from < end; from = min(from+spreadGroup, end) {
			s.spreadGroup(order[from:min(from+spreadGroup, end)], block)
		}
	}
}

// blockOf numbers the block of the first point that sample i touches, or returns -1 if it touches none of the tile's.
// Near an edge its points are moved inside.
func (s *spreader) blockOf(i int) (block int) {
	t := s.tile
	for j := s.samples.features - 1; j >= 0; j-- {
		steps := (s.samples.data[j*s.samples.step+i] - t.origin[j]) * s.perUnit
		if !(steps > -gridWidth/2 && steps < float64(t.size[j]+gridBehind)) {
			return -1
		}
		block = block*s.blocks[j] + min(max(int(steps)-gridBehind, 0), t.size[j]-gridWidth)>>s.shift
	}
	return block
}

// sortByBlock lists the samples that touch the tile, and where in that list each block ends.
func (s *spreader) sortByBlock() (order, ends []uint32) {
	ends = make([]uint32, s.blocks[0]*s.blocks[1]*s.blocks[2])
	for i := range s.samples.count {
		if block := s.blockOf(i); block >= 0 {
			ends[block]++
		}
	}
	total := uint32(0)
	for block, count := range ends {
		ends[block], total = total, total+count
	}
	order = make([]uint32, total)
	for i := range s.samples.count {
		if block := s.blockOf(i); block >= 0 {
			order[ends[block]] = uint32(i)
			ends[block]++
		}
	}
	return order, ends
}

func (s *spreader) spreadGroup(group []uint32, block int) {
	samples, t, n := &s.samples, s.tile, len(group)
	first, reach := gridPlace{}, gridPlace{1, 1, 1}
	for j := range samples.features {
		first[j], block = block%s.blocks[j]<<s.shift, block/s.blocks[j]
		reach[j] = min(gridWidth+1<<s.shift-1, t.size[j]-first[j])
		for k, i := range group {
			s.past[j*n+k] = (samples.data[j*samples.step+int(i)]-t.origin[j])*s.perUnit - float64(first[j])
		}
	}
	width := vec.Pad(gridWidth + 1<<s.shift - 1)
	factors := s.factors[:samples.features*n*width]
	vec.Distances(vec.Rows{Data: factors, Step: width}, vec.Scalars{Data: s.past[:], RowStep: 1},
		vec.Rows{Data: gridOffsets[:]}, samples.features*n, width, 1)
	vec.Decay(factors, factors, gridStep*gridStep)

	across := s.acrossOf(factors, n, width)
	for plane := range 2 {
		for k, i := range group {
			if by := s.scale(plane, int(i)); by != 1 {
				vec.Affine(factors[k*width:][:width], by, 0)
			}
		}
		for sheet := range reach[2] {
			part := across
			part.Data = part.Data[sheet*width:]
			vec.MulAdd(t.at(plane, gridPlace{first[0], first[1], first[2] + sheet}), part,
				vec.Rows{Data: factors, Step: width}, reach[1], vec.Pad(reach[0]), n)
		}
	}
}

// acrossOf has a row for each line of the tile that n samples touch, and a column for each sample.
func (s *spreader) acrossOf(factors []float64, n, width int) vec.Scalars {
	switch s.samples.features {
	case 1:
		return vec.Scalars{Data: gridOffsets[1:2]} // the number 1
	case 2:
		return vec.Scalars{Data: factors[n*width:], RowStep: 1, ColStep: width}
	}
	if s.across == nil {
		s.across = make([]float64, spreadGroup*acrossStep)
	}
	for k := range n {
		vec.Mul(vec.Rows{Data: s.across[k*acrossStep:], Step: width}, vec.Scalars{Data: factors[(2*n+k)*width:], RowStep: 1},
			vec.Rows{Data: factors[(n+k)*width:]}, width, width, 1)
	}
	return vec.Scalars{Data: s.across, RowStep: 1, ColStep: acrossStep}
}

// scale turns sample i's factors into those of the weights' plane, and then these into those of the targets' plane.
func (s *spreader) scale(plane, i int) float64 {
	if plane == 1 {
		return s.samples.targets()[i] - s.centre
	}
	weight := 1.0
	if s.samples.weighted {
		weight = s.samples.roots()[i] * s.samples.roots()[i]
	}
	if i >= s.added {
		return -weight
	}
	return weight
}
