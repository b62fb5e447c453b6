package numerics

// Add returns a new model that also holds the given samples, as the newest.
// The scaling stays that of the first fit.
func (m *LWLR) Add(samples Samples) (*LWLR, error) {
	if err := samples.X.checkQueries(m.scaling.features()); err != nil {
		return nil, err
	}
	if err := samples.check(0); err != nil {
		return nil, err
	}
	added := columnsOf(samples, m.scaling)
	all := newSampleColumns(m.samples.count+added.count, added.features)
	for j := range all.features + 1 {
		copy(all.column(j)[copy(all.column(j), m.samples.column(j)):], added.column(j))
	}
	if m.config.Window > 0 {
		all = all.slice(max(all.count-m.config.Window, 0), all.count)
	}
	return newLWLR(m.config, m.scaling, all), nil
}
