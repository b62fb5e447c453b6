package mqtt

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/eclipse/paho.golang/packets"

	"github.com/kernflow/kernflow/internal/base/setting"
	"github.com/kernflow/kernflow/internal/connector"
	"github.com/kernflow/kernflow/internal/connector/remote"
)

// NewDestination publishes each row to a topic.
func NewDestination(link *remote.Link) (connector.Destination, error) {
	p, err := NewPublisher(link)
	if err != nil {
		return nil, err
	}
	return remote.Publishing(link, p), nil
}

// NewPublisher does not connect.
func NewPublisher(link *remote.Link) (remote.Publisher, error) {
	if strings.ContainsAny(link.Topic, "+#") {
		return nil, setting.Invalidf("%s has a wildcard; a sink publishes to one topic", link)
	}
	return &publisher{link: link}, nil
}

type publisher struct {
	link *remote.Link
	conn *connection
	// flowing says that the server has accepted a row on this connection.
	flowing bool
	// largest is the size of the largest row that it has accepted. hangUps counts the connections in a row that it ended at a larger one.
	largest, hangUps int
	// warned is when the log last said that nobody subscribes.
	warned time.Time
}

func (p *publisher) Connect(ctx context.Context) (err error) {
	if p.conn != nil && p.conn.isOpen() {
		return nil
	}
	p.Close()
	if p.conn, err = connect(ctx, p.link, "kernflow"+rand.Text()[:15], false); err != nil {
		return err
	} else if qos := p.conn.welcome.Properties.MaximumQOS; qos != nil && *qos < atLeastOnce {
		return remote.Permanent(errors.New("the server takes only QoS 0, so it would confirm no row; allow QoS 1 there"))
	} else if p.conn.version == (v311{}) {
		p.link.Log.Warn("the server speaks only MQTT 3.1.1, which confirms even a row that its ACL forbids", "server", p.link.String())
	}
	return nil
}

func (p *publisher) Publish(ctx context.Context, rows []remote.Object) (confirmed int, err error) {
	limits, window := p.conn.welcome.Properties, defaultWindow
	if limits.ReceiveMaximum != nil {
		window = max(1, min(window, int(*limits.ReceiveMaximum)))
	}
	if !p.flowing {
		window = 1 // so that no row overtakes one that is refused again
	}
	var sent []packets.Packet
	for i, row := range rows[:min(len(rows), window)] {
		// A row of an untried size goes alone, so that a refusal is known to be its own.
		untried := len(row.JSON) > p.largest
		if untried && i > 0 {
			break
		}
		m := &packets.Publish{Topic: p.link.Topic, QoS: atLeastOnce, PacketID: uint16(i + 1), Payload: row.JSON, Properties: &packets.Properties{}}
		if limit := limits.MaximumPacketSize; limit != nil {
			if size, _ := m.WriteTo(io.Discard); size > int64(*limit) {
				if i > 0 {
					break
				}
				return 0, remote.TooLarge(fmt.Errorf("it needs a packet of %d bytes, and the server's limit is %d", size, *limit))
			}
		}
		if sent = append(sent, m); untried {
			break
		}
	}
	p.conn.send(sent...)
	confirmed, err = p.await(ctx, rows[:len(sent)])
	if confirmed > 0 {
		p.largest, p.hangUps = max(p.largest, len(rows[0].JSON)), 0
	}
	return confirmed, err
}

// await returns how many of the first rows the server has accepted. Their packet ids count from 1.
func (p *publisher) await(ctx context.Context, rows []remote.Object) (confirmed int, err error) {
	answers := make([]*packets.Puback, len(rows))
	for deadline := time.After(remote.Timeout); err == nil && slices.Contains(answers, nil); {
		var packet packets.Packet
		packet, err = p.conn.next(ctx, deadline)
		if answer, ok := packet.(*packets.Puback); ok && answer.PacketID >= 1 && int(answer.PacketID) <= len(rows) {
			answers[answer.PacketID-1] = answer
		}
	}
	for i, answer := range answers {
		switch d, dismissed := errors.AsType[dismissal](err); {
		case answer == nil && dismissed:
			if d.ReasonCode == packets.DisconnectPacketTooLarge && len(rows) > 1 { // the limit has been lowered
				p.largest = 0
				return i, err
			}
			return i, rejection(rows[i], d.ReasonCode, err)
		case answer == nil:
			return i, p.unanswered(rows[i], err)
		case answer.ReasonCode >= firstFailure:
			return i, rejection(rows[i], answer.ReasonCode, fmt.Errorf("the server refused row %s (code %#x)", rows[i].Key, answer.ReasonCode))
		case answer.ReasonCode == packets.PubackNoMatchingSubscribers && time.Since(p.warned) > time.Hour:
			p.warned = time.Now()
			p.link.Log.Warn("nobody subscribes to the topic, so the server drops the rows", "server", p.link.String())
		}
	}
	p.flowing = true
	return len(rows), nil
}

// unanswered tells an outage from a server that hangs up on a large row, as one of MQTT 3.1.1 has no other way to refuse it.
func (p *publisher) unanswered(row remote.Object, cause error) error {
	const surelySmall, mostHangUps = 4096, 3
	if len(row.JSON) <= max(p.largest, surelySmall) || p.conn.isOpen() {
		return cause
	} else if p.hangUps++; p.hangUps < mostHangUps {
		return cause
	}
	p.hangUps = 0
	return remote.TooLarge(fmt.Errorf("it has %d bytes, and the server hangs up on it each time", len(row.JSON)))
}

// rejection says what to do about a reason code of a PUBACK or DISCONNECT, which share their numbers.
func rejection(row remote.Object, code byte, cause error) error {
	switch code {
	case packets.PubackNotAuthorized:
		return remote.Permanent(errors.New("the server does not let this user publish to the topic; change its ACL and start the sink again"))
	case packets.DisconnectPacketTooLarge:
		return remote.TooLarge(fmt.Errorf("it has %d bytes, which is over the server's limit", len(row.JSON)))
	case packets.PubackTopicNameInvalid:
		return remote.Permanent(errors.New("the server does not take the name of the topic"))
	case packets.PubackQuotaExceeded:
		return errors.New("the server's quota is used up")
	}
	return cause
}

func (p *publisher) Close() {
	if p.conn != nil {
		p.conn.close()
		p.conn, p.flowing = nil, false
	}
}
