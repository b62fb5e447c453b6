package flow_test

import (
	"context"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/kernflow/kernflow/flow"
)

const shortAckWait = 150 * time.Millisecond

func TestBatchThatKeepsKillingWorkersFails(t *testing.T) {
	skipIfShort(t)
	r := newRig(t)
	r.storage.AckWait = shortAckWait
	r.push(echo{Name: "a"})
	r.send(flow.ProducerConfig{Job: "j", BatchRows: 1}, 1, 13, 2)
	sink := r.startSink(flow.SinkConfig{Job: "j"})

	deaths := 0
	for alive := false; !alive && deaths < 10; {
		c, died := r.connect(), make(chan struct{})
		r.serve(c, flow.WorkerConfig{Load: loadWith(func(_ context.Context, xs []int64) {
			if xs[0] == 13 {
				c.conn.Close() // to the broker, this is a death
				close(died)
			}
		})})
		select {
		case <-died:
			deaths++
		case <-sink.done:
			alive = true
		}
	}
	// A first delivery that a busy machine lets lapse saves one death.
	if deaths < 5 || deaths > 6 {
		t.Fatalf("%d workers died, want 6", deaths)
	}
	r.wantRows(sink.rows(), []string{"1:a[]", "failed", "2:a[]"})
	if f := r.status().Failures; len(f) != 1 || !strings.Contains(f[0].Reason, "died") {
		t.Errorf("status lists %+v, want the poison batch", f)
	}
}

func TestOutagesThatRedeliverABatchDoNotFailIt(t *testing.T) {
	skipIfShort(t)
	r, held := newRig(t), newGate(1)
	r.storage.AckWait = shortAckWait
	r.push(echo{Name: "a"})
	r.send(flow.ProducerConfig{Job: "j"}, 1)

	js, err := jetstream.New(r.conn)
	r.check(err)
	stream, err := js.StreamNameBySubject(r.ctx, "kernflow.m.model")
	r.check(err)
	deliveries := func() int {
		queue, err := js.Consumer(r.ctx, stream, "workers")
		r.check(err)
		return int(queue.CachedInfo().Delivered.Consumer)
	}

	// All who hold the batch are cut off until a new worker has it, more often than a poison batch is tried.
	var holders []*client
	for range 7 {
		for _, c := range holders {
			c.setCut(true)
		}
		before, next := deliveries(), r.connect()
		r.serve(next, flow.WorkerConfig{Load: loadWith(held.hold)})
		r.until("the batch is delivered again", func() bool { return deliveries() > before })
		time.Sleep(100 * time.Millisecond) // the others come back later than the new worker starts
		for _, c := range holders {
			c.setCut(false)
		}
		receive(r, held.reached)
		holders = append(holders, next)
	}
	close(held.open)
	r.wantRows(r.collect("j"), []string{"1:a[]"})
	r.wantNoFailures()
}

func TestBrokerRestartLosesNothing(t *testing.T) {
	r, held, xs := newRig(t), newGate(10), upTo(30)
	r.storage.AckWait = shortAckWait
	r.push(echo{Name: "a"})
	r.send(flow.ProducerConfig{Learn: true}, 7)
	r.serve(r.connect(), flow.WorkerConfig{Load: loadWith(held.hold)})
	sink, p := r.startSink(flow.SinkConfig{Job: "j"}), r.producer(flow.ProducerConfig{Job: "j", BatchRows: 2})
	r.check(p.Send(r.ctx, column(xs[:20]...)))
	receive(r, held.reached)

	r.stopBroker()
	close(held.open)
	sending := r.background(func(ctx context.Context) error { return p.Send(ctx, column(xs[20:]...)) })
	r.startBroker()
	r.check(sending.wait())
	r.check(p.Finish(r.ctx))
	r.wantRows(sink.rows(), echo{Name: "a", samples: []int64{7}}.answers(xs...))
	r.wantNoFailures()
}

func TestStoppedWorkerFinishesItsBatchAndTakesNoOther(t *testing.T) {
	r, held := newRig(t), newGate(1)
	r.push(echo{Name: "a"})
	r.send(flow.ProducerConfig{Job: "j", BatchRows: 1}, 1, 2)
	var cutShort atomic.Bool
	worker := r.serve(r.connect(), flow.WorkerConfig{Grace: patience, Load: loadWith(func(ctx context.Context, xs []int64) {
		held.hold(ctx, xs)
		cutShort.Store(ctx.Err() != nil)
	})})
	receive(r, held.reached)
	worker.stop()
	r.status() // some round trips, for the stop to spread
	close(held.open)
	r.check(worker.wait())
	r.until("the batch has left the queue", func() bool { return r.job("j").Waiting < 3 })
	if job := r.job("j"); job.Results != 1 || job.Waiting != 2 || cutShort.Load() {
		t.Fatalf("the worker left %+v (cut short: %v), want 1 result, and a batch and the end waiting", job, cutShort.Load())
	}
	r.startWorker()
	r.wantRows(r.collect("j"), []string{"1:a[]", "2:a[]"})
}

func TestBatchThatOutlastsTheGraceGoesToAnotherWorker(t *testing.T) {
	skipIfShort(t)
	r, held := newRig(t), newGate(1)
	r.push(echo{Name: "a"})
	r.send(flow.ProducerConfig{Job: "j"}, 1)
	for range 8 { // more than may die on a batch
		worker := r.serve(r.connect(), flow.WorkerConfig{Load: loadWith(held.hold)})
		receive(r, held.reached)
		worker.stop()
		r.check(worker.wait())
	}
	r.startWorker()
	r.wantRows(r.collect("j"), []string{"1:a[]"})
	r.wantNoFailures()
}
