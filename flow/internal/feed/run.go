package feed

import (
	"context"
	"encoding/json"
	"errors"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/kernflow/kernflow/flow/internal/jet"
	"github.com/kernflow/kernflow/flow/internal/lease"
	"github.com/kernflow/kernflow/flow/internal/wire"
)

// Config is what a worker needs to join one model's feed.
type Config struct {
	Streams *jet.Streams
	Log     Log
	// Worker names the lease's owner, and Term is how long the lease outlasts a dead one.
	Worker string
	Term   time.Duration
	// Memory is the worker's limit, if that is known.
	Memory    uint64
	NewJoiner func(Start) (Joiner, error)
}

// Log is the model's log, as far as it takes more than publishing.
type Log interface {
	// ReadPush is Push without handing it on.
	ReadPush(ctx context.Context, msg *jetstream.RawStreamMsg) (p Push, rejected, err error)
	// Push hands one of the feed's pushes on to the log. If the message is no valid push, rejected says why.
	Push(ctx context.Context, msg *jetstream.RawStreamMsg) (p Push, rejected, err error)
	// ReportFailure lists a message of the feed that was skipped, whole or in part.
	ReportFailure(ctx context.Context, msg *jetstream.RawStreamMsg, reason error) error
	// Declined reports whether this worker must leave the model to others.
	Declined() bool
	// Dead returns those of some workers that do not answer.
	Dead(ctx context.Context, workers []string) ([]string, error)
}

// Push is what a pushed model asks of the join.
type Push struct {
	// Settings go to NewJoiner. They are nil for a model that joins nothing, but replaced one that did.
	Settings json.RawMessage
	// BatchRows bounds the rows in a batch of queries.
	BatchRows int
	// Turns says that every worker that loads the model also reads [wire.Turns].
	Turns bool
}

// Runner joins a feed whenever no other worker does.
type Runner struct {
	config  Config
	problem atomic.Pointer[string]
	// failedAt is the last message that was joined before the problem arose.
	failedAt uint64
	// patience is how much longer than a term the worker lets another's lease run. It grows whenever the worker loses the
	// lease before it has joined anything, as on a link so slow that loading delays the renewals; so one of two gets through.
	patience time.Duration
	// neglected counts the tries in a row at which messages waited for a holder that rests.
	neglected int
}

// NewRunner does not talk to the broker.
func NewRunner(config Config) *Runner { return &Runner{config: config} }

// Problem says why the worker cannot join the feed, or is empty. It stays through the retries, until
// the worker gets past the failure, or another has had the feed for a whole term.
func (r *Runner) Problem() string {
	if problem := r.problem.Load(); problem != nil {
		return *problem
	}
	return ""
}

// Run returns when ctx ends.
func (r *Runner) Run(ctx context.Context) {
	s, lastTry := r.config.Streams, time.Now()
	for active := lastTry; ctx.Err() == nil; _ = jet.Sleep(ctx, s.Rest(min(r.config.Term/4, time.Second), active)) {
		at, rests, err := r.takeTurn(s.PinEpoch(ctx))
		if !rests {
			active = time.Now()
		}
		switch {
		case errors.Is(err, lease.ErrHeld):
			if time.Since(lastTry) > r.config.Term {
				r.problem.Store(nil)
			}
		case errors.Is(err, errDeclined):
			r.problem.Store(nil) // the worker reports the declined model itself
		case ctx.Err() == nil && !errors.Is(err, jet.ErrOutage):
			lastTry = time.Now()
			r.fail(at, err)
		}
	}
}

var errDeclined = errors.New("the worker has declined the model")

// takeTurn joins the feed for as long as it can hold the lease. It returns the last message joined, or that another holder rests, as it may.
func (r *Runner) takeTurn(ctx context.Context) (at uint64, rests bool, err error) {
	c := r.config
	if c.Log.Declined() {
		return 0, false, errDeclined
	}
	j := &join{Config: c, lease: lease.New[progress](c.Streams, progressKey, c.Worker, c.Term)}
	j.lease.Patience, j.lease.Urgent = r.patience, r.neglected > 1
	j.progress, err = j.lease.Acquire(ctx)
	neglected := r.neglected
	if r.neglected = 0; errors.Is(err, lease.ErrHeld) && j.progress.Rest > 0 {
		if status, _ := ReadStatus(ctx, c.Streams); status.Backlog > 0 {
			r.neglected = neglected + 1
		}
		return 0, r.neglected == 0, err
	} else if err != nil {
		return 0, false, err
	}
	defer j.lease.Release(ctx)
	j.turn = j.progress.Renewals + 1
	published := j.progress.Published
	err = j.lease.Keep(ctx, func(ctx context.Context) error {
		return j.follow(ctx, func(caughtUp bool) {
			// A retry first repeats the messages since the snapshot, which proves nothing.
			if caughtUp {
				published = 0
			}
			if caughtUp || j.at > r.failedAt {
				r.problem.Store(nil)
			}
		})
	})
	if j.progress.Published > published {
		r.patience = 0
	} else if errors.Is(err, lease.ErrHeld) {
		r.patience = 2*r.patience + c.Term
	}
	return j.at, false, err
}

func (r *Runner) fail(at uint64, err error) {
	s, text := r.config.Streams, wire.ShortReason(err)
	if errors.Is(err, errors.ErrUnsupported) {
		text = "it needs a newer worker: " + text
	}
	last := r.problem.Swap(&text)
	if r.failedAt = max(at, r.failedAt); last == nil {
		r.failedAt = at
	}
	if last == nil || *last != text {
		s.Logger.Warn("joining failed", "model", s.Model, "reason", wire.ShortReason(err))
	}
}
