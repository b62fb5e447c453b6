package flow

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/kernflow/kernflow/codec"
)

// Model answers queries. It must be immutable, and safe for concurrent use.
type Model interface {
	// Answer returns one row for each query row. An error fails the batch.
	Answer(ctx context.Context, queries *codec.Batch) (*codec.Batch, error)
}

// Learner is a Model that takes samples.
type Learner interface {
	Model
	// Learn returns a new model, and how many of the rows it took. An error skips
	// the batch. All workers must decide alike, so it depends on nothing else.
	Learn(ctx context.Context, samples *codec.Batch) (Model, int, error)
}

// WorkerConfig holds a worker's settings.
type WorkerConfig struct {
	// Load turns the file of a push into a model.
	Load func(file []byte) (Model, error)
	// Slots is how many batches of one model may be in hand at once. The default is 1.
	Slots int
	// Grace is how long batches in hand may take once the context has ended. The default is no time.
	Grace time.Duration
	// Observe, if set, hears of each batch that was answered. Calls can be concurrent.
	Observe func(Event)
}

// Event describes one answered batch.
type Event struct {
	Model string
	// Ask says that the batch came by request-reply.
	Ask bool
	// Results is nil if Err says why.
	Results *codec.Batch
	Err     error
	Took    time.Duration
}

type worker struct {
	*Bus
	config WorkerConfig
	id     string
	// stop ends the taking of batches, and work ends their computing.
	stop, work context.Context
	// alone is held exclusively for a batch that may kill the process, so that no other is blamed with it.
	alone sync.RWMutex

	running sync.WaitGroup
	mu      sync.Mutex
	served  map[string]*servedModel
}

type servedModel struct {
	history *history
	cancel  context.CancelFunc
}

// Serve answers the queries of every model, present and future, until ctx ends.
// It then finishes the batches in hand, for as long as Grace allows, and returns nil.
func (b *Bus) Serve(ctx context.Context, config WorkerConfig) error {
	if config.Load == nil {
		return errors.New("a worker needs a Load function")
	}
	w := &worker{Bus: b, config: config, id: rand.Text()[:12], served: map[string]*servedModel{}}
	stop, stopNow := context.WithCancel(ctx)
	work, abandon := context.WithCancel(context.WithoutCancel(ctx))
	w.stop, w.work = stop, work
	defer abandon()
	defer w.running.Wait()
	defer func() {
		stopNow()
		time.AfterFunc(config.Grace, abandon)
	}()

	pushes := make(chan struct{}, 1)
	for subject, handle := range map[string]nats.MsgHandler{
		workersSubject: w.introduce,
		subject("*", "model"): func(*nats.Msg) {
			select {
			case pushes <- struct{}{}:
			default:
			}
		},
	} {
		subscription, err := b.conn.Subscribe(subject, handle)
		if err != nil {
			return err
		}
		context.AfterFunc(work, func() { _ = subscription.Unsubscribe() })
	}
	if err := w.serveAsks(); err != nil {
		return err
	}
	for {
		if err := w.discover(); err != nil && ctx.Err() == nil {
			return err
		}
		select {
		case <-ctx.Done():
			return nil
		case <-pushes:
		case <-time.After(time.Second):
		}
	}
}

func (w *worker) introduce(msg *nats.Msg) {
	host, _ := os.Hostname()
	body, _ := json.Marshal(WorkerStatus{ID: w.id, Host: host, PID: os.Getpid()})
	_ = msg.Respond(body) // the asker times out
}

// discover starts on new models.
func (w *worker) discover() error {
	logs, err := w.findLogs(w.stop, "*")
	if err != nil {
		return err
	}
	for _, l := range logs {
		w.serve(l)
	}
	return nil
}

// lookUp returns nil for a model that the worker is not serving.
func (w *worker) lookUp(model string) *servedModel {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.served[model]
}

// serve returns the history of a log, and starts working on it if that has not happened.
func (w *worker) serve(l *modelLog) *history {
	w.mu.Lock()
	defer w.mu.Unlock()
	if old := w.served[l.model]; old != nil && old.history.log.id == l.id {
		return old.history
	} else if old != nil {
		old.cancel()
	}
	ctx, cancel := context.WithCancel(w.work)
	served := &servedModel{history: &history{log: l, worker: w}, cancel: cancel}
	w.served[l.model] = served
	// Asks wait on this lock until the log is open.
	served.history.mu.Lock()
	w.running.Go(func() {
		defer cancel()
		err := w.serveModel(ctx, served.history)
		if err != nil && w.stop.Err() == nil && ctx.Err() == nil {
			w.logger.Warn("stopped serving a model", "model", l.model, "reason", err.Error())
		}
		w.mu.Lock()
		defer w.mu.Unlock()
		if w.served[l.model] == served {
			delete(w.served, l.model)
		}
	})
	return served.history
}

// serveModel runs a model's slots and its housekeeping. After an error the model is discovered anew.
func (w *worker) serveModel(work context.Context, h *history) error {
	work, fail := context.WithCancelCause(work)
	defer fail(nil)
	idle, stopIdle := context.WithCancel(work)
	defer stopIdle()
	defer context.AfterFunc(w.stop, stopIdle)()

	h.unusable = h.log.open(idle)
	h.mu.Unlock()
	if h.unusable != nil {
		return h.unusable
	}
	queue, err := h.log.queue(idle)
	if err != nil {
		return err
	}
	w.logger.Info("serving", "model", h.log.model)
	var slots sync.WaitGroup
	for range max(w.config.Slots, 1) {
		slots.Go(func() {
			if err := w.runSlot(work, h, queue); err != nil {
				fail(err)
			}
		})
	}
	keeper := &housekeeper{history: h}
	for sleep(idle, 500*time.Millisecond) == nil {
		if err := keeper.tidy(idle); errors.Is(err, ErrNoModel) {
			fail(err)
		} else if err != nil && idle.Err() == nil {
			w.logger.Warn("housekeeping failed", "model", h.log.model, "reason", err.Error())
		}
	}
	slots.Wait()
	return context.Cause(work)
}

// guarded turns a model's panic into the failure of one batch.
func guarded[T any](call func() (T, error)) (result T, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("the model broke down: %v", cause)
		}
	}()
	return call()
}

// compute answers one payload from a version. Its error is the batch's own, unless ctx has ended.
func (w *worker) compute(ctx context.Context, v *version, payload []byte) (*codec.Batch, error) {
	if v.broken != nil {
		return nil, v.broken
	}
	queries, err := codec.Decode(payload)
	if err != nil {
		return nil, err
	}
	return guarded(func() (*codec.Batch, error) {
		results, err := v.model.Answer(ctx, queries)
		if err == nil && results.Rows() != queries.Rows() {
			return nil, fmt.Errorf("the model gave %d rows for %d queries", results.Rows(), queries.Rows())
		}
		return results, err
	})
}

func (w *worker) observe(e Event) {
	if e.Err != nil {
		e.Results = nil
	}
	if w.config.Observe != nil {
		w.config.Observe(e)
	}
}
