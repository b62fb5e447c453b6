package backtest

import (
	"cmp"
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/alike"
	"github.com/kernflow/kernflow/internal/column"
	"github.com/kernflow/kernflow/internal/feedback"
	"github.com/kernflow/kernflow/internal/input"
	"github.com/kernflow/kernflow/internal/model"
	"github.com/kernflow/kernflow/internal/table"
	"github.com/kernflow/kernflow/internal/transform"
)

// timeline is the history and then the rows to replay. It keeps incomplete rows, as they count towards the delay.
type timeline struct {
	spec    model.Spec
	rows    *codec.Batch
	targets []float64
	// history is how many of the rows are the past.
	history int
}

func readTimeline(ctx context.Context, spec *model.Spec, history, later input.Source, to feedback.Reporter) (t *timeline, err error) {
	t = &timeline{}
	var batches []*codec.Batch
	for _, source := range []input.Source{history, later} {
		t.history = len(t.targets)
		if err := source.EachSampleBatch(ctx, spec, to, func(_ *table.Reader, batch *codec.Batch) error {
			// Two files may store a category in different types.
			batch, err := transform.AsText(batch, spec.Categories)
			if err != nil {
				return err
			}
			batches = append(batches, batch)
			t.targets = append(t.targets, column.Rows{Batch: batch, Fields: column.Fields{{Name: spec.Target, Role: column.Target}}}.Floats(column.Target)...)
			return nil
		}); err != nil {
			return nil, err
		}
	}
	t.spec = *spec
	t.rows, err = codec.Concat(batches...)
	return t, err
}

// samples returns the complete ones among the first n rows.
func (t *timeline) samples(n int) (*model.SampleSet, error) {
	set := model.NewSampleSet(t.spec)
	return set, set.Add(t.rows.Slice(0, max(n, 0)))
}

// standardise scales the features as a fit on the whole history would, though its last labels have not arrived.
func (t *timeline) standardise() error {
	history, err := t.samples(t.history)
	if err != nil || history.X.Rows == 0 {
		return err
	}
	var scaled []codec.Column
	for j, name := range t.spec.Inputs() {
		var known []float64
		for i := range history.X.Rows {
			if v := history.X.Row(i)[j]; !math.IsNaN(v) {
				known = append(known, v)
			}
		}
		if len(known) < 2 || alike.Constant(known) || slices.Contains(t.spec.Categories, name) {
			continue
		}
		first := known[0]
		floats.AddConst(-first, known)
		values, deviation := slices.Clone(column.Rows{Batch: t.rows, Fields: column.Fields{{Name: name, Role: column.Feature}}}.Floats(column.Feature)), cmp.Or(stat.StdDev(known, nil), 1)
		for i, v := range values {
			values[i] = (v - first) / deviation
		}
		scaled = append(scaled, codec.Floats(name, values))
	}
	t.rows, err = codec.NewBatch(append(column.Without(t.rows, column.Names(scaled)), scaled...)...)
	return err
}
