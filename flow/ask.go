package flow

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/kernflow/kernflow/codec"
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
	reply, err := b.conn.RequestWithContext(ctx, subject(model, "ask"), payload)
	if errors.Is(err, nats.ErrNoResponders) {
		return nil, Stamp{}, fmt.Errorf("no worker is running; start one with `worker`: %w", err)
	} else if err != nil {
		return nil, Stamp{}, fmt.Errorf("asking model %q: %w", model, err)
	}
	e, err := readEnvelope(reply.Header)
	if err != nil {
		return nil, Stamp{}, err
	}
	result := readResult(e, reply.Data)
	return result.Rows, result.Stamp, result.Err
}

// serveAsks answers requests on as many goroutines as there are cores.
func (w *worker) serveAsks() error {
	requests := make(chan *nats.Msg, 1024)
	subscription, err := w.conn.ChanQueueSubscribe(subject("*", "ask"), workersConsumer, requests)
	if err != nil {
		return err
	}
	unsubscribed := make(chan struct{})
	context.AfterFunc(w.stop, func() {
		_ = subscription.Unsubscribe()
		close(unsubscribed)
	})
	for range runtime.GOMAXPROCS(0) {
		w.running.Go(func() {
			for {
				select {
				case msg := <-requests:
					w.reply(msg)
				case <-unsubscribed:
					if len(requests) == 0 {
						return
					}
				}
			}
		})
	}
	return nil
}

func (w *worker) reply(msg *nats.Msg) {
	if msg.Reply == "" {
		return
	}
	ctx, cancel := context.WithTimeout(w.work, time.Minute)
	defer cancel()
	model, start := strings.Split(msg.Subject, ".")[1], time.Now()
	e := envelope{kind: kindRows, part: 1, parts: 1}
	v, results, payload, err := w.answerNewest(ctx, model, msg.Data)
	if v != nil {
		e.Digest, e.LastSample = v.pointer.Digest, v.lastSample
		if _, refusal := readOrigin(msg.Header); refusal != nil {
			results, payload, err = nil, nil, refusal
		}
	}
	if limit := int(w.conn.MaxPayload()) - headerRoom; len(payload) > limit {
		err = fmt.Errorf("the answer takes %d bytes, and a reply holds %d; ask with fewer rows, or use a job", len(payload), limit)
	}
	if err != nil {
		e.kind = kindError
		payload, _ = json.Marshal(errorBody{Error: shortReason(err)})
	}
	_ = msg.RespondMsg(&nats.Msg{Header: e.header(), Data: payload}) // the asker times out
	if v != nil {
		w.observe(Event{Model: model, Ask: true, Results: results, Err: err, Took: time.Since(start)})
	}
}

// answerNewest computes on the last version seen while it asks the broker for a
// newer one. Usually there is none, and the round trip has cost no time.
func (w *worker) answerNewest(ctx context.Context, model string, queries []byte) (v *version, results *codec.Batch, payload []byte, err error) {
	answer := func(ctx context.Context, v *version) {
		if results, err = w.compute(ctx, v, queries); err == nil {
			payload, err = codec.Encode(results)
		}
	}
	served := w.lookUp(model)
	var guess *version
	var guessing sync.WaitGroup
	early, giveUp := context.WithCancel(ctx)
	defer giveUp()
	if served != nil {
		if guess = served.history.lastAsked.Load(); guess != nil {
			guessing.Go(func() { answer(early, guess) })
		}
	}
	v, failure := w.newest(ctx, model)
	if v != guess {
		giveUp()
	}
	if guessing.Wait(); failure != nil {
		return nil, nil, nil, failure
	}
	if v != guess {
		if served != nil {
			served.history.lastAsked.Store(v)
		}
		payload = nil
		answer(ctx, v)
	}
	return v, results, payload, err
}

// newest catches up with the end of a model's log.
func (w *worker) newest(ctx context.Context, model string) (*version, error) {
	served := w.lookUp(model)
	if served != nil {
		if v, err := served.history.before(ctx, endOfLog); !errors.Is(err, ErrNoModel) {
			return v, err
		}
	}
	l, err := w.findLog(ctx, model)
	if err != nil {
		return nil, err
	}
	return w.serve(l).before(ctx, endOfLog)
}
