package flow_test

import (
	"context"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/kernflow/kernflow/flow"
)

func TestFullResultStreamLetsTheMissingBatchIn(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"with a checkpoint", "without one"} {
		t.Run(name, func(t *testing.T) {
			r, m, xs := newRig(t), echo{Name: "a", Pad: 4000}, upTo(60)
			r.storage.ResultBytes = smallStream
			r.push(m)
			first := newGate(0)
			var answered atomic.Int64
			r.serve(r.connect(), flow.WorkerConfig{Load: loadWith(first.hold), Slots: 2, Observe: func(flow.Event) { answered.Add(1) }})
			r.send(flow.ProducerConfig{Job: "j", BatchRows: 1}, xs...)
			r.until("later batches fill the stream", func() bool { return r.status().Blocked != "" })

			config := flow.SinkConfig{Job: "j"}
			if name == "with a checkpoint" {
				config.Dir = t.TempDir()
			}
			sink := r.startSink(config)
			r.until("several streams' worth have passed the first batch", func() bool { return answered.Load() >= int64(len(xs)-1) })
			close(first.open)
			r.wantRows(sink.rows(), m.answers(xs...))
		})
	}
}

func TestJobWithoutSinkIsNamed(t *testing.T) {
	skipIfShort(t)
	r, m, xs := newRig(t), echo{Name: "a", Pad: 4}, upTo(12000)
	r.storage.InputBytes, r.storage.ResultBytes = smallStream, smallStream
	r.push(m)
	r.startWorker()
	r.send(flow.ProducerConfig{Job: "forgotten", BatchRows: 200}, xs[:5000]...)
	r.until("status names the job", func() bool { return strings.Contains(r.status().Blocked, `job "forgotten" has no sink`) })

	sink, p := r.startSink(flow.SinkConfig{Job: "next"}), r.producer(flow.ProducerConfig{Job: "next"})
	sending := r.background(func(ctx context.Context) error {
		if err := p.Send(ctx, column(xs...)); err != nil {
			return err
		}
		return p.Finish(ctx)
	})
	r.until("the waiting producer names the job", func() bool { return r.logged("kernflow job rm m forgotten") })

	r.wantRows(r.collect("forgotten"), m.answers(xs[:5000]...))
	r.check(sending.wait())
	r.wantRows(sink.rows(), m.answers(xs...))
}

func TestResultLargerThanAMessageIsSplitAndRejoined(t *testing.T) {
	r, m, xs := newRig(t), echo{Name: "a", Pad: 3000}, upTo(200)
	r.storage.ResultBytes = 4 * maxPayload // the stream cannot hold all parts of a result either
	r.push(m)
	r.serve(r.connect(), flow.WorkerConfig{Slots: 2})
	r.send(flow.ProducerConfig{Job: "j", BatchRows: 100}, xs...)
	sink := r.startSink(flow.SinkConfig{Job: "j", Dir: t.TempDir()})
	r.wantRows(sink.rows(), m.answers(xs...))
	if least := len(xs) * m.Pad / maxPayload; len(sink.results) < least {
		t.Errorf("the results came in %d parts, want %d or more", len(sink.results), least)
	}
}

func TestRowLargerThanAMessageFailsItsBatch(t *testing.T) {
	r := newRig(t)
	r.push(echo{Name: "a", Pad: maxPayload})
	r.startWorker()
	r.send(flow.ProducerConfig{Job: "j"}, 1, 2)
	sink := r.startSink(flow.SinkConfig{Job: "j"})
	r.wantRows(sink.rows(), []string{"failed"})
	r.wantError(sink.results[0].Err, "max_payload")
	_, _, err := r.ask(1)
	r.wantError(err, "fewer rows")
}

// The refusal comes from a stand-in, because a server gives it only when its queue of 10,000 messages overflows.
func TestTooManyRequestsIsBackPressure(t *testing.T) {
	r := newRig(t)
	r.push(echo{Name: "a"})
	js, err := jetstream.New(r.conn)
	r.check(err)
	name, err := js.StreamNameBySubject(r.ctx, "kernflow.m.model")
	r.check(err)
	stream, err := js.Stream(r.ctx, name)
	r.check(err)
	p, config := r.producer(flow.ProducerConfig{Job: "j"}), stream.CachedInfo().Config
	deaf := config
	deaf.Subjects = []string{"kernflow.m.model"}
	_, err = js.UpdateStream(r.ctx, deaf)
	r.check(err)
	var refusals atomic.Int64
	standIn, err := r.conn.Subscribe("kernflow.m.queries.j", func(msg *nats.Msg) {
		refusals.Add(1)
		_ = msg.Respond([]byte(`{"error":{"code":429,"err_code":10167,"description":"too many requests"}}`))
	})
	r.check(err)
	sending := r.background(func(ctx context.Context) error { return p.Send(ctx, column(1)) })
	r.until("the producer has tried several times", func() bool { return refusals.Load() > 3 })
	r.check(standIn.Unsubscribe())
	_, err = js.UpdateStream(r.ctx, config)
	r.check(err)
	r.check(sending.wait())
	r.check(p.Finish(r.ctx))
	r.startWorker()
	r.wantRows(r.collect("j"), []string{"1:a[]"})
}
