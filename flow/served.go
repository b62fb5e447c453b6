package flow

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/kernflow/kernflow/internal/base/setting"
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
	// recording is nil without a Recorder.
	recording *recording

	// opened is closed once the log is open, or unusable says why it is not.
	opened   chan struct{}
	unusable error

	// lastAsked is the version that answered the last request.
	lastAsked atomic.Pointer[version]
	// unreleased counts the bytes of results stored since housekeeping was last woken through wake.
	unreleased atomic.Int64
	wake       chan struct{}
	// declined and the problems go into the replies to pings.
	declined             atomic.Pointer[declinedModel]
	problem, feedProblem atomic.Pointer[string]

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
	m.history = newHistory(l, m.loader)
	if w.config.Record != nil {
		m.recording, m.history.unscored = &recording{servedModel: m}, &unscoredBatches{}
		l.beforeRelease = m.recording.beforeRelease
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

	m.unusable = m.log.open(idle)
	close(m.opened)
	if m.unusable != nil {
		return m.unusable
	}
	queue, err := m.log.queue(idle)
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
	if m.recording != nil {
		slots.Go(func() { m.recording.run(idle) })
	}
	for keeper, joining := newHousekeeper(m), false; idle.Err() == nil; {
		pause, err := keeper.runOnce(idle)
		if keeper.hasFeed && !joining && m.config.Join != nil {
			joining = true
			slots.Go(func() { m.runFeed(idle, queue.Config.AckWait) })
		}
		if errors.Is(err, ErrNoModel) || errors.Is(err, nats.ErrConnectionClosed) {
			fail(err)
		} else if idle.Err() == nil && !errors.Is(err, errOutage) {
			m.setProblem(err)
		}
		select {
		case <-idle.Done():
		case <-m.wake:
		case <-time.After(pause):
		}
	}
	slots.Wait()
	m.setReady(false)
	return context.Cause(work)
}

// setProblem logs a failure of housekeeping, unless it is the same as the last.
func (m *servedModel) setProblem(err error) {
	if err == nil {
		m.problem.Store(nil)
		return
	}
	text := "tidying model " + m.log.model + ": " + shortReason(err)
	if last := m.problem.Swap(&text); last == nil || *last != text {
		m.logger.Warn("housekeeping failed", "model", m.log.model, "reason", shortReason(err))
	}
}

// before is history.before, but stops taking batches if the worker cannot load the model.
func (m *servedModel) before(ctx context.Context, seq uint64) (*version, error) {
	v, err := m.history.before(ctx, seq)
	if d, ok := errors.AsType[*declinedModel](err); ok {
		if last := m.declined.Swap(d); last == nil || last.pointer != d.pointer {
			m.logger.Error("declining a model; its batches are left to other workers", "model", m.log.model, "reason", shortReason(d.reason))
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
		if m.forwardedAsks, err = m.conn.ChanQueueSubscribe(readySubject(m.log.model), workersConsumer, m.asks); err == nil {
			close(m.ready)
			if m.declined.Load() == nil {
				m.logger.Info("serving", "model", m.log.model)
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
	return await(ctx, ready)
}

// declinedModel says that this worker cannot load the model of a pointer. Another may.
type declinedModel struct {
	pointer uint64
	reason  error
}

func (d *declinedModel) Error() string {
	return "the worker cannot load the model: " + d.reason.Error()
}

func (d *declinedModel) Unwrap() error { return d.reason }

var errPoisonModel = setting.Errorf("%d workers like this one died while loading it; give a worker more memory or fewer {models}, or push a smaller model", maxCrashes)

// loader is a worker's modelSource for one log. The history's replayLock guards it.
type loader struct {
	worker *worker
	log    *modelLog
	// model is the last file loaded, without samples.
	model  Model
	digest string
	// endAttempt is set from a load until the end of its replay, since either may run out of memory.
	endAttempt func(context.Context) error

	// failed is the last load that failed. It is tried again at retryAt, each time after a longer pause.
	failed     *declinedModel
	failedFile string
	pause      time.Duration
	retryAt    time.Time
	// givenUp makes that failure fail the queries too. Housekeeping sets it, without the lock.
	givenUp atomic.Bool
}

func (d *loader) load(ctx context.Context, p pointer) (Model, error) {
	if d.model != nil && d.digest == p.Digest {
		return d.model, nil
	}
	if d.failed != nil && d.failedFile == p.File {
		if d.givenUp.Load() {
			return nil, brokenModel{d.failed}
		} else if time.Now().Before(d.retryAt) {
			return nil, d.failed
		}
	}
	d.replayed(ctx)
	endAttempt, err := d.worker.beginLoading(ctx, d.log, p)
	if errors.Is(err, errPoison) {
		return nil, d.decline(p, errPoisonModel)
	} else if err != nil {
		return nil, err
	}
	d.endAttempt = endAttempt
	file, err := d.log.modelFile(ctx, p)
	if err != nil {
		return nil, err
	}
	model, err := catchPanic(func() (Model, error) { return d.worker.config.Load(file) })
	if err != nil {
		return nil, d.decline(p, err)
	}
	d.model, d.digest = model, p.Digest
	return model, nil
}

func (d *loader) replayed(ctx context.Context) {
	if d.endAttempt != nil {
		_ = d.endAttempt(ctx) // a record that stays counts one death, and the next load clears it
		d.endAttempt = nil
	}
}

func (d *loader) skipped(ctx context.Context, seq uint64, from origin, reason error) error {
	return d.log.recordFailure(ctx, "", seq, from, reason)
}

func (d *loader) decline(p pointer, reason error) error {
	if d.failedFile != p.File {
		d.pause = time.Second
		d.givenUp.Store(false)
	}
	d.pause = min(2*d.pause, 10*time.Minute)
	d.failed, d.failedFile, d.retryAt = &declinedModel{p.seq, reason}, p.File, time.Now().Add(d.pause)
	return d.failed
}

func (l *modelLog) modelFile(ctx context.Context, p pointer) ([]byte, error) {
	file, err := l.getObject(ctx, p.File)
	if err == nil && digestOf(file) != p.Digest {
		return nil, brokenModel{errors.New("the model's file does not have the digest in its pointer; push the model again")}
	}
	return file, err
}
