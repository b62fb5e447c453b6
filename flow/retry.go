package flow

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/kernflow/kernflow/internal/base/setting"
)

const (
	// A request that is lost in an outage is soon sent again. Each timeout doubles
	// the next, so that a slow link still gets through.
	firstTimeout = 2 * time.Second
	lastTimeout  = time.Minute
	// A cluster that is electing leaders can deny a stream for a moment.
	missingGrace = 2 * time.Second
)

// The server's codes that nats.go does not name.
const (
	codeNoPeers         jetstream.ErrorCode = 10005
	codeNoMemory        jetstream.ErrorCode = 10028
	codeNoStorage       jetstream.ErrorCode = 10047
	codeStreamFailed    jetstream.ErrorCode = 10051
	codeWrongStream     jetstream.ErrorCode = 10060
	codeSubjectOverlap  jetstream.ErrorCode = 10065
	codeNotClustered    jetstream.ErrorCode = 10074
	codeStoreFailed     jetstream.ErrorCode = 10077
	codeLimitRequired   jetstream.ErrorCode = 10113
	codeWriteInFlight   jetstream.ErrorCode = 10164
	codeTooManyRequests jetstream.ErrorCode = 10167
)

func errorCode(err error) jetstream.ErrorCode {
	if api, ok := errors.AsType[*jetstream.APIError](err); ok {
		return api.ErrorCode
	}
	return 0
}

// permanent marks an error that trying again cannot cure.
type permanent struct{ error }

func (f permanent) Unwrap() error { return f.error }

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
	case codeNoMemory, codeNoStorage, codeNotClustered:
		return true
	}
	return api.Code >= 400 && api.Code < 500 && api.Code != http.StatusTooManyRequests
}

// isOutage reports whether nothing on the broker took a request.
func isOutage(err error) bool {
	code := errorCode(err)
	return errors.Is(err, nats.ErrNoResponders) || errors.Is(err, jetstream.ErrNoStreamResponse) ||
		code == jetstream.JSErrCodeJetStreamNotEnabled || code == jetstream.JSErrCodeJetStreamNotEnabledForAccount
}

var (
	errNoAnswer    = errors.New("the broker does not answer")
	errNoJetStream = setting.WithAdvice(errors.New("the server has no JetStream for this account"),
		"enable it (nats-server -js), name its domain with --js-domain, or use `kernflow serve`")
)

// retry calls try until it succeeds or fails for good. It must be safe to repeat.
func (b *Bus) retry(ctx context.Context, doing string, try func(context.Context) error) error {
	var wait backoff
	var missingSince, failingSince time.Time
	began := time.Now()
	timeout, nextNotice := firstTimeout, began.Add(2*time.Second)
	defer b.health.setFailing(&began, doing, nil)
	for {
		attempt, cancel := b.withTimeout(ctx, timeout)
		err := try(attempt)
		if attempt.Err() != nil && b.conn.IsConnected() {
			timeout = min(2*timeout, lastTimeout)
		}
		cancel()
		b.health.noteStoreFault(err)
		missing := errorCode(err) == jetstream.JSErrCodeStreamNotFound
		switch {
		case err == nil:
			b.health.noteSuccess()
			return nil
		case isPermanent(err) && !missing:
			return err
		case missing:
			b.health.noteOutage()
			if missingSince.IsZero() {
				missingSince = time.Now()
			} else if time.Since(missingSince) > missingGrace {
				return fmt.Errorf("%w: it was removed while %s", ErrNoModel, doing)
			}
		case isOutage(err):
			if err = b.explainOutage(err, began); isPermanent(err) {
				return err
			}
		case errors.Is(err, context.Canceled):
			err = errNoAnswer
		}
		if !missing {
			missingSince = time.Time{}
		}
		if _, full := errors.AsType[streamFull](err); full || errors.Is(err, ErrNoModel) || errorCode(err) == codeTooManyRequests {
			failingSince = time.Time{}
			b.health.setFailing(&began, doing, nil)
		} else if failingSince.IsZero() {
			failingSince = time.Now()
		} else if time.Since(failingSince) > time.Second {
			b.health.setFailing(&began, doing, err)
		}
		if ctx.Err() == nil && time.Now().After(nextNotice) {
			b.logger.Warn("waiting", "while", doing, "reason", setting.WithFlags(err))
			nextNotice = time.Now().Add(30 * time.Second)
		}
		if stopped := sleep(ctx, wait.next(200*time.Millisecond)); stopped != nil {
			return fmt.Errorf("%w while %s (%v)", stopped, doing, err) //nolint:errorlint // only the context's error is the cause
		}
	}
}

// explainOutage tells a JetStream that is starting or cut off, which is worth waiting for, from a server that has none.
func (b *Bus) explainOutage(err error, began time.Time) error {
	answered := b.health.noteOutage()
	enabled, _ := b.conn.ConnectedServerJetStream()
	switch {
	case b.api != jetstream.DefaultAPIPrefix:
		return fmt.Errorf("no JetStream answers at %s; check the domain's name, and the link to it", b.api)
	case answered || time.Since(began) < missingGrace || !b.conn.IsConnected():
	case !enabled || errorCode(err) == jetstream.JSErrCodeJetStreamNotEnabledForAccount:
		return permanent{errNoJetStream}
	}
	return fmt.Errorf("JetStream does not answer; it may be starting, or have stopped on a full disk (%w)", err)
}

