package nats

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/kernflow/kernflow/internal/connector/remote"
	"github.com/kernflow/kernflow/internal/service/client"
	"github.com/kernflow/kernflow/internal/table/message"
)

const (
	// The streams are looked up before plain messages are delivered, but no more often than surveySpacing, and otherwise each surveyInterval.
	surveySpacing  = 5 * time.Millisecond
	surveyInterval = 2 * time.Second
	// storeDelay is ample time for a stream to store a message that subscribers have got.
	storeDelay = 250 * time.Millisecond
	// maxPending and maxPendingBytes bound the plain messages that wait in the client.
	maxPending, maxPendingBytes = 1 << 20, 256 << 20
)

// NewSubscriber reads a subject through a durable consumer of each stream that captures some of it, and plainly for the rest.
func NewSubscriber(link *remote.Link, broker client.Config) remote.Subscriber {
	s := &subscriber{server: server{link, broker}, ledger: ledger{}}
	s.window.Store(remote.MaxBatch)
	return s
}

type subscriber struct {
	server
	ledger
	window atomic.Int64
}

func (sub *subscriber) Window() int { return int(sub.window.Load()) }

// subscription is a subscriber's state during one connection.
type subscription struct {
	*subscriber
	conn    *connection
	name    string
	deliver func(remote.Delivery)
	fail    func(error)

	streams map[string]capture
	// captured has the subjects of all streams. plain gets the other messages, and is nil if there can be none.
	captured []string
	plain    *nats.Subscription
	// consumers has a function for each stream, which ends its reader and waits for it.
	consumers map[string]func()
}

