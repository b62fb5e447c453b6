package fit

import (
	"context"
	"math"
	"slices"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/base/feedback"
	"github.com/kernflow/kernflow/internal/compute/vec"
	"github.com/kernflow/kernflow/internal/fit/kinds"
	"github.com/kernflow/kernflow/internal/model"
	"github.com/kernflow/kernflow/internal/model/column"
	"github.com/kernflow/kernflow/internal/series"
)

// Settle gives the columns their kinds and rules, which it notes in the spec, and returns the rows under those rules.
// Unless the table is to be read again, it is held in memory, and the result can be read once.
func (t Table) Settle(ctx context.Context, spec *model.Spec, again bool, to feedback.Reporter) (_ Data, err error) {
	t = t.Counting(*spec)
	survey, held := kinds.NewSurvey(*spec, series.Config{}), &heldRows{spec: *spec, plain: model.NewSampleSet(*spec)}
	if err := t(ctx, func(batch *codec.Batch, total int64) error {
		batch, err := survey.Add(batch)
		if err != nil || again {
			return err
		}
		return held.add(batch, total)
	}); err != nil {
		return Data{}, err
	}
	if *spec, err = survey.Decide(to); err != nil || again {
		return Data{Rows: t.under(*spec)}, err
	}
	d := Data{Rows: Table(held.each).under(*spec)}
	if held.rest == nil && len(spec.Features) == len(held.spec.Features) && len(spec.Rules.Columns) == 0 {
		d.collected = held.plain
	}
	return d, nil
}

// under returns the table with gaps in place of the cells that a spec's rules call missing.
func (t Table) under(spec model.Spec) Table {
	return func(ctx context.Context, yield func(*codec.Batch, int64) error) error {
		return t(ctx, func(batch *codec.Batch, total int64) error {
			batch, err := spec.Rules.Apply(batch, spec.SampleColumns(), append(spec.Levels(), spec.Label))
			if err != nil {
				return err
			}
			return yield(batch, total)
		})
	}
}

// heldRows keeps a table until its kinds are known. While its rows are just numbers, they go straight
// into the matrix that a fit takes, so that a clean table is in memory only once.
type heldRows struct {
	spec  model.Spec
	plain *model.SampleSet
	rest  []*codec.Batch
	rows  int64
}

func (h *heldRows) add(batch *codec.Batch, total int64) error {
	h.rows += int64(batch.Rows())
	if h.rest == nil && batch.Rows() > 0 && len(h.spec.Categories) == 0 && h.spec.Label == "" && h.spec.Weight == "" && !h.spec.Explain {
		columns, err := column.Numbers(batch, h.spec.SampleColumns())
		if err == nil && !slices.ContainsFunc(columns, func(values []float64) bool { return !(vec.Dot(values, values) <= math.MaxFloat64) }) {
			return collect(h.plain, batch, total)
		}
	}
	h.rest = append(h.rest, batch)
	return nil
}

// each is a Table that lets go of the rows that it has given.
func (h *heldRows) each(_ context.Context, yield func(*codec.Batch, int64) error) error {
	plain := h.plain
	h.plain = nil
	for from, step := 0, max(1<<18/max(plain.X.Cols, 1), 256); from < plain.X.Rows; from += step {
		batch, err := codec.NewBatch(plain.Columns(from, min(from+step, plain.X.Rows))...)
		if err != nil {
			return err
		} else if err := yield(batch, h.rows); err != nil {
			return err
		}
	}
	for i, batch := range h.rest {
		h.rest[i] = nil
		if err := yield(batch, h.rows); err != nil {
			return err
		}
	}
	return nil
}
