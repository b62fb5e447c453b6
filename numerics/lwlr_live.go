package numerics

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
)

// Add returns a new model that also holds the given samples, as the newest.
// The scaling stays that of the first fit. A robust model takes none.
func (m *LWLR) Add(ctx context.Context, samples Samples) (*LWLR, error) {
	if m.config.Robust > 0 {
		return nil, errors.New("a robust model cannot take more samples, as each would change the others' weights; fit it again")
	}
	if err := samples.checkAdded(m.scaling.features(), m.segments[0].samples.weighted); err != nil {
		return nil, err
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	} else if samples.X.Rows == 0 {
		return m, nil
	}
	added := columnsOf(samples, m.scaling)
	for j := range added.features {
		if i := firstNonFinite(added.column(j)); i >= 0 {
			return nil, fmt.Errorf("sample %d has %v as feature %d, which overflows on the scale of the first fit", i+1, samples.X.Row(i)[j], j+1)
		}
	}
	return m.with(added), nil
}

// with shares all that it can with m: old segments and their indexes, the grid, the plan, and scratch space.
func (m *LWLR) with(added sampleColumns) *LWLR {
	next := *m
	next.history = m.history.with(added, m.config.Window)
	next.grids = m.grids.follow(&m.history, &next.history)
	if m.workers == nil || !slices.Equal(next.low, m.low) || !slices.Equal(next.high, m.high) {
		if next.design = newDesign(m.config.Degree, next.extent); m.workers == nil || !slices.Equal(next.design.features, m.design.features) {
			next.workers = new(sync.Pool)
		}
	}
	if next.plan.good -= added.count; next.plan.good < 0 {
		next.plan = next.newPlan()
	}
	return &next
}
