package numerics

import (
	"slices"
	"sync"
)

// Add returns a new model that also holds the given samples, as the newest.
// The scaling stays that of the first fit.
func (m *LWLR) Add(samples Samples) (*LWLR, error) {
	if err := samples.X.checkQueries(m.scaling.features()); err != nil {
		return nil, err
	}
	if err := samples.check(0); err != nil {
		return nil, err
	}
	if samples.X.Rows == 0 {
		return m, nil
	}
	return m.with(columnsOf(samples, m.scaling)), nil
}

// with shares all that it can with m: old segments and their indexes, the plan, and scratch space.
func (m *LWLR) with(added sampleColumns) *LWLR {
	next := *m
	next.history = m.history.with(added, &m.config)
	next.design = newDesign(m.config.Degree, next.extent)
	if m.workers == nil || !slices.Equal(next.design.features, m.design.features) {
		next.workers = new(sync.Pool)
	}
	if next.plan.good -= added.count; next.plan.good < 0 {
		next.plan = next.newPlan()
	}
	return &next
}
