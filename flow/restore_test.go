package flow_test

import (
	"fmt"
	"testing"

	"github.com/kernflow/kernflow/flow"
)

// A restored store gives the sequences that it has lost to new messages. It may have fewer or more of them by the time that a client looks.

func TestSinkNoticesARestoredStore(t *testing.T) {
	t.Parallel()
	for _, running := range []bool{false, true} {
		for _, newRows := range []int{0, 1, 3, 8} {
			t.Run(fmt.Sprintf("running=%v with %d new rows", running, newRows), func(t *testing.T) {
				r, config := newRig(t), flow.SinkConfig{Dir: t.TempDir()}
				r.push(echo{Name: "a"})
				r.startWorker()
				sink := r.startSink(config)
				r.send(flow.ProducerConfig{}, 100)
				sink.await(1)
				restore := r.backUp()
				r.send(flow.ProducerConfig{BatchRows: 1}, 101, 102, 103)
				sink.await(4)
				if !running {
					sink.interrupt()
				}

				// The sink's link is down until the new rows have their results.
				sinkClient := r.client
				sinkClient.setCut(true)
				restore()
				r.client = r.connect()
				if newRows > 0 {
					r.send(flow.ProducerConfig{BatchRows: 1}, upTo(newRows)...)
				}
				r.until("the rows are answered", func() bool { return r.status().Backlog == 0 })
				if sinkClient.setCut(false); !running {
					sink = r.startSink(config)
				}
				r.wantIs(sink.wait(), flow.ErrWentBack)
				r.wantError(sink.err, config.Dir)
			})
		}
	}
}

func TestSinkGoesOnIfTheRestoredStoreHasAllThatItRead(t *testing.T) {
	r, config := newRig(t), flow.SinkConfig{Dir: t.TempDir()}
	r.push(echo{Name: "a"})
	r.startWorker()
	sink := r.startSink(config)
	r.send(flow.ProducerConfig{}, 1)
	sink.await(1)
	sink.interrupt()
	restore := r.backUp()
	r.send(flow.ProducerConfig{}, 2)
	restore()
	r.send(flow.ProducerConfig{}, 3)
	sink = r.startSink(config)
	sink.await(1)
	r.wantRows(sink.interrupt(), []string{"3:a[]"})
}

func TestWorkerNoticesARestoredStore(t *testing.T) {
	t.Parallel()
	for _, newSamples := range []int{0, 2, 9} {
		t.Run(fmt.Sprint(newSamples, " new samples"), func(t *testing.T) {
			r := newRig(t)
			worker := r.connect()
			r.serve(worker, flow.WorkerConfig{})
			r.push(echo{Name: "old"})
			r.send(flow.ProducerConfig{Learn: true}, 50)
			restore := r.backUp()
			r.push(echo{Name: "lost"})
			r.send(flow.ProducerConfig{Learn: true}, 60)
			r.send(flow.ProducerConfig{Job: "before"}, 1)
			r.wantRows(r.collect("before"), []string{"1:lost[60]"})

			worker.setCut(true)
			restore()
			r.send(flow.ProducerConfig{Learn: true, BatchRows: 1}, upTo(newSamples)...)
			r.send(flow.ProducerConfig{Job: "after"}, 2)
			worker.setCut(false)
			want := echo{Name: "old", samples: append([]int64{50}, upTo(newSamples)...)}.answers(2)
			r.wantRows(r.collect("after"), want)
			rows, _, err := r.ask(2)
			r.check(err)
			r.wantRows(rows, want)
		})
	}
}

func TestProducerNoticesARestoredStore(t *testing.T) {
	t.Parallel()
	for _, config := range []flow.ProducerConfig{{Job: "j", Source: "file"}, {Job: "j"}} {
		t.Run(fmt.Sprintf("source %q", config.Source), func(t *testing.T) {
			r := newRig(t)
			r.push(echo{Name: "a"})
			p := r.producer(config)
			r.check(p.Send(r.ctx, column(1)))
			restore := r.backUp()
			r.check(p.Send(r.ctx, column(2)))
			restore()
			r.wantIs(p.Send(r.ctx, column(3)), flow.ErrWentBack)
			if config.Source != "" {
				r.send(config, 1, 2, 3)
				r.startWorker()
				r.wantRows(r.collect("j"), echo{Name: "a"}.answers(1, 2, 3))
			}
		})
	}
}

func TestWorkerDeletesNothingOfARestoredStore(t *testing.T) {
	r := newRig(t)
	worker := r.connect()
	r.serve(worker, flow.WorkerConfig{})
	r.push(echo{Name: "old"})
	restore := r.backUp()
	worker.cutAt.Store(new("STREAM.PURGE.OBJ_")) // as it deletes the old model's file
	r.push(echo{Name: "lost"})
	r.until("the link is cut", func() bool { return worker.cutAt.Load() == nil })
	restore()
	worker.setCut(false)

	r.until("the worker has seen the restored log", func() bool { return worker.logged("went back") })
	r.send(flow.ProducerConfig{Job: "j"}, 1)
	r.wantRows(r.collect("j"), []string{"1:old[]"})
	_, err := r.Pull(r.ctx, "m")
	r.check(err)
}
