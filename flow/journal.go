package flow

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/nats-io/nats.go"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/flow/internal/feed"
	"github.com/kernflow/kernflow/flow/internal/jet"
	"github.com/kernflow/kernflow/flow/internal/wire"
)

// Journal sends rows together with the position in their input that follows them: after a crash, the broker has both
// or neither. It is for an input that cannot be read again from its start, such as a subscription.
//
// One record takes the position and the rows, and only then are the rows published. The next journal of that name
// publishes them again under the same batch numbers, so they count once.
type Journal struct {
	p   *Producer
	key string
	// saved is the record as it was last read or written.
	saved journalRecord
	// parts counts the further records that hold rows.
	parts int
}

// journalRecord is a position, and the messages before it that may not have been published.
type journalRecord struct {
	// Owner is the source of the one producer that may write the record.
	Owner    string `json:"owner"`
	Position []byte `json:"position,omitempty"`
	Subject  string `json:"subject,omitempty"`
	Feed     bool   `json:"feed,omitempty"`
	// Sizes cuts the joined payloads into messages.
	Sizes []int `json:"sizes,omitempty"`
	journalPart
}

// journalPart is a piece of the joined payloads. The first piece is in the journalRecord, and the others have their own keys.
type journalPart struct {
	// First identifies the first of the messages.
	First wire.Origin `json:"first,omitzero"`
	Data  []byte      `json:"data,omitempty"`
}

// OpenJournal takes over the journal of that name, and completes what an earlier producer left. The producer must have no Source.
func (p *Producer) OpenJournal(ctx context.Context, name string) (*Journal, error) {
	if err := CheckName("journal", name); err != nil {
		return nil, err
	}
	j := &Journal{p: p, key: sourceKey(p.config.Job, name)}
	if p.config.Learn {
		j.key = learnerKey(name)
	}
	found, err := jet.ReadStored[journalRecord](ctx, p.log.Streams, j.key)
	if err != nil || found.Revision == 0 {
		return j, err
	}
	if j.saved, err = jet.UpdateState(ctx, p.log.Streams, j.key, func(r *journalRecord) error {
		r.Owner = p.source
		return nil
	}); err != nil {
		return nil, err
	}
	if err := j.publishAgain(ctx); err != nil {
		return nil, err
	}
	return j, j.Settle(ctx)
}

// Position returns the position that was last sent, or nil.
func (j *Journal) Position() []byte { return j.saved.Position }

// Send returns when the broker has the rows and the position, which must be much smaller than a message.
// After an error the producer cannot be used again.
func (j *Journal) Send(ctx context.Context, position []byte, batches ...*codec.Batch) error {
	if j.p.failed == nil {
		j.p.failed = j.send(ctx, position, batches)
	}
	return j.p.failed
}

func (j *Journal) send(ctx context.Context, position []byte, batches []*codec.Batch) error {
	p := j.p
	r := journalRecord{Owner: p.source, Position: position, Subject: p.subject, Feed: p.Feeds()}
	r.First = wire.Origin{Source: p.source, Batch: p.sent.Batch + 1}
	var payloads [][]byte
	for _, rows := range batches {
		for rows.Rows() > 0 {
			payload, n, err := wire.EncodePrefix(rows.Slice(0, min(rows.Rows(), p.config.BatchRows)), p.config.MessageBytes, p.log.MessageLimit(p.stream))
			if err != nil {
				return err
			}
			payloads, r.Sizes, rows = append(payloads, payload), append(r.Sizes, len(payload)), rows.Slice(n, rows.Rows())
		}
	}
	data := slices.Concat(payloads...)
	if capacity := p.log.State.CachedInfo().Config.MaxBytes; capacity > 0 && int64(len(data)) > capacity/4 {
		// An account's limit leaves no room for a copy, so a crash between these two steps repeats the rows.
		if err := j.publish(ctx, payloads); err != nil {
			return err
		}
		return j.save(ctx, journalRecord{Owner: p.source, Position: position})
	}
	// Half a message leaves room for base64 and the position.
	pieces := slices.Collect(slices.Chunk(data, min(p.log.MessageLimit(p.log.State), wire.PreferredMessageBytes)/2))
	for i, piece := range pieces {
		if i == 0 {
			r.Data = piece
		} else if err := j.savePart(ctx, i, journalPart{r.First, piece}); err != nil {
			return err
		}
	}
	if err := j.save(ctx, r); err != nil {
		return err
	}
	return j.publish(ctx, payloads)
}

func (j *Journal) publish(ctx context.Context, payloads [][]byte) error {
	p := j.p
	for _, payload := range payloads {
		p.sent.Batch++
		seq, err := p.publish(ctx, p.sent.Batch, payload)
		if err != nil {
			return err
		}
		p.lastRows = seq
	}
	if !p.endsJob() {
		return nil
	}
	job, err := p.log.job(ctx, p.config.Job)
	if err != nil {
		return err
	}
	return p.checkJobAccepts(job, p.lastRows)
}

// Settle records that all rows were published, which frees their room and spares the next producer a repeat.
func (j *Journal) Settle(ctx context.Context) error {
	if j.p.failed != nil || len(j.saved.Sizes) == 0 {
		return j.p.failed
	}
	err := j.save(ctx, journalRecord{Owner: j.p.source, Position: j.saved.Position})
	for ; err == nil && j.parts > 0; j.parts-- {
		err = j.savePart(ctx, j.parts, journalPart{})
	}
	return err
}

func (j *Journal) save(ctx context.Context, next journalRecord) (err error) {
	j.saved, err = jet.UpdateState(ctx, j.p.log.Streams, j.key, func(r *journalRecord) error {
		if r.Owner != "" && r.Owner != next.Owner {
			return errors.New("another producer has taken over this source, or the broker's store was restored; run one at a time, and start again")
		}
		*r = next
		return nil
	})
	return err
}

func (j *Journal) partKey(i int) string { return fmt.Sprintf("%s-%d", j.key, i) }

func (j *Journal) savePart(ctx context.Context, i int, next journalPart) error {
	j.parts = max(j.parts, i)
	_, err := jet.UpdateState(ctx, j.p.log.Streams, j.partKey(i), func(part *journalPart) error {
		*part = next
		return nil
	})
	return err
}

// publishAgain repeats the saved messages. They go where they were meant to, even if a push has since changed the model's kind.
func (j *Journal) publishAgain(ctx context.Context) (err error) {
	l, r := j.p.log, j.saved
	stream, data, from := l.Input, r.Data, r.First
	if r.Feed {
		if stream, err = feed.Open(ctx, l.Streams); err != nil {
			return err
		}
	}
	for _, size := range r.Sizes {
		for len(data) < size {
			j.parts++
			part, err := jet.ReadState[journalPart](ctx, l.Streams, j.partKey(j.parts))
			if err != nil || part.First != r.First {
				return err // a part is replaced only after its messages were published
			}
			data = append(data, part.Data...)
		}
		msg := &nats.Msg{Subject: r.Subject, Data: data[:size], Header: wire.WithVarying(from.Header(), j.p.config.Varying)}
		if _, err := l.Publish(ctx, stream, msg, nil); err != nil {
			return err
		}
		data = data[size:]
		from.Batch++
	}
	return nil
}
