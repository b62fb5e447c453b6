package remote

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"os"
	"strings"
	"time"

	mqtt "github.com/eclipse/paho.mqtt.golang"
	"github.com/eclipse/paho.mqtt.golang/packets"

	"github.com/kernflow/kernflow/internal/table/message"
)

const (
	atLeastOnce = 1
	// mqttWindow is Mosquitto's default number of messages in flight.
	mqttWindow = 20
)

// mqttClient makes one connection. lost gets the reason for its end.
func (l *Link) mqttClient(id string, configure func(*mqtt.ClientOptions)) (_ mqtt.Client, lost <-chan error) {
	scheme, port, ends := "tcp", "1883", make(chan error, 1)
	if l.tls != nil {
		scheme, port = "ssl", "8883"
	}
	password, _ := l.server.User.Password()
	options := mqtt.NewClientOptions().AddBroker(scheme + "://" + net.JoinHostPort(l.server.Hostname(), cmp.Or(l.server.Port(), port))).
		SetClientID(id).SetProtocolVersion(4).SetTLSConfig(l.tls).SetAutoReconnect(false).SetKeepAlive(10 * time.Second).SetWriteTimeout(timeout).
		SetUsername(l.server.User.Username()).SetPassword(cmp.Or(password, os.Getenv("MQTT_PASSWORD"))).
		SetConnectionLostHandler(func(_ mqtt.Client, err error) { ends <- err })
	configure(options)
	return mqtt.NewClient(options), ends
}

func await(ctx context.Context, token mqtt.Token) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(timeout):
		return errors.New("the server does not answer")
	case <-token.Done():
	}
	err := token.Error()
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	switch {
	case errors.Is(err, packets.ErrorRefusedNotAuthorised), errors.Is(err, packets.ErrorRefusedBadUsernameOrPassword):
		return permanent{errors.New("the server refused the login; give it as user:password@host, or the password in MQTT_PASSWORD")}
	case untrusted:
		return permanent{fmt.Errorf("its certificate is not trusted; add ?tlsca=FILE to the URL (%w)", err)}
	case errors.Is(err, packets.ErrorRefusedIDRejected), errors.Is(err, packets.ErrorRefusedBadProtocolVersion):
		return permanent{err}
	}
	return err
}

func checkFilter(topic string) error {
	levels := strings.Split(topic, "/")
	for i, level := range levels {
		if strings.ContainsAny(level, "+#") && level != "+" && (level != "#" || i < len(levels)-1) {
			return permanent{errors.New("a wildcard must be a whole level of the topic, and # the last")}
		}
	}
	return nil
}

func (l *Link) readMQTT(ctx context.Context, name string, deliver func(Delivery)) error {
	if err := checkFilter(l.Topic); err != nil {
		return err
	}
	handler := func(skip bool) mqtt.MessageHandler {
		return func(_ mqtt.Client, m mqtt.Message) {
			// A retained message is an old one, which every new connection would get again. An empty one only clears that.
			deliver(Delivery{message.Message{Payload: m.Payload(), Topic: m.Topic(), Arrived: time.Now()}, skip || m.Retained() || len(m.Payload()) == 0, func(bool) { m.Ack() }})
		}
	}
	// The session may still have a subscription to an earlier topic, and its messages come before Subscribe returns.
	client, lost := l.mqttClient(name, func(o *mqtt.ClientOptions) {
		o.SetCleanSession(false).SetAutoAckDisabled(true).SetDefaultPublishHandler(handler(true))
	})
	client.AddRoute(l.Topic, handler(false))
	connecting := client.Connect()
	if err := await(ctx, connecting); err != nil {
		return err
	}
	defer client.Disconnect(1000)
	subscribing := client.Subscribe(l.Topic, atLeastOnce, nil)
	if err := await(ctx, subscribing); err != nil {
		return err
	}
	for _, granted := range subscribing.(*mqtt.SubscribeToken).Result() {
		if granted > atLeastOnce {
			return permanent{errors.New("the server refused the subscription")}
		} else if granted < atLeastOnce {
			l.Log.Warn("the server grants only QoS 0, so messages can be lost", "server", l.String())
		}
	}
	l.noteUp()
	l.Log.Info("subscribed", "to", l.String(), "client_id", name, "resumed", connecting.(*mqtt.ConnectToken).SessionPresent())
	select {
	case <-ctx.Done():
		return ctx.Err()
	case err := <-lost:
		return fmt.Errorf("the connection ended, as it also does if another ingest has the same --source: %w", err)
	}
}

type mqttPublisher struct {
	link   *Link
	client mqtt.Client
}

func (p *mqttPublisher) connect(ctx context.Context) error {
	if p.client != nil && p.client.IsConnectionOpen() {
		return nil
	}
	p.client, _ = p.link.mqttClient("kernflow"+rand.Text()[:15], func(*mqtt.ClientOptions) {})
	return await(ctx, p.client.Connect())
}

func (p *mqttPublisher) publish(ctx context.Context, rows []keyed) (confirmed int, err error) {
	var tokens []mqtt.Token
	for _, row := range rows[:min(len(rows), mqttWindow)] {
		tokens = append(tokens, p.client.Publish(p.link.Topic, atLeastOnce, false, row.object))
	}
	for i, token := range tokens {
		if err := await(ctx, token); err != nil {
			return i, err
		}
	}
	return len(tokens), nil
}

func (p *mqttPublisher) close() {
	if p.client != nil {
		p.client.Disconnect(100)
		p.client = nil
	}
}
