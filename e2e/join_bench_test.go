package e2e

import (
	"context"
	"fmt"
	"regexp"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/flow"
)

var answeredRows = regexp.MustCompile(`(?m)^kernflow_rows_total\{.*stage="worker"`)

// BenchmarkJoin times a new worker from its start to its first answer, after 100,000 one-row samples, and gives
// the longest wait of a row meanwhile. Where no worker followed the samples, rows can only wait for the new one.
func BenchmarkJoin(b *testing.B) {
	for _, name := range []string{"followed", "unfollowed"} {
		b.Run(name, func(b *testing.B) {
			var slowest, longest time.Duration
			for b.Loop() {
				r := newRig(b)
				broker := r.serve("--workers 0 --sync-every 1m")
				r.pushDenseModel(1000)
				var workers []*process
				if name == "followed" {
					workers = append(workers, r.start("worker"))
				}
				r.write("more.csv", uniformTable(2, 100_000))
				ingest := r.start("ingest --model m --learn --batch-rows 1 more.csv")
				select {
				case <-ingest.done:
				case <-time.After(10 * time.Minute):
				}
				r.expect(ingest, 0, "100,000 rows")
				worker, answer, wait := timeJoin(r)
				slowest, longest = max(slowest, answer), max(longest, wait)
				for _, p := range append(workers, worker, broker) {
					p.kill()
				}
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(slowest.Seconds(), "first-answer-s")
			b.ReportMetric(longest.Seconds(), "longest-wait-s")
		})
	}
}

// timeJoin sends one row after another, each when the last has its result, until the new worker has answered one.
func timeJoin(r *rig) (worker *process, firstAnswer, longestWait time.Duration) {
	ctx, cancel := context.WithTimeout(r.Context(), 10*time.Minute)
	defer cancel()
	conn, err := nats.Connect(r.address())
	r.must(err)
	defer conn.Close()
	bus, err := flow.New(conn, nil)
	r.must(err)
	producer, err := bus.NewProducer(ctx, flow.ProducerConfig{Model: "m"})
	r.must(err)
	var columns []codec.Column
	for j := range benchFeatures {
		columns = append(columns, codec.Floats(fmt.Sprint("x", j), []float64{0.5}))
	}
	row, err := codec.NewBatch(columns...)
	r.must(err)
	results := make(chan error, 2)
	go func() {
		results <- bus.Collect(ctx, flow.SinkConfig{Model: "m", Write: func(result flow.Result) error {
			results <- result.Err
			return nil
		}})
	}()

	metrics, start := freeAddress(r), time.Now()
	worker = r.start("worker --http " + metrics)
	for !answeredRows.MatchString(fetch("http://" + metrics + "/metrics")) {
		sent := time.Now()
		r.must(producer.Send(ctx, row))
		r.must(<-results)
		firstAnswer, longestWait = time.Since(start), max(longestWait, time.Since(sent))
	}
	return worker, firstAnswer, longestWait
}
