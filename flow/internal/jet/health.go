package jet

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/kernflow/kernflow/flow/internal/wire"
)

// ErrOutage interrupts work that could otherwise mix messages from before and after a restore of the broker's store.
var ErrOutage = errors.New("the broker may have restarted")

const (
	// A client that has been silent for this long may have missed an outage beyond its own server.
	longSilence = 10 * time.Second
	// stuckAfter is when a call that keeps failing counts as a problem.
	stuckAfter = 3 * time.Second
)

// health tracks outages and failing calls on a Client's connection.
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

// Epoch is a count that rises whenever the broker may have restarted. Its store may then
// be an older one, from a backup, so whatever was read before has to be checked again.
func (c *Client) Epoch() uint64 {
	reconnects := c.Conn.Stats().Reconnects
	c.health.mu.Lock()
	defer c.health.mu.Unlock()
	if time.Since(c.health.lastSuccess) > longSilence {
		c.health.outages, c.health.lastSuccess = c.health.outages+1, time.Now()
	}
	return reconnects + c.health.outages
}

type epochKey struct{}

// PinEpoch makes the deletions under a context fail after an outage. They were decided
// on what the broker held before it, and a restored store may need those very messages.
func (c *Client) PinEpoch(ctx context.Context) context.Context {
	if ctx.Value(epochKey{}) != nil {
		return ctx
	}
	return context.WithValue(ctx, epochKey{}, c.Epoch())
}

// CheckEpoch fails if there has been an outage since PinEpoch. Call it before a write that was decided earlier.
func (c *Client) CheckEpoch(ctx context.Context) error {
	switch pinned, ok := ctx.Value(epochKey{}).(uint64); {
	case ok && pinned != c.Epoch():
		return permanent{ErrOutage}
	case ok && c.Conn.IsReconnecting():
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
	if !ok || api.ErrorCode != CodeStreamFailed && api.ErrorCode != codeStoreFailed || !strings.ContainsAny(api.Description, `/\`) {
		return // only the errors of its file system name a path
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	k.storeFault, k.storeFaultAt = api.Description, time.Now()
}

// NoteOutage raises the epoch, for a caller that has seen a stream go back.
func (c *Client) NoteOutage() { c.health.noteOutage() }

// StoreFault says why the broker has just failed to write its store, or is empty.
func (c *Client) StoreFault() string {
	k := c.health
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
		k.failing[began] = fmt.Sprintf("%s: %s", doing, wire.ShortReason(reason))
	}
}

// Stuck describes the calls that have been failing for seconds, as on a
// broker whose disk is full. Waiting for room in a stream, or for a push, does not count.
func (c *Client) Stuck() []string {
	c.health.mu.Lock()
	defer c.health.mu.Unlock()
	var stuck []string
	for began, text := range c.health.failing {
		if time.Since(*began) > stuckAfter {
			stuck = append(stuck, text)
		}
	}
	slices.Sort(stuck)
	return slices.Compact(stuck)
}
