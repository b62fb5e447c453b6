// Package ingest is the process that publishes a source's rows to a model.
package ingest

import (
	"context"
	"time"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/flow"
	"github.com/kernflow/kernflow/internal/base/feedback"
	"github.com/kernflow/kernflow/internal/base/words"
	"github.com/kernflow/kernflow/internal/model"
	"github.com/kernflow/kernflow/internal/service"
	"github.com/kernflow/kernflow/internal/service/served"
	"github.com/kernflow/kernflow/internal/table"
	"github.com/kernflow/kernflow/internal/table/input"
)

// A rowSource gives its rows to take, at most maxRows at a time.
type rowSource func(ctx context.Context, maxRows int, take func(*codec.Batch) error) error

func tableSource(r *table.Reader) rowSource {
	return func(ctx context.Context, maxRows int, take func(*codec.Batch) error) error {
		return input.EachBatch(ctx, r, maxRows, take)
	}
}

// send publishes a source and finishes the producer. Each batch goes to before, and once the broker has it, to after.
func send(ctx context.Context, from rowSource, to *flow.Producer, before func(*codec.Batch) error, after func(*codec.Batch, time.Duration)) error {
	if err := from(ctx, to.BatchRows(), func(rows *codec.Batch) error {
		start := time.Now()
		if err := before(rows); err != nil {
			return err
		}
		if err := to.Send(ctx, rows); err != nil {
			return err
		}
		after(rows, time.Since(start))
		return nil
	}); err != nil {
		return err
	}
	return to.Finish(ctx)
}

// Ingest publishes a table as queries or samples. Without a Source name, a file goes by its digest.
type Ingest struct {
	service.Process
	Input input.Source
	flow.ProducerConfig
}

// Ingested counts the rows that were sent, those skipped as sent before, and the samples among both that lack a number.
// Bad counts the messages of a subscription that were marked or left out.
type Ingested struct{ Sent, Skipped, Incomplete, Bad uint64 }

// Run returns when the input has ended.
func (in Ingest) Run(ctx context.Context, to feedback.Reporter) (Ingested, error) {
	if words.IsURL(in.Input.Path) {
		return in.subscribe(ctx, to)
	}
	in.Input.Options.Queries = !in.Learn
	r, err := in.Input.Open(ctx, to)
	if err != nil {
		return Ingested{}, err
	}
	defer r.Close()
	if in.Source == "" && in.Input.IsFile() {
		in.Immutable = true
		if in.Source, err = in.Input.Digest(ctx); err != nil {
			return Ingested{}, err
		}
	}
	s, err := in.Start(ctx, []string{in.Model}, to)
	if err != nil {
		return Ingested{}, err
	}
	defer s.Close()
	cancelAdvice := s.AdviseIfIdle(ctx, in.Model, "", to)
	defer cancelAdvice()
	// Wrong columns show before the job's name is taken.
	if d, err := s.Describe(ctx, in.Model); err == nil && in.Job != "" {
		if _, _, err := in.rows(ctx, r, d, in.Job == flow.DefaultJob && d.Join != nil, feedback.Discard); err != nil {
			return Ingested{}, err
		}
	}
	if !in.Learn {
		in.MessageBytes = s.MessageBytes()
	}
	producer, err := s.NewProducer(ctx, in.ProducerConfig)
	if err != nil {
		return Ingested{}, err
	}
	cancelAdvice()
	done, err := in.send(ctx, r, producer, s, to)
	if err != nil && producer.Sent() > 0 && ctx.Err() == nil {
		to.Noticef("the broker has about %s of %s", words.Plural(producer.Sent(), "row"), in.Input.Name())
	}
	return done, err
}

// rows selects the columns that a model takes. For a named job, the rows of a series are made here, as by apply.
func (in Ingest) rows(ctx context.Context, r *table.Reader, d flow.Description, feeds bool, to feedback.Reporter) (rowSource, model.Spec, error) {
	spec, err := served.SpecOf(d)
	switch {
	case err != nil:
		return nil, spec, err
	case feeds:
		from, err := feedRows(r, *spec.Series, d, in.Learn, to)
		return from, spec, err
	case in.Learn:
		return tableSource(r), spec, input.SelectSamples(r, spec)
	}
	q, err := input.OpenRows(ctx, r, spec, d.Results, input.Source{}, to)
	return q.Each, spec, err
}

func (in Ingest) send(ctx context.Context, r *table.Reader, producer *flow.Producer, s *service.Session, to feedback.Reporter) (done Ingested, err error) {
	from, spec, err := in.rows(ctx, r, producer.Description(), producer.Feeds(), to)
	if err != nil {
		return done, err
	}
	switch before := words.Plural(producer.Sent(), "row"); {
	case producer.Sent() > 0 && in.Immutable:
		to.Noticef("skipping the first %s, which an earlier ingest sent; to send them again, use another --job or --source", before)
	case producer.Sent() > 0:
		to.Noticef("skipping the first %s if they are those that an earlier ingest sent; to send them again, use another --source", before)
	case in.Source == "":
		to.Notice("a pipe has no name, so a restart would send its rows again; give --source to carry on instead")
	}
	bar, read := to.Progress("rows"), int64(0)
	defer bar.Finish()
	err = send(ctx, from, producer, func(rows *codec.Batch) error {
		if producer.Feeds() {
			return spec.Series.CheckBatch(rows, in.Learn)
		} else if !in.Learn {
			return nil
		}
		// Workers would skip the whole batch for a negative weight, so that must show here.
		set := model.NewSampleSet(spec)
		err := set.Add(rows)
		done.Incomplete += uint64(set.Dropped)
		return err
	}, func(rows *codec.Batch, took time.Duration) {
		read += int64(rows.Rows())
		s.Record("ingest", in.Model, rows, took)
		bar.Set(read, input.EstimateRows(r, read))
	})
	done.Sent, done.Skipped = uint64(read)-producer.Skipped(), producer.Skipped()
	return done, err
}
