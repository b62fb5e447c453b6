package input

import (
	"context"
	"fmt"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/base/feedback"
	"github.com/kernflow/kernflow/internal/model"
	"github.com/kernflow/kernflow/internal/table"
)

// OpenSamples completes the spec's features, and selects the columns that it learns from.
// For automatic categories, the source must be rereadable.
func (s Source) OpenSamples(ctx context.Context, spec *model.Spec, to feedback.Reporter) (*table.Reader, error) {
	if isAuto(spec) {
		if err := s.findCategories(ctx, spec); err != nil {
			return nil, ReadError{err}
		}
	}
	r, err := s.Open(ctx, to)
	if err != nil {
		return nil, ReadError{err}
	}
	err = chooseFeatures(r, spec, to)
	if err == nil {
		err = SelectSamples(r, *spec)
	}
	if err != nil {
		_ = r.Close()
		return nil, ReadError{err}
	}
	return r, nil
}

// EachSampleBatch is OpenSamples, and gives take each batch.
func (s Source) EachSampleBatch(ctx context.Context, spec *model.Spec, to feedback.Reporter, take func(*table.Reader, *codec.Batch) error) (err error) {
	if isAuto(spec) {
		var remove func()
		s, remove, err = s.Rereadable(ctx)
		if err != nil {
			return err
		}
		defer remove()
	}
	r, err := s.OpenSamples(ctx, spec, to)
	if err != nil {
		return err
	}
	defer r.Close()
	return EachBatch(ctx, r, 1<<16, func(batch *codec.Batch) error { return take(r, batch) })
}

// ReadSamples returns all complete rows, and completes the spec's features.
func (s Source) ReadSamples(ctx context.Context, spec *model.Spec, to feedback.Reporter) (set *model.SampleSet, err error) {
	err = s.EachSampleBatch(ctx, spec, to, func(r *table.Reader, batch *codec.Batch) error {
		if set == nil {
			set = model.NewSampleSet(*spec)
		}
		// Reserve room for the whole file, so that a large matrix is not copied as it grows.
		if rows := int64(set.X.Rows + batch.Rows()); int(rows)*set.X.Cols > cap(set.X.Data) {
			set.Reserve(int(min(EstimateRows(r, rows)*21/20, 256*rows)))
		}
		if err := set.Add(batch); err != nil {
			return fmt.Errorf("the samples' %w", err)
		}
		return nil
	})
	return set, err
}

// StreamSamples reads the source again on each pass, so that memory does not grow with it. The spec must have its features.
func (s Source) StreamSamples(ctx context.Context, spec model.Spec, to feedback.Reporter) model.SampleStream {
	// The first pass logs the bad rows, and later ones would repeat that.
	reading := feedback.Discard
	reading.Log = to.Log
	return func(yield func(*model.SampleSet) error) error {
		set, bar, rows := model.NewSampleSet(spec), to.Progress("rows"), int64(0)
		defer bar.Finish()
		defer func() { reading = feedback.Discard }()
		return s.EachSampleBatch(ctx, &spec, reading, func(r *table.Reader, batch *codec.Batch) error {
			set.Empty()
			if err := set.Add(batch); err != nil {
				return err
			}
			rows += int64(batch.Rows())
			defer bar.Set(rows, EstimateRows(r, rows))
			return yield(set)
		})
	}
}
