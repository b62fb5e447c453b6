package flow

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/flow/internal/feed"
	"github.com/kernflow/kernflow/flow/internal/jet"
	"github.com/kernflow/kernflow/flow/internal/wire"
	"github.com/kernflow/kernflow/internal/base/setting"
)

// ProducerConfig says where rows go.
type ProducerConfig struct {
	Model string
	// Job receives the queries. The default is DefaultJob.
	Job string
	// Learn sends samples instead of queries. They belong to no job.
	Learn bool
	// Source names an input that can be read again from its start, such as a file.
	// A later producer with the same Source sends all its rows again, and those
	// that are proved to be the same as before are skipped. An input that starts
	// otherwise is sent whole, except into a named job, which refuses it.
	Source string
	// Immutable says that Source names content that cannot change, as a digest does, so rows are skipped unchecked.
	Immutable bool
	// Relation says how the input relates to what Source sent before, if the caller knows that by other means than its rows.
	Relation Relation
	// Bookmark, if not nil, is called at the start and for each message. What it returns is saved with the progress, for [Ledger.Sent].
	Bookmark func() string
	// BatchRows bounds the rows of a message. The default keeps one core busy for about 0.2 seconds.
	BatchRows int
	// MessageBytes is the size at which a batch is cut into several messages. The default is just under 1 MiB, which
	// every NATS server takes. More saves the broker syncs, but must fit the max_payload of all servers up to the workers.
	MessageBytes int
	// Varying is passed on as [Result.Varying].
	Varying bool
}

// batchTime is about how long a batch should keep one core busy.
const batchTime = 200 * time.Millisecond

// Producer publishes rows in order, one message at a time. It is not safe for concurrent use.
type Producer struct {
	log         *modelLog
	config      ProducerConfig
	description Description
	// described is the push that the description is of.
	described uint64
	// stream takes the subject. It is the log, or the model's feed.
	stream  jetstream.Stream
	subject string
	// pointer is the sequence of the push after which samples count. removed is jobRecord.Removed as the producer first saw it.
	pointer, removed uint64

	// sent is the last progress saved, by this producer or an earlier one.
	sent   progress
	source string
	// stored is the place of this producer's last message in the log, and lastRows of its last new rows for a named job.
	stored, lastRows uint64
	// read counts the rows given to Send that were sent or skipped, and hasher has their digests.
	read, skipped uint64
	hasher        rowHasher
	// resumeState is nil once the rows that earlier producers sent have been skipped.
	resumeState *resumeState
	failed      error
}

// NewProducer waits until the model has been pushed.
func (b *Bus) NewProducer(ctx context.Context, config ProducerConfig) (*Producer, error) {
	if config.Learn && config.Job != "" {
		return nil, errors.New("samples belong to no job; leave the job out")
	}
	config.Job = cmp.Or(config.Job, DefaultJob)
	source := cmp.Or(config.Source, rand.Text())
	if err := cmp.Or(CheckName("job", config.Job), CheckName("source", source)); err != nil {
		return nil, err
	}
	l, pointer, err := b.awaitLog(ctx, config.Model)
	if err != nil {
		return nil, err
	}
	p := &Producer{log: l, config: config, source: source, stream: l.Input, subject: l.Subject("queries", config.Job), described: pointer.seq, pointer: pointer.firstSample(), hasher: newRowHasher()}
	if p.description, err = l.describe(ctx, pointer); err != nil {
		return nil, err
	}
	if config.Learn {
		if p.description.Target == "" {
			return nil, setting.WithAdvice(fmt.Errorf("model %q (%s) cannot learn from samples", l.Model, p.description.Method),
				"fit it again with the new rows, and swap it in with `kernflow model push`")
		}
		p.subject = l.Subject("samples")
	}
	if p.description.Join != nil && !p.endsJob() {
		if p.stream, err = feed.Open(ctx, l.Streams); err != nil {
			return nil, err
		}
		p.subject, p.pointer = l.Subject("readings"), pointer.Feed
		if config.Learn {
			p.subject = l.Subject("labels")
		}
	}
	if p.config.MessageBytes <= 0 {
		p.config.MessageBytes = wire.PreferredMessageBytes
	}
	if p.config.BatchRows <= 0 {
		p.config.BatchRows = wire.MaxBatchRows
		if !config.Learn && !p.Feeds() {
			p.config.BatchRows = p.description.batchRows()
		}
	}
	if err := p.claimJob(ctx); err != nil {
		return nil, err
	}
	return p, p.resume(ctx)
}

