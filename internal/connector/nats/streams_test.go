package nats

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/kernflow/kernflow/internal/connector"
	ct "github.com/kernflow/kernflow/internal/connector/connectortest"
	"github.com/kernflow/kernflow/internal/service/client"
	"github.com/kernflow/kernflow/internal/table"
)

// plant is a server without streams, and a topic on it.
type plant struct {
	*testing.T
	ct.Topic
	conn *nats.Conn
	js   jetstream.JetStream
}

func newPlant(t *testing.T, topic string) plant {
	p := plant{T: t}
	p.conn, p.Topic = start(t, nil)
	p.URL = p.conn.ConnectedUrl() + "/" + topic
	var err error
	p.js, err = jetstream.New(p.conn)
	ct.Must(t, err)
	return p
}

func (p plant) addStream(config jetstream.StreamConfig, subjects ...string) jetstream.Stream {
	config.Subjects, config.Storage = subjects, jetstream.MemoryStorage
	stream, err := p.js.CreateOrUpdateStream(p.Context(), config)
	ct.Must(p, err)
	return stream
}

// send publishes x from one number up to another.
func (p plant) send(subject string, from, through int) {
	for x := from; x <= through; x++ {
		ct.Must(p, p.conn.Publish(subject, fmt.Appendf(nil, `{"x":%d}`, x)))
	}
	ct.Must(p, p.conn.Flush())
}

// read runs a source. The function that it returns waits for x = 1 to n, stops the source, and checks that each came once.
func (p plant) read(into *ct.Intake) (expect func(n int)) {
	source, ended := p.Open(p, table.Options{}), make(chan error, 1)
	ctx, stop := context.WithCancel(p.Context())
	go func() { ended <- source.Read(ctx, into) }()
	return func(n int) {
		p.Helper()
		ct.Eventually(p, "the last row is stored", func() bool {
			xs := into.Stored()
			return len(ended) > 0 || len(xs) >= n && slices.Contains(xs, strconv.Itoa(n))
		})
		stop()
		ct.Must(p, <-ended)
		source.Close()
		counts := map[string]int{}
		for _, x := range into.Stored() {
			counts[x]++
		}
		for x := 1; x <= n; x++ {
			if count := counts[strconv.Itoa(x)]; count != 1 || len(counts) != n {
				p.Fatalf("%d came %d times, among %d values", x, count, len(counts))
			}
		}
	}
}

func (p plant) unacknowledged(stream jetstream.Stream) int {
	consumer, err := stream.Consumer(p.Context(), "reader")
	ct.Must(p, err)
	return consumer.CachedInfo().NumAckPending
}

func TestAWildcardReadsEveryStreamAndWhatIsInNone(t *testing.T) {
	p := newPlant(t, "s.>")
	a, b := p.addStream(jetstream.StreamConfig{Name: "A"}, "s.a.>", "other"), p.addStream(jetstream.StreamConfig{Name: "B"}, "s.b.>")
	p.send("s.a.x", 1, 100)
	p.send("other", 0, 0)
	expect := p.read(ct.NewIntake())
	for x := 101; x < 400; x += 3 {
		p.send("s.a.x", x, x)
		p.send("s.b.x", x+1, x+1)
		p.send("s.c.x", x+2, x+2)
	}
	expect(400)
	if left := p.unacknowledged(a) + p.unacknowledged(b); left > 0 {
		t.Errorf("a clean stop left %d messages unacknowledged", left)
	}
}

func TestAStreamMayTransformItsSubjects(t *testing.T) {
	for topic, n := range map[string]int{"s.>": 20, "s.a.*": 10} {
		t.Run(topic, func(t *testing.T) {
			p := newPlant(t, topic)
			p.addStream(jetstream.StreamConfig{Name: "S", SubjectTransform: &jetstream.SubjectTransformConfig{Source: "s.*.*", Destination: "kept.{{wildcard(2)}}.{{wildcard(1)}}"}}, "s.>")
			p.send("s.b.a", 11, 20)
			p.send("s.a.b", 1, 10)
			p.read(ct.NewIntake())(n)
		})
	}
}

