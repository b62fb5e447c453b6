// Package lease lets one process at a time do a job for a model. A lease is a state record
// that also holds the job's progress, so a process that has lost the lease cannot write that.
package lease

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/kernflow/kernflow/flow/internal/jet"
)

// ErrHeld says that another process has the lease.
var ErrHeld = errors.New("another process holds the lease")

// Holder is the lease's own part of a record, which must embed it.
type Holder struct {
	// Owner is empty if the lease is free.
	Owner string `json:"owner,omitempty"`
	// Renewals counts the writes, so that each one changes the record and renews its timestamp.
	Renewals uint64 `json:"renewals"`
	// Rest is how much later than usual the next write may come, as the owner has nothing to do.
	Rest time.Duration `json:"rest_ns,omitempty"`
}

func (h *Holder) holder() *Holder { return h }

// Lease is one process's handle on a record of type T. It is safe for concurrent use.
type Lease[T any] struct {
	// Patience is how much longer than a term Acquire waits for another owner.
	Patience time.Duration
	// Urgent makes Acquire overlook that an owner rests.
	Urgent bool

	streams    *jet.Streams
	key, owner string
	term       time.Duration
	holder     func(*T) *Holder

	mu sync.Mutex
	// record is what this process last wrote. written is when, or zero if it has not or has released the lease.
	record  T
	written time.Time
	// rest goes into the next write. roused tells the renewals that it has ended.
	rest   time.Duration
	roused chan struct{}
}

// New does not take the lease yet. Others may take it from an owner that has not written for a term.
func New[T any, P interface {
	*T
	holder() *Holder
}](streams *jet.Streams, key, owner string, term time.Duration) *Lease[T] {
	return &Lease[T]{streams: streams, key: key, owner: owner, term: term, roused: make(chan struct{}, 1), holder: func(record *T) *Holder { return P(record).holder() }}
}

// Acquire takes a lease that is free, or has run out by the broker's clock. It returns the stored record, also with ErrHeld.
func (l *Lease[T]) Acquire(ctx context.Context) (T, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	found, err := jet.ReadStored[T](ctx, l.streams, l.key)
	if err != nil {
		return found.Record, err
	}
	seen := *l.holder(&found.Record)
	if seen == *l.holder(&l.record) && l.untilRenewal() > 0 {
		return found.Record, nil
	}
	if seen.Owner != "" && seen.Owner != l.owner {
		info, err := l.streams.Info(ctx, l.streams.State, "")
		lasts := l.term + l.Patience
		if !l.Urgent {
			lasts += seen.Rest
		}
		if err != nil || jet.BrokerTime(info).Sub(found.Time).Abs() < lasts {
			return found.Record, cmp.Or(err, ErrHeld)
		}
	}
	return found.Record, l.replace(ctx, seen, found.Record)
}

// Store writes the record, which renews the lease. It returns ErrHeld if another process has taken that.
func (l *Lease[T]) Store(ctx context.Context, record T) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.replace(ctx, *l.holder(&l.record), record)
}

// Seize writes the record and takes the lease, whoever has it.
func (l *Lease[T]) Seize(ctx context.Context, record T) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.write(ctx, record, func(Holder) bool { return true })
}

// replace writes the record unless another process has written since seen.
func (l *Lease[T]) replace(ctx context.Context, seen Holder, record T) error {
	return l.write(ctx, record, func(stored Holder) bool {
		// A write of ours can have arrived although its acknowledgement did not.
		return stored == seen || stored.Owner == l.owner && stored.Renewals > seen.Renewals
	})
}

func (l *Lease[T]) write(ctx context.Context, record T, mayReplace func(Holder) bool) error {
	record, err := jet.UpdateState(ctx, l.streams, l.key, func(stored *T) error {
		old := *l.holder(stored)
		if !mayReplace(old) {
			return ErrHeld
		}
		*stored = record
		*l.holder(stored) = Holder{l.owner, old.Renewals + 1, l.rest}
		return l.streams.CheckEpoch(ctx)
	})
	if err == nil {
		l.record, l.written = record, time.Now()
	} else if errors.Is(err, ErrHeld) {
		return ErrHeld // without UpdateState's mark as permanent, since a caller may wait for the lease
	}
	return err
}

func (l *Lease[T]) untilRenewal() time.Duration {
	return time.Until(l.written.Add(l.term/3 + min(l.rest, l.holder(&l.record).Rest)))
}

// SetRest puts the renewals off, from the next on. With 0, one that is overdue follows at once.
func (l *Lease[T]) SetRest(rest time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if rest < l.rest {
		jet.Notify(l.roused)
	}
	l.rest = rest
}

// Keep renews an acquired lease for as long as work runs, however slow a step of that is.
// If a renewal fails, it ends work's context and returns why.
func (l *Lease[T]) Keep(ctx context.Context, work func(context.Context) error) error {
	working, stop := context.WithCancel(ctx)
	var renewing sync.WaitGroup
	var lost error
	renewing.Go(func() {
		defer stop()
		if err := l.renew(working); working.Err() == nil {
			lost = err
		}
	})
	err := work(working)
	stop()
	renewing.Wait()
	return cmp.Or(lost, err)
}

// renew runs until a renewal fails or ctx ends.
func (l *Lease[T]) renew(ctx context.Context) (err error) {
	for err == nil {
		l.mu.Lock()
		if l.untilRenewal() <= 0 {
			err = l.replace(ctx, *l.holder(&l.record), l.record)
		}
		pause := l.untilRenewal()
		l.mu.Unlock()
		if err == nil {
			select {
			case <-ctx.Done():
				err = ctx.Err()
			case <-l.roused:
			case <-time.After(pause):
			}
		}
	}
	return err
}

// Release lets another process take over at once. It tries for a second, even after
// ctx has ended; if that fails, the lease runs out. It leaves the rest of the record as it is.
func (l *Lease[T]) Release(ctx context.Context) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.written.IsZero() {
		return
	}
	l.written = time.Time{}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	_, _ = jet.UpdateState(ctx, l.streams, l.key, func(stored *T) error {
		if h := l.holder(stored); h.Owner == l.owner {
			h.Owner = ""
		}
		return nil
	})
}
