package flow_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/kernflow/kernflow/flow"
)

func TestRepeatsCountOnce(t *testing.T) {
	r := newRig(t)
	r.push(echo{Name: "a"})
	for _, subject := range []string{"samples", "queries.j"} {
		r.publish(subject, "s", 1, r.encode(1))
		r.publish(subject, "s", 1, r.encode(1))
		r.publish(subject, "other", 1, r.encode(2))
		r.publish(subject, "s", 2, r.encode(3))
		r.publish(subject, "s", 1, r.encode(1))
		r.publish(subject, "", 0, r.encode(4))
		r.publish(subject, "", 0, r.encode(4))
	}
	r.publish("queries.j", "", 0, nil)
	r.startWorker()
	r.startWorker()
	once := []int64{1, 2, 3, 4, 4}
	r.wantRows(r.collect("j"), echo{Name: "a", samples: once}.answers(once...))
	r.wantNoFailures()
}

func TestProducerResumes(t *testing.T) {
	skipIfShort(t)
	r, xs := newRig(t), upTo(20)
	r.push(echo{Name: "a"})
	for _, config := range []flow.ProducerConfig{{Learn: true, Source: "file"}, {Job: "j", Source: "file"}} {
		sent := 0
		for _, life := range []struct{ batchRows, rows int }{{3, 7}, {5, 2}, {4, 15}} {
			config.BatchRows = life.batchRows
			p := r.producer(config)
			if p.Sent() != uint64(sent) {
				t.Fatalf("%+v resumes after %d rows, want %d", config, p.Sent(), sent)
			}
			r.check(p.Send(r.ctx, column(xs[:life.rows-1]...)))
			r.check(p.Send(r.ctx, column(xs[life.rows-1])))
			sent = max(sent, life.rows)
		}
		shorter := r.producer(config)
		r.check(shorter.Send(r.ctx, column(xs[:5]...)))
		r.wantError(shorter.Finish(r.ctx), "not the same input")
		r.send(config, xs...)
		r.send(config, xs...)
	}
	r.startWorker()
	r.wantRows(r.collect("j"), echo{Name: "a", samples: xs}.answers(xs...))
	r.wantNoFailures()
}

func TestProducerRepeatsTheBatchThatNeverArrived(t *testing.T) {
	skipIfShort(t)
	r, m, xs := newRig(t), echo{Name: "a"}, upTo(10000)
	r.storage.InputBytes = smallStream
	r.push(m)
	c := r.connect()
	p, err := c.NewProducer(r.ctx, flow.ProducerConfig{Model: "m", Job: "j", Source: "file"})
	r.check(err)
	sending := r.background(func(ctx context.Context) error { return p.Send(ctx, column(xs...)) })
	r.until("the producer waits for room", func() bool { return c.logged("none is running") })
	sending.stop()
	r.wantIs(sending.wait(), context.Canceled)

	r.startWorker()
	r.send(flow.ProducerConfig{Job: "j", Source: "file", BatchRows: 333}, xs...)
	r.wantRows(r.collect("j"), m.answers(xs...))
}

func TestEndedJobRefusesOtherInput(t *testing.T) {
	r := newRig(t)
	r.push(echo{Name: "a"})
	r.startWorker()
	config := flow.ProducerConfig{Job: "j", Source: "file"}
	r.check(r.producer(config).Send(r.ctx, column(1)))
	_, err := r.NewProducer(r.ctx, flow.ProducerConfig{Model: "m", Job: "j", Source: "other"})
	r.wantError(err, "started with other input")
	r.send(config, 1)

	for _, source := range []string{"", "other"} {
		_, err = r.NewProducer(r.ctx, flow.ProducerConfig{Model: "m", Job: "j", Source: source})
		r.wantIs(err, flow.ErrJobEnded)
		r.wantError(err, "kernflow job rm m j")
	}
	r.wantIs(r.producer(config).Send(r.ctx, column(1, 2)), flow.ErrJobEnded)

	late := r.publish("queries.j", "", 0, r.encode(3))
	r.until("the late batch is listed", func() bool { return len(r.status().Failures) > 0 })
	if f := r.status().Failures; len(f) != 1 || f[0].Seq != late || !strings.Contains(f[0].Reason, "has ended") {
		t.Errorf("status lists %+v, want batch %d as late", f, late)
	}
	r.wantRows(r.collect("j"), []string{"1:a[]"})
}

func TestRemoveJobFreesItsName(t *testing.T) {
	r, dir := newRig(t), t.TempDir()
	r.push(echo{Name: "a"})
	r.startWorker()
	r.wantError(r.RemoveJob(r.ctx, "m", "j"), "no job")
	r.publish("queries.j", "", 0, []byte("junk"))
	r.send(flow.ProducerConfig{Job: "j", Source: "file"}, 1)
	r.send(flow.ProducerConfig{Job: "kept"}, 2)
	r.wantRows(r.startSink(flow.SinkConfig{Job: "j", Dir: dir}).rows(), []string{"failed", "1:a[]"})

	r.check(r.RemoveJob(r.ctx, "m", "j"))
	r.wantNoFailures()
	if job := r.job("j"); job.Name != "" {
		t.Fatalf("status still lists %+v", job)
	}
	r.send(flow.ProducerConfig{Job: "j", Source: "file"}, 3, 4)
	r.wantRows(r.startSink(flow.SinkConfig{Job: "j", Dir: dir}).rows(), []string{"3:a[]", "4:a[]"})
	r.wantRows(r.collect("kept"), []string{"2:a[]"})
}

