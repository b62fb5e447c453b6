package nats

import (
	"context"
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

// NewDestination publishes each row to a subject. The row's key is the message id, so a stream drops repeats.
func NewDestination(link *remote.Link, broker client.Config) (connector.Destination, error) {
	if strings.ContainsAny(link.Topic, "*>") {
		return nil, setting.Invalidf("%s has a wildcard; a sink publishes to one topic", link)
	}
	return remote.Publishing(link, &publisher{link: server{link, broker}}), nil
}

type publisher struct {
	link server
	conn *connection
}

func (p *publisher) Connect(ctx context.Context) (err error) {
	if p.conn == nil {
		p.conn, err = p.link.dial(ctx)
	}
	return err
}

// Publish waits for a stream to store each row, as otherwise a later one could overtake one that failed.
func (p *publisher) Publish(ctx context.Context, rows []remote.Object) (confirmed int, err error) {
	ctx, cancel := context.WithTimeout(ctx, remote.Timeout)
	defer cancel()
	rows = rows[:min(len(rows), remote.MaxBatch)]
	for i := 0; i < len(rows) && err == nil; i++ {
		msg := &nats.Msg{Subject: p.link.Topic, Data: rows[i].JSON, Header: nats.Header{jetstream.MsgIDHeader: {rows[i].Key}}}
		if p.conn.stream == "" {
			err = p.conn.PublishMsg(msg)
		} else if _, err = p.conn.js.PublishMsg(ctx, msg); err == nil {
			return 1, nil
		}
	}
	if err == nil {
		err = p.conn.FlushWithContext(ctx)
	}
	switch refusal := p.conn.LastError(); {
	case errors.Is(refusal, nats.ErrPermissionViolation) && strings.Contains(refusal.Error(), fmt.Sprintf("%q", p.link.Topic)):
		return 0, remote.Permanent(refusal)
	case errors.Is(err, nats.ErrMaxPayload):
		return 0, remote.Permanent(err)
	case err != nil:
		return 0, err
	}
	return len(rows), nil
}

func (p *publisher) Close() {
	if p.conn != nil {
		p.conn.Close()
		p.conn = nil
	}
}
