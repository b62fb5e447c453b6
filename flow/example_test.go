package flow_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"strconv"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/flow"
	"github.com/kernflow/kernflow/internal/service/broker"
)

// A producer sends the queries of a job, and a sink collects their results in order.
func ExampleProducer() {
	ctx := context.Background()
	bus, stop := startPipeline(ctx)
	defer stop()

	producer, err := bus.NewProducer(ctx, flow.ProducerConfig{Model: "double", Job: "monday"})
	check(err)
	queries, err := codec.NewBatch(codec.Floats("x", []float64{1, 2, 3}))
	check(err)
	check(producer.Send(ctx, queries))
	check(producer.Finish(ctx))

	check(bus.Collect(ctx, flow.SinkConfig{Model: "double", Job: "monday", Write: func(result flow.Result) error {
		if result.Err != nil {
			return result.Err
		}
		y, _ := result.Rows.Column("y")
		values, err := y.Floats()
		fmt.Println(values)
		return err
	}}))
	// Output: [2 4 6]
}

func ExampleBus_Ask() {
	ctx := context.Background()
	bus, stop := startPipeline(ctx)
	defer stop()

	queries, err := codec.NewBatch(codec.Floats("x", []float64{21}))
	check(err)
	answer, _, err := bus.Ask(ctx, "double", queries)
	check(err)
	y, _ := answer.Column("y")
	values, err := y.Floats()
	check(err)
	fmt.Println(values)
	// Output: [42]
}

// startPipeline does the work of `kernflow serve`, `kernflow model push` and `worker`.
// A program that uses those needs only nats.Connect and flow.New.
func startPipeline(ctx context.Context) (bus *flow.Bus, stop func()) {
	server, err := broker.StartPrivate()
	check(err)
	conn, err := server.Connect()
	check(err)
	bus, err = flow.New(conn, nil)
	check(err)
	_, err = bus.Push(ctx, flow.PushConfig{Model: "double", File: []byte("2"), Storage: flow.Storage{InMemory: true}})
	check(err)

	ctx, cancel := context.WithCancel(ctx)
	served := make(chan error)
	go func() { served <- bus.Serve(ctx, flow.WorkerConfig{Load: loadScale}) }()
	for listening := false; !listening; {
		workers, err := bus.Workers(ctx)
		check(err)
		listening = len(workers) > 0
	}
	return bus, func() {
		cancel()
		check(<-served)
		conn.Close()
		server.Stop()
	}
}

// scale is a model that multiplies the column x.
type scale float64

func loadScale(file []byte) (flow.Model, error) {
	factor, err := strconv.ParseFloat(string(file), 64)
	return scale(factor), err
}

func (s scale) Answer(_ context.Context, queries *codec.Batch) (*codec.Batch, error) {
	x, ok := queries.Column("x")
	if !ok {
		return nil, errors.New("the column x is missing")
	}
	values, err := x.Floats()
	if err != nil {
		return nil, err
	}
	scaled := make([]float64, len(values))
	for i, value := range values {
		scaled[i] = float64(s) * value
	}
	return codec.NewBatch(codec.Floats("y", scaled))
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
