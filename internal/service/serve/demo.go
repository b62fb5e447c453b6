package serve

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/kernflow/kernflow/flow"
	"github.com/kernflow/kernflow/internal/base/feedback"
	"github.com/kernflow/kernflow/internal/model"
	"github.com/kernflow/kernflow/internal/service"
	"github.com/kernflow/kernflow/internal/service/broker"
	"github.com/kernflow/kernflow/internal/service/client"
	"github.com/kernflow/kernflow/internal/service/served"
	"github.com/kernflow/kernflow/internal/service/worker"
	"github.com/kernflow/kernflow/internal/watch/demo"
	"github.com/kernflow/kernflow/internal/watch/metrics"
)

// Demo runs a simulated plant on a broker in memory, until ctx ends. It calls ready with the page's URL.
func Demo(ctx context.Context, at Page, ready func(url string)) error {
	if err := at.check(); err != nil {
		return err
	}
	monitor, err := metrics.Start(metrics.Config{Address: at.Address, Page: at.Handler(feedback.Discard.Log)}, feedback.Discard.Log)
	if err != nil {
		return err
	}
	defer monitor.Close()
	server, err := broker.StartPrivate()
	if err != nil {
		return err
	}
	defer server.Stop()
	conn, err := client.Config{}.Embedded(server, nil)
	if err != nil {
		return err
	}
	defer conn.Close()
	monitor.Watch(conn)
	tasks, running := errgroup.WithContext(ctx)
	for range 2 {
		tasks.Go(func() error {
			return worker.Worker{}.Work(running, &service.Session{Conn: conn, Monitor: monitor}, feedback.Discard)
		})
	}
	tasks.Go(func() error { return runPlant(running, conn, tasks, func() { ready(monitor.URL()) }) })
	if err := tasks.Wait(); ctx.Err() == nil {
		return err
	}
	return nil
}

func runPlant(ctx context.Context, conn *client.Conn, tasks *errgroup.Group, ready func()) error {
	plant := demo.NewPlant()
	models, err := plant.Fit(ctx)
	if err != nil {
		return err
	}
	var producers []*flow.Producer
	for name, m := range models {
		if err := pushInMemory(ctx, conn, name, m); err != nil {
			return err
		}
		tasks.Go(func() error {
			return conn.Collect(ctx, flow.SinkConfig{Model: name, Write: func(flow.Result) error { return nil }})
		})
		producer, err := conn.NewProducer(ctx, flow.ProducerConfig{Model: name})
		if err != nil {
			return err
		}
		producers = append(producers, producer)
	}
	lab, err := conn.NewProducer(ctx, flow.ProducerConfig{Model: demo.SoftSensor, Learn: true})
	if err != nil {
		return err
	}
	ready()
	clock := time.NewTicker(time.Second)
	defer clock.Stop()
	for ; err == nil; err = ctx.Err() {
		rows, err := plant.Next(demo.RowsPerSecond)
		for i := 0; i < len(producers) && err == nil; i++ {
			err = producers[i].Send(ctx, rows)
		}
		if err == nil {
			err = lab.Send(ctx, rows.Slice(0, demo.LabelsPerSecond))
		}
		if err != nil {
			return err
		}
		select {
		case <-clock.C:
		case <-ctx.Done():
		}
	}
	return err
}

func pushInMemory(ctx context.Context, conn *client.Conn, name string, m *model.Model) error {
	file, err := m.Encode()
	if err == nil {
		storage := flow.Storage{InMemory: true, InputBytes: 16 << 20, ResultBytes: 16 << 20}
		_, err = conn.Push(ctx, flow.PushConfig{Model: name, File: file, Description: served.Describe(m), Storage: storage})
	}
	return err
}
