package remote

import (
	"context"
	"time"

	"github.com/kernflow/kernflow/internal/base/setting"
	"github.com/kernflow/kernflow/internal/table/message"
)

// Delivery is a message that has yet to be acknowledged.
type Delivery struct {
	message.Message
	// Skip says that it is only to be acknowledged.
	Skip bool
	// ack is told whether the message is the last of those that were stored together.
	ack func(last bool)
}

// Subscription gathers a server's messages.
type Subscription struct {
	deliveries chan Delivery
	// window is about how many the server sends before it waits for acknowledgements.
	window int
	// done is closed once err says why there are no more.
	done     chan struct{}
	err      error
	gathered time.Time
}

const (
	mostGathered      = 4096
	mostGatheredBytes = 4 << 20
	// Messages wait for others only until spacing after the last batch, so a lone one goes at once.
	spacing = 10 * time.Millisecond
)

// Subscribe reads until ctx ends. The server keeps its place under the name.
func (l *Link) Subscribe(ctx context.Context, name string) (*Subscription, error) {
	s, read := &Subscription{deliveries: make(chan Delivery, mostGathered), done: make(chan struct{}), window: mostGathered}, l.readNATS
	switch l.Kind {
	case MQTT:
		s.window, read = mqttWindow, l.readMQTT
	case Postgres:
		return nil, setting.Invalidf("ingest cannot read from PostgreSQL; pipe it the output of psql --csv")
	}
	go func() {
		defer close(s.done)
		s.err = l.retry(ctx, func() error {
			return read(ctx, name, func(d Delivery) {
				select {
				case s.deliveries <- d:
				case <-ctx.Done():
				}
			})
		})
	}()
	return s, nil
}

// Wait returns once the connection is closed, after the end of the context of Subscribe.
func (s *Subscription) Wait() { <-s.done }

// Next waits for at least one message. Once ctx has ended, it gives those that have arrived, and then its error.
func (s *Subscription) Next(ctx context.Context) (all []Delivery, err error) {
	for size, deadline := 0, (<-chan time.Time)(nil); len(all) < mostGathered && size < mostGatheredBytes; {
		var d Delivery
		select {
		case d = <-s.deliveries:
		default:
			if len(all) >= s.window {
				return all, nil
			}
			select {
			case d = <-s.deliveries:
			case <-deadline:
				s.gathered = time.Now()
				return all, nil
			case <-ctx.Done():
				return all, ctx.Err()
			case <-s.done:
				return all, s.err
			}
		}
		if all, size = append(all, d), size+len(d.Payload); deadline == nil {
			deadline = time.After(time.Until(s.gathered.Add(spacing)))
		}
	}
	return all, nil
}

// Acknowledge tells the server that it may forget some messages. If that fails, they come again.
func Acknowledge(all []Delivery) {
	for i, d := range all {
		if d.ack != nil {
			d.ack(i == len(all)-1)
		}
	}
}
