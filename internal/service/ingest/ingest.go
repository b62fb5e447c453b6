// Package ingest is the process that publishes a source's rows to a model.
package ingest

import (
	"context"
	"errors"

	"github.com/kernflow/kernflow/flow"
	"github.com/kernflow/kernflow/internal/base/feedback"
	"github.com/kernflow/kernflow/internal/base/setting"
	"github.com/kernflow/kernflow/internal/base/words"
	"github.com/kernflow/kernflow/internal/connector"
	"github.com/kernflow/kernflow/internal/connector/registry"
	"github.com/kernflow/kernflow/internal/connector/remote"
	"github.com/kernflow/kernflow/internal/service"
	"github.com/kernflow/kernflow/internal/service/ingest/growing"
	"github.com/kernflow/kernflow/internal/table/input"
)

// Ingest publishes a table or a subscription, as queries or samples. Without a Source name, a file goes by its digest.
type Ingest struct {
	service.Process
	Input input.Source
	// Follow keeps reading a file as it grows and is rotated.
	Follow bool
	flow.ProducerConfig
	// Subscriber, if set, stands in for the server of a URL.
	Subscriber remote.Subscriber
}

// Ingested counts the rows that were sent, those skipped as sent before, and the samples among both that lack a number.
// Bad counts the messages of a subscription that were marked or left out.
type Ingested struct{ Sent, Skipped, Incomplete, Bad uint64 }

// Run returns when the input has ended, or for a subscription or a followed file, when ctx has.
func (in Ingest) Run(ctx context.Context, to feedback.Reporter) (done Ingested, err error) {
	standing, o := in.Job == "" || in.Job == flow.DefaultJob, &in.Input.Options
	if standing && !o.StopAtBadRows && !o.MarkBadRows {
		o.MarkBadRows, o.SkipUnits = true, true
	}
	switch {
	case in.Follow && !standing:
		return done, setting.Invalidf("{follow} never ends, and a named job must; leave out {job}")
	case in.Follow && (in.Input.Path == "-" || words.IsURL(in.Input.Path) || o.Transpose):
		return done, setting.Invalidf("{follow} is for a file that gains rows, and not for standard input, a URL or {transpose}")
	case in.Follow, standing && in.Source == "" && in.Input.IsFile():
		return in.sendFile(ctx, to)
	}
	source, err := registry.Source{Input: in.Input, Model: in.Model, Name: in.Source, Learn: in.Learn, Broker: in.Broker, Via: in.Subscriber}.Open(ctx, to)
	if err != nil {
		return done, err
	}
	defer source.Close()
	session, err := in.Start(ctx, []string{in.Model}, to)
	if err != nil {
		return done, err
	}
	defer session.Close()
	defer session.Monitor.AddCheck(source.Problem)()
	err = in.send(ctx, session, source, &done, to)
	return done, err
}

// sendFile sends a file that may grow.
func (in Ingest) sendFile(ctx context.Context, to feedback.Reporter) (done Ingested, err error) {
	in.Input.Options.Queries = !in.Learn
	if !in.Follow {
		// A file that is no table is refused without waiting for the broker.
		r, err := in.Input.Open(ctx, feedback.Discard)
		if err != nil {
			return done, err
		}
		_ = r.Close() // nothing was written
	}
	session, err := in.Start(ctx, []string{in.Model}, to)
	if err != nil {
		return done, err
	}
	defer session.Close()
	cancelAdvice := session.AdviseIfIdle(ctx, in.Model, "", to)
	ledger, err := session.NewLedger(ctx, in.Model, in.Learn)
	if cancelAdvice(); err != nil {
		return done, err
	}
	sender := growing.Sender{Input: in.Input, Ledger: ledger, To: to, SkipsQuietly: in.Shared != nil, Send: func(ctx context.Context, part connector.Source, c flow.ProducerConfig) error {
		in.Relation, in.Bookmark = c.Relation, c.Bookmark
		return in.send(ctx, session, part, &done, to)
	}}
	if !in.Follow {
		skipped, err := sender.SendNew(ctx)
		done.Skipped = max(done.Skipped, uint64(skipped))
		return done, err
	}
	// A push may change the columns to send, so it starts the following again.
	for {
		if err = sender.Follow(ctx, in.Source); ctx.Err() != nil {
			return done, nil //nolint:nilerr // being stopped is how following ends
		} else if !errors.Is(err, errPushed) {
			return done, err
		}
	}
}

// send publishes all of a source, and adds to the totals.
func (in Ingest) send(ctx context.Context, session *service.Session, source connector.Source, totals *Ingested, to feedback.Reporter) error {
	into := newIntake(ctx, session, in.ProducerConfig, source.Origin(), to)
	defer into.cancelAdvice()
	into.follows = in.Follow
	if err := in.checkJob(ctx, session, source); err != nil {
		return err
	}
	into.done = *totals
	err := source.Read(ctx, into)
	if !source.Origin().Live && into.producer != nil {
		if err == nil {
			err = into.producer.Finish(ctx)
		}
		into.done.Skipped += into.producer.Skipped()
		into.done.Sent -= min(into.producer.Skipped(), into.done.Sent-totals.Sent)
		if sent := into.producer.Sent(); err != nil && sent > 0 && ctx.Err() == nil && !errors.Is(err, errPushed) {
			to.Noticef("the broker has about %s of %s", words.Plural(sent, "row"), in.Input.Name())
		}
	}
	*totals = into.done
	return err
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
