package mqtt

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/cespare/xxhash/v2"
	"github.com/eclipse/paho.golang/packets"

	"github.com/kernflow/kernflow/internal/connector/remote"
	"github.com/kernflow/kernflow/internal/table/message"
)

const (
	maxSubscriptionID = 1<<28 - 1
	// filtersPerPacket is the most that AWS IoT takes.
	filtersPerPacket = 8
	// maxDropped bounds the filters that one connection unsubscribes from.
	maxDropped = 20_000
)

type subscriber struct {
	ledger
	link *remote.Link
	// retained has the digests of the retained messages so far, which each new connection gets again.
	retained map[string]uint64
}

// NewSubscriber reads a topic in a persistent session, so the server queues messages while it is away.
func NewSubscriber(link *remote.Link) remote.Subscriber {
	return &subscriber{link: link, retained: map[string]uint64{}}
}

func (*subscriber) Window() int { return defaultWindow }

func (s *subscriber) Subscribe(ctx context.Context, name string, deliver func(remote.Delivery)) error {
	if err := checkFilter(s.link.Topic); err != nil {
		return err
	}
	conn, err := connect(ctx, s.link, name, true)
	if err != nil {
		return err
	}
	defer conn.close()
	session := &session{subscriber: s, conn: conn, deliver: deliver, dropped: map[string]bool{}}
	first, err := session.subscribe(ctx)
	if err != nil && !errors.Is(err, errSilent) {
		return err
	}
	// A server may drop its SUBACK behind a large backlog, which therefore has to shrink before the next try.
	for i, m := range first {
		session.take(m, arrival{resent: &first, index: i})
	}
	if err != nil {
		return err
	}
	session.copies = copies{} // what was queued before the subscription has no copy after it
	s.link.NoteUp()
	s.link.Log.Info("subscribed", "to", s.link.String(), "client_id", name, "resumed", conn.welcome.SessionPresent, "version", conn.version.String())
	for {
		p, err := conn.next(ctx, nil)
		if err != nil {
			return fmt.Errorf("the connection ended, as it also does if another ingest has the same --source: %w", err)
		} else if m, ok := p.(*packets.Publish); ok {
			session.take(m, arrival{})
		}
	}
}

// session is a subscriber's state during one connection.
type session struct {
	*subscriber
	conn    *connection
	deliver func(remote.Delivery)
	// id marks the messages that come by the present topic's subscription. It is 0 if the server has no such marks.
	id       int
	packetID uint16
	// dropped has the filters that were unsubscribed from.
	dropped map[string]bool
	marker  marker
	copies  copies
	// strayed says that the log has told of a message of an earlier topic.
	strayed bool
}

// subscribe returns the messages that come before the server's answer, which are those that it sends again.
func (s *session) subscribe(ctx context.Context) (first []*packets.Publish, err error) {
	s.packetID = following(s.packetID)
	request := &packets.Subscribe{PacketID: s.packetID, Subscriptions: []packets.SubOptions{{Topic: s.link.Topic, QoS: atLeastOnce}}, Properties: &packets.Properties{}}
	if has := s.conn.welcome.Properties.SubIDAvailable; has == nil || *has == 1 {
		s.id = int(xxhash.Sum64String(s.link.Topic)%maxSubscriptionID) + 1
		request.Properties.SubscriptionIdentifier = &s.id
	}
	s.conn.send(request)
	for deadline := time.After(remote.Timeout); ; {
		p, err := s.conn.next(ctx, deadline)
		switch p := p.(type) {
		case nil:
			return first, err
		case *packets.Publish:
			first = append(first, p)
		case *packets.Suback:
			if err := s.checkGrant(p); err != nil || !s.conn.welcome.SessionPresent || s.id != 0 {
				return first, err
			}
			// Without marks, the copies for a wider topic of earlier could not be told.
			if !s.unsubscribe(unshared(s.link.Topic)) {
				return first, nil
			}
		case *packets.Unsuback:
			if p.PacketID == s.packetID {
				return first, nil
			}
		}
	}
}

func (s *session) checkGrant(answer *packets.Suback) error {
	switch {
	case slices.Equal(answer.Reasons, []byte{packets.SubackQuotaexceeded}):
		return errors.New("the server's quota of subscriptions is used up")
	case len(answer.Reasons) != 1 || answer.Reasons[0] >= firstFailure:
		return remote.Permanent(errors.New("the server refused the subscription"))
	case answer.Reasons[0] < atLeastOnce:
		s.link.Log.Warn("the server grants only QoS 0, so messages can be lost", "server", s.link.String())
	}
	return nil
}

// unsubscribe ends all other subscriptions that match a topic, and reports whether it sent a request.
// A server does not list a session's subscriptions, but it ignores a filter that the session lacks.
func (s *session) unsubscribe(topic string) bool {
	if s.dropped[topic] || len(s.dropped) > maxDropped {
		return false
	}
	var filters []string
	for _, filter := range covering(topic) {
		if !s.dropped[filter] && filter != s.link.Topic && filter != "" {
			filters = append(filters, filter)
		}
		s.dropped[filter] = true
	}
	for some := range slices.Chunk(filters, filtersPerPacket) {
		s.packetID = following(s.packetID)
		s.conn.send(&packets.Unsubscribe{PacketID: s.packetID, Topics: some, Properties: &packets.Properties{}})
	}
	return len(filters) > 0
}

func (s *session) take(m *packets.Publish, a arrival) {
	wanted := matches(s.link.Topic, m.Topic)
	alike, copied := s.copies.note(m)
	if s.conn.welcome.SessionPresent && (!wanted || subscriptionOf(m) != s.id || s.id == 0 && alike) {
		s.unsubscribe(m.Topic)
	}
	if !wanted && !s.strayed {
		s.strayed = true
		s.link.Log.Info("leaving out the messages of an earlier topic of this --source", "topic", m.Topic)
	}
	if m.Retain {
		d := digest(m)
		copied, s.retained[m.Topic] = s.retained[m.Topic] == d, d
	}
	d := remote.Delivery{
		Message: message.Message{Payload: m.Payload, Topic: m.Topic, Arrived: time.Now(), Retained: m.Retain},
		// An empty message only clears a retained one.
		Skip: !wanted || copied || len(m.Payload) == 0,
	}
	if m.QoS > 0 {
		a.mark = s.marker.after(m)
		d.ID = remote.ID{Stream: "session", Detail: a}
		d.Ack = func(last bool) {
			if s.conn.queue(&packets.Puback{PacketID: m.PacketID}); last {
				s.conn.send()
			}
		}
	}
	s.deliver(d)
}
