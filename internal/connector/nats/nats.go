// Package nats subscribes and publishes to a user's own NATS subjects, through the streams that capture them.
package nats

import (
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/kernflow/kernflow/internal/connector/remote"
	"github.com/kernflow/kernflow/internal/service/client"
)

const requestTimeout = 5 * time.Second

// connection is one connection, which ends at the first outage.
type connection struct {
	*nats.Conn
	js jetstream.JetStream
	// These say what became of the requests for streams so far.
	asked, answered, mayNotAsk bool
	// failed gets the reason why the connection is of no more use.
	failed chan error
}

// server is a link, and the login to use if it leads to kernflow's own broker.
type server struct {
	*remote.Link
	broker client.Config
}

func (l server) dial(more ...nats.Option) (*connection, error) {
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
	conn, temporary, err := l.broker.Dial(l.Server, l.Log, append(options, more...)...)
	if temporary {
		return nil, err
	} else if err != nil {
		return nil, remote.Permanent(err)
	}
	c.Conn = conn
	if c.js, err = jetstream.New(conn, jetstream.WithDefaultTimeout(requestTimeout)); err != nil {
		conn.Close()
		return nil, err
	}
	return c, nil
}

// findStreams names the streams that capture some of the topic. A server without JetStream, or a login that may not ask, has none.
func (c *connection) findStreams(ctx context.Context, l *remote.Link) (names []string, err error) {
	if c.mayNotAsk {
		return nil, nil
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	list := c.js.StreamNames(ctx, jetstream.WithStreamListSubject(l.Topic))
	for name := range list.Name() {
		names = append(names, name)
	}
	first := !c.asked
	c.asked = true
	switch err = list.Err(); {
	case errors.Is(err, nats.ErrNoResponders) && !c.answered,
		errors.Is(err, jetstream.ErrJetStreamNotEnabled), errors.Is(err, jetstream.ErrJetStreamNotEnabledForAccount):
		return nil, nil
	case err != nil && first && errors.Is(c.LastError(), nats.ErrPermissionViolation):
		_ = <-c.failed //nolint:staticcheck // it is this refusal, and no outage
		l.Log.Warn("this login may not ask for streams, so the subject counts as having none", "server", l.String())
		c.mayNotAsk = true
		return nil, nil
	}
	c.answered = c.answered || err == nil
	return names, err
}
