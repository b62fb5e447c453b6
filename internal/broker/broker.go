// Package broker runs a NATS server with JetStream inside the process.
package broker

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
)

// maxPayload leaves room for one row of 60,000 columns, and bounds nothing else: batches aim at 1 MiB.
const maxPayload = 16 << 20

// Broker is a running server.
type Broker struct {
	server  *server.Server
	cleanup func()
}

// StartPrivate starts a broker that opens no port, for streams in memory. It leaves nothing behind.
func StartPrivate() (*Broker, error) {
	// JetStream insists on a folder, though it stays empty.
	dir, err := os.MkdirTemp("", "kernflow-")
	if err != nil {
		return nil, fmt.Errorf("the embedded broker needs a temporary folder; set TMPDIR: %w", err)
	}
	options := &server.Options{
		DontListen: true, StoreDir: dir, MaxPayload: maxPayload,
		JetStreamMaxMemory: 1 << 40, JetStreamMaxStore: 1 << 20,
	}
	return start(options, slog.New(slog.DiscardHandler), func() { _ = os.RemoveAll(dir) })
}

func start(options *server.Options, logger *slog.Logger, cleanup func()) (*Broker, error) {
	options.JetStream, options.NoSigs, options.DisableJetStreamBanner = true, true, true
	s, err := server.NewServer(options)
	if err != nil {
		cleanup()
		return nil, fmt.Errorf("the broker cannot start: %w", err)
	}
	log := &serverLog{logger: logger}
	s.SetLogger(log, false, false)
	b := &Broker{server: s, cleanup: cleanup}
	s.Start()
	for log.fatal.Load() == nil && !s.ReadyForConnections(time.Millisecond) && s.Running() {
		time.Sleep(time.Millisecond)
	}
	if reason := log.fatal.Load(); reason != nil {
		b.Stop()
		return nil, errors.New("the broker cannot start: " + *reason)
	}
	return b, nil
}

// Connect opens a connection that uses no socket.
func (b *Broker) Connect(options ...nats.Option) (*nats.Conn, error) {
	return nats.Connect("", append(options, nats.InProcessServer(b.server))...)
}

// Address returns the host and port that the broker listens on.
func (b *Broker) Address() string { return b.server.Addr().String() }

// Stop shuts the server down, and gives up its store.
func (b *Broker) Stop() {
	b.server.Shutdown()
	b.server.WaitForShutdown()
	b.cleanup()
}

// serverLog passes the server's log to slog. Its notices are chatty, so they count as debugging.
type serverLog struct {
	logger *slog.Logger
	fatal  atomic.Pointer[string]
}

func (l *serverLog) log(level slog.Level, format string, v []any) {
	l.logger.Log(context.Background(), level, fmt.Sprintf(format, v...), "from", "broker")
}

func (l *serverLog) Noticef(format string, v ...any) { l.log(slog.LevelDebug, format, v) }
func (l *serverLog) Errorf(format string, v ...any)  { l.log(slog.LevelError, format, v) }
func (l *serverLog) Debugf(string, ...any)           {}
func (l *serverLog) Tracef(string, ...any)           {}

func (l *serverLog) Warnf(format string, v ...any) {
	// The large payload limit is our own choice, so users are spared the warning about it.
	if !strings.HasPrefix(format, "Maximum payloads over") {
		l.log(slog.LevelWarn, format, v)
	}
}

func (l *serverLog) Fatalf(format string, v ...any) {
	l.fatal.CompareAndSwap(nil, new(fmt.Sprintf(format, v...)))
}
