package input

import (
	"context"
	"slices"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/base/feedback"
	"github.com/kernflow/kernflow/internal/model"
	"github.com/kernflow/kernflow/internal/model/column"
	"github.com/kernflow/kernflow/internal/table"
)

// openSamples completes the spec's features, and selects the columns that it learns from.
func (s Source) openSamples(ctx context.Context, spec *model.Spec, to feedback.Reporter) (*table.Reader, error) {
	r, err := s.Open(ctx, to)
	if err != nil {
		return nil, ReadError{err}
	}
	err = chooseFeatures(r, spec)
	if err == nil {
		err = SelectSamples(r, *spec)
	}
	if err != nil {
		_ = r.Close()
		return nil, ReadError{err}
	}
	return r, nil
}

// Samples is an open table, with the columns selected that a model learns from.
type Samples struct {
	// unread is nil once Each has used it.
	unread *table.Reader
	reopen func() (*table.Reader, error)
	remove func()
	// Notations says, after Each, how the table writes the numbers of the spec's columns.
	Notations column.Rules
	numbers   []string
}

// Samples opens the table, and completes the spec's features. again says that Each will be called more than once.
func (s Source) Samples(ctx context.Context, spec *model.Spec, again bool, to feedback.Reporter) (_ *Samples, err error) {
	remove := func() {}
	if again {
		if s, remove, err = s.Rereadable(ctx); err != nil {
			return nil, err
		}
	}
	r, err := s.openSamples(ctx, spec, to)
	if err != nil {
		remove()
		return nil, err
	}
	resolved := *spec
	further, states := spec.Further()
	return &Samples{
		unread: r, remove: remove, numbers: slices.DeleteFunc(slices.Concat(spec.SampleColumns(), further), func(name string) bool {
			return slices.Contains(spec.Categories, name) || slices.Contains(states, name)
		}),
		reopen: func() (*table.Reader, error) { return s.openSamples(ctx, &resolved, feedback.Discard) }, // the first pass gave the notices
	}, nil
}

// Each passes all rows to yield, with an estimate of their total, or 0 if that is unknown.
func (s *Samples) Each(ctx context.Context, yield func(rows *codec.Batch, total int64) error) (err error) {
	r, read := s.unread, int64(0)
	if s.unread = nil; r == nil {
		if r, err = s.reopen(); err != nil {
			return err
		}
	}
	defer r.Close()
	defer func() { s.Notations = notations(r, s.numbers) }()
	const batchRows = 6000 // which stay in the cache on their way into a fit
	return EachBatch(ctx, r, batchRows, func(rows *codec.Batch) error {
		read += int64(rows.Rows())
		return yield(rows, EstimateRows(r, read))
	})
}

// Close releases the table.
func (s *Samples) Close() {
	if s.unread != nil {
		_ = s.unread.Close()
	}
	s.remove()
}
