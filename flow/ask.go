package flow

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/flow/internal/jet"
	"github.com/kernflow/kernflow/flow/internal/wire"
	"github.com/kernflow/kernflow/internal/base/setting"
)

// Ask sends one batch by request-reply, and stores nothing. The answer takes in
// every push and sample that the broker had acknowledged. It is tried once.
func (b *Bus) Ask(ctx context.Context, model string, queries *codec.Batch) (*codec.Batch, Stamp, error) {
	if err := CheckName("model", model); err != nil {
		return nil, Stamp{}, err
	}
	payload, err := codec.Encode(queries)
	if err != nil {
		return nil, Stamp{}, err
	}
	reply, err := b.client.Conn.RequestWithContext(ctx, wire.Subject(model, "ask"), payload)
	if errors.Is(err, nats.ErrNoResponders) {
		return nil, Stamp{}, setting.WithAdvice(fmt.Errorf("no worker is running that serves model %q: %w", model, err), "start one with `worker`")
	} else if err != nil {
		return nil, Stamp{}, fmt.Errorf("asking model %q: %w", model, err)
	}
	e, err := wire.ReadEnvelope(reply.Header)
	if err != nil {
		return nil, Stamp{}, err
	}
	result := readResult(e, reply.Data)
	return result.Rows, result.Stamp, result.Err
}

// maxWaitingAsks bounds the requests that wait for a core, and as many that wait for a model.
const maxWaitingAsks = 1024

// serveAsks answers requests on as many goroutines as there are cores.
func (w *worker) serveAsks() error {
	models := slices.Compact(slices.Sorted(slices.Values(w.config.Models)))
	if len(models) == 0 {
		models = []string{"*"}
	}
	var subscribed sync.WaitGroup
	for _, model := range models {
		subscription, err := w.Conn.ChanQueueSubscribe(wire.Subject(model, "ask"), jet.WorkersConsumer, w.asks)
		if err != nil {
			return err
		}
		subscribed.Go(func() {
			<-w.stop.Done()
			_ = subscription.Unsubscribe()
		})
	}
	unsubscribed, waiting := make(chan struct{}), make(chan struct{}, maxWaitingAsks)
	go func() {
		subscribed.Wait()
		close(unsubscribed)
	}()
	for range runtime.GOMAXPROCS(0) {
		w.running.Go(func() {
			for {
				select {
				case msg := <-w.asks:
					w.handleAsk(msg, waiting)
				case <-unsubscribed:
					if len(w.asks) == 0 {
						return
					}
				}
			}
		})
	}
	return nil
}

// handleAsk answers a request, or forwards it to a worker that has the model ready. If none has,
// this worker loads the model, on a new goroutine so that other models' requests do not wait.
func (w *worker) handleAsk(msg *nats.Msg, waiting chan struct{}) {
	if msg.Reply == "" {
		return
	}
	model, forwarded := strings.CutPrefix(msg.Subject, wire.ReadySubject(""))
	if !forwarded {
		model = strings.Split(msg.Subject, ".")[1]
	}
	if served := w.lookUp(model); served != nil && served.isReady() && w.reply(msg, model, forwarded) {
		return
	}
	select {
	case waiting <- struct{}{}:
	default:
		return // the asker times out
	}
	w.running.Go(func() {
		defer func() { <-waiting }()
		if forwarded || !w.forward(msg, model) {
			w.reply(msg, model, true)
		}
	})
}

// forward reports whether another worker took the request.
func (w *worker) forward(msg *nats.Msg, model string) bool {
	ctx, cancel := w.WithTimeout(w.work, 10*time.Second)
	defer cancel()
	reply, err := w.Conn.RequestMsgWithContext(ctx, &nats.Msg{Subject: wire.ReadySubject(model), Header: msg.Header, Data: msg.Data})
	return err == nil && msg.RespondMsg(&nats.Msg{Header: reply.Header, Data: reply.Data}) == nil
}

// reply answers a request. If the worker cannot load the model, it replies only as the last resort.
func (w *worker) reply(msg *nats.Msg, model string, lastResort bool) (replied bool) {
	ctx, cancel := context.WithTimeout(w.work, time.Minute)
	defer cancel()
	start := time.Now()
	e := wire.Envelope{Kind: wire.KindRows, Part: 1, Parts: 1}
	v, results, payload, err := w.answerNewest(ctx, model, msg.Data)
	if _, declined := errors.AsType[*declinedModel](err); declined && !lastResort {
		return false
	}
	if v != nil {
		e.Digest, e.LastSample = v.pointer.Digest, v.lastSample
		if _, invalid := wire.ReadOrigin(msg.Header); invalid != nil {
			results, payload, err = nil, nil, invalid
		}
	}
	if limit := int(w.Conn.MaxPayload()) - wire.HeaderRoom; len(payload) > limit {
		err = fmt.Errorf("the answer takes %d bytes, and a reply holds %d; ask with fewer rows, or use a job", len(payload), limit)
	}
	if err != nil {
		e.Kind = wire.KindError
		payload = wire.ErrorPayload(err)
	}
	_ = msg.RespondMsg(&nats.Msg{Header: e.Header(), Data: payload}) // the asker times out
	if v != nil {
		w.observe(Event{Model: model, Ask: true, Results: results, Err: err, Took: time.Since(start)})
	}
	return true
}

// answerNewest computes on the cached version while it checks the log for a newer
// one. Usually there is none, so the check adds no latency.
func (w *worker) answerNewest(ctx context.Context, model string, queries []byte) (v *version, results *codec.Batch, payload []byte, err error) {
	answer := func(ctx context.Context, v *version) {
		var decoded Decoded
		switch results, decoded, err = w.compute(ctx, v, queries, false); {
		case err != nil:
		case decoded.Reply == nil:
			payload, err = codec.Encode(results)
		default:
			payload, err = decoded.Reply(results), decoded.Rejected
		}
	}
	served := w.lookUp(model)
	var cached *version
	var speculation sync.WaitGroup
	early, giveUp := context.WithCancel(ctx)
	defer giveUp()
	if served != nil {
		cached = served.lastAsked.Load()
		if cached != nil {
			speculation.Go(func() { answer(early, cached) })
		}
	}
	v, failure := w.newest(ctx, model)
	if v != cached {
		giveUp()
	}
	speculation.Wait()
	if failure != nil {
		return nil, nil, nil, failure
	}
	if v != cached {
		if served != nil {
			served.lastAsked.Store(v)
		}
		payload = nil
		answer(ctx, v)
	}
	return v, results, payload, err
}

// newest catches up with the end of a model's log.
func (w *worker) newest(ctx context.Context, model string) (*version, error) {
	if served := w.lookUp(model); served != nil {
		if v, err := served.newest(ctx); !errors.Is(err, ErrNoModel) {
			return v, err
		}
	}
	l, err := w.bus.findLog(ctx, model)
	if err != nil {
		return nil, err
	}
	return w.serve(l).newest(ctx)
}

func (m *servedModel) newest(ctx context.Context) (*version, error) {
	if err := jet.Await(ctx, m.opened); err != nil {
		return nil, err
	} else if m.unusable != nil {
		return nil, m.unusable
	}
	return m.before(ctx, jet.End)
}
