package pipeline

import (
	"context"
	"time"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/flow"
	"github.com/kernflow/kernflow/internal/feedback"
	"github.com/kernflow/kernflow/internal/input"
	"github.com/kernflow/kernflow/internal/model"
	"github.com/kernflow/kernflow/internal/table"
	"github.com/kernflow/kernflow/internal/words"
)

// send publishes a table and finishes the producer. Each batch goes to before, and once the broker has it, to after.
func send(ctx context.Context, from *table.Reader, to *flow.Producer, before func(*codec.Batch) error, after func(*codec.Batch, time.Duration)) error {
	if err := input.EachBatch(ctx, from, to.BatchRows(), func(rows *codec.Batch) error {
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
	Process
	Input input.Source
	flow.ProducerConfig
}

// Ingested counts the rows that were sent, those skipped as sent before, and the samples among both that lack a number.
type Ingested struct{ Sent, Skipped, Incomplete uint64 }

// Run returns when the input has ended.
func (in Ingest) Run(ctx context.Context, to feedback.Reporter) (Ingested, error) {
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
	s, err := in.start(ctx, []string{in.Model}, to)
	if err != nil {
		return Ingested{}, err
	}
	defer s.close()
	cancelAdvice := s.adviseIfIdle(ctx, in.Model, "", to)
	defer cancelAdvice()
	// Wrong columns show before the job's name is taken.
	if d, err := s.Describe(ctx, in.Model); err == nil && !in.Learn {
		if _, err := input.Fields(r, d.Features, d.Categories); err != nil {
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

func (in Ingest) send(ctx context.Context, r *table.Reader, producer *flow.Producer, s *session, to feedback.Reporter) (done Ingested, err error) {
	d := producer.Description()
	spec := specOf(d)
	if in.Learn {
		err = input.SelectSamples(r, spec)
	} else {
		_, err = input.SelectQueries(r, spec, d.Results, to)
	}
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
	err = send(ctx, r, producer, func(rows *codec.Batch) error {
		if !in.Learn {
			return nil
		}
		// Workers would skip the whole batch for a negative weight, so that must show here.
		set := model.NewSampleSet(spec)
		err := set.Add(rows)
		done.Incomplete += uint64(set.Dropped)
		return err
	}, func(rows *codec.Batch, took time.Duration) {
		read += int64(rows.Rows())
		s.record("ingest", in.Model, rows, took)
		bar.Set(read, input.EstimateRows(r, read))
	})
	done.Sent, done.Skipped = uint64(read)-producer.Skipped(), producer.Skipped()
	return done, err
}
