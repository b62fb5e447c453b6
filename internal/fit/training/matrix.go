package training

import (
	"context"
	"strings"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/base/feedback"
	"github.com/kernflow/kernflow/internal/fit"
	"github.com/kernflow/kernflow/internal/fit/kinds"
	"github.com/kernflow/kernflow/internal/model/column"
)

// FitsMatrix reports whether a table's reader would add nothing to these samples, which [Training.FitMatrix] can then take.
func (t Training) FitsMatrix(samples *codec.Batch) bool {
	_, isMatrix := column.AsMatrix(samples, t.Features)
	return isMatrix && t.TakesMatrix() && !t.NeedsHistory() && !t.ReadsTwice() && t.Periodic == nil && !strings.Contains(t.Target, ",") &&
		len(t.Rules.Missing) == 0 && t.Labels.Path+t.Calibration.Path+t.Label == ""
}

// FitMatrix is [Training.Fit] for samples that are in memory, with the features as one matrix.
func (t Training) FitMatrix(ctx context.Context, samples *codec.Batch, to feedback.Reporter) (_ *fit.Result, err error) {
	var target []float64
	if t.Target != "" {
		target = column.Floats(samples, t.Target)
	}
	x, _ := column.AsMatrix(samples, t.Features)
	t.Resolved = true
	if t.Spec, err = kinds.OfMatrix(t.Spec, x, target, to); err != nil {
		return nil, naming(t.Samples, err)
	}
	if samples, err = t.Rules.Apply(samples, t.SampleColumns(), nil); err != nil {
		return nil, err
	}
	result, err := fit.Fit(ctx, t.Config, fit.Data{Rows: fit.InMemory(samples)}, to)
	return result, naming(t.Samples, err)
}
