package flow

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/kernflow/kernflow/flow/internal/jet"
)

// maxCrashes is how many workers may die on a redelivered batch, or on a model, before it counts as poison.
const maxCrashes = 5

var errPoison = fmt.Errorf("the batch was given up, because %d workers in a row died while computing it; it may need more memory than they have", maxCrashes+1)

// attemptsRecord lists the workers that began something and have not finished.
// Delivery counts cannot serve, because outages raise them too.
type attemptsRecord struct {
	Workers []string `json:"workers"`
}

// beginAttempt records that the worker starts on a batch or model that may crash it, and returns the
// function that clears the record. It returns errPoison if too many of the recorded workers are dead.
func (w *worker) beginAttempt(ctx context.Context, l *modelLog, key string) (endAttempt func(context.Context) error, err error) {
	_, err = jet.UpdateState(ctx, l.Streams, key, func(r *attemptsRecord) error {
		r.Workers = slices.DeleteFunc(r.Workers, func(id string) bool { return id == w.id })
		if len(r.Workers) >= maxCrashes {
			if dead, err := w.deadAmong(ctx, r.Workers); err != nil {
				return err
			} else if len(dead) >= maxCrashes {
				return errPoison
			}
		}
		r.Workers = append(r.Workers, w.id)
		return nil
	})
	if err != nil {
		return nil, err
	}
	return func(ctx context.Context) error {
		// A shutdown is no crash, so the record is cleared even after ctx has ended.
		cleanup, cancel := context.WithCancel(context.WithoutCancel(ctx))
		defer cancel()
		defer context.AfterFunc(ctx, func() { time.AfterFunc(time.Second, cancel) })()
		return l.DeleteState(cleanup, key, 0)
	}, nil
}

// deadAmong returns those of some workers that answer no ping. It stops asking once fewer than maxCrashes are left.
func (w *worker) deadAmong(ctx context.Context, workers []string) ([]string, error) {
	silent := slices.Clone(workers)
	_, err := w.pingUntil(ctx, func(reports []workerReport) bool {
		silent = slices.DeleteFunc(silent, func(id string) bool { return answered(reports, id) })
		return len(silent) < maxCrashes
	})
	return silent, err
}

// attempt runs compute, unless the batch keeps killing the workers that try.
func (q *query) attempt(ctx context.Context, compute func() error) error {
	if !q.redelivered {
		q.computeLock.RLock()
		defer q.computeLock.RUnlock()
		return compute()
	}
	q.computeLock.Lock()
	defer q.computeLock.Unlock()
	endAttempt, err := q.beginAttempt(ctx, q.log, attemptsKey(q.envelope.Query))
	if err != nil {
		return err
	}
	return errors.Join(compute(), endAttempt(ctx))
}

// beginLoading is beginAttempt for a model. Deaths count among workers with the same
// memory and models, so a larger worker, or one with fewer models, still tries.
func (w *worker) beginLoading(ctx context.Context, l *modelLog, p pointer) (endAttempt func(context.Context) error, err error) {
	kind := sha256.Sum256(fmt.Append(nil, w.config.Memory, slices.Sorted(slices.Values(w.config.Models))))
	key := loadingKey(p.seq, fmt.Sprintf("%x", kind[:6]))
	suspect, err := jet.ReadState[attemptsRecord](ctx, l.Streams, key)
	if err != nil {
		return nil, err
	}
	// A model that may have crashed a worker loads alone, so that another crash is not blamed on other models.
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
