package numerics

import (
	"slices"

	"github.com/kernflow/kernflow/internal/vec"
)

// changesTo counts the samples that come or go between the grid's span and another.
func (g *grid) changesTo(next span) int {
	return next.to - g.to + max(next.from-g.from, g.from-next.from)
}

// copyCost is the time, in nanoseconds, that a slide takes however few samples change.
func (g *grid) copyCost() float64 {
	cost := 5000.0
	for i := range g.tiles {
		if t := g.tiles[i].filled.Load(); t != nil {
			cost += float64(len(t.data))
		}
	}
	return cost
}

// slide returns the grid of a span that overlaps this one's and ends no earlier.
func (g *grid) slide(h *history, next span) *grid {
	runs := h.between(h.between(nil, span{next.from, g.from}), span{g.to, next.to})
	moved, added := &grid{lattice: g.lattice, span: next, runs: h.between(nil, next), seen: g.seen.clone(), tiles: make([]lazyTile, len(g.tiles))}, 0
	for _, run := range runs {
		moved.seen.absorb(new(summarise(run)))
		added += run.count
	}
	for at, run := g.from, 0; at < next.from; at, run = at+g.runs[run].count, run+1 {
		runs = append(runs, g.runs[run].slice(0, next.from-at))
	}
	changes := joinColumns(runs)
	for i := range g.tiles {
		if old := g.tiles[i].filled.Load(); old != nil {
			t := new(*old)
			if t.data = slices.Clone(old.data); added < changes.count {
				t.notePeak()
			}
			g.spread(t, changes, added)
			moved.tiles[i].filled.Store(t)
		}
	}
	return moved
}

func (t *gridTile) notePeak() {
	for line := 0; line < len(t.data); line += 2 * t.row {
		t.peak = max(t.peak, vec.Max(t.data[line:][:t.row]))
	}
}
