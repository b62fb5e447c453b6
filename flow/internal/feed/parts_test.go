package feed_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/kernflow/kernflow/flow/internal/feed"
	"github.com/kernflow/kernflow/flow/internal/jet/jettest"
	"github.com/kernflow/kernflow/flow/internal/wire"
)

// keeper is a counter that keeps its last three readings, each as a part. A label asks for the oldest.
type keeper struct {
	counter
	fetch   func(string) ([]byte, error)
	unsaved map[string][]byte
}

func newKeeper(start feed.Start) (feed.Joiner, error) {
	if start.Old != nil {
		return start.Old, nil
	}
	k := &keeper{fetch: start.Fetch, unsaved: map[string][]byte{}}
	if start.Head == nil {
		return k, nil
	}
	return k, json.Unmarshal(start.Head, &k.n)
}

func (k *keeper) parts() (names []string) {
	for n := max(k.n-2, 1); n <= k.n; n++ {
		names = append(names, fmt.Sprint("reading ", n))
	}
	return names
}

func (k *keeper) Join(m feed.Message, emit func(feed.Step) error) error {
	if m.Kind == feed.Labels {
		if oldest := k.parts()[0]; k.unsaved[oldest] == nil {
			_, _ = k.fetch(oldest) // the feed must notice a failure by itself
		}
		m.Kind = feed.Readings
	}
	if m.Kind == feed.Readings {
		k.unsaved[fmt.Sprint("reading ", k.n+1)] = m.Payload
	}
	return k.counter.Join(m, emit)
}

func (k *keeper) Save(put func(string, []byte) error) ([]byte, []string, error) {
	for name, part := range k.unsaved {
		if err := put(name, part); err != nil {
			return nil, nil, err
		}
		delete(k.unsaved, name)
	}
	head, _, err := k.counter.Save(nil)
	return head, k.parts(), err
}

func (r *rig) sendReadings(n int) {
	for range n {
		r.send("readings", "x", wire.Origin{})
	}
}

// push returns once the snapshot that follows a push has emptied the feed.
func (r *rig) push() {
	r.send("feed.model", "", wire.Origin{})
	jettest.Until(r.t, "the feed is empty", func() bool {
		info, err := r.Info(r.t.Context(), r.stream, "")
		return err == nil && info.State.Msgs == 0
	})
}

func (r *rig) awaitObjects(n int) {
	jettest.Until(r.t, fmt.Sprint("the store has ", n, " objects"), func() bool { return len(r.objects()) == n })
}

func (r *rig) status() feed.Status {
	status, err := feed.ReadStatus(r.t.Context(), r.Streams)
	check(r.t, err)
	return status
}

func TestOnlyNewPartsAreWrittenAndUnlistedOnesAreDeleted(t *testing.T) {
	r := newRig(t)
	_, stop := r.start("a", newKeeper)
	r.sendReadings(5)
	r.push()
	r.awaitObjects(4)
	stop()
	before := r.objects()
	r.start("b", newKeeper)
	r.send("labels", "x", wire.Origin{})
	r.push()
	r.await(6)
	r.awaitObjects(4)
	if kept := slices.DeleteFunc(r.objects(), func(name string) bool { return !slices.Contains(before, name) }); len(kept) != 2 {
		t.Errorf("%v became %v, want two parts kept", before, r.objects())
	}
}

func TestWhatAKilledWorkerWroteIsDeletedButNotWhatALaterOneDid(t *testing.T) {
	r := newRig(t)
	for _, name := range []string{"feed-0-unrecorded", "join-7-released", "feed-999999-later", "model-file"} {
		check(t, r.PutObject(t.Context(), name, []byte("x")))
	}
	_, err := r.JS.Publish(t.Context(), r.ChunkSubject("feed-0-half"), []byte("x"))
	check(t, err)
	r.start("a", newKeeper)
	r.sendReadings(1)
	if r.await(1); !slices.Equal(r.objects(), []string{"feed-999999-later", "model-file"}) {
		t.Errorf("the store has %v", r.objects())
	}
}

