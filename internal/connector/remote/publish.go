package remote

import (
	"context"
	"encoding/json"
	"errors"
	"path/filepath"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/connector"
	"github.com/kernflow/kernflow/internal/table/message"
)

// Object is one row as JSON, and its key.
type Object struct {
	Key  string
	JSON []byte
}

// Publisher sends messages over one connection at a time. Its errors are retried, unless they are [Permanent] or [TooLarge].
type Publisher interface {
	// Connect does nothing while there is a connection.
	Connect(context.Context) error
	// Publish sends as many of the first rows as suits it, and returns how many the server has confirmed.
	Publish(context.Context, []Object) (confirmed int, err error)
	// Close ends the connection, if there is one.
	Close()
}

// Mail is some messages on their way to a server.
type Mail struct {
	Unsent []Object
	// Dir is the folder for [RefusedFile].
	Dir     string
	Refused []connector.Refusal
}

// Send publishes the rest, and can be called again after an error. A message that is too large
// for the server goes to a file, as it would otherwise hold up all later ones for good.
func (m *Mail) Send(ctx context.Context, p Publisher) (err error) {
	for err = p.Connect(ctx); err == nil && len(m.Unsent) > 0; {
		var confirmed int
		confirmed, err = p.Publish(ctx, m.Unsent)
		m.Unsent = m.Unsent[confirmed:]
		if reason, is := errors.AsType[tooLarge](err); is {
			if err = m.setAside(reason.Error()); err == nil {
				err = p.Connect(ctx) // the server may have hung up
			}
		}
	}
	if err != nil {
		p.Close()
	}
	return err
}

func (m *Mail) setAside(reason string) error {
	type record struct {
		Key    string          `json:"kernflow_key"`
		Reason string          `json:"reason"`
		Result json.RawMessage `json:"result"`
	}
	first, path := m.Unsent[0], filepath.Join(m.Dir, RefusedFile)
	if err := AppendRefused(path, record{first.Key, reason, first.JSON}); err != nil {
		return err
	}
	m.Unsent, m.Refused = m.Unsent[1:], append(m.Refused, connector.Refusal{Key: first.Key, Reason: reason, KeptIn: path})
	return nil
}

// Publishing returns a destination that publishes a JSON object for each row, in order and at least once.
func Publishing(link *Link, p Publisher) connector.Destination {
	return NewDestination(link, &messageWriter{link: link, Publisher: p})
}

type messageWriter struct {
	link *Link
	dir  string
	Publisher
}

func (w *messageWriter) Open(ctx context.Context, _ Position, saved connector.Checkpoint) error {
	w.dir = saved.Dir
	return w.link.Retry(ctx, func() error { return w.Connect(ctx) })
}

func (w *messageWriter) Write(ctx context.Context, rows Rows) ([]connector.Refusal, error) {
	keys, unsent := make([]string, rows.Rows()), make([]Object, rows.Rows())
	for i := range keys {
		keys[i] = rows.Key(i)
	}
	objects := message.ObjectsOf(append(rows.Values(), codec.Strings(message.KeyColumn, keys, nil)))
	for i, key := range keys {
		unsent[i] = Object{key, objects.Append(nil, i)}
	}
	mail := Mail{Unsent: unsent, Dir: w.dir}
	err := w.link.Retry(ctx, func() error { return mail.Send(ctx, w.Publisher) })
	return mail.Refused, err
}
