// Package recorder keeps a running tally of a model's results and labels on the broker. Workers
// take turns, and store the tally's state together with their place in the streams, so that it sees
// each batch once whatever is killed. Nothing waits for a tally that fails.
package recorder

import (
	"context"
	"encoding/json"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/flow/internal/delta"
	"github.com/kernflow/kernflow/flow/internal/jet"
	"github.com/kernflow/kernflow/flow/internal/lease"
	"github.com/kernflow/kernflow/flow/internal/reorder"
	"github.com/kernflow/kernflow/flow/internal/wire"
)

// Tally sums up results and labels. The public flow.Recorder describes the methods.
type Tally interface {
	Use(model any, digest string)
	Result(job string, e wire.Envelope, payload []byte)
	Scores(scores *codec.Batch, stored time.Time)
	Save(backlog uint64) (summary json.RawMessage, changed map[string][]byte, err error)
}

// Config is what a worker needs to record one model.
type Config struct {
	Streams *jet.Streams
	// Worker names the lease's owner.
	Worker string
	// NewTally starts from all the parts that Save has returned.
	NewTally func(state map[string][]byte) Tally
	// Model returns the worker's newest model, or nil if it has none.
	Model func() (model any, digest string)
}

// Progress is the model's log as the worker last saw it. Any change starts a round.
type Progress struct {
	Epoch, LastSeq, Messages uint64
	// AnsweredThrough is the sequence up to which every query has its result. Backlog counts the queries that wait.
	AnsweredThrough, Backlog uint64
}

const (
	roundInterval = time.Second
	leaseTerm     = 5 * time.Second
	// maxScored bounds the labels that are scored in a round.
	maxScored = 1000
)

// errNotNow says that the worker is not ready for a round, or that another did the round first.
var errNotNow = errors.New("the round was not stored")

// Recorder runs one model's Tally in one worker.
type Recorder struct {
	config Config
	// Unscored takes the labels that the model learns.
	Unscored Unscored
	progress atomic.Pointer[Progress]
	advanced chan struct{}
	lease    *lease.Lease[summary]

	mu sync.Mutex
	// tally is nil unless it and the fields below continue the stored checkpoint of this revision, read in this epoch.
	tally           Tally
	checkpoint      checkpoint
	revision, epoch uint64
	state           delta.State
	// swept says that no object of the state is outdated.
	swept bool
	// scanned is the last result read. Those that came before their turn are in waiting.
	scanned uint64
	waiting reorder.Buffer
	// digest and backlog are as last stored.
	digest  string
	backlog uint64
}

// New does not talk to the broker.
func New(config Config) *Recorder {
	return &Recorder{config: config, advanced: make(chan struct{}, 1), lease: lease.New[summary](config.Streams, summaryKey, config.Worker, leaseTerm)}
}

// Advance tells the recorder how far the log has come.
func (r *Recorder) Advance(p Progress) {
	r.progress.Store(&p)
	jet.Notify(r.advanced)
}

// Run does a round whenever the log has changed, in at most about a twentieth of the time. It returns when ctx ends.
func (r *Recorder) Run(ctx context.Context) {
	defer r.lease.Release(ctx)
	var done Progress
	var problem string
	for s, pause := r.config.Streams, roundInterval; jet.Sleep(ctx, pause) == nil; {
		now, start := r.progress.Load(), time.Now()
		if pause = roundInterval; now == nil || *now == done && r.Unscored.isEmpty() {
			_ = jet.Await(ctx, r.advanced) // the loop checks ctx
			continue
		}
		size, err := r.takeTurn(ctx)
		switch {
		case err == nil:
			done = *now
		case ctx.Err() != nil || errors.Is(err, lease.ErrHeld) || errors.Is(err, errNotNow) || errors.Is(err, jet.ErrOutage) || errors.Is(err, jet.ErrNoModel):
		default:
			r.lease.Release(ctx) // another worker may do better
			if reason := wire.ShortReason(err); reason != problem {
				problem = reason
				s.Logger.Warn("the live figures could not be recorded", "model", s.Model, "reason", reason)
			}
		}
		// A large checkpoint is written less often, to spare the disk.
		pause = max(roundInterval, min(20*time.Since(start), 3*roundInterval), min(time.Duration(size)*roundInterval/(24<<10), 4*roundInterval))
	}
}

// takeTurn does a round unless another worker has the lease. It returns the size of what it stored.
func (r *Recorder) takeTurn(ctx context.Context) (size int, err error) {
	if model, _ := r.config.Model(); model == nil {
		return 0, errNotNow
	}
	last, err := r.lease.Acquire(ctx)
	if r.Unscored.dropThrough(last.Scored); err != nil {
		return 0, err
	}
	err = r.lease.Keep(ctx, func(ctx context.Context) error {
		// Scoring can be slow, so it comes before the lock, for which BeforeRelease waits.
		labels, err := r.Unscored.score(ctx)
		if err != nil {
			return err
		}
		if size, err = r.round(ctx, labels, false); err == nil && len(labels) > 0 {
			r.Unscored.dropThrough(labels[len(labels)-1].Seq)
		}
		return err
	})
	return size, err
}

// BeforeRelease records the results that are about to be deleted, whoever has the lease. If it cannot, they go all the same.
func (r *Recorder) BeforeRelease(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	if _, err := r.round(ctx, nil, true); errors.Is(err, errNotNow) {
		_, _ = r.round(ctx, nil, true)
	}
}

// round gives the tally all that is new, and stores it. If early is set, results do not wait for those of earlier queries.
func (r *Recorder) round(ctx context.Context, labels []Labels, early bool) (size int, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	progress, epoch := r.progress.Load(), r.config.Streams.Epoch()
	model, digest := r.config.Model()
	if model == nil || progress == nil || progress.Epoch != epoch {
		return 0, errNotNow
	}
	size, err = jet.CatchPanic(func() (int, error) {
		if r.tally == nil || r.epoch != epoch {
			if err := r.load(ctx, epoch); err != nil {
				return 0, err
			}
		}
		c, before := &r.checkpoint, r.checkpoint
		r.tally.Use(model, digest)
		if err := r.readResults(ctx, progress.AnsweredThrough, early); err != nil {
			return 0, err
		}
		for _, l := range labels {
			if l.Seq > c.Scored && l.Digest == digest && l.scores != nil {
				r.tally.Scores(l.scores, l.Stored)
			}
			c.Scored = max(c.Scored, l.Seq)
		}
		if c.Cursor == before.Cursor && c.Scored == before.Scored && len(c.Ahead) == len(before.Ahead) && r.digest == digest && r.backlog == progress.Backlog {
			return 0, nil
		}
		r.digest, r.backlog = digest, progress.Backlog
		return r.store(ctx)
	})
	if err != nil {
		r.tally, r.waiting = nil, reorder.Buffer{}
	}
	if jet.ErrorCode(err) == jetstream.JSErrCodeStreamWrongLastSequence {
		return 0, errNotNow
	}
	return size, err
}
