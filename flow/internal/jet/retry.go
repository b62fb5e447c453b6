package jet

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/kernflow/kernflow/internal/base/setting"
)

const (
	// FirstTimeout is short, so that a request lost in an outage is soon sent again.
	// Each timeout doubles the next, so that a slow link still gets through.
	FirstTimeout = 2 * time.Second
	lastTimeout  = time.Minute
	// A cluster that is electing leaders can deny a stream for a moment.
	missingGrace = 2 * time.Second
)

// The server's codes that nats.go does not name.
const (
	codeAccountFull     jetstream.ErrorCode = 10002
	codeNoPeers         jetstream.ErrorCode = 10005
	codeNoResources     jetstream.ErrorCode = 10023
	CodeNoMemory        jetstream.ErrorCode = 10028
	CodeNoStorage       jetstream.ErrorCode = 10047
	CodeStreamFailed    jetstream.ErrorCode = 10051
	codeWrongStream     jetstream.ErrorCode = 10060
	CodeSubjectOverlap  jetstream.ErrorCode = 10065
	codeNotClustered    jetstream.ErrorCode = 10074
	codeStoreFailed     jetstream.ErrorCode = 10077
	CodeLimitRequired   jetstream.ErrorCode = 10113
	codeWriteInFlight   jetstream.ErrorCode = 10164
	codeTooManyRequests jetstream.ErrorCode = 10167
)

// ErrorCode returns the server's code in an error, or 0.
func ErrorCode(err error) jetstream.ErrorCode {
	if api, ok := errors.AsType[*jetstream.APIError](err); ok {
		return api.ErrorCode
	}
	return 0
}

// permanent marks an error that trying again cannot cure.
type permanent struct{ error }

func (f permanent) Unwrap() error { return f.error }

// Permanent makes Retry return an error at once.
func Permanent(err error) error { return permanent{err} }

func isPermanent(err error) bool {
	if _, ok := errors.AsType[permanent](err); ok || errors.Is(err, nats.ErrConnectionClosed) || errors.Is(err, nats.ErrMaxPayload) {
		return true
	}
	api, ok := errors.AsType[*jetstream.APIError](err)
	if !ok {
		return false
	}
	switch api.ErrorCode {
	case codeNoPeers, codeWriteInFlight, codeTooManyRequests, jetstream.JSErrCodeConsumerNotFound:
		return false
	case CodeNoMemory, CodeNoStorage, codeNotClustered:
		return true
	}
	return api.Code >= 400 && api.Code < 500 && api.Code != http.StatusTooManyRequests
}

// isOutage reports whether nothing on the broker took a request.
func isOutage(err error) bool {
	code := ErrorCode(err)
	return errors.Is(err, nats.ErrNoResponders) || errors.Is(err, jetstream.ErrNoStreamResponse) ||
		code == jetstream.JSErrCodeJetStreamNotEnabled || code == jetstream.JSErrCodeJetStreamNotEnabledForAccount
}

var (
	errNoAnswer    = errors.New("the broker does not answer")
	errNoJetStream = setting.WithAdvice(errors.New("the server has no JetStream for this account"),
		"enable it (nats-server -js), name its domain with --js-domain, or use `kernflow serve`")
)

// Retry calls try until it succeeds or fails for good. try must be safe to repeat.
func (c *Client) Retry(ctx context.Context, doing string, try func(context.Context) error) error {
	var wait Backoff
	var missingSince, failingSince time.Time
	began := time.Now()
	timeout, nextNotice := FirstTimeout, began.Add(2*time.Second)
	defer c.health.setFailing(&began, doing, nil)
	for {
		attempt, cancel := c.WithTimeout(ctx, timeout)
		err := try(attempt)
		if attempt.Err() != nil && c.Conn.IsConnected() {
			timeout = min(2*timeout, lastTimeout)
		}
		cancel()
		c.health.noteStoreFault(err)
		missing := ErrorCode(err) == jetstream.JSErrCodeStreamNotFound
		switch {
		case err == nil:
			c.health.noteSuccess()
			return nil
		case isPermanent(err) && !missing:
			return err
		case missing:
			c.health.noteOutage()
			if missingSince.IsZero() {
				missingSince = time.Now()
			} else if time.Since(missingSince) > missingGrace {
				return fmt.Errorf("%w: it was removed while %s", ErrNoModel, doing)
			}
		case isOutage(err):
			if err = c.explainOutage(err, began); isPermanent(err) {
				return err
			}
		case errors.Is(err, context.Canceled):
			err = errNoAnswer
		}
		if !missing {
			missingSince = time.Time{}
		}
		if _, full := errors.AsType[streamFull](err); full || errors.Is(err, ErrNoModel) || ErrorCode(err) == codeTooManyRequests {
			failingSince = time.Time{}
			c.health.setFailing(&began, doing, nil)
		} else if failingSince.IsZero() {
			failingSince = time.Now()
		} else if time.Since(failingSince) > time.Second {
			c.health.setFailing(&began, doing, err)
		}
		if ctx.Err() == nil && time.Now().After(nextNotice) {
			c.Logger.Warn("waiting", "while", doing, "reason", setting.WithFlags(err))
			nextNotice = time.Now().Add(30 * time.Second)
		}
		if stopped := Sleep(ctx, wait.Next(200*time.Millisecond)); stopped != nil {
			return fmt.Errorf("%w while %s (%v)", stopped, doing, err) //nolint:errorlint // only the context's error is the cause
		}
	}
}

// explainOutage tells a JetStream that is starting or cut off, which is worth waiting for, from a server that has none.
func (c *Client) explainOutage(err error, began time.Time) error {
	answered := c.health.noteOutage()
	enabled, _ := c.Conn.ConnectedServerJetStream()
	switch {
	case c.API != jetstream.DefaultAPIPrefix:
		return fmt.Errorf("no JetStream answers at %s; check the domain's name, and the link to it", c.API)
	case answered || time.Since(began) < missingGrace || !c.Conn.IsConnected():
	case !enabled || ErrorCode(err) == jetstream.JSErrCodeJetStreamNotEnabledForAccount:
		return permanent{errNoJetStream}
	}
	return fmt.Errorf("JetStream does not answer; it may be starting, or have stopped on a full disk (%w)", err)
}

// WithTimeout is a timeout that does not count the time spent behind other traffic on a slow
// connection. It flushes twice: once for the request to get out, and once for the reply to get back.
func (c *Client) WithTimeout(ctx context.Context, timeout time.Duration) (context.Context, context.CancelFunc) {
	// Without any deadline, nats.go would set a short one.
	ctx, cancel := context.WithTimeout(ctx, time.Hour)
	flushed := func() bool { return c.Conn.IsConnected() && c.Conn.FlushWithContext(ctx) == nil }
	timer := time.AfterFunc(timeout/2, func() {
		defer cancel()
		if flushed() && Sleep(ctx, timeout/2) == nil {
			flushed()
		}
	})
	return ctx, func() {
		timer.Stop()
		cancel()
	}
}
