package flow

import (
	"context"
	"fmt"
	"slices"
	"time"
)

// maxDeaths is how many workers may die on a redelivered batch before it is given up.
const maxDeaths = 5

var errDeadly = fmt.Errorf("the batch was given up, because %d workers in a row died while computing it; it may need more memory than they have", maxDeaths+1)

// attemptsRecord lists the workers that began to compute a batch and have not finished.
// Delivery counts cannot serve, because outages raise them too.
type attemptsRecord struct {
	Workers []string `json:"workers"`
}

// rollCalls is how many calls, half a second apart, a worker must miss to count as
// dead. They span the time that clients take to reconnect after an outage.
const rollCalls = 6

// checkDeaths returns errDeadly if too many of the workers are gone.
func (q *query) checkDeaths(ctx context.Context, silent []string) error {
	for calls := 0; calls < rollCalls; calls++ {
		alive, err := q.workers(ctx, 500*time.Millisecond)
		if err != nil {
			return err
		}
		answered := func(id string) bool {
			return slices.ContainsFunc(alive, func(w WorkerStatus) bool { return w.ID == id })
		}
		if silent = slices.DeleteFunc(silent, func(id string) bool { return id == q.id || answered(id) }); len(silent) < maxDeaths {
			return nil
		}
		if !answered(q.id) {
			calls = -1 // a worker that cannot hear itself is in an outage, and starts again
		}
	}
	return errDeadly
}

// attempt runs compute, unless the batch keeps killing the workers that try.
func (q *query) attempt(ctx context.Context, compute func() error) error {
	if !q.redelivered {
		q.alone.RLock()
		defer q.alone.RUnlock()
		return compute()
	}
	l, key := q.history.log, attemptsKey(q.envelope.Query)
	q.alone.Lock()
	defer q.alone.Unlock()
	record, err := updateState(ctx, l, key, func(r *attemptsRecord) error {
		if !slices.Contains(r.Workers, q.id) {
			r.Workers = append(r.Workers, q.id)
		}
		return nil
	})
	if err != nil {
		return err
	}
	if len(record.Workers) > maxDeaths {
		if err := q.checkDeaths(ctx, record.Workers); err != nil {
			return err
		}
	}
	outcome := compute()
	// A worker that is told to stop did not die of the batch either.
	cleanup, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(time.Second, cancel) })()
	if err := l.deleteState(cleanup, key, 0); err != nil {
		return err
	}
	return outcome
}
