package model

import (
	"context"
	"slices"
	"time"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/model/column"
	"github.com/kernflow/kernflow/internal/model/estimator"
	"github.com/kernflow/kernflow/internal/model/transform"
	"github.com/kernflow/kernflow/numerics"
)

// encoded is the layer that turns categories and gaps into numbers.
type encoded struct {
	layer
	encoding *transform.Encoding
	spec     *Spec
}

func (e encoded) answer(ctx context.Context, queries *codec.Batch) ([]codec.Column, error) {
	inputs, statuses, err := e.encoding.Apply(queries)
	if err != nil {
		return nil, err
	}
	results, err := e.layer.answer(ctx, inputs)
	if err != nil || !slices.ContainsFunc(statuses, func(s numerics.Status) bool { return s != numerics.OK }) {
		return results, err
	}
	at := e.results().Index(column.Status)
	results[at] = mergeStatuses(results[at], statuses)
	return results, e.widen(ctx, queries, statuses, results)
}

// mergeStatuses marks the answered rows in which the encoding filled a gap or met an unseen level.
func mergeStatuses(ofAnswers codec.Column, ofEncoding []numerics.Status) codec.Column {
	text := make([]string, len(ofEncoding))
	for i, status := range ofEncoding {
		text[i] = string(ofAnswers.AppendText(nil, i))
		if status == numerics.Imputed && text[i] == numerics.Extrapolated.String() {
			status = numerics.ImputedExtrapolated
		}
		if status != numerics.OK && text[i] != numerics.NoSupport.String() && text[i] != numerics.InvalidInput.String() {
			text[i] = status.String()
		}
	}
	return codec.Strings(ofAnswers.Name(), text, nil)
}

func (e encoded) learn(ctx context.Context, s samples) (_ layer, done update, err error) {
	s.encoding = e.encoding
	e.layer, done, err = e.layer.learn(ctx, s)
	return e, done, err
}

func (e encoded) restore(ctx context.Context, s state) (_ layer, err error) {
	s.samples.encoding = e.encoding
	e.layer, err = e.layer.restore(ctx, s)
	return e, err
}

func (e encoded) store(p *parts) {
	p.encoding = e.encoding
	e.layer.store(p)
}

// Transform is a stored step before the estimator. Later steps see the columns of its Answer, in place
// of any query columns with the same names. The first of them, which its Results lists, are also results of the model.
type Transform interface{ estimator.Estimator }

// transformed is the layer of one Transform. It does not learn, as a Transform is fitted once.
type transformed struct {
	layer
	step Transform
}

func (t transformed) answer(ctx context.Context, queries *codec.Batch) ([]codec.Column, error) {
	added, err := t.step.Answer(ctx, queries)
	if err != nil {
		return nil, err
	}
	inputs, err := codec.NewBatch(append(column.Without(queries, column.Names(added)), added...)...)
	if err != nil {
		return nil, err
	}
	results, err := t.layer.answer(ctx, inputs)
	return slices.Concat(added[:len(t.step.Results())], results), err
}

func (transformed) learns() bool { return false }

func (transformed) learn(context.Context, samples) (layer, update, error) {
	return nil, update{}, errCannotLearn
}

func (transformed) restore(context.Context, state) (layer, error) { return nil, errCannotLearn }

func (t transformed) results() column.Fields {
	return slices.Concat(t.step.Results(), t.layer.results())
}
func (t transformed) cost() time.Duration { return t.step.Cost() + t.layer.cost() }

func (t transformed) describe(r *Report) {
	t.step.Describe(&r.Report)
	t.layer.describe(r)
}

func (t transformed) store(p *parts) {
	p.transforms = append(p.transforms, t.step)
	t.layer.store(p)
}
