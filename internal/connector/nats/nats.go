// Package nats subscribes and publishes to a user's own NATS subjects, through a stream if one captures them.
package nats

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/kernflow/kernflow/internal/connector/remote"
	"github.com/kernflow/kernflow/internal/service/client"
)

// connection is one connection, which ends at the first outage.
type connection struct {
	*nats.Conn
	js jetstream.JetStream
	// stream is the one that captures the subject, or empty.
	stream string
	// failed gets the reason why the connection is of no more use.
	failed chan error
}

// server is a link, and the login to use if it leads to kernflow's own broker.
type server struct {
	*remote.Link
	broker client.Config
}

func (l server) dial(ctx context.Context) (*connection, error) {
	c := &connection{failed: make(chan error, 1)}
	fail := func(err error) {
		select {
		case c.failed <- err:
		default:
		}
	}
	options := []nats.Option{
		nats.NoReconnect(), nats.DisconnectErrHandler(nil),
		nats.ClosedHandler(func(conn *nats.Conn) { fail(errors.Join(nats.ErrConnectionClosed, conn.LastError())) }),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) {
			if errors.Is(err, nats.ErrSlowConsumer) {
				l.Log.Error("messages come faster than they can be stored, and some are lost; capture the subject in a stream", "from", l.String())
			} else if errors.Is(err, nats.ErrPermissionViolation) {
				fail(remote.Permanent(err))
			}
		}),
	}
	if l.TLS != nil {
		options = append(options, nats.Secure(l.TLS))
	}
	conn, temporary, err := l.broker.Dial(l.Server, l.Log, options...)
	if temporary {
		return nil, err
	} else if err != nil {
		return nil, remote.Permanent(err)
	}
	c.Conn = conn
	if err := c.findStream(ctx, l.Link); err != nil {
		conn.Close()
		return nil, err
	}
	return c, nil
}

// findStream sets c.stream. A server without JetStream, or a login that may not ask, has no streams.
func (c *connection) findStream(ctx context.Context, l *remote.Link) (err error) {
	if c.js, err = jetstream.New(c.Conn); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	c.stream, err = c.js.StreamNameBySubject(ctx, l.Topic)
	switch {
	case strings.HasPrefix(c.stream, "KERNFLOW_") && strings.ContainsAny(l.Topic, "*>"):
		return remote.Permanent(errors.New("the subject includes some of kernflow's own; choose a narrower one"))
	case errors.Is(err, jetstream.ErrStreamNotFound), errors.Is(err, nats.ErrNoResponders),
		errors.Is(err, jetstream.ErrJetStreamNotEnabled), errors.Is(err, jetstream.ErrJetStreamNotEnabledForAccount):
		return nil
	case err != nil && errors.Is(c.LastError(), nats.ErrPermissionViolation):
		_ = <-c.failed //nolint:staticcheck // it is this refusal, and no outage
		l.Log.Warn("this login may not ask for streams, so the subject counts as having none", "server", l.String())
		return nil
	}
	return err
}
