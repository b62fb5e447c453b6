package remote

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/kernflow/kernflow/internal/table/message"
)

// natsConn is one connection, which ends at the first outage.
type natsConn struct {
	*nats.Conn
	js jetstream.JetStream
	// stream is the one that captures the subject, or empty.
	stream string
	failed chan error
}

func (l *Link) dialNATS(ctx context.Context) (*natsConn, error) {
	c := &natsConn{failed: make(chan error, 1)}
	fail := func(err error) {
		select {
		case c.failed <- err:
		default:
		}
	}
	options := []nats.Option{
		nats.NoReconnect(), nats.DisconnectErrHandler(nil),
		nats.ClosedHandler(func(conn *nats.Conn) { fail(errors.Join(nats.ErrConnectionClosed, conn.LastError())) }),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) {
			if errors.Is(err, nats.ErrSlowConsumer) {
				l.Log.Error("messages come faster than they can be stored, and some are lost; capture the subject in a stream", "from", l.String())
			} else if errors.Is(err, nats.ErrPermissionViolation) {
				fail(permanent{err})
			}
		}),
	}
	if l.tls != nil {
		options = append(options, nats.Secure(l.tls))
	}
	conn, temporary, err := l.Broker.Dial(l.server, l.Log, options...)
	if temporary {
		return nil, err
	} else if err != nil {
		return nil, permanent{err}
	}
	c.Conn = conn
	if err := c.findStream(ctx, l); err != nil {
		conn.Close()
		return nil, err
	}
	return c, nil
}

func (c *natsConn) findStream(ctx context.Context, l *Link) (err error) {
	if c.js, err = jetstream.New(c.Conn); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	c.stream, err = c.js.StreamNameBySubject(ctx, l.Topic)
	switch {
	case strings.HasPrefix(c.stream, "KERNFLOW_") && strings.ContainsAny(l.Topic, "*>"):
		return permanent{errors.New("the subject includes some of kernflow's own; choose a narrower one")}
	case errors.Is(err, jetstream.ErrStreamNotFound), errors.Is(err, nats.ErrNoResponders),
		errors.Is(err, jetstream.ErrJetStreamNotEnabled), errors.Is(err, jetstream.ErrJetStreamNotEnabledForAccount):
		return nil
	case err != nil && errors.Is(c.LastError(), nats.ErrPermissionViolation):
		_ = <-c.failed //nolint:staticcheck // it is this refusal, and no outage
		l.Log.Warn("this login may not ask for streams, so the subject counts as having none", "server", l.String())
		return nil
	}
	return err
}

func (l *Link) readNATS(ctx context.Context, name string, deliver func(Delivery)) error {
	c, err := l.dialNATS(ctx)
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
		return permanent{errors.New("the subject is one of kernflow's own; use sink to read results")}
	} else if c.stream != "" {
		if err = l.readStream(ctx, c, name, deliver); ctx.Err() == nil {
			return err
		}
		return context.Cause(ctx)
	}
	subscription, err := c.Subscribe(l.Topic, func(m *nats.Msg) {
		deliver(Delivery{Message: message.Message{Payload: m.Data, Topic: m.Subject, Arrived: time.Now()}, ack: func(bool) {
			_ = m.Respond([]byte("{}")) // only a request has anyone to tell
		}})
	})
	if err != nil {
		return permanent{err}
	}
	if err := errors.Join(subscription.SetPendingLimits(1<<20, 256<<20), c.Flush()); err != nil {
		return err
	}
	l.noteUp()
	l.Log.Info("subscribed; no stream captures the subject, so what is sent while this is down is lost", "to", l.String())
	<-ctx.Done()
	return context.Cause(ctx)
}

func (l *Link) readStream(ctx context.Context, c *natsConn, name string, deliver func(Delivery)) error {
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
		Durable: name, FilterSubject: l.Topic, AckPolicy: policy, AckWait: 5 * time.Second, MaxAckPending: 4 * mostGathered,
	})
	if refusal, ok := errors.AsType[*jetstream.APIError](err); ok && refusal.Code == 400 {
		return permanent{err}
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
		deliver(Delivery{Message: message.Message{Payload: m.Data, Topic: m.Subject, Arrived: m.Time}})
		seq = m.Sequence
	}
	messages, err := consumer.Messages(jetstream.PullMaxMessages(mostGathered), jetstream.PullExpiry(10*time.Second), jetstream.WithMessagesErrOnMissingHeartbeat(true))
	if err != nil {
		return err
	}
	defer messages.Stop()
	defer context.AfterFunc(ctx, messages.Stop)()
	l.noteUp()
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
		deliver(Delivery{message.Message{Payload: m.Data(), Topic: m.Subject(), Arrived: meta.Timestamp}, meta.Sequence.Stream <= given, func(last bool) {
			if last || policy == jetstream.AckExplicitPolicy {
				_ = m.Ack()
			}
		}})
		given = max(given, meta.Sequence.Stream)
	}
}

type natsPublisher struct {
	link *Link
	conn *natsConn
}

func (p *natsPublisher) connect(ctx context.Context) (err error) {
	if p.conn == nil {
		p.conn, err = p.link.dialNATS(ctx)
	}
	return err
}

// publish waits for a stream to store each row, as otherwise a later one could overtake one that failed.
func (p *natsPublisher) publish(ctx context.Context, rows []keyed) (confirmed int, err error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	rows = rows[:min(len(rows), mostGathered)]
	for i := 0; i < len(rows) && err == nil; i++ {
		msg := &nats.Msg{Subject: p.link.Topic, Data: rows[i].object, Header: nats.Header{jetstream.MsgIDHeader: {rows[i].key}}}
		if p.conn.stream == "" {
			err = p.conn.PublishMsg(msg)
		} else if _, err = p.conn.js.PublishMsg(ctx, msg); err == nil {
			return 1, nil
		}
	}
	if err == nil {
		err = p.conn.FlushWithContext(ctx)
	}
	switch refusal := p.conn.LastError(); {
	case errors.Is(refusal, nats.ErrPermissionViolation) && strings.Contains(refusal.Error(), fmt.Sprintf("%q", p.link.Topic)):
		return 0, permanent{refusal}
	case errors.Is(err, nats.ErrMaxPayload):
		return 0, permanent{err}
	case err != nil:
		return 0, err
	}
	return len(rows), nil
}

func (p *natsPublisher) close() {
	if p.conn != nil {
		p.conn.Close()
		p.conn = nil
	}
}
