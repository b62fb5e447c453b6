package flow

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/table/message"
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

// Remarker is a Learner that may leave out some of a batch's samples.
type Remarker interface {
	Learner
	// Remark says which the Learn that returned this model left out, or is empty. It is listed among the failures.
	Remark() string
}

// Describer is a Model that gives its own description. JSON messages for it then have all its features, as numbers.
// For any other model, a message's keys are its columns.
type Describer interface {
	Model
	Describe() Description
}

// StoredAnswerer is a Model that has more to tell sinks, which get all results in order, than it has to tell [Bus.Ask].
type StoredAnswerer interface {
	Model
	// AnswerStored takes the place of Answer for the queries of a job.
	AnswerStored(ctx context.Context, queries *codec.Batch) (*codec.Batch, error)
}

// WorkerConfig holds a worker's settings.
type WorkerConfig struct {
	// Load turns the file of a push into a model. After an error, the worker leaves that model's batches to others.
	Load func(file []byte) (Model, error)
	// Join makes the Joiner of a model whose description has such settings. It starts afresh at the time of the
	// push if state is nil, and otherwise from what MarshalBinary gave. A worker without it leaves feeds to others.
	Join func(settings json.RawMessage, pushed time.Time, state []byte) (Joiner, error)
	// Models names the models to serve. The default is all, present and future.
	Models []string
	// Memory is how many bytes the process may use, if that is known. A worker declines
	// a model that keeps killing workers with the same Memory and Models.
	Memory uint64
	// Slots is how many batches of one model may be in hand at once. The default is 1.
	Slots int
	// Grace is how long batches in hand may take once the context has ended. The default is no time.
	Grace time.Duration
	// Record, if set, makes a model's Recorder, from its last state or nil.
	Record func(state []byte) Recorder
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
	// When stop ends, no more batches are taken. When work ends, those in hand are abandoned.
	stop, work context.Context
	// computeLock is held exclusively for a batch that may crash the process, so that a crash is not blamed on other batches.
	computeLock sync.RWMutex
	// loading is the same for a model.
	loading sync.RWMutex
	asks    chan *nats.Msg

	running sync.WaitGroup
	mu      sync.Mutex
	served  map[string]*servedModel
}

// Serve answers the queries of its models until ctx ends.
// It then finishes the batches in hand, for as long as Grace allows, and returns nil.
func (b *Bus) Serve(ctx context.Context, config WorkerConfig) error {
	if config.Load == nil {
		return errors.New("a worker needs a Load function")
	}
	for _, model := range config.Models {
		if err := CheckName("model", model); err != nil {
			return err
		}
	}
	w := &worker{Bus: b, asks: make(chan *nats.Msg, maxWaitingAsks), config: config, id: rand.Text()[:12], served: map[string]*servedModel{}}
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
		workersSubject:        w.replyToPing,
		subject("*", "model"): func(*nats.Msg) { notify(pushes) },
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

// discover starts on new models.
func (w *worker) discover() error {
	logs, err := w.findLogs(w.stop, "*")
	if err != nil {
		return err
	}
	for _, l := range logs {
		if len(w.config.Models) == 0 || slices.Contains(w.config.Models, l.model) {
			w.serve(l)
		}
	}
	return nil
}

// lookUp returns nil for a model that the worker is not serving.
func (w *worker) lookUp(model string) *servedModel {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.served[model]
}

// serve starts working on a log, if that has not happened.
func (w *worker) serve(l *modelLog) *servedModel {
	w.mu.Lock()
	defer w.mu.Unlock()
	if old := w.served[l.model]; old != nil && old.log.id == l.id {
		return old
	} else if old != nil {
		old.cancel()
	}
	ctx, cancel := context.WithCancel(w.work)
	served := w.newServedModel(l, cancel)
	w.served[l.model] = served
	w.running.Go(func() {
		defer cancel()
		err := served.run(ctx)
		if err != nil && w.stop.Err() == nil && ctx.Err() == nil {
			w.logger.Warn("stopped serving a model", "model", l.model, "reason", err.Error())
		}
		w.mu.Lock()
		defer w.mu.Unlock()
		if w.served[l.model] == served {
			delete(w.served, l.model)
		}
	})
	return served
}

// catchPanic turns a model's panic into the failure of one batch.
func catchPanic[T any](call func() (T, error)) (result T, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("the model broke down: %v", cause)
		}
	}()
	return call()
}

// compute answers one payload from a version. Its error is the batch's own, unless ctx has ended. content is nil for Arrow.
func (w *worker) compute(ctx context.Context, v *version, payload []byte, stored bool) (results *codec.Batch, content *message.Content, err error) {
	if v.broken != nil {
		return nil, nil, v.broken
	}
	queries, content, err := v.decode(message.Queries, payload)
	if err != nil {
		return nil, nil, err
	}
	results, err = catchPanic(func() (*codec.Batch, error) {
		answer := v.model.Answer
		if m, ok := v.model.(StoredAnswerer); ok && stored {
			answer = m.AnswerStored
		}
		results, err := answer(ctx, queries)
		if err == nil && results.Rows() != queries.Rows() {
			return nil, fmt.Errorf("the model gave %d rows for %d queries", results.Rows(), queries.Rows())
		}
		return results, err
	})
	return results, content, err
}

func (w *worker) observe(e Event) {
	if e.Err != nil {
		e.Results = nil
	}
	if w.config.Observe != nil {
		w.config.Observe(e)
	}
}
