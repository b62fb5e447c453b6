package flow

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const (
	// A request that is lost in an outage is soon sent again. Each timeout doubles
	// the next, so that a slow link still gets through.
	firstTimeout = 2 * time.Second
	lastTimeout  = time.Minute
	// A cluster that is electing leaders can deny a stream for a moment.
	missingPatience = 2 * time.Second
)

// The server's codes that nats.go does not name.
const (
	codeNoPeers        jetstream.ErrorCode = 10005
	codeNoMemory       jetstream.ErrorCode = 10028
	codeNoStorage      jetstream.ErrorCode = 10047
	codeWrongStream    jetstream.ErrorCode = 10060
	codeSubjectOverlap jetstream.ErrorCode = 10065
	codeNotClustered   jetstream.ErrorCode = 10074
	codeStoreFailed    jetstream.ErrorCode = 10077
	codeWriteInFlight  jetstream.ErrorCode = 10164
)

func errorCode(err error) jetstream.ErrorCode {
	if api, ok := errors.AsType[*jetstream.APIError](err); ok {
		return api.ErrorCode
	}
	return 0
}

// final marks an error that trying again cannot cure.
type final struct{ error }

func (f final) Unwrap() error { return f.error }

func isFinal(err error) bool {
	if _, ok := errors.AsType[final](err); ok || errors.Is(err, nats.ErrConnectionClosed) || errors.Is(err, nats.ErrMaxPayload) {
		return true
	}
	api, ok := errors.AsType[*jetstream.APIError](err)
	if !ok {
		return false
	}
	switch api.ErrorCode {
	case codeNoPeers, codeWriteInFlight, jetstream.JSErrCodeConsumerNotFound:
		return false
	case codeNoMemory, codeNoStorage, codeNotClustered, jetstream.JSErrCodeJetStreamNotEnabled, jetstream.JSErrCodeJetStreamNotEnabledForAccount:
		return true
	}
	return api.Code >= 400 && api.Code < 500
}

// retry calls try until it succeeds or fails for good. It must be safe to repeat.
func (b *Bus) retry(ctx context.Context, doing string, try func(context.Context) error) error {
	var wait backoff
	var missingSince time.Time
	timeout, nextNotice := firstTimeout, time.Now().Add(2*time.Second)
	for {
		attempt, cancel := context.WithTimeout(ctx, timeout)
		err := try(attempt)
		if attempt.Err() != nil && b.conn.IsConnected() {
			timeout = min(2*timeout, lastTimeout)
		}
		cancel()
		switch {
		case err == nil:
			return nil
		case errorCode(err) == jetstream.JSErrCodeStreamNotFound:
			if missingSince.IsZero() {
				missingSince = time.Now()
			} else if time.Since(missingSince) > missingPatience {
				return fmt.Errorf("%w: it was removed while %s", ErrNoModel, doing)
			}
		case isFinal(err):
			return err
		default:
			missingSince = time.Time{}
		}
		if ctx.Err() == nil && time.Now().After(nextNotice) {
			b.logger.Warn("waiting", "while", doing, "reason", err.Error())
			nextNotice = time.Now().Add(30 * time.Second)
		}
		if stopped := wait.sleep(ctx, 200*time.Millisecond); stopped != nil {
			return fmt.Errorf("%w while %s (%v)", stopped, doing, err) //nolint:errorlint // only the context's error is the cause
		}
	}
}

// backoff sleeps a little longer each time.
type backoff struct{ last time.Duration }

func (b *backoff) sleep(ctx context.Context, longest time.Duration) error {
	b.last = min(b.last+b.last/2+500*time.Microsecond, longest)
	return sleep(ctx, b.last)
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
	return ctx.Err()
}
