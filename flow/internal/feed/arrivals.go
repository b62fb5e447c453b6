package feed

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/kernflow/kernflow/flow/internal/jet"
)

// arrivals tells a join when to read its feed. It overhears each message of a trickle. In a rush it only keeps a pace,
// as the news of a message would cost about as much as joining it.
type arrivals struct {
	conn     *nats.Conn
	subjects []string
	// subscriptions is nil in a rush.
	subscriptions []*nats.Subscription
	news          chan struct{}
	announced     atomic.Int64
	// owed counts the messages that may be on their way into the stream, as the news can come first.
	owed      int64
	everHeard bool
	poll      jet.Backoff
	pace      jet.Pace
	// active is when the last message came.
	active time.Time
}

func newArrivals(conn *nats.Conn, subjects []string) *arrivals {
	return &arrivals{conn: conn, subjects: subjects, news: make(chan struct{}, 1), active: time.Now()}
}

func (a *arrivals) listen() error {
	for _, subject := range a.subjects {
		subscription, err := a.conn.Subscribe(subject, func(*nats.Msg) {
			a.announced.Add(1)
			jet.Notify(a.news)
		})
		if err != nil {
			return err
		}
		a.subscriptions = append(a.subscriptions, subscription)
	}
	a.owed, a.poll = 1, jet.Backoff{} // one may have come unheard
	return nil
}

func (a *arrivals) stop() {
	for _, subscription := range a.subscriptions {
		_ = subscription.Unsubscribe() // it fails only on a closed connection
	}
	a.subscriptions = nil
}

// read counts the messages that a read gave.
func (a *arrivals) read(n int) {
	if a.owed = max(a.owed+a.announced.Swap(0)-int64(n), 0); n > 0 {
		a.poll, a.active = jet.Backoff{}, time.Now()
	}
}

// nextPoll returns how soon to read without news.
func (a *arrivals) nextPoll(longest time.Duration) time.Duration {
	if a.everHeard && a.owed == 0 {
		a.poll.Last = max(a.poll.Last, saveSoon)
	} else if a.poll.Last >= saveSoon {
		a.owed = 0 // the stream has refused them
	}
	return a.poll.Next(longest)
}

// wait returns when the feed should be read again, which is about a pause later at most. found says that the last read gave messages.
func (a *arrivals) wait(ctx context.Context, pause time.Duration, found bool) error {
	delay := a.pace.Delay(time.Now())
	if delay > 0 && found {
		a.stop()
		return jet.Sleep(ctx, delay)
	} else if delay > 0 && jet.Sleep(ctx, delay) != nil {
		return ctx.Err()
	} else if a.subscriptions == nil {
		return a.listen()
	}
	select {
	case <-ctx.Done():
	case <-a.news:
		a.poll, a.active, a.everHeard = jet.Backoff{}, time.Now(), true
	case <-time.After(pause - delay):
	}
	return ctx.Err()
}
