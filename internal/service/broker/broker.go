// Package broker runs a NATS server with JetStream inside the process.
package broker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/kernflow/kernflow/internal/base/durable"
	"github.com/kernflow/kernflow/internal/service/client"
)

// maxPayload leaves room for one row of 60,000 columns, and bounds nothing else: batches are smaller.
const maxPayload = 16 << 20

// Broker is a running server.
type Broker struct {
	current currentServer
	address string
	// watchdog is nil for a private broker, which has no store to look after.
	watchdog *watchdog
	cleanup  func()
}

// instance is one run of the server. A restart needs a new one, because a server cannot be started twice.
type instance struct {
	*server.Server
	options *server.Options
	log     *serverLog
}

// StartPrivate starts a broker that opens no port, for streams in memory. It leaves nothing behind.
func StartPrivate() (*Broker, error) {
	// JetStream insists on a folder, though it stays empty.
	dir, err := os.MkdirTemp("", "kernflow-")
	if err != nil {
		return nil, fmt.Errorf("the embedded broker needs a temporary folder; set TMPDIR: %w", err)
	}
	b := &Broker{cleanup: func() { _ = os.RemoveAll(dir) }}
	s, err := newInstance(&server.Options{
		DontListen: true, StoreDir: dir, MaxPayload: maxPayload,
		JetStreamMaxMemory: 1 << 40, JetStreamMaxStore: 1 << 20,
	}, slog.New(slog.DiscardHandler))
	if err == nil {
		err = s.start()
	}
	if err != nil {
		b.cleanup()
		return nil, err
	}
	b.current.Store(s)
	return b, nil
}

// Start runs a broker that is alone in its store.
func Start(c Config) (*Broker, error) {
	c.Logger = cmp.Or(c.Logger, slog.New(slog.DiscardHandler))
	s, err := c.prepare(0)
	if err != nil {
		return nil, err
	}
	b := &Broker{}
	if b.cleanup, err = durable.LockDir(s.options.StoreDir, "broker"); err != nil {
		s.stop()
		return nil, err
	}
	if err := s.start(); err != nil {
		b.cleanup()
		return nil, err
	}
	b.current.Store(s)
	c.Store = s.options.StoreDir
	if !c.NoPort {
		b.address = s.Addr().String()
		// A restart must find the same place, also if the system chose the port.
		_, port, _ := net.SplitHostPort(b.address)
		c.Listen = net.JoinHostPort(s.options.Host, port)
	}
	b.watchdog = startWatchdog(c, &b.current)
	return b, nil
}

func newInstance(options *server.Options, logger *slog.Logger) (*instance, error) {
	options.JetStream, options.NoSigs, options.DisableJetStreamBanner = true, true, true
	if options.LeafNode.Port == 0 && len(options.LeafNode.Remotes) == 0 && options.Cluster.Port == 0 && options.Gateway.Port == 0 {
		options.ServerName = cmp.Or(options.ServerName, client.UnlinkedName)
	}
	s, err := server.NewServer(options)
	if err != nil {
		return nil, fmt.Errorf("the broker cannot start: %w", err)
	}
	log := &serverLog{logger: logger}
	s.SetLogger(log, false, false)
	return &instance{s, options, log}, nil
}

func (s *instance) start() error {
	s.Start()
	for s.log.fatal.Load() == nil && !s.ReadyForConnections(time.Millisecond) && s.Running() {
		time.Sleep(time.Millisecond)
	}
	if reason := s.log.fatal.Load(); reason != nil {
		s.stop()
		return errors.New("the broker cannot start: " + *reason)
	}
	return nil
}

func (s *instance) stop() {
	s.Shutdown()
	s.WaitForShutdown()
}

// Connect opens a connection that uses no socket, and that outlives restarts of the server.
// While the server is away, publishing fails instead of being buffered.
func (b *Broker) Connect(options ...nats.Option) (*nats.Conn, error) {
	// With handshake_first, the server greets a client without TLS only after this delay.
	greeting := b.current.Load().options.TLSHandshakeFirstFallback
	return nats.Connect("", append([]nats.Option{
		nats.InProcessServer(&b.current), nats.Timeout(greeting + time.Minute),
		nats.MaxReconnects(-1), nats.ReconnectBufSize(-1), nats.ReconnectWait(100 * time.Millisecond),
	}, options...)...)
}

// currentServer is the running instance, which a restart replaces.
type currentServer struct{ atomic.Pointer[instance] }

func (c *currentServer) InProcessConn() (net.Conn, error) { return c.Load().InProcessConn() }

// Address returns the host and port that the broker listens on, if any.
func (b *Broker) Address() string { return b.address }

// Problem says why the broker cannot store, and what to do, or is empty if it can.
// It is cheap, safe for concurrent use, and up to a second behind.
func (b *Broker) Problem() string {
	if b.watchdog == nil {
		return ""
	}
	return *b.watchdog.problem.Load()
}

// Stop shuts the server down, and gives up its store.
func (b *Broker) Stop() {
	if b.watchdog != nil {
		b.watchdog.stop()
	} else {
		// With JetStream running, the server would wait 50 ms for workers to hear of its end.
		_ = b.current.Load().ShutdownJetStream() // stop does it in any case
	}
	b.current.Load().stop()
	b.cleanup()
}

// serverLog passes the server's log to slog. Its notices are chatty, so they count as debugging.
type serverLog struct {
	logger *slog.Logger
	fatal  atomic.Pointer[string]
	// writeError is the first write error that needs a restart. The server reports some kinds only in its log.
	writeError atomic.Pointer[string]
}

func (l *serverLog) log(level slog.Level, format string, v []any) {
	l.logger.Log(context.Background(), level, fmt.Sprintf(format, v...), "from", "broker")
}

func (l *serverLog) Noticef(format string, v ...any) { l.log(slog.LevelDebug, format, v) }
func (l *serverLog) Debugf(string, ...any)           {}
func (l *serverLog) Tracef(string, ...any)           {}

func (l *serverLog) Warnf(format string, v ...any) {
	// The large payload limit is our own choice, so users are spared the warning about it.
	if !strings.HasPrefix(format, "Maximum payloads over") {
		l.log(slog.LevelWarn, format, v)
	}
}

func (l *serverLog) Errorf(format string, v ...any) {
	if strings.Contains(strings.ToLower(format), "critical write error") {
		l.writeError.CompareAndSwap(nil, new(fmt.Sprintf(format, v...)))
	}
	l.log(slog.LevelError, format, v)
}

func (l *serverLog) Fatalf(format string, v ...any) {
	l.fatal.CompareAndSwap(nil, new(fmt.Sprintf(format, v...)))
}
