// Package mqtt subscribes and publishes over MQTT 3.1.1, at QoS 1.
package mqtt

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"os"
	"time"

	paho "github.com/eclipse/paho.mqtt.golang"
	"github.com/eclipse/paho.mqtt.golang/packets"

	"github.com/kernflow/kernflow/internal/connector/remote"
)

const (
	atLeastOnce = 1
	// window is Mosquitto's default number of messages in flight.
	window = 20
)

// newClient returns a client for one connection. lost gets the reason for its end.
func newClient(l *remote.Link, id string, configure func(*paho.ClientOptions)) (_ paho.Client, lost <-chan error) {
	scheme, port, ends := "tcp", "1883", make(chan error, 1)
	if l.TLS != nil {
		scheme, port = "ssl", "8883"
	}
	password, _ := l.Server.User.Password()
	options := paho.NewClientOptions().AddBroker(scheme + "://" + net.JoinHostPort(l.Server.Hostname(), cmp.Or(l.Server.Port(), port))).
		SetClientID(id).SetProtocolVersion(4).SetTLSConfig(l.TLS).SetAutoReconnect(false).SetKeepAlive(10 * time.Second).SetWriteTimeout(remote.Timeout).
		SetUsername(l.Server.User.Username()).SetPassword(cmp.Or(password, os.Getenv("MQTT_PASSWORD"))).
		SetConnectionLostHandler(func(_ paho.Client, err error) { ends <- err })
	configure(options)
	return paho.NewClient(options), ends
}

// await waits for the answer to a request, and marks the refusals that a retry cannot cure.
func await(ctx context.Context, token paho.Token) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(remote.Timeout):
		return errors.New("the server does not answer")
	case <-token.Done():
	}
	err := token.Error()
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	switch {
	case errors.Is(err, packets.ErrorRefusedNotAuthorised), errors.Is(err, packets.ErrorRefusedBadUsernameOrPassword):
		return remote.Permanent(errors.New("the server refused the login; give it as user:password@host, or the password in MQTT_PASSWORD"))
	case untrusted:
		return remote.Permanent(fmt.Errorf("its certificate is not trusted; add ?tlsca=FILE to the URL (%w)", err))
	case errors.Is(err, packets.ErrorRefusedIDRejected), errors.Is(err, packets.ErrorRefusedBadProtocolVersion):
		return remote.Permanent(err)
	}
	return err
}
