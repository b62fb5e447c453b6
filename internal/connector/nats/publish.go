package nats

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/kernflow/kernflow/internal/base/setting"
	"github.com/kernflow/kernflow/internal/connector"
	"github.com/kernflow/kernflow/internal/connector/remote"
	"github.com/kernflow/kernflow/internal/service/client"
)

// NewDestination publishes each row to a subject. A stream drops repeats by their message id, whatever their subject.
// So the id has the subject and sink, which names the model, the job and the sink, beside the row's key.
func NewDestination(link *remote.Link, broker client.Config, sink string) (connector.Destination, error) {
	p, err := NewPublisher(link, broker, sink)
	if err != nil {
		return nil, err
	}
	return remote.Publishing(link, p), nil
}

// NewPublisher does not connect. Its arguments are those of NewDestination.
func NewPublisher(link *remote.Link, broker client.Config, sink string) (remote.Publisher, error) {
	if strings.ContainsAny(link.Topic, "*>") {
		return nil, setting.Invalidf("%s has a wildcard; a sink publishes to one topic", link)
	}
	digest := sha256.Sum256([]byte(link.Topic + " " + sink))
	return &publisher{link: server{link, broker}, idPrefix: fmt.Sprintf("%x-", digest[:8])}, nil
}

type publisher struct {
	link server
	conn *connection
	// captured says that a stream stores the subject.
	captured bool
	// idPrefix and a row's key make its message id.
	idPrefix string
}

func (p *publisher) Connect(ctx context.Context) (err error) {
	if p.conn != nil {
		return nil
	} else if p.conn, err = p.link.dial(); err != nil {
		return err
	}
	streams, err := p.conn.findStreams(ctx, p.link.Link)
	if p.captured = len(streams) > 0; err != nil {
		p.Close()
	}
	return err
}

// Publish waits for a stream to store each row, as otherwise a later one could overtake one that failed.
func (p *publisher) Publish(ctx context.Context, rows []remote.Object) (confirmed int, err error) {
	ctx, cancel := context.WithTimeout(ctx, remote.Timeout)
	defer cancel()
	rows = rows[:min(len(rows), remote.MaxBatch)]
	for i := 0; i < len(rows) && err == nil; i++ {
		msg := &nats.Msg{Subject: p.link.Topic, Data: rows[i].JSON, Header: nats.Header{jetstream.MsgIDHeader: {p.idPrefix + rows[i].Key}}}
		if p.captured {
			if _, err = p.conn.js.PublishMsg(ctx, msg); err == nil {
				return 1, nil
			}
		} else if err = p.conn.PublishMsg(msg); isTooLarge(err) && i > 0 {
			rows, err = rows[:i], nil // those before it are confirmed first
		}
	}
	if err == nil {
		err = p.conn.FlushWithContext(ctx)
	}
	switch refusal := p.conn.LastError(); {
	case errors.Is(refusal, nats.ErrPermissionViolation) && strings.Contains(refusal.Error(), fmt.Sprintf("%q", p.link.Topic)):
		return 0, remote.Permanent(refusal)
	case isTooLarge(err):
		return 0, remote.TooLarge(fmt.Errorf("it has %d bytes, which is over the limit of the server or the stream", len(rows[0].JSON)))
	case err != nil:
		return 0, err
	}
	return len(rows), nil
}

func isTooLarge(err error) bool {
	const exceedsStreamsMaximum = 10054
	return errors.Is(err, nats.ErrMaxPayload) || errors.Is(err, &jetstream.APIError{ErrorCode: exceedsStreamsMaximum})
}

func (p *publisher) Close() {
	if p.conn != nil {
		p.conn.Close()
		p.conn = nil
	}
}
