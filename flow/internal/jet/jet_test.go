package jet_test

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/kernflow/kernflow/flow/internal/jet"
	"github.com/kernflow/kernflow/flow/internal/jet/jettest"
	"github.com/kernflow/kernflow/internal/service/broker"
)

var check = jettest.Check

func TestConcurrentUpdatesOfARecordAllCount(t *testing.T) {
	s := jettest.Open(t, broker.StartPrivate)
	var updates errgroup.Group
	for i := range 8 {
		updates.Go(func() error {
			_, err := jet.UpdateState(t.Context(), s, "set", func(bits *int) error {
				*bits |= 1 << i
				return nil
			})
			return err
		})
	}
	check(t, updates.Wait())
	if bits, err := jet.ReadState[int](t.Context(), s, "set"); err != nil || bits != 255 {
		t.Errorf("the record is %b (%v), want 8 bits", bits, err)
	}
}

func TestAnObjectHasTheLayoutOfAnObjectStore(t *testing.T) {
	s, ctx, data := jettest.Open(t, broker.StartPrivate), t.Context(), bytes.Repeat([]byte("0123456"), 100_000)
	check(t, s.PutObject(ctx, "file", data))
	store, err := s.JS.ObjectStore(ctx, s.BucketName())
	check(t, err)
	theirs, err := store.GetBytes(ctx, "file")
	check(t, err)
	ours, err := s.GetObject(ctx, "file")
	if check(t, err); !bytes.Equal(theirs, data) || !bytes.Equal(ours, data) {
		t.Errorf("nats.go reads %d bytes and jet %d, want the same %d", len(theirs), len(ours), len(data))
	}
	check(t, s.DeleteObject(ctx, "file"))
	if _, err := s.GetObject(ctx, "file"); !errors.Is(err, jet.ErrObjectMissing) {
		t.Errorf("a deleted object gives %v", err)
	}
}

func TestPublishWaitsForRoom(t *testing.T) {
	s, ctx := jettest.Open(t, broker.StartPrivate), t.Context()
	var seqs []uint64
	for range 3 { // two fit
		seq, err := s.Publish(ctx, s.Input, &nats.Msg{Subject: s.Subject("samples"), Data: make([]byte, 400<<10)}, func(ctx context.Context, full bool) error {
			if full {
				return s.Purge(ctx, s.Input, s.Subject("samples"), seqs[0])
			}
			return nil
		})
		check(t, err)
		seqs = append(seqs, seq)
	}
	var held []uint64
	check(t, s.Scan(ctx, s.Input, s.Subject("samples"), 1, func(msg *jetstream.RawStreamMsg) { held = append(held, msg.Sequence) }))
	if !slices.Equal(held, seqs[1:]) {
		t.Errorf("the stream holds %v, want the last two of %v", held, seqs)
	}
}

func TestNothingIsDeletedOnADecisionFromBeforeAnOutage(t *testing.T) {
	s := jettest.Open(t, broker.StartPrivate)
	pinned := s.PinEpoch(t.Context())
	s.NoteOutage()
	if err := s.Purge(pinned, s.Input, s.Subject("samples"), 1); !errors.Is(err, jet.ErrOutage) {
		t.Errorf("got %v, want ErrOutage", err)
	}
}

func TestOnlyIdleModelsAmongManyRest(t *testing.T) {
	s, longAgo := jettest.Open(t, broker.StartPrivate), time.Now().Add(-24*time.Hour)
	s.SetModels(8)
	few := s.Rest(time.Minute, longAgo)
	s.SetModels(80)
	if idle, busy := s.Rest(time.Minute, longAgo), s.Rest(time.Minute, time.Now()); few != time.Minute || idle != 10*time.Minute || busy != time.Minute {
		t.Errorf("a minute's pause becomes %v with few models, and with many %v if idle and %v if busy", few, idle, busy)
	}
}
