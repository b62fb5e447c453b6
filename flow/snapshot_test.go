package flow_test

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/flow"
)

// summing is a model whose answers stay short however much it learns. It counts the calls of Learn.
type summing struct {
	echo
	calls *atomic.Int64
}

func (m summing) Learn(ctx context.Context, samples *codec.Batch) (flow.Learned, error) {
	m.calls.Add(1)
	learned, err := m.echo.Learn(ctx, samples)
	learned.Model = summing{learned.Model.(echo), m.calls}
	return learned, err
}

func (m summing) Restore(ctx context.Context, snapshot []byte) (flow.Learner, error) {
	restored, err := m.echo.Restore(ctx, snapshot)
	return summing{restored.(echo), m.calls}, err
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
	r.push(echo{})
	var calls atomic.Int64
	config := flow.WorkerConfig{Load: func([]byte) (flow.Model, error) { return summing{echo{}, &calls}, nil }}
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
}

func TestPushDiscardsSamplesOnlyIfAsked(t *testing.T) {
	r := newRig(t)
	push := func(m echo, keep bool) error {
		config := m.pushConfig(r.storage)
		config.DiscardSamples = !keep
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
		if may, err := r.MayHaveLearned(r.ctx, "m"); err != nil || !may && len(want.samples) > 0 {
			t.Fatalf("MayHaveLearned gives %v (%v) with the samples %v", may, err, want.samples)
		}
	}
	r.check(push(echo{Name: "a", Window: 3}, true))
	r.send(flow.ProducerConfig{Learn: true}, 1, 2, 3, 4)
	wantLive(echo{Name: "a", samples: []int64{2, 3, 4}})

	fixed := echo{Name: "b"}.pushConfig(r.storage)
	fixed.Description.Target = ""
	_, err := r.Push(r.ctx, fixed)
	r.wantError(err, "cannot use the live samples")
	r.check(push(echo{Name: "b"}, true))
	r.send(flow.ProducerConfig{Learn: true}, 5)
	kept := echo{Name: "b", samples: []int64{2, 3, 4, 5}}
	wantLive(kept)
	r.startWorker()
	r.until("a snapshot has the old model's samples", func() bool { return r.status().SampleBatches <= 1 })
	wantLive(kept)

	r.check(push(echo{Name: "c"}, false))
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
	var pushes errgroup.Group
	for i := range 4 { // they compete for the lease on enlarging the stream
		pushes.Go(func() error {
			_, err := r.Push(r.ctx, echo{Name: fmt.Sprint("b", i)}.pushConfig(r.storage))
			return err
		})
	}
	r.check(pushes.Wait())
	r.push(echo{Name: "b4"})
	r.startWorker()
	r.send(flow.ProducerConfig{Job: "j"}, 1)
	r.wantRows(r.collect("j"), []string{"1:b4[]"})
}

func TestSamplesThatTeachNothingLeaveTheLog(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	for name, model := range map[string]flow.Model{"1:a[7]": echo{Name: "a"}, "1:a[]": struct{ flow.Model }{echo{Name: "a"}}} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.storage.InputBytes = smallStream
			r.push(echo{Name: "a"})
			r.serve(r.connect(), flow.WorkerConfig{Load: func([]byte) (flow.Model, error) { return model, nil }})
			r.publish("samples", "", 0, r.encode(7))
			empty := r.encode()
			for range 3 * smallStream / len(empty) {
				r.publish("samples", "", 0, empty)
			}
			r.send(flow.ProducerConfig{Job: "j"}, 1)
			r.wantRows(r.collect("j"), []string{name})
		})
	}
}

func TestSnapshotOfAnEarlierReleaseIsRestored(t *testing.T) {
	r := newRig(t)
	r.push(echo{Name: "a"})
	through := r.publish("samples", "", 0, r.encode(3))
	var parts []byte
	for _, part := range [][]byte{r.encode(1, 2), r.encode(3)} {
		parts = append(binary.LittleEndian.AppendUint64(parts, uint64(len(part))), part...)
	}
	js, err := jetstream.New(r.conn)
	r.check(err)
	log, err := js.StreamNameBySubject(r.ctx, "kernflow.m.model")
	r.check(err)
	objects, err := js.ObjectStore(r.ctx, strings.Replace(log, "_IN_", "_", 1))
	r.check(err)
	_, err = objects.PutBytes(r.ctx, "snapshot-2-x", parts)
	r.check(err)
	r.publish("state.trim", "", 0, fmt.Appendf(nil,
		`{"through":"%d","marks":{},"snapshot":{"time":"2026-01-01T00:00:00Z","pointer":1,"rows":"snapshot-2-x","last_sample":%[1]d,"samples":{"batches":2,"bytes":900}}}`, through))

	r.send(flow.ProducerConfig{Learn: true}, 4)
	r.send(flow.ProducerConfig{Job: "j"}, 0)
	r.startWorker()
	r.wantRows(r.collect("j"), []string{"0:a[1 2 3 4]"})
}

type forgetful struct{ echo }

func (forgetful) Restore(context.Context, []byte) (flow.Learner, error) {
	return nil, errors.New("the snapshot makes no sense")
}

func TestAPushFreesAModelThatRefusesItsSnapshot(t *testing.T) {
	skipIfShort(t)
	r := newRig(t)
	r.storage.InputBytes = smallStream
	r.push(echo{Name: "a"})
	first := r.serve(r.connect(), flow.WorkerConfig{})
	r.send(flow.ProducerConfig{Learn: true, BatchRows: 500}, upTo(smallStream/4)...)
	first.stop() // twice the log's size has gone in, so there is a snapshot
	r.check(first.wait())
	r.publish("queries.j", "", 0, r.encode(1))
	r.push(echo{Name: "b"})
	r.send(flow.ProducerConfig{Job: "j"}, 2)
	r.serve(r.connect(), flow.WorkerConfig{Load: func(file []byte) (flow.Model, error) {
		m, err := loadWith(nil)(file)
		return forgetful{m.(echo)}, err
	}})
	r.wantRows(r.collect("j"), []string{"failed", "2:b[]"})
}
