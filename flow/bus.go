package flow

import (
	"errors"
	"log/slog"

	"github.com/nats-io/nats.go"

	"github.com/kernflow/kernflow/flow/internal/jet"
	"github.com/kernflow/kernflow/flow/internal/wire"
)

// DefaultJob is the job that never ends.
const DefaultJob = wire.DefaultJob

var (
	// ErrNoModel says that a model was never pushed, or has been removed.
	ErrNoModel = jet.ErrNoModel
	// ErrNoSink says that no sink of some name has started on a job.
	ErrNoSink = errors.New("no sink")
	// ErrJobEnded refuses more input for a job that has ended.
	ErrJobEnded = errors.New("the job has ended")
	// ErrWentBack says that the broker has lost what it had stored, as when its store is restored from a backup.
	ErrWentBack = errors.New("the broker's log went back")
	// ErrColumnsChange refuses a push that would take columns out of a model's results.
	ErrColumnsChange = errors.New("the results would lose columns")
)

// Bus is kernflow's side of a NATS connection. It is safe for concurrent use.
type Bus struct{ client *jet.Client }

// New uses the caller's connection, and never closes it. The logger, which may
// be nil, hears about long waits and failed batches.
func New(conn *nats.Conn, logger *slog.Logger) (*Bus, error) { return NewWithDomain(conn, "", logger) }

// NewWithDomain is like New, for the JetStream of a named domain, such as a hub's from a leaf node.
func NewWithDomain(conn *nats.Conn, domain string, logger *slog.Logger) (*Bus, error) {
	client, err := jet.New(conn, domain, logger)
	if err != nil {
		return nil, err
	}
	return &Bus{client}, nil
}

// Stuck describes this Bus's calls that have been failing for seconds, as on a
// broker whose disk is full. Waiting for room in a stream, or for a push, does not count.
func (b *Bus) Stuck() []string { return b.client.Stuck() }

// CheckName accepts the name of a model, job, sink or source: 1 to 64 letters,
// digits, '-' and '_'. The error calls the name by what.
func CheckName(what, name string) error { return wire.CheckName(what, name) }
