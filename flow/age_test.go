package flow_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/kernflow/kernflow/flow"
)

func TestRequestsDoNotGrowWithThePast(t *testing.T) {
	skipIfShort(t)
	r := newRig(t)
	r.push(echo{Name: "a"})
	js, err := jetstream.New(r.conn)
	r.check(err)
	// These are the records of docs/reference/wire.md that files and finished jobs leave.
	age := func(from, to int) {
		for i := from; i < to; i++ {
			for key, record := range map[string]string{
				"source.default.s%d": `{"batch":1,"rows":1,"done":true}`, "learner.s%d": `{"batch":1,"rows":1,"done":true}`,
				"job.j%d": `{"end":1}`, "sink.j%d.default": `{"holds":1,"done":true}`, "source.big.s%d": `{"batch":1}`,
			} {
				_, err := js.PublishAsync("kernflow.m.state."+fmt.Sprintf(key, i), []byte(record))
				r.check(err)
			}
		}
		receive(r, js.PublishAsyncComplete())
	}
	calls := map[string]func(){
		"status": func() { r.status() },
		"health": func() { _, err := r.Health(r.ctx); r.check(err) },
		"learn":  func() { r.send(flow.ProducerConfig{Learn: true, Source: fmt.Sprint(time.Now().UnixNano())}, 1) },
		"job rm": func() { r.check(r.RemoveJob(r.ctx, "m", "big")) },
	}
	young := map[string]uint64{}
	age(0, 110)
	for name, call := range calls {
		young[name] = r.requests(call)
	}
	age(110, 700)
	for name, call := range calls {
		// The margin is for retries on a busy machine.
		if old := r.requests(call); old > young[name]+100 {
			t.Errorf("%s took %d requests, and %d with a sixth of the past", name, old, young[name])
		}
	}
}

// A slow machine only makes fewer requests in the time.
func TestIdleClientsAreQuiet(t *testing.T) {
	skipIfShort(t)
	r := newRig(t)
	r.push(echo{Name: "a"})
	worker := r.connect()
	r.serve(worker, flow.WorkerConfig{})
	sink := r.startSink(flow.SinkConfig{})
	r.send(flow.ProducerConfig{}, 1)
	sink.await(1)
	var bySink uint64
	start := time.Now()
	byWorker := worker.requests(func() { bySink = r.requests(func() { time.Sleep(3 * time.Second) }) })
	if seconds := time.Since(start).Seconds(); float64(bySink) > 10+5*seconds || float64(byWorker) > 20+8*seconds {
		t.Errorf("in %.1f s the sink made %d requests, and the worker %d", seconds, bySink, byWorker)
	}
}