func (sub *subscriber) Subscribe(ctx context.Context, name string, deliver func(remote.Delivery)) error {
	c, err := sub.dial(nats.SyncQueueLen(maxPending))
	if err != nil {
		return err
	}
	defer c.Close()
	defer func() { _ = c.FlushTimeout(time.Second) }() // the last answers to requests
	streams, err := c.findCaptures(ctx, sub.Link)
	if err != nil {
		return err
	}
	s := &subscription{subscriber: sub, conn: c, name: name, deliver: deliver, consumers: map[string]func(){}}
	defer func() {
		for _, end := range s.consumers {
			end()
		}
	}()
	ctx, s.fail = context.WithCancelCause(ctx)
	defer s.fail(nil)
	go func() {
		select {
		case err := <-c.failed:
			s.fail(err)
		case <-ctx.Done():
		}
	}()
	if err = s.follow(ctx, streams); err == nil {
		err = s.run(ctx)
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

// run delivers the plain messages, and follows the streams as they come and go.
// A message is plain only if no stream had its subject after it arrived, so a new stream repeats none.
func (s *subscription) run(ctx context.Context) error {
	var surveyed, failed time.Time
	for ctx.Err() == nil {
		arrived, err := s.await(ctx)
		if err != nil {
			return err
		}
		time.Sleep(time.Until(surveyed.Add(surveySpacing)))
		arrived, surveyed = s.drain(arrived), time.Now()
		// While JetStream does not answer, plain messages must not wait for it each time.
		if time.Since(failed) > 2*requestTimeout {
			streams, err := s.conn.findCaptures(ctx, s.Link)
			if remote.IsPermanent(err) {
				return err
			} else if err != nil {
				failed = time.Now()
			} else if !maps.EqualFunc(streams, s.streams, sameSubjects) {
				arrived = s.withoutStored(ctx, arrived, streams)
				if err := s.follow(ctx, streams); err != nil {
					s.fail(err)
				}
			} else {
				s.streams = streams
			}
		}
		for _, m := range arrived {
			s.deliver(remote.Delivery{Message: message.Message{Payload: m.Data, Topic: m.Subject, Arrived: time.Now()}, Ack: func(bool) {
				_ = m.Respond([]byte("{}")) // only a request has anyone to tell
			}})
		}
	}
	return ctx.Err()
}

func sameSubjects(a, b capture) bool {
	return slices.Equal(a.subjects, b.subjects) && slices.Equal(a.filters, b.filters)
}

func (s *subscription) isPlain(m *nats.Msg) bool {
	return !anyCovers(s.captured, m.Subject) && !isSystem(m.Subject, s.Topic)
}

// await returns the next plain message, or none after surveyInterval.
func (s *subscription) await(ctx context.Context) ([]*nats.Msg, error) {
	waiting, cancel := context.WithTimeout(ctx, surveyInterval)
	defer cancel()
	for s.plain != nil && waiting.Err() == nil {
		m, err := s.plain.NextMsgWithContext(waiting)
		if err == nil && s.isPlain(m) {
			return []*nats.Msg{m}, nil
		} else if err != nil && waiting.Err() == nil && !errors.Is(err, nats.ErrSlowConsumer) {
			s.Log.Debug("the subscription has ended", "reason", err.Error())
			break // the connection's handlers give the cause
		}
	}
	<-waiting.Done()
	return nil, ctx.Err()
}

// drain appends the plain messages that the client holds.
func (s *subscription) drain(arrived []*nats.Msg) []*nats.Msg {
	if s.plain == nil {
		return arrived
	}
	for n, _, _ := s.plain.Pending(); n > 0; n-- {
		if m, err := s.plain.NextMsg(0); err == nil && s.isPlain(m) {
			arrived = append(arrived, m)
		}
	}
	return arrived
}

// withoutStored returns the messages so far that the new streams lack. Only their content tells which came before a stream did.
func (s *subscription) withoutStored(ctx context.Context, arrived []*nats.Msg, streams map[string]capture) []*nats.Msg {
	arrived = s.drain(arrived)
	early := len(arrived) // later ones are certain to be stored
	time.Sleep(storeDelay)
	for name, stream := range streams {
		isCaptured := func(m *nats.Msg) bool { return m != nil && anyCovers(stream.subjects, m.Subject) }
		if !slices.ContainsFunc(arrived[:early], isCaptured) {
			continue
		}
		var after uint64
		if known, ok := s.streams[name]; ok {
			after = known.CachedInfo().State.LastSeq
		}
		stored, keepsSubjects := map[string]int{}, stream.CachedInfo().Config.SubjectTransform == nil
		content := func(subject string, data []byte) string {
			if keepsSubjects {
				return subject + " " + string(data)
			}
			return string(data)
		}
		info, err := stream.Info(ctx)
		if arrived = s.drain(arrived); err == nil {
			err = stream.scan(ctx, after, info.State.LastSeq, func(m *jetstream.RawStreamMsg) { stored[content(m.Subject, m.Data)]++ })
		}
		if err != nil {
			s.Log.Warn("a new stream cannot be read, so some of its first messages may be repeated", "stream", name, "reason", err.Error())
		}
		for i, m := range slices.Backward(arrived) {
			if isCaptured(m) && stored[content(m.Subject, m.Data)] > 0 {
				stored[content(m.Subject, m.Data)]--
				arrived[i] = nil
			}
		}
	}
	arrived = s.drain(arrived)
	s.captured = subjectsOf(streams)
	for i, m := range arrived[early:] {
		if m != nil && !s.isPlain(m) {
			arrived[early+i] = nil
		}
	}
	return slices.DeleteFunc(arrived, func(m *nats.Msg) bool { return m == nil })
}

func subjectsOf(streams map[string]capture) (subjects []string) {
	for _, stream := range streams {
		subjects = append(subjects, stream.subjects...)
	}
	return subjects
}

// follow reads these streams, and subscribes to the topic unless they capture all of it.
func (s *subscription) follow(ctx context.Context, streams map[string]capture) (err error) {
	s.captured = subjectsOf(streams)
	whole := anyCovers(s.captured, s.Topic)
	if whole && s.plain != nil {
		err, s.plain = s.plain.Unsubscribe(), nil
	} else if !whole && s.plain == nil {
		if s.plain, err = s.conn.SubscribeSync(s.Topic); err != nil {
			return remote.Permanent(err)
		}
		err = errors.Join(s.plain.SetPendingLimits(maxPending, maxPendingBytes), s.conn.Flush())
	}
	if err != nil {
		return err
	}
	for name, end := range s.consumers {
		if !slices.Equal(streams[name].filters, s.streams[name].filters) {
			end()
			delete(s.consumers, name)
		}
	}
	s.streams = streams
	s.NoteUp()
	var starting sync.WaitGroup
	for name, stream := range streams {
		if s.consumers[name] == nil {
			starting.Add(1)
			s.consumers[name] = s.startConsumer(ctx, stream, sync.OnceFunc(starting.Done))
		}
	}
	go func() {
		starting.Wait()
		switch names := slices.Sorted(maps.Keys(streams)); {
		case ctx.Err() != nil:
		case whole:
			s.Log.Info("subscribed", "to", s.String(), "streams", names, "consumer", s.name)
		case len(names) > 0:
			s.Log.Info("subscribed; what these streams do not capture is lost if it is sent while this is down", "to", s.String(), "streams", names, "consumer", s.name)
		default:
			s.Log.Info("subscribed; no stream captures the subject, so what is sent while this is down is lost", "to", s.String())
		}
	}()
	return nil
}

// startConsumer reads a stream through its own outages, which so cost no plain message.
func (s *subscription) startConsumer(ctx context.Context, from capture, ready func()) (end func()) {
	ctx, cancel := context.WithCancel(ctx)
	var reading sync.WaitGroup
	reading.Go(func() {
		defer ready()
		_ = s.Retry(ctx, func() error {
			err := s.consume(ctx, from, ready)
			if remote.IsPermanent(err) {
				s.fail(err)
			}
			return err
		})
	})
	return func() {
		cancel()
		reading.Wait()
	}
}
