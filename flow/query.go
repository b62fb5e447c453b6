package flow

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/flow/internal/jet"
	"github.com/kernflow/kernflow/flow/internal/wire"
)

// pullTime is short, because a pull that an outage swallowed is only noticed when it expires.
const pullTime = time.Second

// puller fetches one batch at a time. Its subscription outlives each pull, unlike that of
// nats.go's Next, so a batch that takes long on a slow link is not thrown away.
type puller struct {
	log   *modelLog
	inbox *nats.Subscription
	pulls int
	// epoch is the connection's epoch at the last pull.
	epoch uint64
}

// next returns nil if there is no batch now.
func (p *puller) next(ctx context.Context, expires time.Duration) (*nats.Msg, error) {
	l, reply := p.log, ""
	if waiting, _, _ := p.inbox.Pending(); waiting == 0 {
		p.pulls, p.epoch = p.pulls+1, l.Epoch()
		reply = fmt.Sprint(strings.TrimSuffix(p.inbox.Subject, "*"), p.pulls)
		subject := l.API + "CONSUMER.MSG.NEXT." + l.InputName() + "." + jet.WorkersConsumer
		if err := l.Conn.PublishRequest(subject, reply, fmt.Appendf(nil, `{"batch":1,"expires":%d}`, expires)); err != nil {
			return nil, err
		}
	}
	ctx, cancel := l.WithTimeout(ctx, expires+pullTime+pullTime/2)
	defer cancel()
	for {
		msg, err := p.inbox.NextMsgWithContext(ctx)
		switch {
		case err != nil || msg.Reply != "":
			return msg, err
		case msg.Subject == reply && msg.Header.Get("Status") != "408":
			return nil, errors.New(msg.Header.Get("Description"))
		case msg.Subject == reply || reply == "":
			return nil, nil
		}
	}
}

// runSlot takes one batch at a time, so that batches which cannot start now stay free for other workers.
// It takes none once idle has ended, and drops the one in hand when ctx does.
func (m *servedModel) runSlot(ctx, idle context.Context, ackWait time.Duration) error {
	inbox, err := m.Conn.SubscribeSync(m.Conn.NewInbox() + ".*")
	if err != nil {
		return err
	}
	defer func() { _ = inbox.Unsubscribe() }()
	for p := (&puller{log: m.log, inbox: inbox}); m.stop.Err() == nil && m.awaitReady(idle) == nil; {
		// A longer pull is given up at an outage or a stop. A batch that still comes for it is taken next time, or runs out its ack wait.
		waiting, giveUp := context.WithCancel(ctx)
		expires, forget := m.rest(pullTime), func() bool { return false }
		if expires > pullTime {
			forget = context.AfterFunc(*m.calm.Load(), giveUp)
		}
		msg, err := p.next(waiting, expires)
		forget()
		giveUp()
		switch {
		case errors.Is(err, nats.ErrConnectionClosed):
			return err
		case err != nil:
			_ = jet.Sleep(ctx, 50*time.Millisecond)
		case msg != nil:
			m.rouse()
			if err := m.handle(ctx, msg, p.epoch, ackWait); err != nil {
				_ = msg.Nak() // or else its ack wait runs out
				if _, declined := errors.AsType[*declinedModel](err); !declined {
					return err
				}
			}
		}
	}
	return nil
}

// handle stores a result for a query, rows or an error, and only then acknowledges it.
func (m *servedModel) handle(ctx context.Context, msg *nats.Msg, epoch uint64, ackWait time.Duration) error {
	meta, err := msg.Metadata()
	if err != nil {
		return err
	}
	holding, release := context.WithCancel(ctx)
	defer release()
	go func() {
		for jet.Sleep(holding, ackWait/4) == nil {
			_ = msg.InProgress() // at worst the batch is answered twice
		}
	}()
	q := &query{servedModel: m, job: wire.LastToken(msg.Subject), payload: msg.Data, redelivered: meta.NumDelivered > 1, epoch: epoch}
	q.envelope = wire.Envelope{Stamp: wire.Stamp{Query: meta.Sequence.Stream}, QueryTime: meta.Timestamp.UnixNano(), Attempt: rand.Text()[:12]}
	q.envelope.Varying = wire.IsVarying(msg.Header)
	if err = q.process(ctx, msg.Header); err == nil || errors.Is(err, errAnswered) {
		err = q.checkAfterOutage(ctx)
	}
	if errors.Is(err, errLeftLog) {
		return nil // its place may be another query's now
	} else if err != nil {
		return err
	}
	ack, cancel := m.WithTimeout(ctx, min(ackWait, jet.FirstTimeout))
	defer cancel()
	_ = msg.AckSync(nats.Context(ack)) // a lost acknowledgement brings the batch back, and the sink drops the second result
	if CheckName("job", q.job) == nil {
		_ = m.Conn.Publish(wire.AnsweredSubject(m.log.Model, q.job), nil) // sinks also look by themselves
	}
	return nil
}

// query is one delivery of a message on a job's subject.
type query struct {
	*servedModel
	job         string
	payload     []byte
	redelivered bool
	envelope    wire.Envelope
	// epoch is the connection's epoch when the query was last known to be in the log.
	epoch uint64
	// stored lists the sequences of the results.
	stored []uint64
}

// errLeftLog says that a query in hand has been answered by another worker, or was lost with the broker's store.
var errLeftLog = errors.New("the query has left the log")

func (q *query) checkInLog(ctx context.Context) error {
	l, epoch := q.log, q.log.Epoch()
	msg, err := l.Next(ctx, l.Input, l.Subject("queries", "*"), q.envelope.Query)
	if err != nil {
		return err
	} else if msg == nil || msg.Sequence != q.envelope.Query || msg.Time.UnixNano() != q.envelope.QueryTime {
		return errLeftLog
	}
	q.epoch = epoch
	return nil
}

