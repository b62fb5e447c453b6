package feed

import (
	"context"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/kernflow/kernflow/flow/internal/jet"
	"github.com/kernflow/kernflow/flow/internal/wire"
)

// clock follows the broker's time, by which a feed's messages are stamped. The worker's own may be far from it.
type clock struct {
	// brokerTime was the broker's time at clockRead.
	brokerTime, clockRead time.Time
}

const clockLifetime = 5 * time.Second

// now is never ahead of the broker.
func (c *clock) now() time.Time { return c.brokerTime.Add(time.Since(c.clockRead)) }

func (j *join) readClock(ctx context.Context) error {
	if time.Since(j.clockRead) < clockLifetime+j.rest {
		return nil
	}
	info, err := j.Streams.Info(ctx, j.stream, "")
	if err == nil {
		j.clock = clock{jet.BrokerTime(info), time.Now()}
	}
	return err
}

// tickSubject has the name by which the brokers' roles know it.
func tickSubject(s *jet.Streams) string { return s.Subject("feed", "silence") }

const sentMark = "sent"

// MarkSent writes a message of the kind [Sent]. A repeat does no harm.
func MarkSent(ctx context.Context, s *jet.Streams) error {
	stream, err := Open(ctx, s)
	if err == nil {
		_, err = s.Publish(ctx, stream, &nats.Msg{Subject: tickSubject(s), Data: []byte(sentMark)}, func(context.Context, bool) error { return nil })
	}
	return err
}

// tick writes the time into the feed itself once the joiner waits for it, so that every
// replay sees it at the same place. It returns how long it is until it should be called again.
func (j *join) tick(ctx context.Context) time.Duration {
	s, due := j.Streams, j.due()
	if due.IsZero() {
		return maxPoll
	}
	// A joiner that the last tick did not satisfy must not fill the feed with more.
	if due.Equal(j.tickedFor) {
		due = j.tickedAt.Add(time.Second)
	}
	if wait := due.Sub(j.now()); wait > 0 {
		return wait
	}
	attempt, cancel := s.WithTimeout(ctx, jet.FirstTimeout)
	defer cancel()
	// It fails if readings have just come, and is otherwise tried again.
	msg := &nats.Msg{Subject: tickSubject(s), Header: nats.Header{jetstream.ExpectedLastSeqHeader: {wire.FormatUint(j.at)}}}
	if _, err := s.PublishOnce(attempt, j.stream, msg); err == nil {
		j.tickedFor, j.tickedAt = j.due(), j.now()
	}
	return maxPoll
}
