package local

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"iter"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/flow"
	"github.com/kernflow/kernflow/internal/base/feedback"
	"github.com/kernflow/kernflow/internal/model"
	"github.com/kernflow/kernflow/internal/series"
	"github.com/kernflow/kernflow/internal/service/client"
	"github.com/kernflow/kernflow/internal/service/served"
)

// onWorkers pushes the model under a name of its own, sends the steps as a job, and removes the model again.
func (e Executor) onWorkers(ctx context.Context, m *model.Model, rows feed, write func(*codec.Batch) error, to feedback.Reporter) error {
	file, err := m.Encode()
	if err != nil {
		return err
	}
	conn, err := e.Broker.Connect(ctx, to.Log)
	if err != nil {
		return err
	}
	defer conn.Close()
	name := "run-" + strings.ToLower(rand.Text()[:10])
	defer removeModel(ctx, conn, name, to)

	description := served.Describe(m)
	description.Join = nil // the rows of a series have been made already
	storage := flow.Storage{InputBytes: 128 << 20, ResultBytes: 128 << 20, Replicas: e.Replicas}
	if _, err := conn.Push(ctx, flow.PushConfig{Model: name, File: file, Description: description, Storage: storage}); err != nil {
		return err
	}
	if workers, err := conn.Workers(ctx); err == nil && len(workers) == 0 && conn.IsConnected() {
		to.Log.Warn("waiting for a worker; start one with `worker`")
	}

	const job = "run"
	tasks, ctx := errgroup.WithContext(ctx)
	tasks.Go(func() error {
		return sendSteps(ctx, conn, flow.ProducerConfig{Model: name, Job: job, BatchRows: e.BatchRows, MessageBytes: conn.MessageBytes()}, rows)
	})
	tasks.Go(func() error {
		written := 0
		return conn.Collect(ctx, flow.SinkConfig{Model: name, Job: job, Write: func(r flow.Result) error {
			if r.Err != nil {
				return fmt.Errorf("the batch that starts at row %d failed: %w", written+1, r.Err)
			}
			written += r.Rows.Rows()
			return write(r.Rows)
		}})
	})
	return tasks.Wait()
}

// ForOrderedRows returns the executor for rows that depend on earlier ones. Those are made in this process in any case, and
// have the same answers here as on workers, so the job does not wait for a broker that is away.
func (e Executor) ForOrderedRows(ctx context.Context, to feedback.Reporter) Executor {
	if e.Broker.Server == "" {
		return e
	}
	soon, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	conn, err := e.Broker.Connect(soon, feedback.Discard.Log)
	if err == nil {
		conn.Close()
	} else if errors.Is(err, context.DeadlineExceeded) { // the job itself reports a refusal
		to.Noticef("no broker answers at {server}, so the rows are answered in this process")
		e.Broker = client.Config{}
	}
	return e
}

// sendSteps relies on the model's one log: a worker answers a query with just the samples that were stored before it.
func sendSteps(ctx context.Context, conn *client.Conn, job flow.ProducerConfig, rows feed) error {
	queries, err := conn.NewProducer(ctx, job)
	if err != nil {
		return err
	}
	samples := sync.OnceValues(func() (*flow.Producer, error) {
		return conn.NewProducer(ctx, flow.ProducerConfig{Model: job.Model, Learn: true, MessageBytes: job.MessageBytes})
	})
	if err := rows(ctx, queries.BatchRows(), func(steps iter.Seq[series.Step]) (err error) {
		for step := range steps {
			producer := queries
			if step.Learn {
				if producer, err = samples(); err != nil {
					return err
				}
			}
			if err := producer.Send(ctx, step.Rows); err != nil {
				return err
			}
		}
		return nil
	}); err != nil {
		return err
	}
	return queries.Finish(ctx)
}

// removeModel also runs after an interrupt.
func removeModel(ctx context.Context, conn *client.Conn, name string, to feedback.Reporter) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 3*time.Second)
	defer cancel()
	if err := conn.RemoveModel(ctx, name); err != nil && !errors.Is(err, flow.ErrNoModel) {
		to.Noticef("the job's model is still on the broker; remove it with `kernflow model rm %s`", name)
	}
}
