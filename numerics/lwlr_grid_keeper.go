package numerics

import (
	"math"
	"sync"
)

// gridTurnovers of a window later its grid is made anew, so that rounding cannot pile up.
const gridTurnovers = 4

// gridKeeper lends grids to a line of models that each came from the one before.
// It makes one, or slides it to another model's samples, only once the queries have paid for that.
type gridKeeper struct {
	mu sync.Mutex
	// tip is how many samples have arrived at the line's last model.
	tip int
	// The newest grid only moves on. Models that it has passed share another.
	newest, past gridSeat
}

type gridSeat struct {
	grid *grid
	// queries have come since it last changed. It last served when the tip was at since.
	queries, since int
	// refused says that the last queries went without it.
	refused bool
}

// follow returns the keeper for the model after the one with history h. A first model comes after a nil keeper.
func (k *gridKeeper) follow(h, next *history) *gridKeeper {
	if k != nil {
		k.mu.Lock()
		defer k.mu.Unlock()
	}
	empty := gridSeat{since: next.arrived}
	if k == nil || k.tip != h.arrived { // other samples have followed these before, so this is another line
		return &gridKeeper{tip: next.arrived, newest: empty, past: empty}
	}
	k.tip = next.arrived
	for _, seat := range []*gridSeat{&k.newest, &k.past} {
		if k.tip-seat.since > next.count/2 { // an idle grid would keep old samples in memory
			*seat = empty
		}
	}
	return k
}

func (k *gridKeeper) seatOf(h *history) *gridSeat {
	if newest, past := k.newest.grid, k.past.grid; newest != nil && h.arrived < newest.arrived || newest == nil && past != nil && h.arrived == past.arrived {
		return &k.past
	}
	return &k.newest
}

// borrowGrid returns a grid of the model's samples for so many queries to read, or nil. It never waits for other readers.
func (m *LWLR) borrowGrid(queries int) *grid {
	if m.gridSaves() == 0 || queries == 0 {
		return nil
	}
	k := m.grids
	k.mu.Lock()
	defer k.mu.Unlock()
	seat := k.seatOf(&m.history)
	seat.queries += queries
	g, changed := m.cheapestGrid(seat)
	if seat.refused = g == nil; seat.refused {
		return nil
	}
	if seat.grid, seat.since = g, k.tip; changed {
		seat.queries = 0
	}
	g.readers++
	return g
}

func (k *gridKeeper) giveBack(g *grid) {
	k.mu.Lock()
	defer k.mu.Unlock()
	g.readers--
}

// cheapestGrid returns nil if the seat's queries have not yet paid for any.
func (m *LWLR) cheapestGrid(seat *gridSeat) (g *grid, changed bool) {
	axes, own := m.scaling.features(), seat.grid
	earned, build := float64(seat.queries)*m.gridSaves(), gridSpreadCost[axes]*float64(m.count)
	switch {
	case own == nil:
		// A new grid is no use to a stream whose samples cost more than its queries save.
		build += 2 * gridChangeCost[axes] * float64(m.grids.tip-seat.since)
	case own.madeAt < m.arrived && float64(own.missed.Load())*m.denseCost() >= build:
		// The samples have outgrown the lattice, or large ones have left too much doubt behind.
		return newGrid(&m.history, m.config.Bandwidth, own), true
	case own.serves(m.window()):
		return own, false
	}
	from, copied, slide := own, own != nil && own.readers > 0, math.Inf(1)
	if own != nil {
		slide = own.slideCost(m.window(), copied)
	}
	if other := m.grids.newest.grid; other != nil && other != own {
		if cost := other.slideCost(m.window(), true); cost < slide {
			from, copied, slide = other, true, cost
		}
	}
	switch {
	case earned < min(slide, build):
		return nil, false
	case build < slide || m.arrived-from.madeAt > gridTurnovers*m.count:
		return newGrid(&m.history, m.config.Bandwidth, own), true
	case copied:
		from = from.clone()
	}
	seat.grid = nil // a panic must not leave a grid that is half moved
	from.slide(&m.history)
	return from, true
}

// usesGrid reports whether the model's last queries had a grid, or whether it would make one and has had none yet.
func (m *LWLR) usesGrid() bool {
	m.grids.mu.Lock()
	defer m.grids.mu.Unlock()
	return m.gridSaves() > 0 && !m.grids.seatOf(&m.history).refused
}
