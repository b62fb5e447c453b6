package nats

import (
	"testing"
	"time"

	natsserver "github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/kernflow/kernflow/internal/connector"
	ct "github.com/kernflow/kernflow/internal/connector/connectortest"
	"github.com/kernflow/kernflow/internal/connector/remote"
	"github.com/kernflow/kernflow/internal/service/client"
	"github.com/kernflow/kernflow/internal/table"
)

// start runs a server, and returns a connection to it and the subject plant.rows, which a stream captures unless that is nil.
func start(t *testing.T, stream *jetstream.StreamConfig, changes ...func(*natsserver.Options)) (*nats.Conn, ct.Topic) {
	t.Parallel()
	options := &natsserver.Options{Host: "127.0.0.1", Port: -1, JetStream: true, StoreDir: t.TempDir(), NoSigs: true}
	for _, change := range changes {
		change(options)
	}
	s, err := natsserver.NewServer(options)
	ct.Must(t, err)
	s.Start()
	t.Cleanup(s.Shutdown)
	ct.Eventually(t, "the server is up", func() bool { return s.ReadyForConnections(time.Second) })
	conn, err := nats.Connect(s.ClientURL())
	ct.Must(t, err)
	t.Cleanup(conn.Close)
	js, err := jetstream.New(conn, jetstream.WithDefaultTimeout(time.Minute))
	ct.Must(t, err)
	if stream != nil {
		stream.Name, stream.Subjects, stream.Storage = "PLANT", []string{"plant.>"}, jetstream.MemoryStorage
		_, err = js.CreateStream(t.Context(), *stream)
		ct.Must(t, err)
	}
	return conn, ct.Topic{
		URL:        s.ClientURL() + "/plant.rows",
		Subscriber: func(link *remote.Link) remote.Subscriber { return NewSubscriber(link, client.Config{}) },
		Publish: func(payload string) {
			if stream == nil {
				ct.Must(t, conn.Publish("plant.rows", []byte(payload)))
				return
			}
			_, err := js.Publish(t.Context(), "plant.rows", []byte(payload))
			ct.Must(t, err)
		},
	}
}

func TestSubject(t *testing.T) {
	_, topic := start(t, nil)
	ct.Subscription(t, topic)
}

func TestStream(t *testing.T) {
	_, topic := start(t, &jetstream.StreamConfig{})
	ct.Subscription(t, topic)
}

func TestServerWithoutJetStream(t *testing.T) {
	_, topic := start(t, nil, func(o *natsserver.Options) { o.JetStream = false })
	ct.Subscription(t, topic)
}

func TestLoginThatMayNotAskForStreams(t *testing.T) {
	_, topic := start(t, nil, func(o *natsserver.Options) {
		o.NoAuthUser = "u"
		o.Users = []*natsserver.User{{Username: "u", Permissions: &natsserver.Permissions{Publish: &natsserver.SubjectPermission{Deny: []string{"$JS.>"}}}}}
	})
	ct.Subscription(t, topic)
}

func TestServersLimitsOnConsumersAreObeyed(t *testing.T) {
	_, topic := start(t, &jetstream.StreamConfig{}, func(o *natsserver.Options) {
		o.JetStreamLimits = natsserver.JSLimitOpts{MaxAckPending: 3, MaxRequestBatch: 2}
	})
	ct.Subscription(t, topic)
}

func TestStreamKeepsWhatWasNotStored(t *testing.T) {
	_, topic := start(t, &jetstream.StreamConfig{})
	ct.DurableSubscription(t, topic)
}

func TestWorkQueueIsEmptiedOnceStored(t *testing.T) {
	conn, topic := start(t, &jetstream.StreamConfig{Retention: jetstream.WorkQueuePolicy})
	topic.Publish(`{"x":1}`)
	topic.Publish(`{"x":2}`)
	ct.NewIntake().Expect(t, topic.Open(t, table.Options{}), "1 2")
	js, err := jetstream.New(conn)
	ct.Must(t, err)
	ct.Eventually(t, "both are acknowledged", func() bool {
		stream, err := js.Stream(t.Context(), "PLANT")
		return err == nil && stream.CachedInfo().State.Msgs == 0
	})
}

func writeTo(t *testing.T, topic ct.Topic) {
	ct.Destination(t, func() (connector.Destination, error) {
		return NewDestination(ct.Link(t, topic.URL), client.Config{}, "m.default.nats")
	})
}

func TestSubjectRepeatsARowUnderTheSameKey(t *testing.T) {
	conn, topic := start(t, nil)
	subscription, err := conn.SubscribeSync("plant.rows")
	ct.Must(t, err)
	ct.Must(t, conn.Flush())
	writeTo(t, topic)
	ct.Same(t, ct.Published(t, func() []byte {
		m, err := subscription.NextMsg(time.Minute)
		ct.Must(t, err)
		return m.Data
	}), ct.AtLeastOnce)
}

func TestARowThatIsTooLargeIsSetAside(t *testing.T) {
	for name, c := range map[string]struct {
		stream *jetstream.StreamConfig
		bytes  int
	}{
		"for the server":            {nil, 2 << 20},
		"for the stream's server":   {&jetstream.StreamConfig{}, 2 << 20},
		"for the stream, by itself": {&jetstream.StreamConfig{MaxMsgSize: 1000}, 2000},
	} {
		t.Run(name, func(t *testing.T) {
			conn, topic := start(t, c.stream)
			subscription, err := conn.SubscribeSync("plant.rows")
			ct.Must(t, err)
			ct.Must(t, conn.Flush())
			to, err := NewDestination(ct.Link(t, topic.URL), client.Config{}, "m.default.nats")
			ct.Must(t, err)
			ct.Oversized(t, to, c.bytes)
			ct.Same(t, ct.Published(t, func() []byte {
				for { // a subscriber also sees what a stream refuses
					m, err := subscription.NextMsg(time.Minute)
					if ct.Must(t, err); len(m.Data) < c.bytes {
						return m.Data
					}
				}
			}), ct.WithoutOversized)
		})
	}
}

func TestStreamDropsARepeatedRow(t *testing.T) {
	conn, topic := start(t, &jetstream.StreamConfig{})
	writeTo(t, topic)
	js, err := jetstream.New(conn, jetstream.WithDefaultTimeout(time.Minute))
	ct.Must(t, err)
	stream, err := js.Stream(t.Context(), "PLANT")
	ct.Must(t, err)
	var seq uint64
	ct.Same(t, ct.Published(t, func() []byte {
		seq++
		m, err := stream.GetMsg(t.Context(), seq)
		ct.Must(t, err)
		return m.Data
	}), ct.ExactlyOnce)
}