// Description describes the model as it was when the producer started.
func (p *Producer) Description() Description { return p.description }

// Replaced reports whether a push has replaced the model that Description describes.
func (p *Producer) Replaced(ctx context.Context) (bool, error) {
	newest, err := p.log.newestPointer(ctx)
	return err == nil && newest.seq != p.described, err
}

// Feeds reports whether rows go to the model's [Joiner], as readings or labels.
func (p *Producer) Feeds() bool { return p.stream != p.log.Input }

// BatchRows returns the most rows that go in one message.
func (p *Producer) BatchRows() int { return p.config.BatchRows }

// Fits fails if a row is too large for any message. Unlike Send, it leaves the producer usable.
func (p *Producer) Fits(rows *codec.Batch) error {
	limit := p.log.MessageLimit(p.stream)
	if rows.Size() <= limit {
		return nil
	}
	_, err := wire.EncodeParts(rows, limit)
	return err
}

func (p *Producer) endsJob() bool { return !p.config.Learn && p.config.Job != DefaultJob }

// claimJob keeps two different inputs from being mixed under one name.
func (p *Producer) claimJob(ctx context.Context) error {
	if !p.endsJob() {
		return nil
	}
	if err := p.markWaitingEnd(ctx); err != nil {
		return err
	}
	job, err := jet.UpdateState(ctx, p.log.Streams, jobKey(p.config.Job), func(r *jobRecord) error {
		switch {
		case r.End > 0 && r.Source != p.source:
			return p.log.jobEnded(p.config.Job)
		case r.Source != "" && r.Source != p.source:
			return p.otherInput()
		}
		r.Source = p.config.Source
		return nil
	})
	p.removed = job.Removed
	if err == nil && job.End > 0 {
		return p.log.checkSameModel(ctx, p.config.Job, job.End)
	}
	return err
}

// markWaitingEnd marks the job as ended if its newest message is an end that no worker has seen yet.
func (p *Producer) markWaitingEnd(ctx context.Context) error {
	l := p.log
	if info, err := l.Info(ctx, l.Input, p.subject); err != nil || len(info.State.Subjects) == 0 {
		return err
	}
	msg, err := l.LastOfAnySize(ctx, l.Input, p.subject)
	if err != nil || msg == nil || len(msg.Data) > 0 {
		return err
	}
	if from, invalid := wire.ReadOrigin(msg.Header); invalid == nil {
		_, err = l.markEnd(ctx, p.config.Job, from.Source, msg.Sequence)
	}
	return err
}

func (p *Producer) otherInput() error {
	return setting.WithAdvice(fmt.Errorf("job %q was started with other input", p.config.Job),
		"finish that, choose another name, or free this one with `kernflow job rm %s %s`", p.log.Model, p.config.Job)
}

func (p *Producer) rollbackError() error {
	return fmt.Errorf("%w, as when its store is restored, and has lost rows that it had acknowledged; send the input again", ErrWentBack)
}

// checkJobAccepts fails if no sink will write the message at seq, because the job was removed or ended before it.
func (p *Producer) checkJobAccepts(job jobRecord, seq uint64) error {
	if job.Removed != p.removed {
		return fmt.Errorf("job %q was removed while its rows were being sent", p.config.Job)
	} else if job.End > 0 && job.End < seq {
		return p.log.jobEnded(p.config.Job)
	}
	return nil
}

// Send publishes rows, in as many messages as they need, and returns when the
// broker has stored them. After an error the producer cannot be used again.
func (p *Producer) Send(ctx context.Context, rows *codec.Batch) error {
	if p.failed == nil {
		p.failed = p.send(ctx, rows)
	}
	return p.failed
}

