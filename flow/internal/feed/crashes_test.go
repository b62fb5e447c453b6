package feed_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/kernflow/kernflow/flow/internal/feed"
	"github.com/kernflow/kernflow/flow/internal/jet"
	"github.com/kernflow/kernflow/flow/internal/jet/jettest"
	"github.com/kernflow/kernflow/flow/internal/wire"
)

// fragile is a counter that calls die for the messages that kills picks.
type fragile struct {
	feed.Joiner
	kills func(feed.Message) bool
	die   func()
}

func (f fragile) Join(m feed.Message, emit func(feed.Step) error) error {
	if f.kills(m) {
		f.die()
	}
	return f.Joiner.Join(m, emit)
}

// countDeaths starts one worker after another, until one survives long enough for done to hold, or limit have died.
// A death leaves the feed's record as it was at that moment, with the worker's name on the lease.
func (r *rig) countDeaths(name string, limit int, newJoiner func(start feed.Start, die func()) (feed.Joiner, error), done func(*feed.Runner) bool) int {
	for deaths := range limit {
		var last atomic.Pointer[json.RawMessage]
		ctx, kill := context.WithCancel(r.t.Context())
		runner := r.newRunner(fmt.Sprint(name, deaths), func(start feed.Start) (feed.Joiner, error) {
			return newJoiner(start, func() {
				record, _ := jet.ReadState[json.RawMessage](ctx, r.Streams, "feed")
				kill()
				last.Store(&record)
			})
		})
		stop := jettest.Go(r.t, func(context.Context) { runner.Run(ctx) })
		jettest.Until(r.t, "the worker dies or gets through", func() bool { return last.Load() != nil || done(runner) })
		kill()
		stop()
		record := last.Load()
		if record == nil {
			return deaths
		}
		_, err := r.JS.Publish(r.t.Context(), r.Subject("state", "feed"), *record)
		check(r.t, err)
	}
	return limit
}

func killedBy(kills func(feed.Message) bool) func(feed.Start, func()) (feed.Joiner, error) {
	return func(start feed.Start, die func()) (feed.Joiner, error) {
		c, err := newCounter(start)
		return fragile{c, kills, die}, err
	}
}

func isPoison(m feed.Message) bool { return string(m.Payload) == "poison" }

func TestAMessageThatKillsWorkersIsSetAside(t *testing.T) {
	r := newRig(t)
	r.sendReadings(20)
	r.send("readings", "poison", wire.Origin{})
	r.sendReadings(20)
	deaths := r.countDeaths("w", 10, killedBy(isPoison), func(*feed.Runner) bool { return len(r.queries()) == 40 })
	if r.await(40); deaths < 6 || deaths > 7 || r.failures.Load() != 1 || !strings.Contains((*r.lastFailure.Load()).Error(), "set aside") {
		t.Errorf("%d workers died, and %d messages failed", deaths, r.failures.Load())
	}
}

func TestAPushThatKillsWorkersTakesEffectWithoutThePast(t *testing.T) {
	r := newRig(t)
	r.send("feed.model", "", wire.Origin{})
	r.sendReadings(1)
	r.countDeaths("w", 10, killedBy(func(m feed.Message) bool { return m.Kind == feed.Replaced }), func(*feed.Runner) bool { return len(r.queries()) == 1 })
	if r.await(1); r.pushes.Load() != 1 || !strings.Contains((*r.lastFailure.Load()).Error(), "afresh") {
		t.Errorf("%d pushes were handed on, after the failure %v", r.pushes.Load(), *r.lastFailure.Load())
	}
}

func TestWorkersThatOnlyLostTheLeaseSetNothingAside(t *testing.T) {
	r := newRig(t)
	r.send("readings", "poison", wire.Origin{})
	if deaths := r.countDeaths("alive", 8, killedBy(isPoison), func(*feed.Runner) bool { return r.failures.Load() > 0 }); deaths < 8 {
		t.Errorf("the message was set aside after %d", deaths)
	}
}

func TestAStateThatKillsWorkersWaitsForALargerOne(t *testing.T) {
	r := newRig(t)
	r.sendReadings(1)
	deaths := r.countDeaths("w", 10, func(_ feed.Start, die func()) (feed.Joiner, error) {
		die()
		return nil, errors.New("dead")
	}, func(runner *feed.Runner) bool { return strings.Contains(runner.Problem(), "more memory") })
	r.memory = 1 << 30
	r.start("large", newCounter)
	if r.await(1); deaths != 5 || r.failures.Load() > 0 {
		t.Errorf("%d workers died, and %d messages failed", deaths, r.failures.Load())
	}
}

// Each takes five terms to load, and its renewals do not get through meanwhile.
func TestTwoWorkersDoNotTakeTheLeaseFromEachOtherForEver(t *testing.T) {
	r := newRig(t)
	r.sendReadings(1)
	for _, name := range []string{"alive1", "alive2"} {
		link := &slowLink{}
		streams := link.connect(r)
		runner := feed.NewRunner(feed.Config{Streams: streams, Log: r, Worker: name, Term: 100 * time.Millisecond, NewJoiner: func(start feed.Start) (feed.Joiner, error) {
			link.Lock()
			defer link.Unlock()
			time.Sleep(500 * time.Millisecond)
			return newCounter(start)
		}})
		jettest.Go(t, runner.Run)
	}
	r.await(1)
}

// slowLink holds a worker's publishes back while it is locked.
type slowLink struct {
	jetstream.JetStream
	sync.RWMutex
}

func (l *slowLink) PublishMsg(ctx context.Context, msg *nats.Msg, options ...jetstream.PublishOpt) (*jetstream.PubAck, error) {
	l.RLock()
	defer l.RUnlock()
	return l.JetStream.PublishMsg(ctx, msg, options...)
}

func (l *slowLink) connect(r *rig) *jet.Streams {
	client, err := jet.New(r.Conn, "", nil)
	check(r.t, err)
	streams := *r.Streams
	l.JetStream, client.JS, streams.Client = client.JS, l, client
	return &streams
}
