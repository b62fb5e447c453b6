package numerics

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"sync"

	"github.com/kernflow/kernflow/internal/vec"
)

// In units of the bandwidth, a Gaussian weight exp(−(q − x)²/2) is proportional to
// Σ exp(−(q − g)²)·exp(−(g − x)²) over the points g of a fine grid. So samples are
// spread onto the grid once, and a query reads only the points around it.
const (
	maxGridAxes = 3
	// gridStep and gridWidth, the points used on each axis, balance two errors: aliasing and truncation.
	gridStep  = 0.385
	gridWidth = 32
	// gridBehind of those points lie before the one at or below a position.
	gridBehind = gridWidth/2 - 1
	// gridMargin is how many steps outside the samples a query may lie.
	gridMargin = 8
	// A grid's tiles take at most gridBudget bytes, or as many as its samples if that is more.
	gridBudget = 64 << 20
)

// By the number of axes: the steps that a tile answers for along each, and the
// nanoseconds to spread a sample and to read a query.
var (
	gridCore       = [...]int{1: 4096, 2: 256, 3: 64}
	gridSpreadCost = [...]float64{1: 50, 2: 120, 3: 4000}
	gridReadCost   = [...]float64{1: 200, 2: 500, 3: 8000}
)

// gridOffsets are 0, 1, 2, ...
var gridOffsets = func() (offsets [gridWidth]float64) {
	for i := range offsets {
		offsets[i] = float64(i)
	}
	return offsets
}()

type gridPlace [maxGridAxes]int

// grid covers a segment's densest parts with overlapping tiles, each filled on first use.
type grid struct {
	segment *segment
	// perUnit is the steps in a scaled unit.
	perUnit float64
	low     []float64
	steps   gridPlace
	tiles   map[gridPlace]func() *gridTile
}

// gridTile holds, for each line along the first axis, a row of weights and a row of weighted targets.
type gridTile struct {
	origin [maxGridAxes]float64
	size   gridPlace
	row    int
	data   []float64
	// count is the samples spread onto it.
	count int
}

func newGrid(s *segment, bandwidth float64) *grid {
	g := &grid{segment: s, perUnit: 1 / (bandwidth * gridStep), tiles: map[gridPlace]func() *gridTile{}}
	axes, single := s.samples.features, true
	for j, low := range s.whole.low {
		g.low = append(g.low, low-gridMargin/g.perUnit)
		g.steps[j] = int(min((s.whole.high[j]-low)*g.perUnit+2*gridMargin+1, math.MaxInt32))
		single = single && g.steps[j] <= gridCore[axes]
	}
	counts := map[gridPlace]int{{}: s.samples.count}
	if !single {
		clear(counts)
		point := make([]float64, axes)
		for i := range s.samples.count {
			s.samples.point(point, i)
			if place, ok := g.placeOf(point); ok {
				counts[place]++
			}
		}
	}
	budget := max(gridBudget, 8*s.samples.count*s.samples.columns())
	for _, place := range slices.SortedFunc(maps.Keys(counts), func(a, b gridPlace) int {
		return cmp.Or(counts[b]-counts[a], slices.Compare(a[:], b[:]))
	}) {
		// The tree is quicker where samples are this few.
		tile := g.layOut(place)
		if budget -= 8 * tile.length(); budget < 0 || float64(counts[place]) < gridReadCost[axes]/4 {
			break
		}
		g.tiles[place] = sync.OnceValue(func() *gridTile { return g.fill(tile) })
	}
	return g
}

func (g *grid) placeOf(point []float64) (place gridPlace, ok bool) {
	for j, v := range point {
		steps := (v - g.low[j]) * g.perUnit
		if !(steps >= 0 && steps < float64(g.steps[j])) {
			return place, false
		}
		place[j] = int(steps) / gridCore[len(point)]
	}
	return place, true
}

// tileAt returns nil where the grid has no tile.
func (g *grid) tileAt(point []float64) *gridTile {
	if place, ok := g.placeOf(point); ok {
		if tile := g.tiles[place]; tile != nil {
			return tile()
		}
	}
	return nil
}

func (g *grid) layOut(place gridPlace) *gridTile {
	t, core := &gridTile{size: gridPlace{1, 1, 1}}, gridCore[len(g.low)]
	for j, low := range g.low {
		t.origin[j] = low + float64(place[j]*core-gridBehind)/g.perUnit
		t.size[j] = min(core, g.steps[j]-place[j]*core) + gridWidth - 1
	}
	t.row = vec.Pad(t.size[0]) | vec.Lanes
	return t
}

func (t *gridTile) length() int { return 2 * t.row * t.size[1] * t.size[2] }

// at returns the part of a plane, 0 for weights and 1 for targets, that starts at a point.
func (t *gridTile) at(plane int, point gridPlace) vec.Rows {
	return vec.Rows{Data: t.data[((point[2]*t.size[1]+point[1])*2+plane)*t.row+point[0]:], Step: 2 * t.row}
}
