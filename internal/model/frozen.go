package model

import (
	"cmp"
	"context"
)

// Frozen returns a model whose fit stays as it is. Samples still move its bias, if it has one, and are otherwise ignored.
// It promises the spec's FrozenRMSE, if that is set.
func (m *Model) Frozen() *Model {
	changed := m.rebuilt(func(p *parts) {
		p.IsFrozen, p.Weight = true, "" // only a fit needs weights
		if p.Series != nil {
			p.Series = new(*p.Series)
			p.Series.Weight = ""
		}
	})
	for _, own := range changed.ByTarget() {
		own.promised = cmp.Or(own.FrozenRMSE, own.promised)
	}
	return changed
}

// frozen is the layer that ignores samples. It does not refuse them, as a series gives a sample for each label whatever the model.
type frozen struct{ layer }

func (f frozen) learn(context.Context, samples) (layer, update, error) { return f, update{}, nil }
func (f frozen) restore(context.Context, state) (layer, error)         { return f, nil }
