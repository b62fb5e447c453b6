package flow

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/kernflow/kernflow/codec"
)

// pullTime is short, because a pull that an outage swallowed is only noticed when it expires.
const pullTime = time.Second

// runSlot takes one batch at a time, so that batches which cannot start now stay free for other workers.
func (w *worker) runSlot(ctx context.Context, h *history, queue jetstream.Consumer) error {
	for w.stop.Err() == nil && ctx.Err() == nil {
		pull, cancel := context.WithTimeout(ctx, pullTime)
		msg, err := queue.Next(jetstream.FetchContext(pull))
		cancel()
		switch {
		case errors.Is(err, nats.ErrConnectionClosed):
			return err
		case err != nil || msg == nil:
			if !errors.Is(err, nats.ErrTimeout) {
				_ = sleep(ctx, 50*time.Millisecond)
			}
		default:
			if err := w.take(ctx, h, msg, queue.CachedInfo().Config.AckWait); err != nil {
				_ = msg.Nak() // or else its ack wait runs out
				return err
			}
		}
	}
	return nil
}

// take stores a result for a query, rows or an error, and only then acknowledges it.
func (w *worker) take(ctx context.Context, h *history, msg jetstream.Msg, ackWait time.Duration) error {
	meta, err := msg.Metadata()
	if err != nil {
		return err
	}
	holding, release := context.WithCancel(ctx)
	defer release()
	go func() {
		for sleep(holding, ackWait/4) == nil {
			_ = msg.InProgress() // at worst the batch is answered twice
		}
	}()
	q := &query{worker: w, history: h, job: lastToken(msg.Subject()), payload: msg.Data(), redelivered: meta.NumDelivered > 1}
	q.envelope = envelope{Stamp: Stamp{Query: meta.Sequence.Stream}, attempt: rand.Text()[:12]}
	if err := q.settle(ctx, msg.Headers()); err != nil && !errors.Is(err, errAnswered) {
		return err
	}
	ack, cancel := context.WithTimeout(ctx, min(ackWait, firstTimeout))
	defer cancel()
	_ = msg.DoubleAck(ack) // a lost acknowledgement brings the batch back, and the sink drops the second result
	return nil
}

// query is one delivery of a message on a job's subject.
type query struct {
	*worker
	history     *history
	job         string
	payload     []byte
	redelivered bool
	envelope    envelope
	// stored lists the sequences of the results.
	stored []uint64
}

// settle stores the query's result, and then looks at what became of its job meanwhile.
func (q *query) settle(ctx context.Context, header nats.Header) error {
	l := q.history.log
	if err := q.resolve(ctx, header); err != nil || len(q.stored) == 0 {
		return err
	}
	job, err := l.job(ctx, q.job)
	if err != nil {
		return err
	}
	if q.envelope.Query <= job.Removed {
		return q.retract(ctx)
	}
	// The sink reports late batches that it sees, and this check covers those stored after it left.
	return l.refuseLate(ctx, q.job, job, q.envelope)
}

// retract deletes what was stored for a job that has been removed, because no sink will ever release it.
func (q *query) retract(ctx context.Context) error {
	l := q.history.log
	if err := l.deleteState(ctx, failedKey(q.job, formatUint(q.envelope.Query)), 0); err != nil {
		return err
	}
	for _, seq := range q.stored {
		if err := l.retry(ctx, "removing a result of job "+q.job, func(ctx context.Context) error {
			if err := l.results.DeleteMsg(ctx, seq); !errors.Is(err, jetstream.ErrMsgDeleteUnsuccessful) {
				return err
			}
			return nil // it has gone already
		}); err != nil {
			return err
		}
	}
	return nil
}

func (q *query) resolve(ctx context.Context, header nats.Header) error {
	l := q.history.log
	var refusal error
	if q.envelope.origin, refusal = readOrigin(header); refusal == nil {
		refusal = CheckName("job", q.job)
	}
	switch {
	case refusal != nil:
		return q.fail(ctx, refusal)
	case len(q.payload) == 0 && q.job == DefaultJob:
		return q.fail(ctx, errors.New("an empty message ends a job, but the default job never ends; use a named job"))
	case len(q.payload) == 0:
		if err := l.recordEnd(ctx, q.job, q.envelope.origin.source, q.envelope.Query); err != nil {
			return err
		}
		return q.store(ctx, kindEnd, []byte{})
	}
	return q.answer(ctx)
}

// refuseLate lists a batch that follows its job's end as failed, unless it is a repeat from the job's own source.
func (l *modelLog) refuseLate(ctx context.Context, name string, job jobRecord, e envelope) error {
	if job.End == 0 || e.Query < job.End || e.kind == kindEnd || job.Source != "" && job.Source == e.origin.source {
		return nil
	}
	return l.recordFailure(ctx, name, e.Query, e.origin, l.jobEnded(name))
}

func (q *query) answer(ctx context.Context) error {
	l, start := q.history.log, time.Now()
	var results *codec.Batch
	var parts [][]byte
	var reason error
	err := q.attempt(ctx, func() error {
		v, err := q.history.before(ctx, q.envelope.Query)
		if err != nil {
			return err
		}
		q.envelope.Digest, q.envelope.LastSample = v.pointer.Digest, v.lastSample
		if results, reason = q.compute(ctx, v, q.payload); reason == nil {
			parts, reason = encodeParts(results, l.messageLimit(l.results))
		}
		return ctx.Err()
	})
	if errors.Is(err, errDeadly) {
		reason = err
	} else if err != nil {
		return err
	}
	q.observe(Event{Model: l.model, Results: results, Err: reason, Took: time.Since(start)})
	if reason != nil {
		return q.fail(ctx, reason)
	}
	return q.store(ctx, kindRows, parts...)
}

func (q *query) fail(ctx context.Context, reason error) error {
	body, err := json.Marshal(errorBody{Error: shortReason(reason)})
	if err != nil {
		return err
	}
	// Once a query has left the log, its model may go too, which is no failure of the batch.
	l := q.history.log
	if msg, err := l.next(ctx, l.inputName(), l.subject("queries", "*"), q.envelope.Query); err != nil {
		return err
	} else if msg == nil || msg.Sequence != q.envelope.Query {
		return errAnswered
	}
	if err := l.recordFailure(ctx, q.job, q.envelope.Query, q.envelope.origin, reason); err != nil {
		return err
	}
	if CheckName("job", q.job) != nil {
		return nil //nolint:nilerr // no sink can have that name, so a result would stay for ever
	}
	return q.store(ctx, kindError, body)
}

func (q *query) store(ctx context.Context, kind string, parts ...[]byte) error {
	l := q.history.log
	q.envelope.kind, q.envelope.parts = kind, uint64(len(parts))
	for i, payload := range parts {
		if i > 0 {
			// The other parts of a removed job's result could fill the stream again.
			if job, err := l.job(ctx, q.job); err != nil || q.envelope.Query <= job.Removed {
				return err
			}
		}
		q.envelope.part = uint64(i + 1)
		msg := &nats.Msg{Subject: l.subject("results", q.job), Header: q.envelope.header(), Data: payload}
		seq, err := l.publish(ctx, l.resultsName(), msg)
		if err != nil {
			return err
		}
		q.stored = append(q.stored, seq)
	}
	return nil
}
