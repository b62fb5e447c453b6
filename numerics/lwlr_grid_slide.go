package numerics

import (
	"math"
	"slices"

	"github.com/kernflow/kernflow/internal/vec"
)

// without returns the parts of a span before and after another. They may be empty.
func (s span) without(other span) [2]span {
	return [2]span{{s.from, min(s.to, other.from)}, {max(s.from, other.to), s.to}}
}

func (s span) length() int { return max(s.to-s.from, 0) }

// serves reports whether the grid holds nothing outside a window, and enough of it.
func (g *grid) serves(window span) bool {
	return window.from <= g.held.from && g.held.to <= window.to && window.length()-g.held.length() <= g.lag
}

// toHold leaves out the samples that will be the next to go, if the window slides.
func (l *lattice) toHold(window span) span {
	if window.from > 0 {
		window.from += min(l.lag, window.length()/2)
	}
	return window
}

// slideCost is the time, in nanoseconds, to bring a grid to another window.
func (g *grid) slideCost(window span, copied bool) (cost float64) {
	from, to := g.held, g.toHold(window)
	changes := from.length() + to.length() - 2*span{max(from.from, to.from), min(from.to, to.to)}.length()
	for i := range g.tiles {
		if t := g.tiles[i].made.Load(); t != nil {
			if cost += 5 * float64(changes); copied {
				cost += float64(len(t.data))
			}
		}
	}
	return cost + gridChangeCost[len(g.corner)]*float64(changes)
}

func (g *grid) clone() *grid {
	twin := &grid{lattice: g.lattice, history: g.history, held: g.held, tiles: make([]lazy[gridTile], len(g.tiles))}
	for i := range g.tiles {
		if t := g.tiles[i].made.Load(); t != nil {
			t = new(*t)
			t.data = slices.Clone(t.data)
			twin.tiles[i].made.Store(t)
		}
	}
	return twin
}

// slide brings the grid to an earlier or later history of the same stream.
func (g *grid) slide(h *history) {
	held := g.toHold(h.window())
	arrived, left := held.without(g.held), g.held.without(held)
	added := arrived[0].length() + arrived[1].length()
	// All changes go as one run, so that they share one pass over each tile.
	changes := g.roomFor(added + left[0].length() + left[1].length())
	changes = g.appendSpans(h.appendSpans(changes, arrived), left)
	for i := range g.tiles {
		if t := g.tiles[i].made.Load(); t != nil {
			if added < changes.count {
				t.notePeak()
			}
			g.spread(t, changes, added)
		}
	}
	g.history, g.held = *h, held
}

func (g *grid) roomFor(count int) sampleColumns {
	if count > tailSize {
		return g.segments[0].samples.like(count).slice(0, 0)
	}
	if g.room.data == nil {
		g.room = g.segments[0].samples.like(tailSize).slice(0, 0)
	}
	return g.room
}

func (h *history) appendSpans(dst sampleColumns, spans [2]span) sampleColumns {
	for _, s := range spans {
		for run := range h.between(s) {
			dst = dst.followedBy(run)
		}
	}
	return dst
}

// tileUse is what a tile's errors depend on. It covers every sample that was ever put on it.
type tileUse struct {
	// count includes those taken off a second time.
	count int
	// weight is the sum of their own weights, and squares that of the weighted squares of their targets, which are at most reach.
	weight, squares, reach float64
	// Before samples were taken off, no point weighed more than peak and what has been put on since it was measured.
	peak, unmeasured float64
}

func (u *tileUse) add(weight, target float64) {
	u.weight, u.unmeasured, u.squares = u.weight+weight, u.unmeasured+weight, u.squares+weight*target*target
	if size := math.Abs(target); size > u.reach {
		u.reach = size
	}
}

// notePeak measures the peak again once its bound has grown loose.
func (t *gridTile) notePeak() {
	if t.unmeasured <= 8*t.peak {
		return
	}
	for line := 0; line < len(t.data); line += 2 * t.row {
		t.peak = max(t.peak, vec.Max(t.data[line:][:t.row]))
	}
	t.unmeasured = 0
}
