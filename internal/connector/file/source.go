// Package file connects ingest to a file or a pipe, and a sink to a file or standard output.
package file

import (
	"context"
	"errors"
	"io"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/base/feedback"
	"github.com/kernflow/kernflow/internal/connector"
	"github.com/kernflow/kernflow/internal/model"
	"github.com/kernflow/kernflow/internal/table"
	"github.com/kernflow/kernflow/internal/table/input"
)

type source struct {
	reader *table.Reader
	origin connector.Origin
	to     feedback.Reporter
	// skip is how many first rows went under other names.
	skip int64
}

// OpenSource reads the start of a table. Without a name, a regular file goes by the digest of its content.
func OpenSource(ctx context.Context, from input.Source, name string, to feedback.Reporter) (connector.Source, error) {
	r, err := from.Open(ctx, to)
	if err != nil {
		return nil, err
	}
	s := &source{reader: r, origin: connector.Origin{Name: name}, to: to}
	if name == "" && from.IsFile() {
		s.origin.Immutable = true
		if s.origin.Name, err = from.Digest(ctx); err != nil {
			s.Close()
			return nil, err
		}
	}
	return s, nil
}

// NewSource gives the rows of an open table, after the first skip of them. Closing it closes the table.
func NewSource(r *table.Reader, origin connector.Origin, skip int64, to feedback.Reporter) connector.Source {
	return &source{reader: r, origin: origin, skip: skip, to: to}
}

func (s *source) Origin() connector.Origin { return s.origin }
func (s *source) Problem() string          { return "" }
func (s *source) Close()                   { _ = s.reader.Close() } // nothing was written

func (s *source) Check(ctx context.Context, m connector.Model) error {
	_, err := s.selectRows(ctx, m, feedback.Discard)
	return err
}

func (s *source) Read(ctx context.Context, into connector.Intake) error {
	m, err := into.Model(ctx)
	if err != nil {
		return err
	}
	each, err := s.selectRows(ctx, m, s.to)
	if err != nil {
		return err
	}
	if _, err := Discard(ctx, s.reader, s.skip); err != nil {
		return err
	}
	bar, read := s.to.Progress("rows"), s.skip
	defer bar.Finish()
	err = each(ctx, m.BatchRows, func(rows *codec.Batch) error {
		if err := checkRows(rows, m, into); err != nil {
			return err
		}
		if err := into.Store(ctx, rows); err != nil {
			return err
		}
		read += int64(rows.Rows())
		bar.Set(read, input.EstimateRows(s.reader, read))
		return nil
	})
	if errors.Is(err, table.ErrUnfinished) {
		return nil
	}
	return err
}

// Discard reads up to most rows, and returns how many there were.
func Discard(ctx context.Context, r *table.Reader, most int64) (rows int64, err error) {
	for rows < most {
		batch, err := r.Next(ctx, int(min(most-rows, 1<<16)))
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return rows, err
		}
		rows += int64(batch.Rows())
	}
	return rows, nil
}

// batches gives all of a table's rows to take, at most maxRows at a time.
type batches func(ctx context.Context, maxRows int, take func(*codec.Batch) error) error

func inFileOrder(r *table.Reader) batches {
	return func(ctx context.Context, maxRows int, take func(*codec.Batch) error) error {
		return input.EachBatch(ctx, r, maxRows, take)
	}
}

// selectRows selects the columns that a model takes. For a named job, the rows of a series are made here, as by apply.
func (s *source) selectRows(ctx context.Context, m connector.Model, to feedback.Reporter) (batches, error) {
	s.reader.AddRules(m.Spec.Rules)
	s.reader.Unwrap(m.Spec.Features)
	switch {
	case m.Feed:
		return feedRows(s.reader, m, s.skip == 0, to)
	case m.Learn:
		return inFileOrder(s.reader), input.SelectSamples(s.reader, m.Spec)
	}
	q, err := input.OpenRows(ctx, s.reader, m.Spec, m.Results, input.Source{}, to)
	return q.Each, err
}

// checkRows finds what would make the workers skip a whole batch, such as a negative weight, while the user can still be told.
func checkRows(rows *codec.Batch, m connector.Model, into connector.Intake) error {
	if m.Feed {
		return m.Spec.Series.CheckBatch(rows, m.Learn)
	} else if !m.Learn {
		return nil
	}
	if m.Spec.Targets != nil { // a gap in one leaves the others to be learned
		m.Spec.Target = ""
	}
	set := model.NewSampleSet(m.Spec)
	err := set.Add(rows)
	into.Count(connector.Tally{Incomplete: set.Dropped})
	return err
}
