package feed_test

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/flow/internal/feed"
	"github.com/kernflow/kernflow/flow/internal/jet"
	"github.com/kernflow/kernflow/flow/internal/jet/jettest"
	"github.com/kernflow/kernflow/flow/internal/lease"
	"github.com/kernflow/kernflow/flow/internal/wire"
	"github.com/kernflow/kernflow/internal/service/broker"
)

var check = jettest.Check

// counter makes one query of each reading, which holds the number of readings so far.
type counter struct{ n int64 }

func newCounter(start feed.Start) (feed.Joiner, error) {
	c := &counter{}
	if start.Head == nil {
		return c, nil
	}
	return c, json.Unmarshal(start.Head, &c.n)
}

func (c *counter) Join(m feed.Message, emit func(feed.Step) error) error {
	if m.Kind != feed.Readings {
		return nil
	} else if string(m.Payload) == "junk" {
		return errors.New("junk")
	}
	c.n++
	rows, err := codec.NewBatch(codec.Ints("n", []int64{c.n}, nil))
	return cmp.Or(err, emit(feed.Step{Rows: rows}))
}

func (*counter) Err() error         { return nil }
func (*counter) Due() time.Time     { return time.Time{} }
func (*counter) Problem() string    { return "" }
func (*counter) Notes() []feed.Note { return nil }
func (*counter) Unsaved() int       { return 0 }

func (c *counter) Save(func(string, []byte) error) ([]byte, []string, error) {
	head, err := json.Marshal(c.n)
	return head, nil, err
}

// rig is a feed, and the feed.Log of its workers.
type rig struct {
	*jet.Streams
	t                   *testing.T
	stream              jetstream.Stream
	declined, pushFails atomic.Bool
	turns               bool
	// memory is that of the workers that are started.
	memory           uint64
	lastFailure      atomic.Pointer[error]
	pushes, failures atomic.Int64
}

func newRig(t *testing.T) *rig {
	t.Parallel()
	r := &rig{Streams: jettest.Open(t, broker.StartPrivate), t: t}
	var err error
	r.stream, err = feed.Ensure(t.Context(), r.Streams)
	check(t, err)
	return r
}

func (r *rig) Push(context.Context, *jetstream.RawStreamMsg) (_ feed.Push, rejected, err error) {
	if r.pushes.Add(1); r.pushFails.Load() {
		err = errors.New("the push is stuck")
	}
	return feed.Push{BatchRows: 10, Turns: r.turns}, nil, err
}

func (r *rig) ReportFailure(_ context.Context, _ *jetstream.RawStreamMsg, reason error) error {
	r.lastFailure.Store(&reason)
	r.failures.Add(1)
	return nil
}

func (r *rig) Dead(_ context.Context, workers []string) ([]string, error) {
	return slices.DeleteFunc(slices.Clone(workers), func(id string) bool { return strings.HasPrefix(id, "alive") }), nil
}

func (r *rig) Declined() bool { return r.declined.Load() }

func (r *rig) newRunner(worker string, newJoiner func(feed.Start) (feed.Joiner, error)) *feed.Runner {
	return feed.NewRunner(feed.Config{Streams: r.Streams, Log: r, Worker: worker, Term: 200 * time.Millisecond, Memory: r.memory, NewJoiner: newJoiner})
}

func (r *rig) start(worker string, newJoiner func(feed.Start) (feed.Joiner, error)) (*feed.Runner, func()) {
	runner := r.newRunner(worker, newJoiner)
	return runner, jettest.Go(r.t, runner.Run)
}

func (r *rig) send(subject, payload string, from wire.Origin) {
	_, err := r.Publish(r.t.Context(), r.stream, &nats.Msg{Subject: r.Subject(subject), Data: []byte(payload), Header: from.Header()}, nil)
	check(r.t, err)
}

// queries returns what the log has. As in a sink, a repeated batch counts once.
func (r *rig) queries() (ns []string) {
	marks := wire.Watermarks{}
	check(r.t, r.Scan(r.t.Context(), r.Input, r.Subject("queries", "default"), 1, func(msg *jetstream.RawStreamMsg) {
		from, invalid := wire.ReadOrigin(msg.Header)
		rows, err := codec.Decode(msg.Data)
		if check(r.t, cmp.Or(invalid, err)); marks.Admit(from, msg.Sequence) {
			for i := range rows.Rows() {
				ns = append(ns, string(rows.Columns()[0].AppendText(nil, i)))
			}
		}
	}))
	return ns
}

