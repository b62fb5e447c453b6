package model

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/base/words"
	"github.com/kernflow/kernflow/internal/model/column"
)

// outcomes is the layer of a yes/no target or a count. It keeps out the labels that cannot be one, and names the likelier of two words.
type outcomes struct {
	layer
	spec *Spec
}

// Words returns those that stand for 0 and 1 in the target, or nil.
func (s Spec) Words() []string { return s.Rules.Columns[s.Target].Words }

func (o outcomes) results() column.Fields {
	if o.spec.Words() == nil {
		return o.layer.results()
	}
	return append(o.layer.results(), column.Named(column.Class)...)
}

func (o outcomes) answer(ctx context.Context, queries *codec.Batch) ([]codec.Column, error) {
	results, err := o.layer.answer(ctx, queries)
	pair := o.spec.Words()
	if err != nil || pair == nil {
		return results, err
	}
	probabilities, _ := results[o.layer.results().Index(column.Prediction)].Floats()
	classes, answered := make([]string, len(probabilities)), make([]bool, len(probabilities))
	for i, p := range probabilities {
		if classes[i], answered[i] = pair[0], !math.IsNaN(p); p > 0.5 {
			classes[i] = pair[1]
		}
	}
	return append(results, codec.Strings(string(column.Class), classes, answered)), nil
}

func (o outcomes) learn(ctx context.Context, s samples) (_ layer, done update, err error) {
	var refused []string
	if s.Batch, refused, err = o.screen(s.Batch); err != nil {
		return nil, done, err
	}
	if o.layer, done, err = o.layer.learn(ctx, s); refused != nil {
		done.warning = fmt.Sprintf("left out %s that a %s target cannot have, and learned the rest: %s", words.Plural(len(refused), "label"), o.spec.Family, words.SomeOf(refused))
	}
	return o, done, err
}

// restore screens the samples too, as a model of another family may have learned them.
func (o outcomes) restore(ctx context.Context, s state) (_ layer, err error) {
	if s, err = s.withSamples(func(b *codec.Batch) (*codec.Batch, error) {
		b, _, err := o.screen(b)
		return b, err
	}); err == nil {
		o.layer, err = o.layer.restore(ctx, s)
	}
	return o, err
}

// screen takes the label from each sample that the family cannot have, and lists their rows.
func (o outcomes) screen(rows *codec.Batch) (_ *codec.Batch, refused []string, err error) {
	labels := slices.Clone(column.Floats(rows, o.spec.Target))
	for i, label := range labels {
		if !math.IsNaN(label) && !o.spec.Family.Allows(label) {
			labels[i], refused = math.NaN(), append(refused, fmt.Sprint("row ", i+1))
		}
	}
	if refused != nil {
		rows, err = codec.NewBatch(append(column.Without(rows, []string{o.spec.Target}), codec.Floats(o.spec.Target, labels))...)
	}
	return rows, refused, err
}
