package flow

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/kernflow/kernflow/flow/internal/feed"
	"github.com/kernflow/kernflow/flow/internal/jet"
	"github.com/kernflow/kernflow/flow/internal/recorder"
	"github.com/kernflow/kernflow/flow/internal/wire"
)

// Housekeeping runs at these intervals.
const (
	busyInterval = 200 * time.Millisecond
	idleInterval = time.Second
)

// servedModel is one model's log, as one worker serves it.
type servedModel struct {
	*worker
	log     *modelLog
	loader  *loader
	history *history
	cancel  context.CancelFunc
	// recorder is nil without a Recorder, and feed until the model is known to have one.
	recorder *recorder.Recorder
	feed     atomic.Pointer[feed.Runner]

	// opened is closed once the log is open, or unusable says why it is not.
	opened   chan struct{}
	unusable error

	// lastAsked is the version that answered the last request.
	lastAsked atomic.Pointer[version]
	// unreleased counts the bytes of results stored since housekeeping was last woken through wake.
	unreleased atomic.Int64
	wake       chan struct{}
	// active is when the model last had something to do. resting says that housekeeping waits for longer than usual.
	active  atomic.Pointer[time.Time]
	resting atomic.Bool
	// declined and housekeeping's problem go into the replies to pings.
	declined atomic.Pointer[declinedModel]
	problem  atomic.Pointer[string]

	readiness sync.Mutex
	// ready is closed while the worker takes the model's batches. It then also takes asks that others pass on.
	ready         chan struct{}
	forwardedAsks *nats.Subscription
}

func (w *worker) newServedModel(l *modelLog, cancel context.CancelFunc) *servedModel {
	m := &servedModel{
		worker: w, log: l, loader: &loader{worker: w, log: l}, cancel: cancel,
		opened: make(chan struct{}), wake: make(chan struct{}, 1), ready: make(chan struct{}),
	}
	m.active.Store(new(time.Now()))
	m.history = newHistory(l, m.loader)
	if w.config.NewRecorder != nil {
		m.recorder = m.newRecorder()
		m.history.unscored, l.beforeRelease = &m.recorder.Unscored, m.recorder.BeforeRelease
	}
	return m
}

// run runs the model's slots and its housekeeping. After an error the model is discovered anew.
func (m *servedModel) run(work context.Context) error {
	work, fail := context.WithCancelCause(work)
	defer fail(nil)
	idle, stopIdle := context.WithCancel(work)
	defer stopIdle()
	defer context.AfterFunc(m.stop, stopIdle)()

	m.unusable = m.log.Open(idle)
	close(m.opened)
	if m.unusable != nil {
		return m.unusable
	}
	queue, err := m.log.Queue(idle)
	if err != nil {
		return err
	}
	var slots sync.WaitGroup
	for range max(m.config.Slots, 1) {
		slots.Go(func() {
			if err := m.runSlot(work, idle, queue.Config.AckWait); err != nil {
				fail(err)
			}
		})
	}
	if m.recorder != nil {
		slots.Go(func() { m.recorder.Run(idle) })
	}
	for keeper := newHousekeeper(m); idle.Err() == nil; {
		pause, err := keeper.runOnce(idle)
		if keeper.hasFeed && m.feed.Load() == nil && m.config.Join != nil {
			runner := feed.NewRunner(feed.Config{Streams: m.log.Streams, Log: feedLog{m}, Worker: m.id, Term: queue.Config.AckWait, Memory: m.config.Memory, NewJoiner: m.config.Join})
			m.feed.Store(runner)
			slots.Go(func() { runner.Run(idle) })
		}
		if errors.Is(err, ErrNoModel) || errors.Is(err, nats.ErrConnectionClosed) {
			fail(err)
		} else if idle.Err() == nil && !errors.Is(err, jet.ErrOutage) {
			m.setProblem(err)
		}
		var outage <-chan struct{}
		if pause < idleInterval || err != nil {
			m.active.Store(new(time.Now()))
		} else if pause = m.rest(pause); pause > idleInterval {
			outage = (*m.calm.Load()).Done()
		}
		m.resting.Store(outage != nil)
		select {
		case <-idle.Done():
		case <-outage:
		case <-m.wake:
		case <-time.After(pause):
		}
	}
	slots.Wait()
	m.setReady(false)
	return context.Cause(work)
}

func (m *servedModel) rest(usual time.Duration) time.Duration { return m.Rest(usual, *m.active.Load()) }

// rouse ends a rest.
func (m *servedModel) rouse() {
	if m.active.Store(new(time.Now())); m.resting.Swap(false) {
		jet.Notify(m.wake)
	}
}

// setProblem logs a failure of housekeeping, unless it is the same as the last.
func (m *servedModel) setProblem(err error) {
	if err == nil {
		m.problem.Store(nil)
		return
	}
	text := "tidying model " + m.log.Model + ": " + wire.ShortReason(err)
	if last := m.problem.Swap(&text); last == nil || *last != text {
		m.Logger.Warn("housekeeping failed", "model", m.log.Model, "reason", wire.ShortReason(err))
	}
}

// before is history.before, but stops taking batches if the worker cannot load the model.
func (m *servedModel) before(ctx context.Context, seq uint64) (*version, error) {
	v, err := m.history.before(ctx, seq)
	if d, ok := errors.AsType[*declinedModel](err); ok {
		if last := m.declined.Swap(d); last == nil || last.pointer != d.pointer {
			m.Logger.Error("declining a model; its batches are left to other workers", "model", m.log.Model, "reason", wire.ShortReason(d.reason))
		}
		m.setReady(false)
	} else if last := m.declined.Load(); err == nil && last != nil && v.broken == nil && v.pointer.seq >= last.pointer {
		m.declined.CompareAndSwap(last, nil)
	}
	return v, err
}

func (m *servedModel) isReady() bool {
	m.readiness.Lock()
	defer m.readiness.Unlock()
	return m.forwardedAsks != nil
}

func (m *servedModel) setReady(ready bool) {
	m.readiness.Lock()
	defer m.readiness.Unlock()
	switch {
	case ready == (m.forwardedAsks != nil):
	case ready:
		var err error
		if m.forwardedAsks, err = m.Conn.ChanQueueSubscribe(wire.ReadySubject(m.log.Model), jet.WorkersConsumer, m.asks); err == nil {
			close(m.ready)
			if m.declined.Load() == nil {
				m.Logger.Info("serving", "model", m.log.Model)
			}
		}
	default:
		_ = m.forwardedAsks.Unsubscribe() // it fails only on a closed connection
		m.forwardedAsks, m.ready = nil, make(chan struct{})
	}
}

func (m *servedModel) awaitReady(ctx context.Context) error {
	m.readiness.Lock()
	ready := m.ready
	m.readiness.Unlock()
	return jet.Await(ctx, ready)
}
