package flow

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"time"
)

// maxDeaths is how many workers may die on a redelivered batch, or on a model, before it is given up.
const maxDeaths = 5

var errDeadly = fmt.Errorf("the batch was given up, because %d workers in a row died while computing it; it may need more memory than they have", maxDeaths+1)

// attemptsRecord lists the workers that began something and have not finished.
// Delivery counts cannot serve, because outages raise them too.
type attemptsRecord struct {
	Workers []string `json:"workers"`
}

// beginAttempt records that the worker starts on something that may kill it, and returns
// the call that says it has not. It returns errDeadly if too many have died of it.
func (w *worker) beginAttempt(ctx context.Context, l *modelLog, key string) (survived func(context.Context) error, err error) {
	_, err = updateState(ctx, l, key, func(r *attemptsRecord) error {
		r.Workers = slices.DeleteFunc(r.Workers, func(id string) bool { return id == w.id })
		if len(r.Workers) >= maxDeaths {
			silent := slices.Clone(r.Workers)
			alive, err := w.anyRollCall(ctx, func(reports []workerReport) bool {
				silent = slices.DeleteFunc(silent, func(id string) bool { return answered(reports, id) })
				return len(silent) < maxDeaths
			})
			if err != nil {
				return err
			} else if !alive {
				return errDeadly
			}
		}
		r.Workers = append(r.Workers, w.id)
		return nil
	})
	if err != nil {
		return nil, err
	}
	return func(ctx context.Context) error {
		// A worker that is told to stop did not die of it either.
		cleanup, cancel := context.WithCancel(context.WithoutCancel(ctx))
		defer cancel()
		defer context.AfterFunc(ctx, func() { time.AfterFunc(time.Second, cancel) })()
		return l.deleteState(cleanup, key, 0)
	}, nil
}

// attempt runs compute, unless the batch keeps killing the workers that try.
func (q *query) attempt(ctx context.Context, compute func() error) error {
	if !q.redelivered {
		q.alone.RLock()
		defer q.alone.RUnlock()
		return compute()
	}
	q.alone.Lock()
	defer q.alone.Unlock()
	survived, err := q.beginAttempt(ctx, q.log, attemptsKey(q.envelope.Query))
	if err != nil {
		return err
	}
	return errors.Join(compute(), survived(ctx))
}

// beginLoading is beginAttempt for a model. Deaths count among workers with the same
// memory and models, so a larger worker, or one with fewer models, still tries.
func (w *worker) beginLoading(ctx context.Context, l *modelLog, p pointer) (survived func(context.Context) error, err error) {
	kind := sha256.Sum256(fmt.Append(nil, w.config.Memory, slices.Sorted(slices.Values(w.config.Models))))
	key := loadingKey(p.seq, fmt.Sprintf("%x", kind[:6]))
	suspect, err := readState[attemptsRecord](ctx, l, key)
	if err != nil {
		return nil, err
	}
	// A model under suspicion loads alone, so that no other is blamed with it.
	lock := w.loading.RLocker()
	if len(suspect.Workers) > 0 {
		lock = &w.loading
	}
	lock.Lock()
	finish, err := w.beginAttempt(ctx, l, key)
	if err != nil {
		lock.Unlock()
		return nil, err
	}
	return func(ctx context.Context) error {
		defer lock.Unlock()
		return finish(ctx)
	}, nil
}
