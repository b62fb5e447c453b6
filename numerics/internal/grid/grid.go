// Package grid gives the Gaussian-weighted moments about a query in a time that does not grow with the samples.
//
// In units of the bandwidth, exp(−(q − x)²/2) is proportional to Σ exp(−(q − g)²)·exp(−(g − x)²) over the
// points g of a fine grid. So each sample x is spread onto the grid once, and a query q reads only the
// points around it. docs/design/lwlr-bounds.md derives this and its errors.
package grid

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"sync/atomic"

	"github.com/kernflow/kernflow/internal/compute/parallel"
	"github.com/kernflow/kernflow/internal/compute/vec"
	"github.com/kernflow/kernflow/numerics/internal/store"
)

const (
	// MaxAxes is the most features that a grid takes.
	MaxAxes = 3
	// The points are spacing bandwidths apart, and a sample or query touches stencil of them on each axis.
	spacing = 0.385
	stencil = 32
	// stencilBefore of those lie before the point at or below its position.
	stencilBefore = stencil/2 - 1
	// margin is how many steps outside the samples a query may lie.
	margin = 8
	// A grid's tiles take at most maxBytes bytes, or as many as its samples if that is more.
	maxBytes = 64 << 20
	// On three axes a pass over a tile is slow, so new samples wait for a batch, and queries sum them directly
	// meanwhile. The two costs balance at a batch of √(lagPerCell·cells) samples.
	lagPerCell = 25
)

// By the number of axes: a tile's side in steps, and the nanoseconds to spread a sample
// in a build, to add or remove one in a slide, and to read a query.
var (
	tileSteps  = [...]int{1: 4096, 2: 256, 3: 64}
	spreadCost = [...]float64{1: 50, 2: 120, 3: 4000}
	changeCost = [...]float64{1: 100, 2: 350, 3: 7000}
	ReadCost   = [...]float64{1: 200, 2: 500, 3: 8000}
)

// offsets are 0, 1, 2, ...
var offsets = func() (offsets [spreadWidth]float64) {
	for i := range offsets {
		offsets[i] = float64(i)
	}
	return offsets
}()

// Content is what a grid's two channels hold for each sample, of weight w and target y.
type Content int

// Intervals need the last two.
const (
	Targets        Content = iota // w and w·y
	SquaredTargets                // w and w·y²
	SquaredWeights                // w² and w²·y, under the squared kernel, which is a Gaussian that is √2 times narrower
	Contents       = iota
)

// Kernel says what a grid spreads, and how far.
type Kernel struct {
	Bandwidth float64
	Content   Content
}

type index [MaxAxes]int

// layout says where a grid's overlapping tiles lie: on the densest regions of the samples. Copies of a grid share it.
type layout struct {
	content      Content
	stepsPerUnit float64
	corner       []float64
	steps        index
	// tileSteps is the side of the region whose queries a tile answers.
	tileSteps int
	// tileNumbers gives each tile's place in Grid.tiles, and cells is roughly how many of their cells lie among the samples.
	tileNumbers map[index]int
	cells       float64
	// TargetCentre is what the targets are measured from.
	TargetCentre float64
	// maxLag is how many of the window's samples may be missing from the tiles.
	maxLag int
	// BuiltAt is how many samples had arrived when the layout was made.
	BuiltAt int
	// Missed counts the samples that callers summed directly, for queries that the grid could not answer.
	Missed atomic.Int64
}

// Grid is a model's samples, spread onto tiles. Tiles are filled on first use, and change only while there are no readers.
type Grid struct {
	*layout
	store.History
	// Held is the part of the window that is on the tiles.
	Held  store.Span
	tiles []parallel.Lazy[tile]
	// scratch is where small slides gather their samples.
	scratch store.Columns
	// Readers counts the callers between Acquire and Release. The cache's lock guards it.
	Readers int
}

// tile holds, for each line along the first axis, a row of weights and a row of weighted targets.
type tile struct {
	origin [MaxAxes]float64
	size   index
	stride int
	data   []float64
	tileStats
}

