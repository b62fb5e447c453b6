// Package ingest is the process that publishes a source's rows to a model.
package ingest

import (
	"context"

	"github.com/kernflow/kernflow/flow"
	"github.com/kernflow/kernflow/internal/base/feedback"
	"github.com/kernflow/kernflow/internal/base/words"
	"github.com/kernflow/kernflow/internal/connector"
	"github.com/kernflow/kernflow/internal/connector/registry"
	"github.com/kernflow/kernflow/internal/service"
	"github.com/kernflow/kernflow/internal/table/input"
)

// Ingest publishes a table or a subscription, as queries or samples. Without a Source name, a file goes by its digest.
type Ingest struct {
	service.Process
	Input input.Source
	flow.ProducerConfig
}

// Ingested counts the rows that were sent, those skipped as sent before, and the samples among both that lack a number.
// Bad counts the messages of a subscription that were marked or left out.
type Ingested struct{ Sent, Skipped, Incomplete, Bad uint64 }

// Run returns when the input has ended, or for a subscription, when ctx has.
func (in Ingest) Run(ctx context.Context, to feedback.Reporter) (Ingested, error) {
	if standing := in.Job == "" || in.Job == flow.DefaultJob; standing && !in.Input.Options.StopAtBadRows {
		in.Input.Options.MarkBadRows = true
	}
	source, err := registry.Source{Input: in.Input, Model: in.Model, Name: in.Source, Learn: in.Learn, Broker: in.Broker}.Open(ctx, to)
	if err != nil {
		return Ingested{}, err
	}
	defer source.Close()
	session, err := in.Start(ctx, []string{in.Model}, to)
	if err != nil {
		return Ingested{}, err
	}
	defer session.Close()
	session.Monitor.AddCheck(source.Problem)
	into := newIntake(ctx, session, in.ProducerConfig, source.Origin(), to)
	defer into.cancelAdvice()
	if err := in.checkJob(ctx, session, source); err != nil {
		return Ingested{}, err
	}
	err = source.Read(ctx, into)
	if !source.Origin().Live && into.producer != nil {
		if err == nil {
			err = into.producer.Finish(ctx)
		}
		into.done.Skipped = into.producer.Skipped()
		into.done.Sent -= min(into.done.Skipped, into.done.Sent)
		if sent := into.producer.Sent(); err != nil && sent > 0 && ctx.Err() == nil {
			to.Noticef("the broker has about %s of %s", words.Plural(sent, "row"), in.Input.Name())
		}
	}
	return into.done, err
}

// checkJob finds wrong columns before a producer takes the job's name, so that the name can be used again.
func (in Ingest) checkJob(ctx context.Context, session *service.Session, source connector.Source) error {
	if in.Job == "" {
		return nil
	}
	d, err := session.Describe(ctx, in.Model)
	if err != nil {
		return nil //nolint:nilerr // there is no model yet, and Read waits for one
	}
	m, err := modelOf(d, in.Learn, in.Job == flow.DefaultJob && d.Join != nil)
	if err != nil {
		return err
	}
	return source.Check(ctx, m)
}
