package flow_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/kernflow/kernflow/flow"
)

// Each run of a source is the last input grown, or a new one of any length, as after a rotation.
func TestSourceSkipsOnlyWhatItSentBefore(t *testing.T) {
	t.Parallel()
	for seed := range uint64(3) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			r, m, random := newRig(t), echo{Name: "a"}, rand.New(rand.NewPCG(seed, 5))
			r.push(m)
			var input, want []int64
			for range 15 {
				if random.IntN(2) == 0 {
					input = nil
				}
				old := len(input)
				for range 1 + random.IntN([]int{2, 30, 1500}[random.IntN(3)]) {
					input, want = append(input, int64(len(want))), append(want, int64(len(want)))
				}
				p := r.producer(flow.ProducerConfig{Source: "log", BatchRows: 100 + random.IntN(900)})
				for piece := range slices.Chunk(input, 1+len(input)/20+random.IntN(len(input))) {
					r.check(p.Send(r.ctx, column(piece...)))
				}
				if r.check(p.Finish(r.ctx)); p.Skipped() != uint64(old) {
					t.Fatalf("%d rows were skipped, want %d", p.Skipped(), old)
				}
			}
			batches := r.status().Backlog
			r.startWorker()
			sink := r.startSink(flow.SinkConfig{})
			sink.await(int(batches))
			r.wantRows(sink.interrupt(), m.answers(want...))
		})
	}
}

func TestSourceThatChangedFarFromItsStartSendsNothing(t *testing.T) {
	r, xs, config := newRig(t), upTo(3000), flow.ProducerConfig{Source: "log"}
	r.push(echo{Name: "a"})
	r.send(config, xs[:2500]...)
	before := r.status().Backlog
	xs[2400] = -1
	r.wantError(r.producer(config).Send(r.ctx, column(xs...)), "has changed", "another source")
	if after := r.status().Backlog; after != before {
		t.Errorf("%d batches wait, want %d", after, before)
	}
}

func TestLastRowThatWasHalfWrittenIsSentAgain(t *testing.T) {
	r, config := newRig(t), flow.ProducerConfig{Learn: true, Source: "log"}
	r.push(echo{Name: "a"})
	r.send(config, 100, 200, 30)
	r.send(config, 100, 200, 300, 400)
	r.startWorker()
	rows, _, err := r.ask(1)
	r.check(err)
	r.wantRows(rows, []string{"1:a[100 200 30 300 400]"})
}

func TestNamedJobRefusesAChangedSource(t *testing.T) {
	r, config := newRig(t), flow.ProducerConfig{Job: "j", Source: "log"}
	r.push(echo{Name: "a"})
	r.check(r.producer(config).Send(r.ctx, column(1, 2)))
	r.wantError(r.producer(config).Send(r.ctx, column(7, 8, 9)), "other input")
	r.send(config, 1, 2, 3)
	r.wantIs(r.producer(config).Send(r.ctx, column(7, 8, 9)), flow.ErrJobEnded)
}

func TestJobThatEndsUnderAProducerIsItsError(t *testing.T) {
	r := newRig(t)
	r.push(echo{Name: "a"})
	slow := r.producer(flow.ProducerConfig{Job: "j"})
	r.check(slow.Send(r.ctx, column(1)))
	r.send(flow.ProducerConfig{Job: "j"}, 2)
	r.wantIs(slow.Send(r.ctx, column(3)), flow.ErrJobEnded)

	// No worker has seen this end, which another client sent.
	r.publish("queries.k", "", 0, nil)
	_, err := r.NewProducer(r.ctx, flow.ProducerConfig{Model: "m", Job: "k"})
	r.wantIs(err, flow.ErrJobEnded)
}

func TestSourceThatOutlivesAPushIsNotSentAgain(t *testing.T) {
	r, config := newRig(t), flow.ProducerConfig{Learn: true, Source: "log"}
	wantAnswer := func(want string) {
		t.Helper()
		rows, _, err := r.ask(0)
		r.check(err)
		r.wantRows(rows, []string{want})
	}
	r.push(echo{Name: "a"})
	r.startWorker()
	p := r.producer(config)
	r.check(p.Send(r.ctx, column(1, 2)))
	r.push(echo{Name: "b"})
	r.check(p.Send(r.ctx, column(3)))
	r.check(p.Finish(r.ctx))
	r.send(config, 1, 2, 3, 4)
	wantAnswer("0:b[3 4]")

	r.push(echo{Name: "c"})
	r.send(config, 1, 2, 3, 4)
	wantAnswer("0:c[1 2 3 4]")
	if !r.logged("sent again") {
		t.Error("nothing says that the source was sent again")
	}
}
