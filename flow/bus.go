package flow

import (
	"errors"
	"log/slog"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// DefaultJob is the job that never ends.
const DefaultJob = "default"

var (
	// ErrNoModel says that a model was never pushed, or has been removed.
	ErrNoModel = errors.New("no such model")
	// ErrJobEnded refuses more input for a job that has ended.
	ErrJobEnded = errors.New("the job has ended")
	// ErrSamplesFull refuses samples that would crowd queries out of a model's log.
	ErrSamplesFull = errors.New("no room for more samples")
	// ErrColumnsChange refuses a push that would change a model's result columns.
	ErrColumnsChange = errors.New("the result columns would change")
)

// Bus is kernflow's side of a NATS connection. It is safe for concurrent use.
type Bus struct {
	conn   *nats.Conn
	js     jetstream.JetStream
	logger *slog.Logger
}

// New uses the caller's connection, and never closes it. The logger, which may
// be nil, hears about long waits and failed batches.
func New(conn *nats.Conn, logger *slog.Logger) (*Bus, error) {
	if conn == nil {
		return nil, errors.New("a bus needs a connection; make one with nats.Connect")
	}
	js, err := jetstream.New(conn)
	if err != nil {
		return nil, err
	}
	if logger == nil {
		logger = slog.New(slog.DiscardHandler)
	}
	return &Bus{conn: conn, js: js, logger: logger}, nil
}
