package flow

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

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
	// ErrSamplesFull refuses samples that would crowd queries out of the log of a model that is no [Recaller].
	ErrSamplesFull = errors.New("no room for more samples")
	// ErrWentBack says that the broker has lost what it had stored, as when its store is restored from a backup.
	ErrWentBack = errors.New("the broker's log went back")
	// ErrColumnsChange refuses a push that would change a model's result columns.
	ErrColumnsChange = errors.New("the result columns would change")
)

// Bus is kernflow's side of a NATS connection. It is safe for concurrent use.
type Bus struct {
	conn *nats.Conn
	js   jetstream.JetStream
	// api is the prefix of JetStream's subjects.
	api    string
	logger *slog.Logger
	health *health
}

// New uses the caller's connection, and never closes it. The logger, which may
// be nil, hears about long waits and failed batches.
func New(conn *nats.Conn, logger *slog.Logger) (*Bus, error) { return NewWithDomain(conn, "", logger) }

// NewWithDomain is like New, for the JetStream of a named domain, such as a hub's from a leaf node.
func NewWithDomain(conn *nats.Conn, domain string, logger *slog.Logger) (*Bus, error) {
	if conn == nil {
		return nil, errors.New("a bus needs a connection; make one with nats.Connect")
	}
	b := &Bus{conn: conn, api: jetstream.DefaultAPIPrefix, logger: cmp.Or(logger, slog.New(slog.DiscardHandler))}
	if strings.ContainsAny(domain, ".*> \t\r\n") {
		return nil, fmt.Errorf("the JetStream domain %.80q is not allowed; it cannot hold dots, spaces or wildcards", domain)
	} else if domain != "" {
		b.api = "$JS." + domain + ".API."
	}
	var err error
	if b.js, err = jetstream.NewWithAPIPrefix(conn, b.api); err != nil {
		return nil, err
	}
	b.health = &health{lastSuccess: time.Now(), failing: map[*time.Time]string{}}
	var major, minor int
	version := conn.ConnectedServerVersion()
	if n, _ := fmt.Sscanf(version, "%d.%d", &major, &minor); n == 2 && cmp.Or(major-2, minor-10) < 0 {
		b.logger.Warn("the NATS server is older than 2.10, the oldest that kernflow is tested with; upgrade it", "version", version)
	}
	return b, nil
}
