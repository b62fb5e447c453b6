package lwlr

import "math"

const (
	// A squared error up to asGood times the least is within 1% in RMSE.
	asGood = 1.02
	// Costs are rough, so one must be below the share clearlyCheaper of another to count as less.
	clearlyCheaper = 0.75
	// A query is free if it takes freeQuery nanoseconds, or if as many as there are samples take freeJob.
	freeQuery, freeJob = 4000, 1e8
)

// costOf returns the nanoseconds of a query by the plan's estimate, which depends on the samples and not on the machine.
func (t *trial) costOf(c candidate) (cost float64) {
	p := t.parts[len(t.parts)-1]
	for k, member := range p.members {
		if t.interpolates(p.metric) { // a wider fit is smoother, and so no slower
			break
		}
		m := member.at(c)
		m.config.Neighbors = min(c.neighbors, m.Count)
		m.plan = m.newPlan()
		if p.metric.Curved() && k >= len(p.metric.Maps) {
			cost += float64(t.repeats) * float64(m.Cost())
		} else {
			cost += float64(m.Cost())
		}
	}
	return max(cost, freeQuery, freeJob/float64(t.samples.X.Rows))
}

// cheapest returns the entry with the least loss, unless a model that was tried is as good and clearly cheaper.
func cheapest(entries ...*entry) *entry {
	chosen := *entries[0]
	for _, e := range entries {
		if e.best.loss < chosen.best.loss {
			chosen = *e
		}
	}
	limit, least := asGood*chosen.best.loss, math.Inf(1)
	if chosen.trial.config.Family != "" { // its loss is judged as it is, and not by its root
		limit = math.Sqrt(asGood) * chosen.best.loss
	}
	eachAsGood := func(visit func(e *entry, c candidate)) {
		for _, e := range entries {
			for _, c := range e.trial.tried {
				if c.loss <= limit {
					visit(e, c)
				}
			}
		}
	}
	eachAsGood(func(_ *entry, c candidate) { least = min(least, c.cost) })
	if least >= clearlyCheaper*chosen.best.cost {
		return &chosen
	}
	chosen.best.loss = math.Inf(1)
	eachAsGood(func(e *entry, c candidate) {
		if least >= clearlyCheaper*c.cost && c.loss <= chosen.best.loss {
			chosen = entry{e.trial, c, e.metric}
		}
	})
	return &chosen
}
