package flow

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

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
