package lease_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/kernflow/kernflow/flow/internal/jet"
	"github.com/kernflow/kernflow/flow/internal/jet/jettest"
	"github.com/kernflow/kernflow/flow/internal/lease"
	"github.com/kernflow/kernflow/internal/service/broker"
)

var check = jettest.Check

type work struct {
	lease.Holder
	Done int
}

func wantHeld(t *testing.T, err error) {
	t.Helper()
	if !errors.Is(err, lease.ErrHeld) {
		t.Fatalf("got %v, want ErrHeld", err)
	}
}

func TestOneOwnerAtATimeCarriesTheWorkOn(t *testing.T) {
	s, ctx := jettest.Open(t, broker.StartPrivate), t.Context()
	a, b := lease.New[work](s, "k", "a", time.Hour), lease.New[work](s, "k", "b", time.Hour)
	_, err := a.Acquire(ctx)
	check(t, err)
	check(t, a.Store(ctx, work{Done: 3}))
	_, err = b.Acquire(ctx)
	wantHeld(t, err)
	a.Release(ctx)
	if w, err := b.Acquire(ctx); err != nil || w.Done != 3 {
		t.Fatalf("the next owner finds %+v (%v), want 3 done", w, err)
	}
	wantHeld(t, a.Store(ctx, work{Done: 4}))
	check(t, a.Seize(ctx, work{Done: 5}))
	wantHeld(t, b.Store(ctx, work{Done: 6}))
}

func TestASilentOwnerLosesTheLease(t *testing.T) {
	s, ctx, term := jettest.Open(t, broker.StartPrivate), t.Context(), 50*time.Millisecond
	a, b := lease.New[work](s, "k", "a", term), lease.New[work](s, "k", "b", term)
	_, err := a.Acquire(ctx)
	check(t, err)
	jettest.Until(t, "the lease runs out", func() bool {
		_, err := b.Acquire(ctx)
		return err == nil
	})
	wantHeld(t, a.Store(ctx, work{Done: 1}))
}

func TestKeepRenewsDuringOneLongStepAndStopsItWhenTheLeaseIsLost(t *testing.T) {
	s, ctx := jettest.Open(t, broker.StartPrivate), t.Context()
	a := lease.New[work](s, "k", "a", 60*time.Millisecond)
	_, err := a.Acquire(ctx)
	check(t, err)
	check(t, a.Store(ctx, work{Done: 7}))
	wantHeld(t, a.Keep(ctx, func(working context.Context) error {
		jettest.Until(t, "the lease has been renewed with its record", func() bool {
			w, err := jet.ReadState[work](ctx, s, "k")
			return err == nil && w.Renewals > 6 && w.Done == 7
		})
		check(t, lease.New[work](s, "k", "b", time.Hour).Seize(ctx, work{}))
		<-working.Done()
		return working.Err()
	}))
}

func TestAnOwnerAtRestKeepsTheLeaseUnlessThereIsWork(t *testing.T) {
	s, ctx := jettest.Open(t, broker.StartPrivate), t.Context()
	a, b := lease.New[work](s, "k", "a", time.Nanosecond), lease.New[work](s, "k", "b", time.Nanosecond)
	a.SetRest(time.Hour)
	_, err := a.Acquire(ctx)
	check(t, err)
	_, err = b.Acquire(ctx)
	wantHeld(t, err)
	b.Urgent = true
	_, err = b.Acquire(ctx)
	check(t, err)
}
