//go:build unix

package mqtt

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/eclipse/paho.golang/packets"
	paho "github.com/eclipse/paho.mqtt.golang"
	natsserver "github.com/nats-io/nats-server/v2/server"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/connector"
	ct "github.com/kernflow/kernflow/internal/connector/connectortest"
	"github.com/kernflow/kernflow/internal/connector/remote"
	"github.com/kernflow/kernflow/internal/table"
)

// server is a running MQTT server, a client of it, and the topic plant/rows.
type server struct {
	ct.Topic
	t       *testing.T
	address string
	client  paho.Client
}

func serverAt(t *testing.T, address string) *server {
	s := &server{t: t, address: address}
	s.client = s.connect(paho.NewClientOptions())
	s.Topic = ct.Topic{URL: "mqtt://" + address + "/plant/rows", Subscriber: NewSubscriber, Publish: func(payload string) {
		s.confirm(s.client.Publish("plant/rows", atLeastOnce, false, payload))
	}}
	return s
}

func (s *server) connect(o *paho.ClientOptions) paho.Client {
	client := paho.NewClient(o.AddBroker("tcp://" + s.address).SetProtocolVersion(4))
	ct.Eventually(s.t, "the server is up", func() bool {
		token := client.Connect()
		return token.Wait() && token.Error() == nil
	})
	s.t.Cleanup(func() { client.Disconnect(0) })
	return client
}

func (s *server) confirm(token paho.Token) {
	s.t.Helper()
	token.Wait()
	ct.Must(s.t, token.Error())
}

func (s *server) send(topic string, x int) {
	s.confirm(s.client.Publish(topic, atLeastOnce, false, fmt.Sprintf(`{"x":%d}`, x)))
}

func (s *server) open(filter string) connector.Source {
	topic := s.Topic
	topic.URL = "mqtt://" + s.address + "/" + filter
	return topic.Open(s.t, table.Options{})
}

// mosquitto has its defaults but for some settings, which may name the file acl. That allows only reading.
func mosquitto(t *testing.T, settings ...string) *server {
	t.Parallel()
	s := ct.NewServer(t)
	ct.Must(t, os.WriteFile(filepath.Join(s.Dir, "acl"), []byte("topic read #\n"), 0o644))
	ct.Must(t, os.WriteFile(filepath.Join(s.Dir, "conf"), []byte("listener "+s.Port+" 127.0.0.1\nallow_anonymous true\n"+strings.Join(settings, "\n")+"\n"), 0o644))
	s.Start("sbin/mosquitto", "-c", "conf")
	return serverAt(t, "127.0.0.1:"+s.Port)
}

// oldServer speaks only MQTT 3.1.1, as a NATS server does.
func oldServer(t *testing.T) *server {
	t.Parallel()
	s, err := natsserver.NewServer(&natsserver.Options{
		ServerName: "old", Host: "127.0.0.1", Port: -1, JetStream: true, StoreDir: t.TempDir(), NoSigs: true, MQTT: natsserver.MQTTOpts{Host: "127.0.0.1", Port: -1},
	})
	ct.Must(t, err)
	s.Start()
	t.Cleanup(func() { s.Shutdown(); s.WaitForShutdown() })
	ct.Eventually(t, "the server is up", func() bool { return s.ReadyForConnections(time.Second) })
	state, err := s.Varz(nil)
	ct.Must(t, err)
	return serverAt(t, fmt.Sprint("127.0.0.1:", state.MQTT.Port))
}

func inBothVersions(t *testing.T, test func(*testing.T, *server)) {
	t.Parallel()
	t.Run("5", func(t *testing.T) { test(t, mosquitto(t, "allow_duplicate_messages true")) })
	t.Run("3.1.1", func(t *testing.T) { test(t, oldServer(t)) })
}

func TestMQTTSubscription(t *testing.T) {
	inBothVersions(t, func(t *testing.T, s *server) { ct.Subscription(t, s.Topic) })
}

func TestMQTTKeepsWhatWasNotStored(t *testing.T) {
	ct.DurableSubscription(t, mosquitto(t).Topic)
}

func TestMQTTAsksNothingForRetainedAndEmptyMessages(t *testing.T) {
	s := mosquitto(t)
	s.confirm(s.client.Publish("plant/rows", atLeastOnce, true, `{"x":9}`))
	source := s.open("plant/rows")
	s.Publish("")
	s.Publish(`{"x":1}`)
	ct.NewIntake().Expect(t, source, "1")
}

