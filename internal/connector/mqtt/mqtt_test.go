//go:build unix

package mqtt

import (
	"os"
	"path/filepath"
	"testing"

	paho "github.com/eclipse/paho.mqtt.golang"

	"github.com/kernflow/kernflow/internal/connector"
	ct "github.com/kernflow/kernflow/internal/connector/connectortest"
	"github.com/kernflow/kernflow/internal/table"
)

// mosquitto starts a server, and returns a client of it and the topic plant/rows.
func mosquitto(t *testing.T) (paho.Client, ct.Topic) {
	t.Parallel()
	s := ct.NewServer(t)
	ct.Must(t, os.WriteFile(filepath.Join(s.Dir, "conf"), []byte("listener "+s.Port+" 127.0.0.1\nallow_anonymous true\n"), 0o644))
	s.Start("sbin/mosquitto", "-c", "conf")
	client := paho.NewClient(paho.NewClientOptions().AddBroker("tcp://127.0.0.1:" + s.Port))
	ct.Eventually(t, "Mosquitto is up", func() bool { return await(t.Context(), client.Connect()) == nil })
	t.Cleanup(func() { client.Disconnect(0) })
	return client, ct.Topic{URL: "mqtt://127.0.0.1:" + s.Port + "/plant/rows", Subscriber: NewSubscriber, Publish: func(payload string) {
		ct.Must(t, await(t.Context(), client.Publish("plant/rows", atLeastOnce, false, payload)))
	}}
}

func TestMQTTSubscription(t *testing.T) {
	_, topic := mosquitto(t)
	ct.Subscription(t, topic)
}

func TestMQTTKeepsWhatWasNotStored(t *testing.T) {
	_, topic := mosquitto(t)
	ct.DurableSubscription(t, topic)
}

func TestMQTTIgnoresRetainedAndEmptyMessages(t *testing.T) {
	client, topic := mosquitto(t)
	ct.Must(t, await(t.Context(), client.Publish("plant/rows", atLeastOnce, true, `{"x":9}`)))
	source := topic.Open(t, table.Options{})
	topic.Publish("")
	topic.Publish(`{"x":1}`)
	ct.NewIntake().Expect(t, source, "1")
}

func TestMQTTRepeatsARowUnderTheSameKey(t *testing.T) {
	client, topic := mosquitto(t)
	got := make(chan []byte, 10)
	ct.Must(t, await(t.Context(), client.Subscribe("plant/rows", atLeastOnce, func(_ paho.Client, m paho.Message) { got <- m.Payload() })))
	ct.Destination(t, func() (connector.Destination, error) { return NewDestination(ct.Link(t, topic.URL)) })
	ct.Same(t, ct.Published(t, func() []byte { return <-got }), ct.AtLeastOnce)
}

func TestWildcardsAreWholeLevels(t *testing.T) {
	for filter, valid := range map[string]bool{"a/+/b": true, "a/#": true, "#": true, "a/#/b": false, "a+": false, "a/b#": false} {
		if err := checkFilter(filter); (err == nil) != valid {
			t.Errorf("%s: %v", filter, err)
		}
	}
}
