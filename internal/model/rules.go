package model

import (
	"context"
	"maps"
	"slices"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/base/words"
	"github.com/kernflow/kernflow/internal/model/column"
)

// rules is the layer that turns the cells which the spec's Rules call missing into gaps.
type rules struct {
	layer
	spec *Spec
}

func (r rules) answer(ctx context.Context, queries *codec.Batch) ([]codec.Column, error) {
	queries, err := r.apply(queries, r.spec.Inputs())
	if err != nil {
		return nil, err
	}
	return r.layer.answer(ctx, queries)
}

func (r rules) learn(ctx context.Context, s samples) (_ layer, done update, err error) {
	if s.Batch, err = r.apply(s.Batch, r.spec.SampleColumns()); err == nil {
		r.layer, done, err = r.layer.learn(ctx, s)
	}
	return r, done, err
}

// restore applies the rules too, as the samples may have been learned under other ones.
func (r rules) restore(ctx context.Context, s state) (_ layer, err error) {
	s, err = s.withSamples(func(b *codec.Batch) (*codec.Batch, error) { return r.apply(b, r.spec.SampleColumns()) })
	if err == nil {
		r.layer, err = r.layer.restore(ctx, s)
	}
	return r, err
}

func (r rules) apply(b *codec.Batch, columns []string) (*codec.Batch, error) {
	if s := r.spec.Series; s != nil && slices.Contains(columns, s.Time) { // the code 0 is no missing time
		columns = slices.DeleteFunc(slices.Clone(columns), func(name string) bool { return name == s.Time })
	}
	return r.spec.Rules.Apply(b, columns, r.spec.Levels())
}

// settleRules gives a spec and its series the same rules. A word such as NA that was fitted as a level stays one,
// also in a model whose file is from before rules were stored.
func (p *parts) settleRules() {
	keep := func(level string) {
		if words.IsMissing(level) {
			p.Rules = p.Rules.With(column.Rules{NotMissing: []string{level}})
		}
	}
	for _, name := range slices.Sorted(maps.Keys(p.groups)) {
		keep(name)
		p.Rules = p.Rules.With(p.groups[name].Rules)
	}
	if p.encoding != nil {
		for _, input := range p.encoding.Inputs {
			for _, level := range input.Levels {
				keep(string(level))
			}
		}
	}
	if p.Series != nil {
		p.Series = new(p.JoinConfig())
		p.Rules = p.Series.Rules
	}
}
