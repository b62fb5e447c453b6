package client

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/kernflow/kernflow/flow"
	"github.com/kernflow/kernflow/internal/broker"
)

// storeSubject is where `kernflow serve` says what is wrong with its store. It is an inbox, which every client may use.
const storeSubject = nats.InboxPrefix + "kernflow.store"

// Embedded joins a broker of this process, and answers other clients' questions about its store.
func (c Config) Embedded(server *broker.Broker, log *slog.Logger) (*Conn, error) {
	conn, err := server.Connect(nats.UserInfo(c.User, c.Password), nats.Token(c.Token))
	if err != nil {
		return nil, err
	}
	if _, err := conn.Subscribe(storeSubject, func(msg *nats.Msg) { _ = msg.Respond([]byte(server.Problem())) }); err != nil {
		return nil, err
	}
	bus, err := flow.New(conn, log)
	return &Conn{bus, conn}, err
}

// StoreProblem says why the broker cannot store. It is empty if it can, or is not `kernflow serve`.
func (c *Conn) StoreProblem(ctx context.Context) string {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	reply, err := c.nats.RequestWithContext(ctx, storeSubject, nil)
	if err != nil {
		return ""
	}
	return string(reply.Data)
}

// Status is the bus's status, with any problem that the broker reports with its store.
func (c *Conn) Status(ctx context.Context) (flow.Status, error) {
	problem := c.StoreProblem(ctx)
	if problem == "" {
		return c.Bus.Status(ctx)
	}
	// A store that cannot be written may keep the rest from being read.
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	status, err := c.Bus.Status(ctx)
	if err != nil {
		return status, errors.New(problem)
	}
	status.Store = problem
	return status, nil
}
