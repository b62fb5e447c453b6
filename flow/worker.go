package flow

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/flow/internal/jet"
	"github.com/kernflow/kernflow/flow/internal/wire"
)

// WorkerConfig holds a worker's settings.
type WorkerConfig struct {
	// Load turns the file of a push into a model. After an error, the worker leaves that model's batches to others.
	// An error that wraps [errors.ErrUnsupported] says that the model needs a newer worker: this one then also
	// leaves its feed alone, and does not fail its batches even if the model is replaced.
	Load func(file []byte) (Model, error)
	// Join makes the Joiner of a model that has a feed; the settings are its [Description.Join].
	// A worker without Join leaves feeds to others.
	Join func(JoinStart) (Joiner, error)
	// Models names the models to serve. The default is all, present and future.
	Models []string
	// Memory is how many bytes the process may use, if that is known. A worker declines
	// a model that keeps killing workers with the same Memory and Models.
	Memory uint64
	// Slots is how many batches of one model may be in hand at once. The default is 1.
	Slots int
	// Grace is how long batches in hand may take once the context has ended. The default is no time.
	Grace time.Duration
	// NewRecorder, if set, makes a model's Recorder, from all the parts that its Save has returned.
	// The state of an earlier release is one part, named "".
	NewRecorder func(state map[string][]byte) Recorder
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
	*jet.Client
	bus    *Bus
	config WorkerConfig
	id     string
	// When stop ends, no more batches are taken. When work ends, those in hand are abandoned.
	stop, work context.Context
	// computeLock is held exclusively for a batch that may crash the process, so that a crash is not blamed on other batches.
	computeLock sync.RWMutex
	// loading does the same for a model that may crash the process as it loads.
	loading sync.RWMutex
	asks    chan *nats.Msg
	// calm has a context that ends at the next outage, or with stop.
	calm atomic.Pointer[context.Context]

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
	w := &worker{Client: b.client, bus: b, asks: make(chan *nats.Msg, maxWaitingAsks), config: config, id: rand.Text()[:12], served: map[string]*servedModel{}}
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
		wire.WorkersSubject: w.replyToPing,
		wire.Subject("*", "model"): func(push *nats.Msg) {
			if m := w.lookUp(strings.Split(push.Subject, ".")[1]); m != nil {
				m.rouse()
			}
			jet.Notify(pushes)
		},
	} {
		subscription, err := b.client.Conn.Subscribe(subject, handle)
		if err != nil {
			return err
		}
		context.AfterFunc(work, func() { _ = subscription.Unsubscribe() })
	}
	endCalm, epoch := w.beginCalm(), w.Epoch()
	if err := w.serveAsks(); err != nil {
		return err
	}
	for active, next := time.Now(), time.Now(); ; {
		if now := w.Epoch(); now != epoch {
			end := endCalm
			endCalm, epoch, active, next = w.beginCalm(), now, time.Now(), time.Now()
			end()
		}
		if !time.Now().Before(next) {
			if err := w.discover(); err != nil && ctx.Err() == nil {
				return err
			}
			next = time.Now().Add(w.Rest(time.Second, active))
		}
		select {
		case <-ctx.Done():
			return nil
		case <-pushes:
			active, next = time.Now(), time.Now()
		case <-time.After(time.Second):
		}
	}
}

func (w *worker) beginCalm() context.CancelFunc {
	calm, end := context.WithCancel(w.stop)
	w.calm.Store(&calm)
	return end
}

// discover starts on new models.
func (w *worker) discover() error {
	logs, err := w.bus.findLogs(w.stop, "*")
	if err != nil {
		return err
	}
	logs = slices.DeleteFunc(logs, func(l *modelLog) bool { return len(w.config.Models) > 0 && !slices.Contains(w.config.Models, l.Model) })
	w.SetModels(len(logs))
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

// serve starts working on a log, if that has not happened.
func (w *worker) serve(l *modelLog) *servedModel {
	w.mu.Lock()
	defer w.mu.Unlock()
	if old := w.served[l.Model]; old != nil && old.log.ID == l.ID {
		return old
	} else if old != nil {
		old.cancel()
	}
	ctx, cancel := context.WithCancel(w.work)
	served := w.newServedModel(l, cancel)
	w.served[l.Model] = served
	w.running.Go(func() {
		defer cancel()
		err := served.run(ctx)
		if err != nil && !errors.Is(err, ErrNoModel) && w.stop.Err() == nil && ctx.Err() == nil { // a model may be removed
			w.Logger.Warn("stopped serving a model", "model", l.Model, "reason", err.Error())
		}
		w.mu.Lock()
		defer w.mu.Unlock()
		if w.served[l.Model] == served {
			delete(w.served, l.Model)
		}
	})
	return served
}

// compute answers one payload from a version. Its error is the batch's own, unless ctx has ended.
func (w *worker) compute(ctx context.Context, v *version, payload []byte, stored bool) (results *codec.Batch, queries Decoded, err error) {
	if v.broken != nil {
		return nil, queries, v.broken
	}
	results, err = jet.CatchPanic(func() (*codec.Batch, error) {
		if queries, err = decoderOf(v.model).DecodeQueries(payload); err != nil {
			return nil, err
		}
		return answerRows(ctx, v.model, queries.Rows, stored)
	})
	return results, queries, err
}

func answerRows(ctx context.Context, m Model, queries *codec.Batch, stored bool) (*codec.Batch, error) {
	answer := m.Answer
	if m, ok := m.(StoredAnswerer); ok && stored {
		answer = m.AnswerStored
	}
	results, err := answer(ctx, queries)
	if err == nil && results.Rows() != queries.Rows() {
		return nil, fmt.Errorf("the model gave %d rows for %d queries", results.Rows(), queries.Rows())
	}
	return results, err
}

func (w *worker) observe(e Event) {
	if e.Err != nil {
		e.Results = nil
	}
	if w.config.Observe != nil {
		w.config.Observe(e)
	}
}
