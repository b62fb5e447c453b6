package numerics

import (
	"math"
	"sync"
)

// gridTurnovers of a window later its grid is made anew, so that rounding cannot pile up.
const gridTurnovers = 4

// gridKeeper says when a model's grid is made, slid or made anew: each only once the queries have paid for it.
// A grid may lack the newest samples and those next to leave. These loose ones are summed one by one.
type gridKeeper struct {
	line *gridLine
	term *gridTerm
}

// gridLine is shared by models that each came from the one before, so that a grid made for one serves the later ones.
type gridLine struct {
	// mu guards the line, and its keepers and their terms.
	mu sync.Mutex
	// tip is how many samples have arrived at the newest model.
	tip    int
	newest *gridTerm
}

// gridTerm is the time of one grid, or of none.
type gridTerm struct {
	grid *grid
	// since is how many samples had arrived when it began.
	since int
	// queries came in this term, and spent looseTime nanoseconds on loose samples.
	queries, looseTime float64
}

func newGridKeeper(g *grid, since, tip int) *gridKeeper {
	term := &gridTerm{grid: g, since: since}
	return &gridKeeper{line: &gridLine{tip: tip, newest: term}, term: term}
}

// current needs the lock.
func (k *gridKeeper) current(h *history) *gridTerm {
	if k.line.newest.since <= h.arrived {
		k.term = k.line.newest
	}
	return k.term
}

// begin needs the lock.
func (k *gridKeeper) begin(h *history, g *grid) {
	if k.term = (&gridTerm{grid: g, since: h.arrived}); k.line.newest.since <= h.arrived {
		k.line.newest = k.term
	}
}

// follow returns the keeper for the model that comes after the one with history h. A first model has a nil keeper before it.
func (k *gridKeeper) follow(h, next *history) *gridKeeper {
	if k == nil {
		return newGridKeeper(nil, next.arrived, next.arrived)
	}
	k.line.mu.Lock()
	defer k.line.mu.Unlock()
	after := &gridKeeper{line: k.line, term: k.current(h)}
	if k.line.tip == h.arrived {
		k.line.tip = next.arrived
	} else { // other samples have followed these before
		after = newGridKeeper(k.term.grid, k.term.since, next.arrived)
	}
	if next.arrived-after.term.since > next.count/2 { // too far behind to slide
		after.begin(next, nil)
	}
	return after
}

// gridFor returns the grid that so many queries should read, or nil.
func (m *LWLR) gridFor(queries int) *grid {
	saves, k := m.gridSaves(), m.grids
	if saves == 0 || queries == 0 {
		return nil
	}
	k.line.mu.Lock()
	defer k.line.mu.Unlock()
	term := k.current(&m.history)
	term.queries += float64(queries)
	term.looseTime += float64(queries) * m.looseCost(term.grid)
	if g := m.renewed(term, saves); g != nil {
		term.queries, term.looseTime = 0, 0 // older models may still be in this term, and must not spend them again
		k.begin(&m.history, g)
	}
	if g := k.term.grid; m.looseCost(g) < saves {
		return g
	}
	return nil
}

// looseCost is a query's time for the samples that a grid lacks. It is infinite without a grid, or if that holds any that have left.
func (m *LWLR) looseCost(g *grid) float64 {
	if g == nil || g.from < m.window().from {
		return math.Inf(1)
	}
	return m.plan.perLoose * float64(m.count-(g.to-g.from))
}

// renewed returns a grid to take over from the term's, or nil if the time has not come.
func (m *LWLR) renewed(term *gridTerm, saves float64) *grid {
	g, axes, earned := term.grid, m.scaling.features(), term.queries*saves
	build := gridSpreadCost[axes] * float64(m.count)
	if g == nil {
		// A new grid is no use to a stream in which samples cost more than the queries save.
		if earned < build+2*gridChangeCost[axes]*float64(m.arrived-term.since) {
			return nil
		}
		return newGrid(&m.history, m.window(), m.config.Bandwidth, nil)
	}
	// The samples may have left the lattice, or large ones may have left too much doubt behind.
	unfit := g.madeAt < m.arrived && float64(g.missed.Load())*m.denseCost() >= build
	if !unfit && (m.looseCost(g) == 0 || term.looseTime < 2*g.copyCost()) {
		return nil
	}
	next := m.nextSpan(term)
	slide := g.copyCost() + gridChangeCost[axes]*float64(g.changesTo(next))
	switch {
	case !unfit && earned < min(slide, build):
		return nil
	case unfit || build < slide || m.arrived-g.madeAt > gridTurnovers*m.count:
		return newGrid(&m.history, next, m.config.Bandwidth, g)
	}
	return g.slide(&m.history, next)
}

// nextSpan leaves out the samples that are about to leave the window: as many as balance the time for them against that for slides.
func (m *LWLR) nextSpan(term *gridTerm) span {
	next := m.window()
	if m.config.Window > 0 {
		perQuery := float64(m.arrived-term.since) / max(term.queries, 1)
		ahead := int(min(math.Sqrt(term.grid.copyCost()*perQuery/m.plan.perLoose), float64(m.count/8)))
		next.from += max(ahead-(m.config.Window-m.count), 0)
	}
	return next
}

// usesGrid reports whether the model has a grid, or would make one and has had no queries yet.
func (m *LWLR) usesGrid() bool {
	m.grids.line.mu.Lock()
	defer m.grids.line.mu.Unlock()
	term := m.grids.current(&m.history)
	return m.gridSaves() > 0 && (term.grid != nil || term.queries == 0)
}
