package grid

import (
	"math"
	"slices"
	"sync"

	"github.com/kernflow/kernflow/internal/compute/parallel"
	"github.com/kernflow/kernflow/numerics/internal/store"
)

// Turnovers is how many windows of samples may pass before a grid is rebuilt, so that rounding cannot pile up.
const Turnovers = 4

// Cache holds the grids of a model and its successive versions. It builds a grid, or slides one
// to another version's samples, only once the time saved on the queries so far would pay for that.
type Cache struct {
	mu sync.Mutex
	// latest is how many samples had arrived at the last version.
	latest int
	// The newest grid only slides forward. The versions that it has passed share the older one.
	newest, older entry
}

type entry struct {
	grid *Grid
	// queries counts those since the grid last changed, and lastUsed is the value of latest when it last served.
	queries, lastUsed int
	// skipped says that the last queries went without it.
	skipped bool
}

// Next returns the cache for the version that follows the one with history h. For a first model, c is nil.
func (c *Cache) Next(h, next *store.History) *Cache {
	if c != nil {
		c.mu.Lock()
		defer c.mu.Unlock()
	}
	empty := entry{lastUsed: next.Arrived}
	if c == nil || c.latest != h.Arrived { // h already has another successor, so this branch needs its own cache
		return &Cache{latest: next.Arrived, newest: empty, older: empty}
	}
	c.latest = next.Arrived
	for _, e := range []*entry{&c.newest, &c.older} {
		if c.latest-e.lastUsed > next.Count/2 { // an idle grid would keep old samples in memory
			*e = empty
		}
	}
	return c
}

func (c *Cache) entryFor(h *store.History) *entry {
	if newest, older := c.newest.grid, c.older.grid; newest != nil && h.Arrived < newest.Arrived || newest == nil && older != nil && h.Arrived == older.Arrived {
		return &c.older
	}
	return &c.newest
}

// Costs are in nanoseconds: what a grid saves each query, and what it takes to sum one sample without it.
type Costs struct{ Saving, Sample float64 }

// Acquire returns a grid of h's samples, or nil if the queries so far do not pay for one. It never waits for other readers.
func (c *Cache) Acquire(h *store.History, queries int, kernel Kernel, costs Costs) *Grid {
	c.mu.Lock()
	defer c.mu.Unlock()
	e := c.entryFor(h)
	e.queries += queries
	g, changed := c.cheapestGrid(e, h, kernel, costs)
	e.skipped = g == nil
	if e.skipped {
		return nil
	}
	e.grid, e.lastUsed = g, c.latest
	if changed {
		e.queries = 0
	}
	g.Readers++
	return g
}

// Release ends the use of a grid from Acquire.
func (c *Cache) Release(g *Grid) {
	c.mu.Lock()
	defer c.mu.Unlock()
	g.Readers--
}

// cheapestGrid reuses, slides, copies or builds a grid, whichever costs least.
func (c *Cache) cheapestGrid(e *entry, h *store.History, kernel Kernel, costs Costs) (g *Grid, changed bool) {
	axes, current := len(h.Low), e.grid
	saved, build := float64(e.queries)*costs.Saving, spreadCost[axes]*float64(h.Count)
	switch {
	case current == nil:
		// A new grid is no use to a stream whose samples cost more than its queries save.
		build += 2 * changeCost[axes] * float64(c.latest-e.lastUsed)
	case current.BuiltAt < h.Arrived && float64(current.Missed.Load())*costs.Sample >= build:
		// Misses have cost as much as a new grid: the samples outgrew this one, or large ones left their rounding behind.
		return newGrid(h, kernel, current), true
	case current.covers(h.Window()):
		return current, false
	}
	from, copied, slide := current, current != nil && current.Readers > 0, math.Inf(1)
	if current != nil {
		slide = current.slideCost(h.Window(), copied)
	}
	if other := c.newest.grid; other != nil && other != current {
		if cost := other.slideCost(h.Window(), true); cost < slide {
			from, copied, slide = other, true, cost
		}
	}
	switch {
	case saved < min(slide, build):
		return nil, false
	case build < slide || h.Arrived-from.BuiltAt > Turnovers*h.Count:
		return newGrid(h, kernel, current), true
	case copied:
		from = from.clone()
	}
	e.grid = nil // a panic must not leave a half-updated grid in the cache
	from.slide(h)
	return from, true
}

// Skipped reports whether the model's last queries were too few to get a grid.
func (c *Cache) Skipped(h *store.History) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.entryFor(h).skipped
}

// covers reports whether the grid holds no sample outside the window, and lacks at most maxLag.
func (g *Grid) covers(window store.Span) bool {
	return window.From <= g.Held.From && g.Held.To <= window.To && window.Length()-g.Held.Length() <= g.maxLag
}

// spanToHold leaves out a sliding window's oldest samples, so that the grid stays valid while they expire.
func (l *layout) spanToHold(window store.Span) store.Span {
	if window.From > 0 {
		window.From += min(l.maxLag, window.Length()/2)
	}
	return window
}

// slideCost is the time, in nanoseconds, to bring a grid to another window.
func (g *Grid) slideCost(window store.Span, copied bool) (cost float64) {
	from, to := g.Held, g.spanToHold(window)
	changes := from.Length() + to.Length() - 2*store.Span{From: max(from.From, to.From), To: min(from.To, to.To)}.Length()
	for i := range g.tiles {
		if t := g.tiles[i].Value.Load(); t != nil {
			cost += 5 * float64(changes)
			if copied {
				cost += float64(len(t.data))
			}
		}
	}
	return cost + changeCost[len(g.corner)]*float64(changes)
}

func (g *Grid) clone() *Grid {
	copied := &Grid{layout: g.layout, History: g.History, Held: g.Held, tiles: make([]parallel.Lazy[tile], len(g.tiles))}
	for i := range g.tiles {
		if t := g.tiles[i].Value.Load(); t != nil {
			t = new(*t)
			t.data = slices.Clone(t.data)
			copied.tiles[i].Value.Store(t)
		}
	}
	return copied
}

// slide brings the grid to an earlier or later history of the same stream.
func (g *Grid) slide(h *store.History) {
	held := g.spanToHold(h.Window())
	arrived, left := held.Without(g.Held), g.Held.Without(held)
	added := arrived[0].Length() + arrived[1].Length()
	// All changes go as one run, so that they share one pass over each tile.
	changes := g.scratchFor(added + left[0].Length() + left[1].Length())
	changes = g.AppendSpans(h.AppendSpans(changes, arrived), left)
	for i := range g.tiles {
		if t := g.tiles[i].Value.Load(); t != nil {
			if added < changes.Count {
				t.updatePeak()
			}
			g.spread(t, changes, added)
		}
	}
	g.History, g.Held = *h, held
}

func (g *Grid) scratchFor(count int) store.Columns {
	if count > store.TailSize {
		return g.Segments[0].Samples.NewLike(count).Slice(0, 0)
	}
	if g.scratch.Data == nil {
		g.scratch = g.Segments[0].Samples.NewLike(store.TailSize).Slice(0, 0)
	}
	return g.scratch
}
