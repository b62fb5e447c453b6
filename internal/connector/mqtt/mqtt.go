// Package mqtt subscribes and publishes at QoS 1, over MQTT 5, or 3.1.1 if the server has no more.
//
// It takes only the packets from Eclipse Paho. Paho's clients cannot send acknowledgements on demand, nor give the
// server's answer to each of several publishes that keep their order.
package mqtt

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"math"
	"net"
	"os"
	"strings"
	"time"

	"github.com/eclipse/paho.golang/packets"

	"github.com/kernflow/kernflow/internal/connector/remote"
)

const (
	atLeastOnce = 1
	// defaultWindow is how many messages Mosquitto has in flight, unless a client asks for more.
	defaultWindow = 20
	// receiveMaximum is how many we ask for. They are on top of the server's queue, so a slow store does not overflow that.
	receiveMaximum = 16384
	// keepAlive is in seconds.
	keepAlive = 60
	// greetingTimeout bounds the wait for a CONNACK.
	greetingTimeout = 10 * time.Second
	// firstFailure is the lowest reason code that is one.
	firstFailure = 0x80
)

var errVersion = errors.New("the server speaks neither MQTT 5 nor 3.1.1")

// connect opens a connection in the newest version that the server speaks. A persistent session outlasts it.
func connect(ctx context.Context, l *remote.Link, clientID string, persistent bool) (c *connection, err error) {
	user := l.Server.User.Username()
	password, _ := l.Server.User.Password()
	password = cmp.Or(password, os.Getenv("MQTT_PASSWORD"))
	hello := &packets.Connect{
		ProtocolName: "MQTT", ProtocolVersion: 5, ClientID: clientID, CleanStart: !persistent, KeepAlive: keepAlive,
		Username: user, UsernameFlag: user != "", Password: []byte(password), PasswordFlag: user != "" && password != "",
		Properties: &packets.Properties{},
	}
	if persistent {
		hello.Properties.SessionExpiryInterval, hello.Properties.ReceiveMaximum = new(uint32(math.MaxUint32)), new(uint16(receiveMaximum))
	}
	// Some old servers just hang up on MQTT 5. So does a new one that is starting, which therefore gets a second chance.
	for _, v := range []version{v5{}, v5{}, v311{}} {
		var socket net.Conn
		if socket, err = dial(ctx, l); err != nil {
			return nil, err
		}
		if c, err = greet(ctx, socket, v, hello); err != nil {
			continue
		} else if err = refusal(c.welcome); err == nil {
			c.start()
			return c, nil
		}
		_ = socket.Close()
		if !errors.Is(err, errVersion) {
			break
		}
	}
	return nil, err
}

func dial(ctx context.Context, l *remote.Link) (net.Conn, error) {
	plain := &net.Dialer{Timeout: remote.Timeout}
	if l.TLS == nil {
		return plain.DialContext(ctx, "tcp", net.JoinHostPort(l.Server.Hostname(), cmp.Or(l.Server.Port(), "1883")))
	}
	socket, err := (&tls.Dialer{NetDialer: plain, Config: l.TLS}).DialContext(ctx, "tcp", net.JoinHostPort(l.Server.Hostname(), cmp.Or(l.Server.Port(), "8883")))
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		return nil, remote.Permanent(fmt.Errorf("its certificate is not trusted; add ?tlsca=FILE to the URL (%w)", err))
	}
	return socket, err
}

// refusal explains a CONNACK, and marks the refusals that a retry cannot cure.
func refusal(answer *packets.Connack) error {
	switch code := answer.ReasonCode; {
	case code == packets.ConnackSuccess:
		return nil
	case code == packets.ConnackBadUsernameOrPassword, code == packets.ConnackNotAuthorized:
		return remote.Permanent(errors.New("the server refused the login; give it as user:password@host, or the password in MQTT_PASSWORD"))
	case code == packets.ConnackInvalidClientID:
		return remote.Permanent(errors.New("the server refused the client id"))
	case code == packets.ConnackUnsupportedProtocolVersion, code < firstFailure: // the low codes are those of 3.1.1
		return remote.Permanent(errVersion)
	}
	return fmt.Errorf("the server refused the connection: %s", brief(answer.Reason(), answer.ReasonCode))
}

// brief returns the name of a reason code, without the standard's explanation.
func brief(reason string, code byte) string {
	name, _, _ := strings.Cut(reason, " - ")
	return fmt.Sprintf("%s (code %#x)", strings.ToLower(name), code)
}