// backoff sleeps a little longer each time.
type backoff struct{ last time.Duration }

func (b *backoff) next(longest time.Duration) time.Duration {
	b.last = min(b.last+b.last/2+500*time.Microsecond, longest)
	return b.last
}

func sleep(ctx context.Context, d time.Duration) error { return await(ctx, time.After(d)) }

// await waits for a channel or the end of ctx, and returns ctx's error.
func await[T any](ctx context.Context, c <-chan T) error {
	select {
	case <-ctx.Done():
	case <-c:
	}
	return ctx.Err()
}

// notify wakes the reader of a channel with a buffer of one, and never blocks.
func notify(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// ignore returns err, unless it is the harmless one.
func ignore(err, harmless error) error {
	if errors.Is(err, harmless) {
		return nil
	}
	return err
}

const (
	// A client that has been silent for this long may have missed an outage beyond its own server.
	longSilence = 10 * time.Second
	// stuckAfter is when a call that keeps failing counts as a problem.
	stuckAfter = 3 * time.Second
)

// health tracks outages and failing calls on a Bus's connection.
type health struct {
	mu          sync.Mutex
	outages     uint64
	lastSuccess time.Time
	// answered says that JetStream has answered at least once.
	answered bool
	// storeFault is the last error with which the broker failed to write, at storeFaultAt.
	storeFault   string
	storeFaultAt time.Time
	// failing has the calls that are being tried again, by when they began.
	failing map[*time.Time]string
}

// epoch rises whenever the broker may have restarted. Its store may then be an
// older one, so whatever was read before has to be checked again.
func (b *Bus) epoch() uint64 {
	reconnects := b.conn.Stats().Reconnects
	b.health.mu.Lock()
	defer b.health.mu.Unlock()
	if time.Since(b.health.lastSuccess) > longSilence {
		b.health.outages, b.health.lastSuccess = b.health.outages+1, time.Now()
	}
	return reconnects + b.health.outages
}

type epochKey struct{}

// pinEpoch makes the deletions under a context fail after an outage. They were decided
// on what the broker held before it, and a restored store may need those very messages.
func (b *Bus) pinEpoch(ctx context.Context) context.Context {
	if ctx.Value(epochKey{}) != nil {
		return ctx
	}
	return context.WithValue(ctx, epochKey{}, b.epoch())
}

// checkEpoch precedes a deletion.
func (b *Bus) checkEpoch(ctx context.Context) error {
	switch pinned, ok := ctx.Value(epochKey{}).(uint64); {
	case ok && pinned != b.epoch():
		return permanent{errOutage}
	case ok && b.conn.IsReconnecting():
		return errNoAnswer // nats.go could hold the request, and send it after the outage
	}
	return nil
}

func (k *health) noteSuccess() {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.lastSuccess, k.answered = time.Now(), true
}

// noteOutage reports whether JetStream ever answered.
func (k *health) noteOutage() (answered bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.outages++
	return k.answered
}

// noteStoreFault remembers an error if it says that the broker cannot write its store.
func (k *health) noteStoreFault(err error) {
	api, ok := errors.AsType[*jetstream.APIError](err)
	if !ok || api.ErrorCode != codeStreamFailed && api.ErrorCode != codeStoreFailed || !strings.ContainsAny(api.Description, `/\`) {
		return // only the errors of its file system name a path
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	k.storeFault, k.storeFaultAt = api.Description, time.Now()
}

func (k *health) recentStoreFault() string {
	k.mu.Lock()
	defer k.mu.Unlock()
	if time.Since(k.storeFaultAt) > stuckAfter {
		return ""
	}
	return fmt.Sprintf("the broker cannot write its store (%.300s); free its disk, and restart it unless it is `kernflow serve`", k.storeFault)
}

// setFailing lists a call, or with a nil reason takes it off the list.
func (k *health) setFailing(began *time.Time, doing string, reason error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if reason == nil {
		delete(k.failing, began)
	} else {
		k.failing[began] = fmt.Sprintf("%s: %s", doing, shortReason(reason))
	}
}

// Stuck describes this Bus's calls that have been failing for seconds, as on a
// broker whose disk is full. Waiting for room in a stream, or for a push, does not count.
func (b *Bus) Stuck() []string {
	b.health.mu.Lock()
	defer b.health.mu.Unlock()
	var stuck []string
	for began, text := range b.health.failing {
		if time.Since(*began) > stuckAfter {
			stuck = append(stuck, text)
		}
	}
	slices.Sort(stuck)
	return slices.Compact(stuck)
}

// withTimeout is a timeout that does not count the time spent behind other traffic on a slow
// connection. It flushes twice: once for the request to get out, and once for the reply to get back.
func (b *Bus) withTimeout(ctx context.Context, timeout time.Duration) (context.Context, context.CancelFunc) {
	// Without any deadline, nats.go would set a short one.
	ctx, cancel := context.WithTimeout(ctx, time.Hour)
	flushed := func() bool { return b.conn.IsConnected() && b.conn.FlushWithContext(ctx) == nil }
	timer := time.AfterFunc(timeout/2, func() {
		defer cancel()
		if flushed() && sleep(ctx, timeout/2) == nil {
			flushed()
		}
	})
	return ctx, func() {
		timer.Stop()
		cancel()
	}
}