func TestAFailedFetchSkipsNoMessage(t *testing.T) {
	r := newRig(t)
	runner, _ := r.start("a", newKeeper)
	r.sendReadings(3)
	r.push()
	var parts []string
	for _, name := range r.objects() {
		if data, _ := r.GetObject(t.Context(), name); string(data) == "x" {
			parts = append(parts, name)
			check(t, r.DeleteObject(t.Context(), name))
		}
	}
	r.send("labels", "x", wire.Origin{})
	jettest.Until(t, "it says why", func() bool { return strings.Contains(runner.Problem(), "missing") })
	r.await(3)
	for _, name := range parts {
		check(t, r.PutObject(t.Context(), name, []byte("x")))
	}
	if r.await(4); r.failures.Load() > 0 {
		t.Error("a message was failed")
	}
	jettest.Until(t, "the problem has gone", func() bool { return runner.Problem() == "" })
}

func TestRowsGoOnWhileTheStoreIsFull(t *testing.T) {
	r := newRig(t)
	limit := func(bytes int64) {
		config := r.Objects.CachedInfo().Config
		config.MaxBytes = bytes
		_, err := r.JS.UpdateStream(t.Context(), config)
		check(t, err)
	}
	limit(1000)
	r.start("a", newKeeper)
	r.send("readings", strings.Repeat("x", 900), wire.Origin{})
	r.send("feed.model", "", wire.Origin{})
	jettest.Until(t, "status says why", func() bool { return strings.Contains(r.status().StoreFull, "raise the max_bytes of stream OBJ_") })
	r.sendReadings(1)
	r.await(2)
	limit(-1)
	jettest.Until(t, "the problem has gone", func() bool { return r.status().StoreFull == "" })
	r.awaitObjects(3)
}

// flood makes 300 readings of one, and claims that each takes a megabyte.
type flood struct {
	*keeper
	most *atomic.Int64
}

func (f flood) Unsaved() int { return len(f.unsaved) << 20 }

func (f flood) Join(m feed.Message, emit func(feed.Step) error) (err error) {
	for i := 0; i < 300 && err == nil; i++ {
		err = f.keeper.Join(m, emit)
		f.most.Store(max(f.most.Load(), int64(f.Unsaved())))
	}
	return err
}

func TestOneMessageGivesManyRowsInBoundedMemory(t *testing.T) {
	r, most := newRig(t), &atomic.Int64{}
	r.start("a", func(start feed.Start) (feed.Joiner, error) {
		k, err := newKeeper(start)
		return flood{k.(*keeper), most}, err
	})
	r.sendReadings(1)
	if r.await(300); most.Load() > 20<<20 {
		t.Errorf("the joiner held %d MiB", most.Load()>>20)
	}
}

// timer is a counter that holds each reading back until a tick, and calls that a problem.
type timer struct {
	counter
	due time.Time
}

func (w *timer) Due() time.Time { return w.due }

func (w *timer) Problem() string {
	if w.due.IsZero() {
		return ""
	}
	return "a reading waits"
}

func (w *timer) Join(m feed.Message, emit func(feed.Step) error) error {
	if m.Kind == feed.Readings {
		wait, err := time.ParseDuration(string(m.Payload))
		w.due = m.Stored.Add(wait)
		return err
	} else if m.Stored.Before(w.due) {
		return fmt.Errorf("the tick is %v early", w.due.Sub(m.Stored))
	}
	w.due = time.Time{}
	return w.counter.Join(feed.Message{}, emit)
}

func TestATickIsWrittenOnceAndIsSeenByAReplay(t *testing.T) {
	r, newTimer := newRig(t), func(feed.Start) (feed.Joiner, error) { return &timer{}, nil }
	_, stop := r.start("a", newTimer)
	r.send("readings", "1h", wire.Origin{})
	jettest.Until(t, "status has the joiner's problem", func() bool { return r.status().Problem == "a reading waits" })
	r.send("readings", "50ms", wire.Origin{})
	r.await(1)
	stop()
	r.start("b", newTimer)
	r.send("readings", "50ms", wire.Origin{})
	r.await(2)
	jettest.Until(t, "the problem has gone", func() bool { return r.status().Problem == "" })
	info, err := r.Info(t.Context(), r.stream, "")
	if check(t, err); info.State.Msgs != 5 || r.failures.Load() > 0 {
		t.Errorf("the feed has %d messages after %d failures, want three readings and two ticks", info.State.Msgs, r.failures.Load())
	}
}
