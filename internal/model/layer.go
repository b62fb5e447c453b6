package model

import (
	"context"
	"slices"
	"time"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/model/column"
	"github.com/kernflow/kernflow/internal/model/drift"
	"github.com/kernflow/kernflow/internal/model/estimator"
	"github.com/kernflow/kernflow/internal/model/transform"
)

// layer is the contract of a model. The innermost layer holds an estimator, and each feature is a layer that wraps another.
// A layer never changes: learn and restore return a new one.
//
// A wrapper embeds the layer inside it, and so inherits the methods that it has nothing to add to.
// It must have its own learn and restore, or the result would lose the wrapper.
//
// To add a layer, write its file, give it a field of [Spec] and a place in [parts.assemble], and add it to the conformance test.
type layer interface {
	// answer returns the columns that results lists, with a row for each query.
	answer(ctx context.Context, queries *codec.Batch) ([]codec.Column, error)

	// learns reports whether learn and restore may be called.
	learns() bool
	learn(context.Context, samples) (layer, update, error)

	// snapshot adds what the layer has learned since it was assembled.
	snapshot(*state) error
	// restore is the reverse of snapshot. The state may be another model's, and lack this layer's part.
	restore(context.Context, state) (layer, error)

	results() column.Fields
	// cost estimates the time for one query on one core.
	cost() time.Duration
	describe(*Report)
	// store adds what the model's file needs of the layer, as it is now.
	store(*parts)
}

// samples are labelled rows on their way to the estimator.
type samples struct {
	// Batch has the columns as they came. Snapshots hold these, so a model with another encoding can take them over.
	*codec.Batch
	// encoding is nil until the rows have passed the encoding layer.
	encoding *transform.Encoding
}

// update says what one call of learn did.
type update struct {
	// rows counts the samples that were learned.
	rows int
	// warning names the complete samples that were not, or is empty.
	warning string
	// scores is a function because scoring can cost a prediction for each label, and few callers ask. It may be nil.
	scores func(ctx context.Context, n int) ([]Score, error)
}

// parts are a model without its layers: what a fit produces, and a file stores.
type parts struct {
	Spec
	encoding   *transform.Encoding // or nil
	transforms []Transform
	estimator  estimator.Estimator
	// cases, if not nil, has the samples that explanations rest on.
	cases *codec.Batch
	// labels spans the labels so far. If it is empty, the model has no guard.
	labels drift.Range
	// groups has a model for each value of By, in place of all the above.
	groups map[string]*Model
	// targets has a model for each of several, in place of all the above.
	targets []*Model
}

// assemble builds the layers, from the inside out. [Model.stack] adds the rules and the condition around them.
func (p parts) assemble() layer {
	if p.targets != nil {
		return targets(p.targets)
	} else if p.groups != nil {
		return newGroups(p.Spec, p.groups)
	}
	inner := base{spec: &p.Spec, estimator: p.estimator}
	var stack layer = inner
	if p.Correction != nil && inner.learns() {
		stack = newCorrection(inner, *p.Correction, p.IsFrozen)
	}
	if p.cases != nil {
		stack = newExplained(stack, &p)
	}
	for _, step := range slices.Backward(p.transforms) {
		stack = transformed{stack, step}
	}
	if len(p.Periodic) > 0 {
		stack = cycles{stack, &p.Spec, p.asNumbers(p.encoding)}
	}
	if p.encoding != nil {
		stack = encoded{stack, p.encoding, &p.Spec}
	}
	if p.labels.Count > 0 {
		stack = guard{layer: stack, spec: &p.Spec, judge: drift.Guard[[]byte]{Range: p.labels}}
	}
	if p.Family != "" {
		stack = outcomes{stack, &p.Spec}
	}
	if p.IsFrozen && !p.hasBias() {
		stack = frozen{stack}
	}
	return stack
}
