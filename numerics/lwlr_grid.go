package numerics

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"sync/atomic"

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
	// On three axes a pass over a tile takes long, and is shared by many samples. Queries meanwhile sum those
	// one by one. The two costs balance at a lag whose square is lagPerCell times the cells.
	lagPerCell = 25
)

// By the number of axes: the steps that a tile answers for along each, and the nanoseconds
// to spread a sample among many, to put one on or take it off in a slide, and to read a query.
var (
	gridCore       = [...]int{1: 4096, 2: 256, 3: 64}
	gridSpreadCost = [...]float64{1: 50, 2: 120, 3: 4000}
	gridChangeCost = [...]float64{1: 100, 2: 350, 3: 7000}
	gridReadCost   = [...]float64{1: 200, 2: 500, 3: 8000}
)

// gridOffsets are 0, 1, 2, ...
var gridOffsets = func() (offsets [spreadWidth]float64) {
	for i := range offsets {
		offsets[i] = float64(i)
	}
	return offsets
}()

type gridPlace [maxGridAxes]int

// lattice covers the densest parts of some samples with overlapping tiles. A grid's copies share it.
type lattice struct {
	// perUnit is the steps in a scaled unit.
	perUnit float64
	corner  []float64
	steps   gridPlace
	// core is the steps that a tile answers for along each axis.
	core int
	// places numbers the tiles. In all they have about so many cells among the samples.
	places map[gridPlace]int
	cells  float64
	// centre is what the targets are measured from.
	centre float64
	// lag is how many of a window's samples a grid may lack, so that they come and go in batches.
	lag int
	// madeAt is how many samples had arrived when it was made.
	madeAt int
	// missed counts the samples summed one by one for queries that its grids could not answer.
	missed atomic.Int64
}

// grid is a model's samples, spread onto a lattice. Its tiles are filled on first use, and change only while no one reads them.
type grid struct {
	*lattice
	// held is the part of the history's window that is on the tiles.
	history
	held  span
	tiles []lazy[gridTile]
	// room is where small slides gather their samples.
	room sampleColumns
	// readers is the keeper's count of the calls that use it.
	readers int
}

// gridTile holds, for each line along the first axis, a row of weights and a row of weighted targets.
type gridTile struct {
	origin [maxGridAxes]float64
	size   gridPlace
	row    int
	data   []float64
	tileUse
}

// newGrid makes a grid to replace an earlier one, which may be nil.
func newGrid(h *history, bandwidth float64, earlier *grid) *grid {
	l := &lattice{perUnit: 1 / (bandwidth * gridStep), places: map[gridPlace]int{}, centre: h.targetMean, madeAt: h.arrived}
	for j, low := range h.low {
		high := h.high[j]
		// Samples that have outgrown one lattice, as times do, will go on that way.
		if room := (high - low) / 2; earlier != nil && low < earlier.corner[j] {
			low -= room
		} else if earlier != nil && high > earlier.corner[j]+float64(earlier.steps[j])/l.perUnit {
			high += room
		}
		l.corner = append(l.corner, low-gridMargin/l.perUnit)
		l.steps[j] = int(min((high-low)*l.perUnit+2*gridMargin+1, math.MaxInt32))
	}
	// Tiles overlap, so a large one is cheaper than one with thin neighbours.
	if l.core = gridCore[len(l.corner)]; slices.Max(l.steps[:]) <= l.core*3/2 {
		l.core = l.core * 3 / 2
	}
	g := &grid{lattice: l, history: *h, held: h.window()}
	counts, axes := l.census(h), len(l.corner)
	budget := max(gridBudget, 8*h.count*h.segments[0].samples.columns())
	for _, place := range slices.SortedFunc(maps.Keys(counts), func(a, b gridPlace) int {
		return cmp.Or(counts[b]-counts[a], slices.Compare(a[:], b[:]))
	}) {
		// The tree is quicker where samples are this few.
		tile := l.layOut(place)
		if budget -= 8 * tile.length(); budget < 0 || float64(counts[place]) < gridReadCost[axes]/4 {
			break
		}
		cells := 1.0
		for _, size := range tile.size[:axes] {
			cells *= float64(max(size-gridWidth-2*gridMargin, 1))
		}
		l.places[place], l.cells = len(l.places), l.cells+cells
	}
	if g.tiles = make([]lazy[gridTile], len(l.places)); axes == maxGridAxes {
		l.lag = min(int(math.Sqrt(lagPerCell*max(l.cells, 4096))), h.count/8)
	}
	return g
}

// census counts the samples in each place.
func (l *lattice) census(h *history) map[gridPlace]int {
	counts, point := map[gridPlace]int{}, make([]float64, len(l.corner))
	for run := range h.live() {
		if slices.Max(l.steps[:]) <= l.core {
			counts[gridPlace{}] += run.count
			continue
		}
		for i := range run.count {
			run.point(point, i)
			if place, ok := l.placeOf(point); ok {
				counts[place]++
			}
		}
	}
	return counts
}

func (l *lattice) placeOf(point []float64) (place gridPlace, ok bool) {
	for j, v := range point {
		steps := (v - l.corner[j]) * l.perUnit
		if !(steps >= 0 && steps < float64(l.steps[j])) {
			return place, false
		}
		place[j] = int(steps) / l.core
	}
	return place, true
}

// tileAt returns nil where the grid has no tile.
func (g *grid) tileAt(point []float64) *gridTile {
	place, inside := g.placeOf(point)
	i, tiled := g.places[place]
	if !inside || !tiled {
		return nil
	}
	return g.tiles[i].get(func() *gridTile {
		t := g.layOut(place)
		t.data = vec.Large(t.length())
		for run := range g.between(g.held) {
			g.spread(t, run, run.count)
		}
		return t
	})
}

func (l *lattice) layOut(place gridPlace) *gridTile {
	t, core := &gridTile{size: gridPlace{1, 1, 1}}, l.core
	for j, low := range l.corner {
		t.origin[j] = low + float64(place[j]*core-gridBehind)/l.perUnit
		t.size[j] = min(core, l.steps[j]-place[j]*core) + gridWidth - 1
	}
	t.row = vec.Pad(t.size[0]+vec.Lanes) | vec.Lanes // spreading may write past the last point
	return t
}

func (t *gridTile) length() int { return 2 * t.row * t.size[1] * t.size[2] }

// at returns the part of a plane, 0 for weights and 1 for targets, that starts at a point.
func (t *gridTile) at(plane int, point gridPlace) vec.Rows {
	return vec.Rows{Data: t.data[((point[2]*t.size[1]+point[1])*2+plane)*t.row+point[0]:], Step: 2 * t.row}
}
