package remote

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/kernflow/kernflow/internal/base/words"
)

// Link is the address of a server, and whether it is in reach.
type Link struct {
	Address
	Log     *slog.Logger
	problem atomic.Pointer[string]
}

// NewLink checks a URL, and does not connect.
func NewLink(url string, log *slog.Logger) (*Link, error) {
	address, err := Parse(url)
	if err != nil {
		return nil, err
	}
	return &Link{Address: address, Log: log}, nil
}

// Problem says why the server is out of reach, or is empty.
func (l *Link) Problem() string {
	if problem := l.problem.Load(); problem != nil {
		return *problem
	}
	return ""
}

func (l *Link) noteDown(cause error) {
	reason := words.WithoutSecrets(cause.Error())
	if l.problem.Swap(new(fmt.Sprintf("waiting for %s: %s", l, reason))) == nil {
		l.Log.Warn("waiting for the server", "server", l.String(), "reason", reason)
	}
}

// NoteUp clears the Problem. A subscriber calls it once it has subscribed.
func (l *Link) NoteUp() {
	if l.problem.Swap(nil) != nil {
		l.Log.Info("the server is back", "server", l.String())
	}
}

// Permanent marks an error that waiting will not cure.
func Permanent(err error) error { return permanent{err} }

// IsPermanent reports whether an error is [Permanent].
func IsPermanent(err error) bool {
	_, is := errors.AsType[permanent](err)
	return is
}

type permanent struct{ error }

func (p permanent) Unwrap() error { return p.error }

// Retry calls try until it succeeds, its error is [Permanent], or ctx ends.
func (l *Link) Retry(ctx context.Context, try func() error) error {
	for pause := 50 * time.Millisecond; ; pause = min(2*pause, 2*time.Second) {
		err := try()
		if IsPermanent(err) {
			return fmt.Errorf("%s: %w", l, err)
		} else if err == nil {
			l.NoteUp()
			return nil
		} else if ctx.Err() == nil {
			l.noteDown(err)
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(pause):
		}
	}
}

// Timeout bounds one request, so that a link which was cut silently is noticed.
const Timeout = 30 * time.Second
