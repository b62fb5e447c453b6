package model

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/base/words"
	"github.com/kernflow/kernflow/internal/model/column"
	"github.com/kernflow/kernflow/internal/model/drift"
	"github.com/kernflow/kernflow/internal/model/transform"
)

// guard is the layer that holds back wild labels, as a [drift.Guard] decides. A model with a series has none: its Joiner asks
// the drift.Guard instead, because a label must be judged before it becomes a feature of later rows.
type guard struct {
	layer
	spec *Spec
	// judge holds each waiting sample as an Arrow stream.
	judge drift.Guard[[]byte]
	// changed says that judge is no longer the one in the model's file.
	changed bool
}

// Guarding returns a model that holds back live labels far outside the given ones. The model must have no groups.
func (m *Model) Guarding(labels []float64) *Model {
	return m.rebuilt(func(p *parts) { p.labels = drift.RangeOf(labels) })
}

// guardedRanges returns the range of labels for each group, as a [series.Config] has them, or nil if there is no guard.
func (p parts) guardedRanges() map[string]drift.Range {
	if p.labels.Count > 0 {
		return map[string]drift.Range{"": p.labels}
	}
	ranges := map[string]drift.Range{}
	for name, group := range p.groups {
		if own, ok := group.labelRanges[""]; ok {
			ranges[name] = own
		}
	}
	if len(ranges) == 0 {
		return nil
	}
	return ranges
}

func (g guard) learn(ctx context.Context, s samples) (_ layer, done update, err error) {
	var heldBack []string
	if s.Batch, heldBack, err = g.screen(s.Batch); err != nil {
		return nil, done, err
	}
	g.layer, done, err = g.layer.learn(ctx, s)
	if len(heldBack) > 0 {
		done.warning = fmt.Sprintf("held back %s of %s, and learned the rest; %s", words.Plural(len(heldBack), "label"), g.spec.Target, words.SomeOf(heldBack))
	}
	return g, done, err
}

// screen returns the samples to learn now, which is the same batch if it holds back and releases none. heldBack explains each held label.
func (g *guard) screen(batch *codec.Batch) (_ *codec.Batch, heldBack []string, err error) {
	target, err := column.Numbers(batch, []string{g.spec.Target})
	if err != nil {
		return batch, nil, nil //nolint:nilerr // the layer inside names the first column that is wrong
	}
	labels, before := target[0], g.judge.Range
	if g.judge.AdmitAll(labels) {
		g.changed = g.changed || g.judge.Range != before
		return batch, nil, nil
	}
	rows, err := g.spec.inStoredTypes(batch)
	if err != nil {
		return nil, nil, err
	}
	g.changed = true
	var admitted []*codec.Batch
	from := 0
	for i, label := range labels {
		if math.IsNaN(label) || math.IsInf(label, 0) {
			continue
		}
		released, ok := g.judge.Admit(label, func() []byte {
			row, _ := codec.Encode(rows.Slice(i, i+1)) // numbers and text always can be
			return row
		})
		if ok && released == nil {
			continue
		}
		admitted, from = append(admitted, rows.Slice(from, i)), i
		if !ok {
			from, heldBack = i+1, append(heldBack, fmt.Sprintf("row %d: %s", i+1, g.judge.Explain(label)))
		}
		for _, stored := range released {
			// A row that an earlier model held may lack this one's columns.
			if row, err := codec.Decode(stored); err == nil {
				if row, err = g.spec.inStoredTypes(row); err == nil {
					admitted = append(admitted, row)
				}
			}
		}
		heldBack = heldBack[:max(len(heldBack)-len(released), 0)]
	}
	if admitted != nil {
		batch, err = codec.Concat(append(admitted, rows.Slice(from, rows.Rows()))...)
	}
	return batch, heldBack, err
}

// inStoredTypes returns the sample columns alone, as numbers and text, so that rows of different batches can be joined.
func (s Spec) inStoredTypes(samples *codec.Batch) (*codec.Batch, error) {
	var columns []codec.Column
	for _, name := range s.SampleColumns() {
		c, ok := samples.Column(name)
		if !ok || !slices.Contains(s.Categories, name) {
			numbers, err := column.Numbers(samples, []string{name})
			if err != nil {
				return nil, err
			}
			c = codec.Floats(name, numbers[0])
		}
		columns = append(columns, c)
	}
	rows, err := codec.NewBatch(columns...)
	if err != nil {
		return nil, err
	}
	return transform.AsText(rows, s.Categories)
}

func (g guard) snapshot(s *state) error {
	if g.changed {
		s.Guard = &g.judge
	}
	return g.layer.snapshot(s)
}

func (g guard) restore(ctx context.Context, s state) (_ layer, err error) {
	if s.Guard != nil {
		g.judge, g.changed = drift.Guard[[]byte]{Range: s.Guard.Union(g.judge.Range), Held: s.Guard.Held}, true
	} else if s.samples.Batch != nil { // they may be from a model without a guard
		admitted, _, err := g.screen(s.samples.Batch)
		if err != nil {
			return nil, err
		} else if admitted != s.samples.Batch {
			s.samples.Batch, s.Labels = admitted, nil
		}
	}
	g.layer, err = g.layer.restore(ctx, s)
	return g, err
}

func (g guard) store(p *parts) {
	p.labels = g.judge.Range
	g.layer.store(p)
}