// newGrid lays out a grid for the samples. earlier is the grid that it replaces, or nil.
func newGrid(h *store.History, kernel Kernel, earlier *Grid) *Grid {
	if kernel.Content == SquaredWeights {
		kernel.Bandwidth /= math.Sqrt2
	}
	l := &layout{content: kernel.Content, stepsPerUnit: 1 / (kernel.Bandwidth * spacing), tileNumbers: map[index]int{}, TargetCentre: h.TargetMean, BuiltAt: h.Arrived}
	for j, low := range h.Low {
		high, growth := h.High[j], (h.High[j]-low)/2
		// A feature that outgrew the earlier grid, as time does, will keep growing: leave room on that side.
		if earlier != nil && low < earlier.corner[j] {
			low -= growth
		} else if earlier != nil && high > earlier.corner[j]+float64(earlier.steps[j])/l.stepsPerUnit {
			high += growth
		}
		l.corner = append(l.corner, low-margin/l.stepsPerUnit)
		l.steps[j] = int(min((high-low)*l.stepsPerUnit+2*margin+1, math.MaxInt32))
	}
	// Tiles overlap, so one larger tile is cheaper than a normal one with thin neighbours.
	l.tileSteps = tileSteps[len(l.corner)]
	if slices.Max(l.steps[:]) <= l.tileSteps*3/2 {
		l.tileSteps = l.tileSteps * 3 / 2
	}
	g := &Grid{layout: l, History: *h, Held: h.Window()}
	counts, axes := l.countSamples(h), len(l.corner)
	budget := max(maxBytes, 8*h.Count*h.Segments[0].Samples.Width())
	for _, at := range slices.SortedFunc(maps.Keys(counts), func(a, b index) int {
		return cmp.Or(counts[b]-counts[a], slices.Compare(a[:], b[:]))
	}) {
		t := l.newTile(at)
		budget -= 8 * t.length()
		// Where samples are this few, the k-d tree is faster than a tile.
		if budget < 0 || float64(counts[at]) < ReadCost[axes]/4 {
			break
		}
		cells := 1.0
		for _, size := range t.size[:axes] {
			cells *= float64(max(size-stencil-2*margin, 1))
		}
		l.tileNumbers[at], l.cells = len(l.tileNumbers), l.cells+cells
	}
	g.tiles = make([]parallel.Lazy[tile], len(l.tileNumbers))
	if axes == MaxAxes && kernel.Content == Targets {
		l.maxLag = min(int(math.Sqrt(lagPerCell*max(l.cells, 4096))), h.Count/8)
	}
	return g
}

// countSamples counts the samples in each tile's region.
func (l *layout) countSamples(h *store.History) map[index]int {
	counts, point := map[index]int{}, make([]float64, len(l.corner))
	for run := range h.Runs() {
		if slices.Max(l.steps[:]) <= l.tileSteps {
			counts[index{}] += run.Count
			continue
		}
		for i := range run.Count {
			run.Point(point, i)
			if at, ok := l.tileIndex(point); ok {
				counts[at]++
			}
		}
	}
	return counts
}

func (l *layout) tileIndex(point []float64) (at index, ok bool) {
	for j, v := range point {
		steps := (v - l.corner[j]) * l.stepsPerUnit
		if !(steps >= 0 && steps < float64(l.steps[j])) {
			return at, false
		}
		at[j] = int(steps) / l.tileSteps
	}
	return at, true
}

// tileAt returns nil where the grid has no tile.
func (g *Grid) tileAt(point []float64) *tile {
	at, inside := g.tileIndex(point)
	i, tiled := g.tileNumbers[at]
	if !inside || !tiled {
		return nil
	}
	return g.tiles[i].Get(func() *tile {
		t := g.newTile(at)
		t.data = vec.Large(t.length())
		for run := range g.RunsIn(g.Held) {
			g.spread(t, run, run.Count)
		}
		return t
	})
}

func (l *layout) newTile(at index) *tile {
	t, side := &tile{size: index{1, 1, 1}}, l.tileSteps
	for j, low := range l.corner {
		t.origin[j] = low + float64(at[j]*side-stencilBefore)/l.stepsPerUnit
		t.size[j] = min(side, l.steps[j]-at[j]*side) + stencil - 1
	}
	t.stride = vec.Pad(t.size[0]+vec.Lanes) | vec.Lanes // spreading may write past the last point
	return t
}

func (t *tile) length() int { return 2 * t.stride * t.size[1] * t.size[2] }

// at returns a channel, 0 for weights and 1 for weighted targets, from a point on.
func (t *tile) at(channel int, point index) vec.Rows {
	return vec.Rows{Data: t.data[((point[2]*t.size[1]+point[1])*2+channel)*t.stride+point[0]:], Stride: 2 * t.stride}
}
