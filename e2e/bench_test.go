package e2e

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/flow"
)

const benchFeatures = 8

// uniformTable has the features x0, x1, ... and their sum y.
func uniformTable(seed uint64, rows int) string {
	rng := rand.New(rand.NewPCG(seed, 0))
	var text []byte
	for j := range benchFeatures {
		text = fmt.Appendf(text, "x%d,", j)
	}
	text = append(text, "y\n"...)
	for range rows {
		y := 0.0
		for range benchFeatures {
			x := rng.Float64()
			text, y = fmt.Appendf(text, "%.6f,", x), y+x
		}
		text = fmt.Appendf(text, "%.6f\n", y)
	}
	return string(text)
}

func (r *rig) pushDenseModel(samples int) {
	r.write("samples.csv", uniformTable(1, samples))
	r.run("kernflow fit lwlr --samples samples.csv --target y --bandwidth 1 --out m.kfm")
	r.run("kernflow model push m m.kfm")
}

// BenchmarkTwoWorkers times a compute-bound job on one and then two workers of one core each.
func BenchmarkTwoWorkers(b *testing.B) {
	r := newRig(b)
	r.serve("--workers 0")
	r.pushDenseModel(100_000)
	r.write("q.csv", uniformTable(2, 30_000))
	var seconds [2]float64
	for job := 0; b.Loop(); {
		var workers []*process
		for i := range seconds {
			workers = append(workers, r.start("worker --cores 1"))
			job++
			start := time.Now()
			sink := r.start(fmt.Sprintf("sink --model m --job j%d --out j%[1]d.csv", job))
			r.run(fmt.Sprintf("ingest --model m --job j%d q.csv", job))
			r.expect(sink, 0, "30,000 rows")
			seconds[i] += time.Since(start).Seconds()
		}
		for _, worker := range workers {
			worker.kill()
		}
	}
	b.ReportMetric(seconds[0]/seconds[1], "speedup")
}

// BenchmarkAsk times a request for one row against 10,000 samples, beside an
// empty request that goes through the broker and back.
func BenchmarkAsk(b *testing.B) {
	b.Run("worker-in-serve", func(b *testing.B) {
		r := newRig(b)
		r.serve("")
		timeAsks(b, r)
	})
	b.Run("separate-worker", func(b *testing.B) {
		r := newRig(b)
		r.serve("--workers 0")
		r.start("worker")
		timeAsks(b, r)
	})
}

func timeAsks(b *testing.B, r *rig) {
	r.pushDenseModel(10_000)
	conn, err := nats.Connect(r.address())
	if err != nil {
		b.Fatal(err)
	}
	defer conn.Close()
	bus, err := flow.New(conn, nil)
	if err != nil {
		b.Fatal(err)
	}
	var columns []codec.Column
	for j := range benchFeatures {
		columns = append(columns, codec.Floats(fmt.Sprint("x", j), []float64{0.5}))
	}
	row, err := codec.NewBatch(columns...)
	if err != nil {
		b.Fatal(err)
	}
	ask := func() error {
		_, _, err := bus.Ask(context.Background(), "m", row)
		return err
	}
	eventually(b, "the worker answers", func() bool { return ask() == nil })
	if _, err := conn.Subscribe("echo", func(m *nats.Msg) { _ = m.Respond(nil) }); err != nil {
		b.Fatal(err)
	}
	echo := func() error {
		_, err := conn.Request("echo", nil, time.Minute)
		return err
	}
	times := map[string][]time.Duration{}
	for b.Loop() {
		for name, request := range map[string]func() error{"ask": ask, "echo": echo} {
			start := time.Now()
			if err := request(); err != nil {
				b.Fatal(err)
			}
			times[name] = append(times[name], time.Since(start))
		}
	}
	for name, all := range times {
		slices.Sort(all)
		b.ReportMetric(float64(all[len(all)/2].Microseconds()), name+"-median-µs")
	}
}