func (p *Producer) send(ctx context.Context, rows *codec.Batch) error {
	// A batch without rows is worth sending only as a job's first: it gives the sink its columns.
	if rows.Rows() == 0 && p.sent.Batch == 0 && !p.config.Learn {
		return p.sendPrefix(ctx, rows)
	}
	unsent, err := p.skipSent(ctx, rows)
	for _, rows := range unsent {
		for err == nil && rows.Rows() > 0 {
			if p.sent.Done && p.endsJob() {
				return p.log.jobEnded(p.config.Job)
			}
			if err = p.sendPrefix(ctx, rows.Slice(0, min(rows.Rows(), p.config.BatchRows))); err == nil {
				rows = rows.Slice(int(p.sent.Rows), rows.Rows())
			}
		}
	}
	return err
}

// sendPrefix publishes one message, with as many of the rows as fit.
func (p *Producer) sendPrefix(ctx context.Context, rows *codec.Batch) error {
	payload, n, err := wire.EncodePrefix(rows, p.config.MessageBytes, p.log.MessageLimit(p.stream))
	if err != nil {
		return fmt.Errorf("row %d: %w", p.read+1, err)
	}
	first := p.read
	p.consume(rows.Slice(0, n))
	next := progress{Batch: p.sent.Batch + 1, First: first, Rows: uint64(n), Pointer: p.sent.Pointer, inputDigests: p.hasher.inputDigests}
	next.Bookmark = p.bookmark()
	if err := p.saveProgress(ctx, next); err != nil {
		return err
	}
	seq, err := p.publish(ctx, p.sent.Batch, payload)
	if err != nil || !p.endsJob() {
		return err
	}
	job, err := p.log.job(ctx, p.config.Job)
	if err != nil {
		return err
	}
	p.lastRows = seq
	return p.checkJobAccepts(job, seq)
}

func (p *Producer) publish(ctx context.Context, batch uint64, payload []byte) (uint64, error) {
	msg := &nats.Msg{Subject: p.subject, Data: payload, Header: wire.WithVarying(wire.Origin{Source: p.source, Batch: batch}.Header(), p.config.Varying)}
	epoch := p.log.Epoch()
	seq, err := p.log.Publish(ctx, p.stream, msg, func(ctx context.Context, _ bool) error {
		if p.log.Epoch() == epoch || p.config.Source == "" {
			return nil
		}
		// After an outage, check the saved progress first. In a restored store, this batch would hide the loss of earlier ones.
		epoch = p.log.Epoch()
		return p.saveProgress(ctx, p.sent)
	})
	if err == nil && seq <= p.stored {
		return 0, p.rollbackError()
	}
	p.stored = max(p.stored, seq)
	return seq, err
}

// Finish says that the input is complete, which ends a named job. A producer
// that is dropped without it leaves its job open.
func (p *Producer) Finish(ctx context.Context) error {
	if p.failed != nil {
		return p.failed
	}
	if p.resumeState != nil && p.read < p.sent.end() {
		if p.read == 0 && !p.endsJob() {
			return nil // a log that was just rotated has no rows yet
		}
		return fmt.Errorf("source %q has %d rows now, but %d were sent before; it is not the same input", p.source, p.read, p.sent.end())
	}
	if p.endsJob() && !p.sent.Done {
		seq, err := p.publish(ctx, p.sent.Batch+1, nil)
		if err != nil {
			return err
		}
		job, err := p.log.markEnd(ctx, p.config.Job, p.source, seq)
		if err = cmp.Or(err, p.checkJobAccepts(job, p.lastRows)); err != nil {
			return err
		}
	}
	done := p.sent
	done.Done = true
	if p.read == done.end() {
		done.inputDigests = p.hasher.inputDigests
	}
	if p.config.Learn && p.config.Source != "" && !p.Feeds() {
		// If a push came while the rows were sent, the new model has the later ones, so they must not be sent again.
		newest, err := p.log.newestPointer(ctx)
		if err != nil && newest.seq == 0 {
			return err
		} else if p.stored > newest.firstSample() {
			done.Pointer = newest.firstSample()
		}
	}
	return p.saveProgress(ctx, done)
}
