package remote

import (
	"context"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/kernflow/kernflow/internal/table/message"
)

// Delivery is a message that has yet to be acknowledged.
type Delivery struct {
	message.Message
	ID ID
	// Skip says that it is only to be acknowledged.
	Skip bool
	// Ack, unless nil, tells the server that it may forget the message. It is called once the broker has the rows.
	// last says that the message is the last of its ID.Stream in a batch, for a server that takes one acknowledgement for all before it.
	Ack func(last bool)
}

func (d Delivery) weight() int64 { return int64(min(len(d.Payload), maxBatchBytes)) }

// Subscriber is the part of a source that is particular to one kind of server.
type Subscriber interface {
	// Subscribe connects, and delivers messages in order until ctx or the connection ends. The server keeps the position
	// under the name. It is called again after an error, unless that is [Permanent].
	Subscribe(ctx context.Context, name string, deliver func(Delivery)) error
	// Window is about how many messages the server sends before it waits for acknowledgements. It is called beside Subscribe.
	Window() int
}

// inbox gathers a server's messages into batches.
type inbox struct {
	deliveries chan Delivery
	window     func() int
	// room bounds the bytes in deliveries.
	room *semaphore.Weighted
	// done is closed once err says why there are no more.
	done chan struct{}
	err  error
	// gathered is when the last batch ended.
	gathered time.Time
}

const (
	// MaxBatch is the most messages that are stored together.
	MaxBatch      = 4096
	maxBatchBytes = 4 << 20
	maxInboxBytes = 4 * maxBatchBytes
	// idleAfter is how long a pause must be for next to report it.
	idleAfter = time.Second
	// Messages wait for others only until spacing after the last batch, so a lone one goes at once.
	spacing = 10 * time.Millisecond
)

// subscribe reads until ctx ends, and connects again after each outage.
func subscribe(ctx context.Context, l *Link, from Subscriber, name string) *inbox {
	s := &inbox{deliveries: make(chan Delivery, MaxBatch), done: make(chan struct{}), window: from.Window, room: semaphore.NewWeighted(maxInboxBytes)}
	go func() {
		defer close(s.done)
		s.err = l.Retry(ctx, func() error {
			return from.Subscribe(ctx, name, func(d Delivery) {
				if s.room.Acquire(ctx, d.weight()) != nil {
					return
				}
				select {
				case s.deliveries <- d:
				case <-ctx.Done():
				}
			})
		})
	}()
	return s
}

// next returns no messages after a pause. Once ctx has ended, it gives those that have arrived, and then its error.
func (s *inbox) next(ctx context.Context) (all []Delivery, err error) {
	for size, deadline := 0, time.After(idleAfter); len(all) < MaxBatch && size < maxBatchBytes; {
		var d Delivery
		select {
		case d = <-s.deliveries:
		default:
			if len(all) >= max(s.window(), 1) {
				return all, nil
			}
			select {
			case d = <-s.deliveries:
			case <-deadline:
				if len(all) > 0 {
					s.gathered = time.Now()
				}
				return all, nil
			case <-ctx.Done():
				return all, ctx.Err()
			case <-s.done:
				return all, s.err
			}
		}
		s.room.Release(d.weight())
		if all, size = append(all, d), size+len(d.Payload); len(all) == 1 {
			deadline = time.After(time.Until(s.gathered.Add(spacing)))
		}
	}
	return all, nil
}
