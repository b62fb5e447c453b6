package nats

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/kernflow/kernflow/internal/connector/remote"
	"github.com/kernflow/kernflow/internal/table/message"
)

const (
	// pullBytes bounds one pull, unless a single message can be larger.
	pullBytes = 4 << 20
	// codeMaxAckPending refuses a consumer whose max_ack_pending is over a limit.
	codeMaxAckPending jetstream.ErrorCode = 10121
)

// consume delivers a stream's messages in order, through a durable consumer. It calls ready once that exists.
func (s *subscription) consume(ctx context.Context, from capture, ready func()) error {
	consumer, err := s.openConsumer(ctx, from)
	if refusal, ok := errors.AsType[*jetstream.APIError](err); ok && refusal.Code == 400 {
		return remote.Permanent(fmt.Errorf("stream %s: %w", from.name(), err))
	} else if err != nil {
		return err
	}
	info := consumer.CachedInfo()
	if limit := int64(info.Config.MaxAckPending); limit > 0 && limit < s.window.Load() {
		s.window.Store(limit)
	}
	s.NoteUp()
	ready()
	// Under another topic, the same sequences are other messages.
	stream := from.name() + " " + s.Topic
	// What an earlier reader did not acknowledge would come only later, after newer messages. So it is fetched first.
	given := info.Delivered.Stream
	if info.NumAckPending > 0 {
		if err := from.scan(ctx, info.AckFloor.Stream, given, func(m *jetstream.RawStreamMsg) {
			s.deliver(remote.Delivery{Message: message.Message{Payload: m.Data, Topic: m.Subject, Arrived: m.Time}, ID: remote.ID{Stream: stream, Sequence: m.Sequence}})
		}); err != nil {
			return err
		}
	}
	messages, err := consumer.Messages(
		jetstream.PullMaxMessagesWithBytesLimit(min(cmp.Or(info.Config.MaxRequestBatch, remote.MaxBatch), remote.MaxBatch), max(pullBytes, int(s.conn.MaxPayload())+64<<10)),
		jetstream.PullExpiry(10*time.Second), jetstream.WithMessagesErrOnMissingHeartbeat(true))
	if err != nil {
		return err
	}
	acks := &acknowledger{conn: s.conn.Conn, each: info.Config.AckPolicy == jetstream.AckExplicitPolicy}
	defer func() {
		if ctx.Err() != nil && s.conn.IsConnected() {
			if err := acks.confirm(ctx); err != nil {
				s.Log.Debug("the last acknowledgement is unconfirmed", "stream", from.name(), "reason", err.Error())
			}
		}
	}()
	defer messages.Stop()
	defer context.AfterFunc(ctx, messages.Stop)()
	for count := info.Delivered.Consumer + 1; ; count++ {
		m, err := messages.Next()
		if err != nil {
			return err
		}
		meta, err := m.Metadata()
		if err != nil {
			return err
		} else if meta.Sequence.Consumer != count {
			return errors.New("some messages went elsewhere, as they do if another ingest has the same --source")
		}
		seq := meta.Sequence.Stream
		s.deliver(remote.Delivery{
			Message: message.Message{Payload: m.Data(), Topic: m.Subject(), Arrived: meta.Timestamp},
			ID:      remote.ID{Stream: stream, Sequence: seq}, Skip: seq <= given,
			Ack: func(last bool) { acks.add(m, seq, last) },
		})
		given = max(given, seq)
	}
}

func (s *subscription) openConsumer(ctx context.Context, from capture) (jetstream.Consumer, error) {
	current, err := s.conn.js.Stream(ctx, from.name())
	if err != nil {
		return nil, err
	}
	stream := current.CachedInfo().Config
	config := jetstream.ConsumerConfig{Durable: s.name, AckPolicy: jetstream.AckAllPolicy, AckWait: 5 * time.Second, MaxAckPending: 4 * remote.MaxBatch}
	// One acknowledgement can stand for all before it, except in a work queue.
	if stream.Retention == jetstream.WorkQueuePolicy {
		config.AckPolicy = jetstream.AckExplicitPolicy
	}
	if len(from.filters) == 1 {
		config.FilterSubject = from.filters[0]
	} else {
		config.FilterSubjects = from.filters
	}
	if limit := stream.ConsumerLimits.MaxAckPending; limit > 0 {
		config.MaxAckPending = min(config.MaxAckPending, limit)
	}
	consumer, err := from.CreateOrUpdateConsumer(ctx, config)
	if refusal, ok := errors.AsType[*jetstream.APIError](err); ok && refusal.ErrorCode == codeMaxAckPending {
		config.MaxAckPending = 0 // the limit is the account's or the server's, and the default is within it
		return from.CreateOrUpdateConsumer(ctx, config)
	}
	return consumer, err
}

// acknowledger tells a consumer what has been stored.
type acknowledger struct {
	// each says that every message needs its own acknowledgement.
	each bool
	conn *nats.Conn

	mu sync.Mutex
	// newest has the highest sequence so far. A redelivery can follow it.
	newest jetstream.Msg
	seq    uint64
}

func (a *acknowledger) add(m jetstream.Msg, seq uint64, last bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if seq >= a.seq {
		a.newest, a.seq = m, seq
	}
	if a.each || last {
		_ = m.Ack() // if it is lost, the message comes again and is dropped
	}
	if !a.each && last {
		_ = a.newest.Ack()
	}
}

// confirm acknowledges the newest message again, and waits for the answer. A consumer takes acknowledgements in order.
func (a *acknowledger) confirm(ctx context.Context) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.newest == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), requestTimeout)
	defer cancel()
	_, err := a.conn.RequestWithContext(ctx, a.newest.Reply(), []byte("+ACK"))
	return err
}
