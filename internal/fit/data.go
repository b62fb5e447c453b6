package fit

import (
	"context"
	"time"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/base/feedback"
	"github.com/kernflow/kernflow/internal/model"
	"github.com/kernflow/kernflow/internal/series"
)

// Data is what a model is fitted on.
type Data struct {
	// Rows holds the samples, or the readings of a series.
	Rows Table
	// collected, if not nil, has the Rows as the fit takes them.
	collected *model.SampleSet
	// Labels is nil if they are among the rows.
	Labels *codec.Batch
	// Calibration, if not nil, holds the normal rows that set a monitor's limits.
	Calibration Table
	// Continues says that more readings follow, so the last labels are not usable yet. The model is still chosen on all, as without it.
	Continues bool
}

// Table passes all its rows to yield, in at least one batch. With each comes an estimate of the total, or 0.
// A fit calls it once, unless the config ReadsTwice.
type Table func(ctx context.Context, yield func(rows *codec.Batch, total int64) error) error

// InMemory returns a table of one batch.
func InMemory(rows *codec.Batch) Table {
	return func(_ context.Context, yield func(*codec.Batch, int64) error) error {
		return yield(rows, int64(rows.Rows()))
	}
}

// Samples collects the rows that a spec can use.
func (t Table) Samples(ctx context.Context, spec model.Spec) (*model.SampleSet, error) {
	set := model.NewSampleSet(spec)
	return set, t(ctx, func(batch *codec.Batch, total int64) error { return collect(set, batch, total) })
}

func collect(set *model.SampleSet, batch *codec.Batch, total int64) error {
	// Reserve room for the whole file, so that a large matrix is not copied as it grows.
	if rows := int64(set.X.Rows + batch.Rows()); rows < total && int(rows)*set.X.Cols > cap(set.X.Data) {
		set.Reserve(int(min(total*21/20, 256*rows)))
	}
	return set.Add(batch)
}

// Samples collects the rows that a spec can use.
func (d Data) Samples(ctx context.Context, spec model.Spec) (*model.SampleSet, error) {
	if d.collected != nil {
		return d.collected, nil
	}
	return d.Rows.Samples(ctx, spec)
}

// stream passes each batch to yield in the same set, so that memory does not grow with the table.
func (t Table) stream(ctx context.Context, set *model.SampleSet, yield func(*model.SampleSet) error, to feedback.Reporter) error {
	bar, read := to.Progress("rows"), int64(0)
	defer bar.Finish()
	return t(ctx, func(batch *codec.Batch, total int64) error {
		set.Empty()
		if err := set.Add(batch); err != nil {
			return err
		}
		read += int64(batch.Rows())
		defer bar.Set(read, total)
		return yield(set)
	})
}

// whole returns all rows in one batch.
func (t Table) whole(ctx context.Context) (*codec.Batch, error) {
	var batches []*codec.Batch
	if err := t(ctx, func(batch *codec.Batch, _ int64) error {
		batches = append(batches, batch)
		return nil
	}); err != nil {
		return nil, err
	}
	return codec.Concat(batches...)
}

// Join returns the samples that a Joiner makes of the data, or without a target its rows, and that Joiner.
// wanted, if not nil, says which rows to make.
func (d Data) Join(ctx context.Context, config series.Config, wanted func(group string, row int64) bool) (*codec.Batch, *series.Joiner, error) {
	readings, err := d.Rows.whole(ctx)
	if err != nil {
		return nil, nil, err
	}
	j := series.New(config, series.Options{Inline: d.Labels == nil, History: true, SamplesOnly: config.Target != "", Wanted: wanted})
	if d.Labels != nil {
		if err := j.Labels(d.Labels); err != nil {
			return nil, nil, err
		}
	}
	if err := j.Readings(readings, time.Time{}); err != nil {
		return nil, nil, err
	}
	if d.Continues {
		j.EndOfFile()
	} else {
		j.End()
	}
	out, err := j.Take()
	if err != nil {
		return nil, nil, err
	} else if config.Target == "" {
		rows, err := countingRows(out.Rows)
		return rows, j, err
	}
	samples, err := out.FinalSamples(config.Target)
	return samples, j, err
}
