package remote

import (
	"context"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/connector"
	"github.com/kernflow/kernflow/internal/table/message"
)

// Object is one row as JSON, and its key.
type Object struct {
	Key  string
	JSON []byte
}

// Publisher sends messages over one connection at a time. Its errors are retried, unless they are [Permanent].
type Publisher interface {
	// Connect does nothing while there is a connection.
	Connect(context.Context) error
	// Publish sends as many of the first rows as suits it, and returns how many the server has confirmed.
	Publish(context.Context, []Object) (confirmed int, err error)
	// Close ends the connection, if there is one.
	Close()
}

// Publishing returns a destination that publishes a JSON object for each row, in order and at least once.
func Publishing(link *Link, p Publisher) connector.Destination {
	return NewDestination(link, messageWriter{link, p})
}

type messageWriter struct {
	link *Link
	Publisher
}

func (w messageWriter) Open(ctx context.Context, _ Position) error {
	return w.link.Retry(ctx, func() error { return w.Connect(ctx) })
}

func (w messageWriter) Write(ctx context.Context, rows Rows) ([]connector.Refusal, error) {
	keys, unsent := make([]string, rows.Rows()), make([]Object, rows.Rows())
	for i := range keys {
		keys[i] = rows.Key(i)
	}
	objects := message.ObjectsOf(append(rows.Values(), codec.Strings(message.KeyColumn, keys, nil)))
	for i, key := range keys {
		unsent[i] = Object{key, objects.Append(nil, i)}
	}
	return nil, w.link.Retry(ctx, func() error {
		err := w.Connect(ctx)
		for confirmed := 0; err == nil && len(unsent) > 0; unsent = unsent[confirmed:] {
			confirmed, err = w.Publish(ctx, unsent)
		}
		if err != nil {
			w.Close()
		}
		return err
	})
}
