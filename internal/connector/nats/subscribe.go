package nats

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/kernflow/kernflow/internal/connector/remote"
	"github.com/kernflow/kernflow/internal/service/client"
	"github.com/kernflow/kernflow/internal/table/message"
)

// NewSubscriber reads a subject, with a durable consumer if a stream captures it.
func NewSubscriber(link *remote.Link, broker client.Config) remote.Subscriber {
	return server{link, broker}
}

func (server) Window() int { return remote.MaxBatch }

func (l server) Subscribe(ctx context.Context, name string, deliver func(remote.Delivery)) error {
	c, err := l.dial(ctx)
	if err != nil {
		return err
	}
	defer c.Close()
	defer func() { _ = c.FlushTimeout(time.Second) }() // the last acknowledgements
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	go func() {
		select {
		case err := <-c.failed:
			stop(err)
		case <-ctx.Done():
		}
	}()
	if strings.HasPrefix(c.stream, "KERNFLOW_") {
		return remote.Permanent(errors.New("the subject is one of kernflow's own; use sink to read results"))
	} else if c.stream != "" {
		if err = l.readStream(ctx, c, name, deliver); ctx.Err() == nil {
			return err
		}
		return context.Cause(ctx)
	}
	subscription, err := c.Subscribe(l.Topic, func(m *nats.Msg) {
		deliver(remote.Delivery{Message: message.Message{Payload: m.Data, Topic: m.Subject, Arrived: time.Now()}, Ack: func(bool) {
			_ = m.Respond([]byte("{}")) // only a request has anyone to tell
		}})
	})
	if err != nil {
		return remote.Permanent(err)
	}
	if err := errors.Join(subscription.SetPendingLimits(1<<20, 256<<20), c.Flush()); err != nil {
		return err
	}
	l.NoteUp()
	l.Log.Info("subscribed; no stream captures the subject, so what is sent while this is down is lost", "to", l.String())
	<-ctx.Done()
	return context.Cause(ctx)
}

// readStream delivers the messages of a durable consumer.
func (l server) readStream(ctx context.Context, c *connection, name string, deliver func(remote.Delivery)) error {
	stream, err := c.js.Stream(ctx, c.stream)
	if err != nil {
		return err
	}
	// One acknowledgement can stand for all before it, except in a work queue.
	policy := jetstream.AckAllPolicy
	if stream.CachedInfo().Config.Retention == jetstream.WorkQueuePolicy {
		policy = jetstream.AckExplicitPolicy
	}
	consumer, err := stream.CreateOrUpdateConsumer(ctx, jetstream.ConsumerConfig{
		Durable: name, FilterSubject: l.Topic, AckPolicy: policy, AckWait: 5 * time.Second, MaxAckPending: 4 * remote.MaxBatch,
	})
	if refusal, ok := errors.AsType[*jetstream.APIError](err); ok && refusal.Code == 400 {
		return remote.Permanent(err)
	} else if err != nil {
		return err
	}
	// What an earlier reader did not acknowledge would come only later, after newer messages. So it is fetched first.
	info := consumer.CachedInfo()
	given := info.Delivered.Stream
	for seq := info.AckFloor.Stream + 1; info.NumAckPending > 0 && seq <= given; seq++ {
		m, err := stream.GetMsg(ctx, seq, jetstream.WithGetMsgSubject(l.Topic))
		if errors.Is(err, jetstream.ErrMsgNotFound) || err == nil && m.Sequence > given {
			break
		} else if err != nil {
			return err
		}
		deliver(remote.Delivery{Message: message.Message{Payload: m.Data, Topic: m.Subject, Arrived: m.Time}})
		seq = m.Sequence
	}
	messages, err := consumer.Messages(jetstream.PullMaxMessages(remote.MaxBatch), jetstream.PullExpiry(10*time.Second), jetstream.WithMessagesErrOnMissingHeartbeat(true))
	if err != nil {
		return err
	}
	defer messages.Stop()
	defer context.AfterFunc(ctx, messages.Stop)()
	l.NoteUp()
	l.Log.Info("subscribed", "to", l.String(), "stream", c.stream, "consumer", name)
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
		deliver(remote.Delivery{Message: message.Message{Payload: m.Data(), Topic: m.Subject(), Arrived: meta.Timestamp}, Skip: meta.Sequence.Stream <= given, Ack: func(last bool) {
			if last || policy == jetstream.AckExplicitPolicy {
				_ = m.Ack()
			}
		}})
		given = max(given, meta.Sequence.Stream)
	}
}
