package broker

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
	"sync/atomic"
)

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