func TestMQTTNarrowedTopic(t *testing.T) {
	inBothVersions(t, func(t *testing.T, s *server) {
		s.open("plant/#").Close()
		source := s.open("plant/a")
		s.send("plant/a", 1)
		s.send("plant/a", 1)
		s.send("plant/b", 9)
		s.send("plant/a", 2)
		ct.NewIntake().Expect(t, source, "1 1 2")
	})
}

func TestMQTTChangedTopicKeepsTheQueueAndEndsTheOldSubscription(t *testing.T) {
	s := mosquitto(t, "allow_duplicate_messages true")
	// The session is made over 3.1.1, as earlier releases made it.
	earlier := s.connect(paho.NewClientOptions().SetClientID("reader").SetCleanSession(false))
	s.confirm(earlier.Subscribe("+/a", atLeastOnce, nil))
	earlier.Disconnect(1000)
	s.send("plant/a", 1)
	s.send("yard/a", 9)
	source := s.open("plant/#")
	s.send("plant/a", 2)
	s.send("plant/b", 3)
	ct.NewIntake().Expect(t, source, "1 2 3")

	s.send("yard/a", 9)
	s.send("plant/a", 4)
	s.send("plant/b", 5)
	next, _ := s.listen(s.Subscriber(ct.Link(t, "mqtt://"+s.address+"/plant/#")))
	ct.Same(t, string(next().Payload)+string(next().Payload), `{"x":4}{"x":5}`)
}

func TestMQTTResumesASessionOfTheOlderVersion(t *testing.T) {
	s := mosquitto(t)
	earlier := s.connect(paho.NewClientOptions().SetClientID("reader").SetCleanSession(false))
	s.confirm(earlier.Subscribe("plant/#", atLeastOnce, nil))
	earlier.Disconnect(1000)
	for range 100 {
		s.send("plant/a", 1)
	}
	source := s.open("plant/#")
	for range 2000 {
		s.send("plant/a", 1)
	}
	s.send("plant/a", 2)
	ct.NewIntake().Expect(t, source, strings.Repeat("1 ", 2100)+"2")
}

// listen runs one connection of a subscriber, and acknowledges nothing.
func (s *server) listen(from remote.Subscriber) (next func() remote.Delivery, stop func()) {
	ctx, cancel := context.WithCancel(s.t.Context())
	deliveries, done := make(chan remote.Delivery, 100), make(chan struct{})
	go func() {
		defer close(done)
		_ = from.Subscribe(ctx, "reader", func(d remote.Delivery) { deliveries <- d })
	}()
	return func() remote.Delivery {
		ct.Eventually(s.t, "a message comes", func() bool { return len(deliveries) > 0 })
		return <-deliveries
	}, func() { cancel(); <-done }
}

func TestMQTTSkipsWhatComesAgainAfterAReconnection(t *testing.T) {
	s := mosquitto(t)
	s.open("plant/#").Close()
	s.confirm(s.client.Publish("plant/kept", 0, true, "7"))
	from := s.Subscriber(ct.Link(t, "mqtt://"+s.address+"/plant/#"))
	for _, want := range []string{"1 1 7r", "- - 1 -"} {
		s.confirm(s.client.Publish("plant/a", atLeastOnce, false, "1"))
		if want[0] == '1' {
			s.confirm(s.client.Publish("plant/a", atLeastOnce, false, "1"))
		}
		next, stop := s.listen(from)
		var got []string
		for range strings.Fields(want) {
			if d := next(); d.Skip || d.ID.Stream != "" && !from.(remote.Ledger).Admit(d) {
				got = append(got, "-")
			} else {
				got = append(got, string(d.Payload)+map[bool]string{true: "r"}[d.Retained])
			}
		}
		stop()
		ct.Same(t, strings.Join(got, " "), want)
	}
}

// cutShort stores the rows and then fails, as an ingest does that is killed before it acknowledges.
type cutShort struct{ *ct.Intake }

var errKilled = errors.New("killed")

func (in cutShort) StoreAt(ctx context.Context, position []byte, batches ...*codec.Batch) error {
	return errors.Join(in.Intake.StoreAt(ctx, position, batches...), errKilled)
}

func TestMQTTStoresOnceThroughRestarts(t *testing.T) {
	s, into := mosquitto(t), ct.NewIntake()
	source := s.open("plant/rows")
	s.Publish(`{"x":0}`)
	into.Expect(t, source, "0")
	for range 3 {
		s.Publish(`{"x":1}`)
		source = s.open("plant/rows")
		if err := source.Read(t.Context(), cutShort{into}); !errors.Is(err, errKilled) {
			t.Fatal(err)
		}
		source.Close()
	}
	s.Publish(`{"x":2}`)
	into.Expect(t, s.open("plant/rows"), "0 1 1 1 2")
}

