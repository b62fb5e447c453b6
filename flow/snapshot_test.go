package flow_test

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/flow"
)

// summing is a Recaller whose answers stay short however much it learns. It counts the calls of Learn.
type summing struct {
	recaller
	calls *atomic.Int64
}

func (m summing) Learn(ctx context.Context, samples *codec.Batch) (flow.Model, int, error) {
	m.calls.Add(1)
	next, n, err := m.recaller.Learn(ctx, samples)
	return summing{next.(recaller), m.calls}, n, err
}

func (m summing) Answer(context.Context, *codec.Batch) (*codec.Batch, error) {
	return codec.NewBatch(codec.Strings("answer", []string{checksum(m.samples)}, nil))
}

func checksum(xs []int64) string {
	var sum int64
	for i, x := range xs {
		sum += int64(i) * x
	}
	return fmt.Sprint(len(xs), " samples, ", sum)
}

func TestModelLearnsMoreThanItsLogHolds(t *testing.T) {
	skipIfShort(t)
	r, xs := newRig(t), upTo(smallStream/2)
	r.storage.InputBytes = smallStream
	r.push(echo{Recalls: true})
	var calls atomic.Int64
	config := flow.WorkerConfig{Load: func([]byte) (flow.Model, error) { return summing{recaller{echo{Recalls: true}}, &calls}, nil }}
	first := r.serve(r.connect(), config)
	r.publish("samples", "s", 1, r.encode(xs[0]))
	r.send(flow.ProducerConfig{Learn: true, BatchRows: 100}, xs[1:]...)
	r.until("a snapshot has most samples", func() bool { return r.status().SampleBatches < 20 })
	first.stop()
	r.check(first.wait())

	calls.Store(0)
	r.publish("samples", "s", 1, r.encode(xs[0])) // a repeat, whose original is in the snapshot
	r.serve(r.connect(), config)
	r.send(flow.ProducerConfig{Job: "j"}, 1)
	r.wantRows(r.collect("j"), []string{checksum(xs)})
	if calls.Load() > 40 {
		t.Errorf("a new worker learned %d batches of %d, want the snapshot and a few", calls.Load(), len(xs)/100)
	}
	r.wantNoFailures()
	if n, err := r.CountSamples(r.ctx, "m"); err != nil || n != len(xs) {
		t.Errorf("counted %d samples (%v), want %d", n, err, len(xs))
	}
}

func TestPushKeepsSamplesOnlyIfAsked(t *testing.T) {
	r := newRig(t)
	push := func(m echo, keep bool) error {
		config := m.pushConfig(r.storage)
		config.KeepSamples = keep
		_, err := r.Push(r.ctx, config)
		return err
	}
	wantLive := func(want echo) {
		t.Helper()
		live, err := r.PullLive(r.ctx, "m", loadWith(nil))
		r.check(err)
		answer, err := live.Answer(r.ctx, column(0))
		r.check(err)
		r.wantRows(texts(answer), want.answers(0))
		if n, err := r.CountSamples(r.ctx, "m"); err != nil || n != len(want.samples) {
			t.Fatalf("counted %d samples (%v), want %d", n, err, len(want.samples))
		}
	}
	r.check(push(echo{Name: "a", Window: 3, Recalls: true}, true))
	r.send(flow.ProducerConfig{Learn: true}, 1, 2, 3, 4)
	wantLive(echo{Name: "a", samples: []int64{2, 3, 4}})

	r.wantError(push(echo{Name: "b"}, true), "cannot be kept")
	r.check(push(echo{Name: "b", Recalls: true}, true))
	r.send(flow.ProducerConfig{Learn: true}, 5)
	kept := echo{Name: "b", samples: []int64{2, 3, 4, 5}}
	wantLive(kept)
	r.startWorker()
	r.until("a snapshot has the old model's samples", func() bool { return r.status().SampleBatches <= 1 })
	wantLive(kept)

	r.check(push(echo{Name: "c", Recalls: true}, false))
	wantLive(echo{Name: "c"})
}

func TestPushGetsIntoAFullLog(t *testing.T) {
	r := newRig(t)
	r.storage.InputBytes = smallStream
	r.push(echo{Name: "a"})
	for _, payload := range [][]byte{r.encode(upTo(500)...), r.encode(1), []byte("x")} {
		for {
			reply, err := r.conn.RequestWithContext(r.ctx, "kernflow.m.samples", payload)
			if r.check(err); string(reply.Data[:8]) == `{"error"` {
				break
			}
		}
	}
	for i := range 5 {
		r.push(echo{Name: fmt.Sprint("b", i)})
	}
	r.startWorker()
	r.send(flow.ProducerConfig{Job: "j"}, 1)
	r.wantRows(r.collect("j"), []string{"1:b4[]"})
}

func TestSamplesThatTeachNothingLeaveTheLog(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	for _, recalls := range []bool{false, true} {
		t.Run(fmt.Sprint("recalls=", recalls), func(t *testing.T) {
			r := newRig(t)
			r.storage.InputBytes = smallStream
			r.push(echo{Name: "a", Window: 5, Recalls: recalls})
			r.startWorker()
			r.publish("samples", "", 0, r.encode(7))
			empty := r.encode()
			for range 3 * smallStream / len(empty) {
				r.publish("samples", "", 0, empty)
			}
			r.send(flow.ProducerConfig{Job: "j"}, 1)
			r.wantRows(r.collect("j"), []string{"1:a[7]"})
		})
	}
}