func TestAStreamMadeOrWidenedLaterRepeatsNothing(t *testing.T) {
	for name, before := range map[string]string{"made": "", "widened": "s.other"} {
		t.Run(name, func(t *testing.T) {
			p, into := newPlant(t, "s.*"), ct.NewIntake()
			if before != "" {
				p.addStream(jetstream.StreamConfig{Name: "S"}, before)
			}
			expect := p.read(into)
			p.send("s.a", 1, 1000)
			p.addStream(jetstream.StreamConfig{Name: "S"}, "s.*")
			p.send("s.a", 1001, 2000)
			expect(2000)
			p.send("s.a", 2001, 2001)
			p.read(into)(2001)
		})
	}
}

func TestAStreamsLimitOnAcknowledgementsIsObeyed(t *testing.T) {
	p := newPlant(t, "s")
	p.addStream(jetstream.StreamConfig{Name: "S", ConsumerLimits: jetstream.StreamConsumerLimits{MaxAckPending: 7}}, "s")
	p.send("s", 1, 100)
	p.read(ct.NewIntake())(100)
}

func TestLargeMessagesArePulledAFewAtATime(t *testing.T) {
	p := newPlant(t, "s")
	stream := p.addStream(jetstream.StreamConfig{Name: "S"}, "s")
	for x := 1; x <= 60; x++ {
		_, err := p.js.Publish(t.Context(), "s", fmt.Appendf(nil, `{"x":%d}%s`, x, strings.Repeat(" ", 1e6)))
		ct.Must(t, err)
	}
	source := p.Open(t, table.Options{})
	ct.Eventually(t, "the inbox is full", func() bool { return p.unacknowledged(stream) > 16 })
	source.Close()
	if pulled := p.unacknowledged(stream); pulled > 40 {
		t.Errorf("%d MB were pulled while nothing was stored", pulled)
	}
	p.read(ct.NewIntake())(60)
}

func TestRedeliveriesAreDroppedButANewStreamIsRead(t *testing.T) {
	p, into := newPlant(t, "s"), ct.NewIntake()
	stream := p.addStream(jetstream.StreamConfig{Name: "S"}, "s")
	p.send("s", 1, 10)
	p.read(into)(10)
	ct.Must(t, stream.DeleteConsumer(t.Context(), "reader")) // as if no acknowledgement had arrived
	p.send("s", 11, 12)
	p.read(into)(12)
	ct.Must(t, p.js.DeleteStream(t.Context(), "S"))
	p.addStream(jetstream.StreamConfig{Name: "S"}, "s")
	p.send("s", 13, 14)
	p.read(into)(14)
}

func TestAStreamKeepsTheBadMessageThatStoppedItsReader(t *testing.T) {
	_, topic := start(t, &jetstream.StreamConfig{})
	for _, payload := range []string{`{"x":1}`, `{cut`, `{"x":2}`} {
		topic.Publish(payload)
	}
	source, into := topic.Open(t, table.Options{StopAtBadRows: true}), ct.NewIntake()
	if err := source.Read(t.Context(), into); err == nil {
		t.Error("it did not stop")
	}
	source.Close()
	into.Expect(t, topic.Open(t, table.Options{}), "1 ~ 2")
}

func TestSinksIntoOneStreamKeepEachOthersRows(t *testing.T) {
	p := newPlant(t, "")
	stream := p.addStream(jetstream.StreamConfig{Name: "S"}, "out.*")
	for _, sink := range [][2]string{{"out.a", "m.j.nats"}, {"out.b", "m.j.nats"}, {"out.a", "m.j.audit"}, {"out.a", "other.j.nats"}} {
		ct.Destination(t, func() (connector.Destination, error) {
			return NewDestination(ct.Link(t, p.URL+sink[0]), client.Config{}, sink[1])
		})
	}
	info, err := stream.Info(t.Context())
	if ct.Must(t, err); info.State.Msgs != 4*5 {
		t.Errorf("the stream has %d messages, and not 5 of each sink", info.State.Msgs)
	}
}
