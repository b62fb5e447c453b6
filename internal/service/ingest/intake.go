package ingest

import (
	"context"
	"errors"
	"reflect"
	"time"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/flow"
	"github.com/kernflow/kernflow/internal/base/feedback"
	"github.com/kernflow/kernflow/internal/base/words"
	"github.com/kernflow/kernflow/internal/connector"
	"github.com/kernflow/kernflow/internal/service"
	"github.com/kernflow/kernflow/internal/service/served"
)

// pushCheckInterval is how often a live source's model is checked for a push.
const pushCheckInterval = time.Second

var errPushed = errors.New("a push has replaced the model that the rows were read for")

// intake is the [connector.Journal] that publishes through a producer.
type intake struct {
	session *service.Session
	config  flow.ProducerConfig
	live    bool
	// follows says that the source can be read again, for a new model, from the first row that was not stored.
	follows bool
	to      feedback.Reporter
	// cancelAdvice stops the notice that there is no such model.
	cancelAdvice func() bool

	// producer is nil until the first call of Model. checked is when model was last compared with the broker's.
	producer *flow.Producer
	model    connector.Model
	checked  time.Time
	// journal belongs to producer. It is nil unless the source has called Resume, with journalName.
	journal     *flow.Journal
	journalName string
	// done counts skipped rows as sent, until the input has ended.
	done Ingested
}

func newIntake(ctx context.Context, session *service.Session, config flow.ProducerConfig, origin connector.Origin, to feedback.Reporter) *intake {
	config.Source, config.Immutable, config.Varying = origin.Name, config.Immutable || origin.Immutable, origin.Live
	if !config.Learn && !origin.Live {
		config.MessageBytes = session.MessageBytes()
	}
	return &intake{session: session, config: config, live: origin.Live, to: to, cancelAdvice: session.AdviseIfIdle(ctx, config.Model, "", to)}
}

func modelOf(d flow.Description, learn, feed bool) (connector.Model, error) {
	spec, err := served.SpecOf(d)
	return connector.Model{Spec: spec, Results: d.Results, Groups: d.Groups, Learn: learn, Feed: feed}, err
}

// Model starts a producer, and for a live source another if a push has changed what the model takes.
func (in *intake) Model(ctx context.Context) (connector.Model, error) {
	if in.producer != nil && !in.wasPushed(ctx) {
		return in.model, nil
	}
	producer, err := in.session.NewProducer(ctx, in.config)
	if err != nil {
		return in.model, err
	}
	in.cancelAdvice()
	m, err := modelOf(producer.Description(), in.config.Learn, producer.Feeds())
	if err != nil {
		return in.model, err
	}
	m.BatchRows, m.Revision = producer.BatchRows(), in.model.Revision+1
	in.producer, in.model, in.checked = producer, m, time.Now()
	if in.journal != nil {
		if err := in.Settle(ctx); err != nil {
			return m, err
		} else if _, err := in.Resume(ctx, in.journalName); err != nil {
			return m, err
		}
	}
	switch before := words.Plural(producer.Sent(), "row"); {
	case in.live, in.config.Relation != 0, in.session.IsShared():
	case producer.Sent() > 0 && in.config.Immutable:
		in.to.Noticef("skipping the first %s, which an earlier ingest sent; to send them again, use another {job} or {source}", before)
	case producer.Sent() > 0:
		in.to.Noticef("skipping the first %s if they are those that an earlier ingest sent; to send them again, use another {source}", before)
	case in.config.Source == "":
		in.to.Noticef("a pipe has no name, so a restart would send its rows again; give {source} to carry on instead")
	}
	return m, nil
}

func (in *intake) wasPushed(ctx context.Context) bool {
	if !in.live || time.Since(in.checked) < pushCheckInterval {
		return false
	}
	in.checked = time.Now()
	d, err := in.session.Describe(ctx, in.config.Model)
	return err != nil || !reflect.DeepEqual(d, in.producer.Description())
}

func (in *intake) Fits(rows *codec.Batch) error { return in.producer.Fits(rows) }

func (in *intake) Store(ctx context.Context, rows *codec.Batch) error {
	start := time.Now()
	if in.follows {
		if replaced, err := in.producer.Replaced(ctx); err != nil {
			return err
		} else if replaced {
			return errPushed
		}
	}
	if err := in.producer.Send(ctx, rows); err != nil {
		return err
	}
	in.session.Record("ingest", in.config.Model, rows, time.Since(start))
	in.done.Sent += uint64(rows.Rows())
	return nil
}

func (in *intake) Resume(ctx context.Context, name string) ([]byte, error) {
	journal, err := in.producer.OpenJournal(ctx, name)
	if err != nil {
		return nil, err
	}
	in.journal, in.journalName = journal, name
	return journal.Position(), nil
}

func (in *intake) StoreAt(ctx context.Context, position []byte, batches ...*codec.Batch) error {
	start := time.Now()
	if err := in.journal.Send(ctx, position, batches...); err != nil {
		return err
	}
	for _, rows := range batches {
		in.session.Record("ingest", in.config.Model, rows, time.Since(start)/time.Duration(len(batches)))
		in.done.Sent += uint64(rows.Rows())
	}
	return nil
}

func (in *intake) Settle(ctx context.Context) error { return in.journal.Settle(ctx) }

func (in *intake) Count(t connector.Tally) {
	in.done.Bad += uint64(t.Bad)
	in.done.Incomplete += uint64(t.Incomplete)
	if in.live {
		in.session.Monitor.RecordMessages(in.config.Model, t.Messages, t.Bad)
	}
}
