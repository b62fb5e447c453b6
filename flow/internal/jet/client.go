// Package jet is flow's access to JetStream: a model's streams, with their messages, objects and
// state records. Calls try again through outages, and it knows nothing of what the messages mean.
package jet

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// ErrNoModel says that a model's streams do not exist.
var ErrNoModel = errors.New("no such model")

// Client is a connection to JetStream. It is safe for concurrent use.
type Client struct {
	Conn *nats.Conn
	JS   jetstream.JetStream
	// API is the prefix of JetStream's subjects.
	API    string
	Logger *slog.Logger
	health *health
	models atomic.Int64
}

// New uses the JetStream of a domain, or for "" the connection's own. The logger may be nil.
func New(conn *nats.Conn, domain string, logger *slog.Logger) (*Client, error) {
	if conn == nil {
		return nil, errors.New("a bus needs a connection; make one with nats.Connect")
	}
	c := &Client{Conn: conn, API: jetstream.DefaultAPIPrefix, Logger: cmp.Or(logger, slog.New(slog.DiscardHandler))}
	if strings.ContainsAny(domain, ".*> \t\r\n") {
		return nil, fmt.Errorf("the JetStream domain %.80q is not allowed; it cannot hold dots, spaces or wildcards", domain)
	} else if domain != "" {
		c.API = "$JS." + domain + ".API."
	}
	var err error
	if c.JS, err = jetstream.NewWithAPIPrefix(conn, c.API); err != nil {
		return nil, err
	}
	c.health = &health{lastSuccess: time.Now(), failing: map[*time.Time]string{}}
	var major, minor int
	version := conn.ConnectedServerVersion()
	if n, _ := fmt.Sscanf(version, "%d.%d", &major, &minor); n == 2 && cmp.Or(major-2, minor-10) < 0 {
		c.Logger.Warn("the NATS server is older than 2.10, the oldest that kernflow is tested with; upgrade it", "version", version)
	}
	return c, nil
}