// checkAfterOutage makes sure that the query is still in the log. A restored store may have another at its sequence.
func (q *query) checkAfterOutage(ctx context.Context) error {
	if q.epoch == q.log.Epoch() {
		return nil
	}
	return q.checkInLog(ctx)
}

// process stores the query's result, and then checks whether its job was removed or ended meanwhile.
func (q *query) process(ctx context.Context, header nats.Header) error {
	l := q.log
	if err := q.storeResult(ctx, header); err != nil || len(q.stored) == 0 {
		return err
	}
	job, err := l.job(ctx, q.job)
	if err != nil {
		return err
	}
	if q.envelope.Query <= job.Removed {
		return q.deleteResults(ctx)
	}
	// The sink reports late batches that it sees, and this check covers those stored after it left.
	if job.isLate(q.envelope) {
		return l.reportFailure(ctx, q.job, q.envelope.Query, q.envelope.Origin, l.jobEnded(q.job))
	}
	return nil
}

// deleteResults deletes what was stored for a job that has been removed, because no sink will ever release it.
func (q *query) deleteResults(ctx context.Context) error {
	l := q.log
	if err := l.DeleteState(ctx, failedKey(q.job, wire.FormatUint(q.envelope.Query)), 0); err != nil {
		return err
	}
	for _, seq := range q.stored {
		if err := l.Retry(ctx, "removing a result of job "+q.job, func(ctx context.Context) error {
			return jet.Ignore(l.Results.DeleteMsg(ctx, seq), jetstream.ErrMsgDeleteUnsuccessful) // it has gone already
		}); err != nil {
			return err
		}
	}
	return nil
}

func (q *query) storeResult(ctx context.Context, header nats.Header) error {
	l := q.log
	var invalid error
	if q.envelope.Origin, invalid = wire.ReadOrigin(header); invalid == nil {
		invalid = CheckName("job", q.job)
	}
	switch {
	case invalid != nil:
		return q.fail(ctx, invalid)
	case len(q.payload) == 0 && q.job == DefaultJob:
		return q.fail(ctx, errors.New("an empty message ends a job, but the default job never ends; use a named job"))
	case len(q.payload) == 0:
		if err := q.checkAfterOutage(ctx); err != nil {
			return err
		}
		if _, err := l.markEnd(ctx, q.job, q.envelope.Origin.Source, q.envelope.Query); err != nil {
			return err
		}
		return q.store(ctx, wire.KindEnd, []byte{})
	}
	return q.answer(ctx, wire.HasTurns(header))
}

func (q *query) answer(ctx context.Context, inTurns bool) error {
	l, start := q.log, time.Now()
	var results *codec.Batch
	var parts [][]byte
	var reason error
	v, err := q.before(ctx, q.envelope.Query)
	if err != nil {
		return err
	}
	err = q.attempt(ctx, func() error {
		q.envelope.Digest, q.envelope.LastSample = v.pointer.Digest, v.lastSample
		var queries Decoded
		if inTurns && v.broken == nil {
			results, reason = jet.CatchPanic(func() (*codec.Batch, error) { return answerInTurns(ctx, v.model, q.payload) })
		} else {
			results, queries, reason = q.compute(ctx, v, q.payload, true)
		}
		if reason == nil {
			parts, reason = wire.EncodeParts(results, l.MessageLimit(l.Results))
		}
		q.envelope.Varying = q.envelope.Varying || queries.Varying
		return ctx.Err()
	})
	if errors.Is(err, errPoison) {
		reason = err
	} else if err != nil {
		return err
	}
	q.observe(Event{Model: l.Model, Results: results, Err: reason, Took: time.Since(start)})
	if reason != nil {
		return q.fail(ctx, reason)
	}
	return q.store(ctx, wire.KindRows, parts...)
}

func (q *query) fail(ctx context.Context, reason error) error {
	// Once a query has left the log, its model may go too, which is no failure of the batch.
	l := q.log
	if err := q.checkInLog(ctx); err != nil {
		return err
	}
	if err := l.reportFailure(ctx, q.job, q.envelope.Query, q.envelope.Origin, reason); err != nil {
		return err
	}
	if CheckName("job", q.job) != nil {
		return nil //nolint:nilerr // no sink can have that name, so a result would stay for ever
	}
	return q.store(ctx, wire.KindError, wire.ErrorPayload(reason))
}

func (q *query) store(ctx context.Context, kind string, parts ...[]byte) error {
	l := q.log
	q.envelope.Kind, q.envelope.Parts = kind, uint64(len(parts))
	for i, payload := range parts {
		if i > 0 {
			// The other parts of a removed job's result could fill the stream again.
			if job, err := l.job(ctx, q.job); err != nil || q.envelope.Query <= job.Removed {
				return err
			}
		}
		q.envelope.Part = uint64(i + 1)
		msg := &nats.Msg{Subject: l.Subject("results", q.job), Header: q.envelope.Header(), Data: payload}
		seq, err := l.Publish(ctx, l.Results, msg, func(ctx context.Context, full bool) error {
			if full {
				if err := l.releaseResults(ctx); err != nil && !errors.Is(err, jet.ErrOutage) {
					return err
				}
			}
			return q.checkAfterOutage(ctx)
		})
		if err != nil {
			return err
		}
		q.stored = append(q.stored, seq)
		if q.unreleased.Add(jet.StoredSize(len(payload))) > l.Results.CachedInfo().Config.MaxBytes/8 {
			q.unreleased.Store(0)
			jet.Notify(q.wake)
		}
	}
	return nil
}