// A default Mosquitto holds 1,020 messages for a client of 3.1.1.
func TestMQTTLosesNothingWhileTheStoreWaits(t *testing.T) {
	s := mosquitto(t)
	source := s.open("plant/rows")
	var want []string
	for x := range 10_000 {
		token := s.client.Publish("plant/rows", atLeastOnce, false, fmt.Sprintf(`{"x":%d}`, x))
		if want = append(want, fmt.Sprint(x)); x%100 == 99 {
			s.confirm(token)
		}
	}
	ct.NewIntake().Expect(t, source, strings.Join(want, " "))
}

func TestMQTTStaysAliveWhileNothingIsTaken(t *testing.T) {
	s := mosquitto(t)
	link := ct.Link(t, s.URL)
	socket, err := dial(t.Context(), link)
	ct.Must(t, err)
	c, err := greet(t.Context(), socket, v5{}, &packets.Connect{ProtocolName: "MQTT", ProtocolVersion: 5, ClientID: "idle", CleanStart: true, KeepAlive: 2})
	ct.Must(t, err)
	c.welcome.Properties.ServerKeepAlive = new(uint16(1))
	c.start()
	defer c.close()
	ct.Must(t, c.room.Acquire(t.Context(), maxUnreadBytes)) // so that the reader waits too
	c.send(&packets.Subscribe{PacketID: 1, Subscriptions: []packets.SubOptions{{Topic: link.Topic}}})
	_, err = c.next(t.Context(), nil)
	ct.Must(t, err)
	s.Publish("1")
	// The server drops a client with the same keep-alive, which came later and is silent.
	silent, err := dial(t.Context(), link)
	ct.Must(t, err)
	defer silent.Close()
	_, err = greet(t.Context(), silent, v5{}, &packets.Connect{ProtocolName: "MQTT", ProtocolVersion: 5, ClientID: "silent", CleanStart: true, KeepAlive: 2})
	ct.Must(t, err)
	_, _ = io.Copy(io.Discard, silent)
	c.room.Release(maxUnreadBytes)
	s.Publish("2")
	for _, want := range []string{"1", "2"} {
		p, err := c.next(t.Context(), nil)
		ct.Must(t, err)
		ct.Same(t, string(p.(*packets.Publish).Payload), want)
	}
}

func TestMQTTRepeatsARowUnderTheSameKey(t *testing.T) {
	inBothVersions(t, func(t *testing.T, s *server) {
		got := make(chan []byte, 10)
		s.confirm(s.client.Subscribe("plant/rows", atLeastOnce, func(_ paho.Client, m paho.Message) { got <- m.Payload() }))
		ct.Destination(t, func() (connector.Destination, error) { return NewDestination(ct.Link(t, s.URL)) })
		ct.Same(t, ct.Published(t, func() []byte { return <-got }), ct.AtLeastOnce)
	})
}

func TestMQTTSinkSetsAsideARowThatIsTooLarge(t *testing.T) {
	t.Parallel()
	for _, setting := range []string{"max_packet_size 1000", "message_size_limit 1000", "3.1.1"} {
		t.Run(setting, func(t *testing.T) {
			var s *server
			if setting == "3.1.1" {
				s = oldServer(t)
			} else {
				s = mosquitto(t, setting)
			}
			got := make(chan []byte, 10)
			s.confirm(s.client.Subscribe("plant/rows", atLeastOnce, func(_ paho.Client, m paho.Message) { got <- m.Payload() }))
			to, err := NewDestination(ct.Link(t, s.URL))
			ct.Must(t, err)
			ct.Oversized(t, to, 2<<20)
			ct.Same(t, ct.Published(t, func() []byte { return <-got }), ct.WithoutOversized)
		})
	}
}

func TestMQTTSinkStopsAtWhatTheServerDrops(t *testing.T) {
	t.Parallel()
	for setting, want := range map[string]string{
		"acl_file acl": "ACL", "max_qos 0": "only QoS 0",
	} {
		t.Run(setting, func(t *testing.T) {
			to, err := NewDestination(ct.Link(t, mosquitto(t, setting).URL))
			ct.Must(t, err)
			defer to.Close()
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			if err = to.Restore(ctx, connector.Checkpoint{}); err == nil {
				_, err = to.Write(ctx, ct.Results(t, 1, 1, 2))
			}
			if err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("got %v, want %q", err, want)
			}
		})
	}
}