// objects names those of which the store has anything.
func (r *rig) objects() (names []string) {
	info, err := r.Info(r.t.Context(), r.Objects, ">")
	check(r.t, err)
	for subject := range info.State.Subjects {
		names = append(names, r.ObjectOf(subject))
	}
	return slices.Compact(slices.Sorted(slices.Values(names)))
}

func (r *rig) await(n int) {
	r.t.Helper()
	jettest.Until(r.t, "the readings are joined", func() bool { return len(r.queries()) >= n })
	for i, got := range r.queries() {
		if got != fmt.Sprint(i+1) || i >= n {
			r.t.Fatalf("the log has %v, want 1 to %d", r.queries(), n)
		}
	}
}

func TestEachReadingCountsOnceThroughSnapshotsAndChangesOfWorker(t *testing.T) {
	r, large := newRig(t), strings.Repeat("x", 5000) // a snapshot falls due after seven
	for turn := range 4 {
		_, stop := r.start(fmt.Sprint("worker", turn), newCounter)
		for i := range 10 {
			from := wire.Origin{Source: "gateway", Batch: uint64(10*turn + i + 1)}
			r.send("readings", large, from)
			r.send("readings", large, from)
		}
		r.send("readings", "junk", wire.Origin{})
		r.await(10 * (turn + 1))
		stop()
	}
	if len(r.objects()) == 0 || r.failures.Load() < 3 {
		t.Errorf("there are the objects %v after %d failures, want a snapshot and the junk reported", r.objects(), r.failures.Load())
	}
}

func TestALastingFailureStaysInTheReportUntilItEnds(t *testing.T) {
	r := newRig(t)
	r.pushFails.Store(true)
	r.send("readings", "", wire.Origin{})
	r.send("feed.model", "", wire.Origin{})
	runner, _ := r.start("a", newCounter)
	jettest.Until(t, "the failure is reported", func() bool { return runner.Problem() != "" })
	jettest.Until(t, "several retries have failed", func() bool {
		if problem := runner.Problem(); !strings.Contains(problem, "the push is stuck") {
			t.Fatalf("after %d tries the problem is %q", r.pushes.Load(), problem)
		}
		return r.pushes.Load() > 5
	})
	r.pushFails.Store(false)
	jettest.Until(t, "the problem has gone", func() bool { return runner.Problem() == "" })
}

func TestAWorkerThatIsTooOldLeavesTheFeedToANewerOne(t *testing.T) {
	r := newRig(t)
	r.send("readings", "", wire.Origin{})
	old, _ := r.start("old", func(feed.Start) (feed.Joiner, error) { return nil, errors.ErrUnsupported })
	jettest.Until(t, "it says why", func() bool { return strings.Contains(old.Problem(), "newer worker") })
	r.start("new", newCounter)
	if r.await(1); r.failures.Load() > 0 {
		t.Error("a message was failed")
	}
	jettest.Until(t, "the problem has gone", func() bool { return old.Problem() == "" })
}

func (r *rig) holder() lease.Holder {
	h, err := jet.ReadState[lease.Holder](r.t.Context(), r.Streams, "feed")
	check(r.t, err)
	return h
}

func TestAWorkerThatDeclinesTheModelGivesUpItsFeed(t *testing.T) {
	r := newRig(t)
	r.start("a", newCounter)
	jettest.Until(t, "it has the lease", func() bool { return r.holder().Owner == "a" })
	r.declined.Store(true)
	jettest.Until(t, "the lease is free", func() bool { return r.holder().Owner == "" })
}

func TestTheLeaseIsRenewedWhileTheStateLoads(t *testing.T) {
	r, loaded := newRig(t), make(chan struct{})
	defer close(loaded)
	r.start("a", func(feed.Start) (feed.Joiner, error) {
		<-loaded
		return &counter{}, nil
	})
	jettest.Until(t, "the lease has been renewed", func() bool { return r.holder().Renewals > 4 })
}

func (r *rig) ReadPush(context.Context, *jetstream.RawStreamMsg) (_ feed.Push, rejected, err error) {
	return feed.Push{BatchRows: 10}, nil, nil
}

func TestAHolderThatDiedAtRestIsReplacedOnceAReadingWaits(t *testing.T) {
	r := newRig(t)
	_, stop := r.start("first", newCounter)
	r.send("readings", "x", wire.Origin{})
	r.await(1)
	stop()
	_, err := jet.UpdateState(t.Context(), r.Streams, "feed", func(record *map[string]any) error {
		(*record)["owner"], (*record)["rest_ns"] = "dead", time.Hour
		return nil
	})
	check(t, err)
	r.start("second", newCounter)
	r.send("readings", "x", wire.Origin{})
	r.await(2)
}