func TestRemoveJobLeavesNothingOfABatchInHand(t *testing.T) {
	t.Parallel()
	for _, job := range []string{"j", flow.DefaultJob} {
		for _, fails := range []bool{false, true} {
			t.Run(fmt.Sprintf("%s fails=%v", job, fails), func(t *testing.T) {
				r, held := newRig(t), newGate(1)
				r.push(echo{Name: "a"})
				r.serve(r.connect(), flow.WorkerConfig{Load: loadWith(func(ctx context.Context, xs []int64) {
					if held.hold(ctx, xs); fails && xs[0] == held.first {
						panic("a fault in the model")
					}
				})})
				r.send(flow.ProducerConfig{Job: job, BatchRows: 1}, 1, 2, 3)
				receive(r, held.reached)
				r.check(r.RemoveJob(r.ctx, "m", job))
				close(held.open)

				// The worker has one slot, so it is done with the removed batch by the end of this job.
				r.send(flow.ProducerConfig{Job: "next"}, 4)
				r.wantRows(r.collect("next"), []string{"4:a[]"})
				if left := r.job(job); left.Name != "" {
					t.Errorf("status still lists %+v", left)
				}
			})
		}
	}
}

func TestRemoveJobFreesAWorkerThatWaitsForRoom(t *testing.T) {
	r, m := newRig(t), echo{Name: "a", Pad: 2000}
	r.storage.ResultBytes = smallStream
	r.push(m)
	r.startWorker()
	r.send(flow.ProducerConfig{Job: "j"}, upTo(200)...) // one batch, whose result fills the stream many times
	r.until("the stream is full", func() bool { return r.status().Blocked != "" })
	r.check(r.RemoveJob(r.ctx, "m", "j"))
	r.send(flow.ProducerConfig{Job: "next"}, 1)
	r.wantRows(r.collect("next"), m.answers(1))
	if left := r.job("j"); left.Name != "" {
		t.Errorf("status still lists %+v", left)
	}
}

func TestRemoveJobStopsItsSink(t *testing.T) {
	r := newRig(t)
	r.push(echo{Name: "a"})
	sink := r.startSink(flow.SinkConfig{Job: "j"})
	r.awaitSink("j", "")
	r.check(r.RemoveJob(r.ctx, "m", "j"))
	r.wantError(sink.wait(), "was removed")
}

func TestNamedSinksEachGetEverything(t *testing.T) {
	skipIfShort(t)
	r, m, xs := newRig(t), echo{Name: "a", Pad: 1000}, upTo(200)
	r.storage.ResultBytes = smallStream
	r.push(m)
	r.startWorker()
	slowConfig := flow.SinkConfig{Job: "j", Name: "slow", Dir: t.TempDir()}
	quick, slow := r.startSink(flow.SinkConfig{Job: "j", Name: "quick"}), r.startSink(slowConfig)
	r.awaitSink("j", "quick")
	r.awaitSink("j", "slow")
	slow.stop()
	r.wantIs(slow.wait(), context.Canceled)

	r.send(flow.ProducerConfig{Job: "j", BatchRows: 5}, xs...)
	r.until("status names the stopped sink", func() bool { return strings.Contains(r.status().Blocked, `sink "slow"`) })
	r.wantRows(r.startSink(slowConfig).rows(), m.answers(xs...))
	r.wantRows(quick.rows(), m.answers(xs...))
	r.wantError(r.startSink(flow.SinkConfig{Job: "j", Name: "late"}).wait(), "are gone")
}

func TestJunkIsReportedAndBlocksNothing(t *testing.T) {
	r := newRig(t)
	r.push(echo{Name: "a"})
	r.startWorker()
	good := r.encode(1)
	junk := []uint64{
		r.publish("samples", "", 0, []byte("hello world")),
		r.publish("queries.j", "", 0, []byte("hello world")),
		r.publish("queries.j", "", 0, good[:len(good)-9]),
		r.publish("queries.j", "no spaces", 1, good),
		r.publish("queries.default", "", 0, nil),
	}
	r.send(flow.ProducerConfig{Learn: true}, 5)
	r.send(flow.ProducerConfig{Job: "j"}, 1)
	r.wantRows(r.collect("j"), []string{"failed", "failed", "failed", "1:a[5]"})

	failures := r.status().Failures
	if len(failures) != len(junk) {
		t.Fatalf("status lists %+v, want the batches %v", failures, junk)
	}
	for i, want := range []struct{ job, reason string }{{"", "Arrow"}, {"j", "Arrow"}, {"j", "Arrow"}, {"j", "Kernflow-Source"}, {"default", "never ends"}} {
		if f := failures[i]; f.Seq != junk[i] || f.Job != want.job || !strings.Contains(f.Reason, want.reason) {
			t.Errorf("status lists %+v, want batch %d with %+v", f, junk[i], want)
		}
	}
}
