package mqtt

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	paho "github.com/eclipse/paho.mqtt.golang"

	"github.com/kernflow/kernflow/internal/connector/remote"
	"github.com/kernflow/kernflow/internal/table/message"
)

func checkFilter(topic string) error {
	levels := strings.Split(topic, "/")
	for i, level := range levels {
		if strings.ContainsAny(level, "+#") && level != "+" && (level != "#" || i < len(levels)-1) {
			return remote.Permanent(errors.New("a wildcard must be a whole level of the topic, and # the last"))
		}
	}
	return nil
}

type subscriber struct{ link *remote.Link }

// NewSubscriber reads a topic in a persistent session, so the server queues messages while it is away.
func NewSubscriber(link *remote.Link) remote.Subscriber { return subscriber{link} }

func (subscriber) Window() int { return window }

func (s subscriber) Subscribe(ctx context.Context, name string, deliver func(remote.Delivery)) error {
	l := s.link
	if err := checkFilter(l.Topic); err != nil {
		return err
	}
	handler := func(skip bool) paho.MessageHandler {
		return func(_ paho.Client, m paho.Message) {
			// A retained message is an old one, which every new connection would get again. An empty one only clears that.
			deliver(remote.Delivery{
				Message: message.Message{Payload: m.Payload(), Topic: m.Topic(), Arrived: time.Now()},
				Skip:    skip || m.Retained() || len(m.Payload()) == 0,
				Ack:     func(bool) { m.Ack() },
			})
		}
	}
	// The session may still have a subscription to an earlier topic, and its messages come before Subscribe returns.
	client, lost := newClient(l, name, func(o *paho.ClientOptions) {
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
	for _, granted := range subscribing.(*paho.SubscribeToken).Result() {
		if granted > atLeastOnce {
			return remote.Permanent(errors.New("the server refused the subscription"))
		} else if granted < atLeastOnce {
			l.Log.Warn("the server grants only QoS 0, so messages can be lost", "server", l.String())
		}
	}
	l.NoteUp()
	l.Log.Info("subscribed", "to", l.String(), "client_id", name, "resumed", connecting.(*paho.ConnectToken).SessionPresent())
	select {
	case <-ctx.Done():
		return ctx.Err()
	case err := <-lost:
		return fmt.Errorf("the connection ended, as it also does if another ingest has the same --source: %w", err)
	}
}
