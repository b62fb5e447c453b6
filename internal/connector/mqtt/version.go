package mqtt

import (
	"fmt"
	"io"

	"github.com/eclipse/paho.golang/packets"
	old "github.com/eclipse/paho.mqtt.golang/packets"
)

// version is an encoding of packets. The rest of the package knows only those of MQTT 5.
type version interface {
	read(io.Reader) (packets.Packet, error)
	write(io.Writer, packets.Packet) error
	String() string
}

type v5 struct{}

func (v5) String() string { return "5" }

func (v5) read(r io.Reader) (packets.Packet, error) {
	p, err := packets.ReadPacket(r)
	if err != nil {
		return nil, err
	}
	return p.Content, nil
}

func (v5) write(w io.Writer, p packets.Packet) error {
	_, err := p.WriteTo(w)
	return err
}

// v311 leaves out what MQTT 3.1.1 lacks.
type v311 struct{}

// oldKeepAlive is short, because a server of 3.1.1 cannot lower one that is over its limit, and refuses the client.
const oldKeepAlive = 10

var connackCodes = map[byte]byte{
	old.Accepted:                        packets.ConnackSuccess,
	old.ErrRefusedBadProtocolVersion:    packets.ConnackUnsupportedProtocolVersion,
	old.ErrRefusedIDRejected:            packets.ConnackInvalidClientID,
	old.ErrRefusedServerUnavailable:     packets.ConnackServerUnavailable,
	old.ErrRefusedBadUsernameOrPassword: packets.ConnackBadUsernameOrPassword,
	old.ErrRefusedNotAuthorised:         packets.ConnackNotAuthorized,
}

func (v311) String() string { return "3.1.1" }

func (v311) read(r io.Reader) (packets.Packet, error) {
	p, err := old.ReadPacket(r)
	if err != nil {
		return nil, err
	}
	switch p := p.(type) {
	case *old.ConnackPacket:
		code, known := connackCodes[p.ReturnCode]
		if !known {
			code = packets.ConnackUnspecifiedError
		}
		return &packets.Connack{ReasonCode: code, SessionPresent: p.SessionPresent, Properties: &packets.Properties{SubIDAvailable: new(byte(0))}}, nil
	case *old.PublishPacket:
		return &packets.Publish{
			Topic: p.TopicName, Payload: p.Payload, PacketID: p.MessageID, QoS: p.Qos, Duplicate: p.Dup, Retain: p.Retain, Properties: &packets.Properties{},
		}, nil
	case *old.PubackPacket:
		return &packets.Puback{PacketID: p.MessageID}, nil
	case *old.SubackPacket:
		return &packets.Suback{PacketID: p.MessageID, Reasons: p.ReturnCodes}, nil
	case *old.UnsubackPacket:
		return &packets.Unsuback{PacketID: p.MessageID}, nil
	case *old.PingrespPacket:
		return &packets.Pingresp{}, nil
	}
	return nil, fmt.Errorf("the server sent an unexpected %T", p)
}

func (v311) write(w io.Writer, p packets.Packet) error {
	header := func(kind, qos byte) old.FixedHeader { return old.FixedHeader{MessageType: kind, Qos: qos} }
	switch p := p.(type) {
	case *packets.Connect:
		return (&old.ConnectPacket{
			FixedHeader: header(old.Connect, 0), ProtocolName: p.ProtocolName, ProtocolVersion: 4, ClientIdentifier: p.ClientID, CleanSession: p.CleanStart,
			Keepalive: oldKeepAlive, Username: p.Username, UsernameFlag: p.UsernameFlag, Password: p.Password, PasswordFlag: p.PasswordFlag,
		}).Write(w)
	case *packets.Publish:
		return (&old.PublishPacket{FixedHeader: header(old.Publish, p.QoS), TopicName: p.Topic, MessageID: p.PacketID, Payload: p.Payload}).Write(w)
	case *packets.Puback:
		return (&old.PubackPacket{FixedHeader: header(old.Puback, 0), MessageID: p.PacketID}).Write(w)
	case *packets.Subscribe:
		s := p.Subscriptions[0]
		return (&old.SubscribePacket{FixedHeader: header(old.Subscribe, 1), MessageID: p.PacketID, Topics: []string{s.Topic}, Qoss: []byte{s.QoS}}).Write(w)
	case *packets.Unsubscribe:
		return (&old.UnsubscribePacket{FixedHeader: header(old.Unsubscribe, 1), MessageID: p.PacketID, Topics: p.Topics}).Write(w)
	case *packets.Pingreq:
		return old.NewControlPacket(old.Pingreq).Write(w)
	case *packets.Disconnect:
		return old.NewControlPacket(old.Disconnect).Write(w)
	}
	return fmt.Errorf("MQTT 3.1.1 has no %T", p)
}
