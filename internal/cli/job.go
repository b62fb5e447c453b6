package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/flow"
	"github.com/kernflow/kernflow/internal/broker"
	"github.com/kernflow/kernflow/internal/model"
	"github.com/kernflow/kernflow/internal/table"
)

// jobFlags belong to the commands that run all three stages themselves.
type jobFlags struct {
	outFlags
	batchFlag
}

type batchFlag struct {
	BatchRows int `placeholder:"N" help:"Most rows in a batch. Default: by the model's cost."`
}

const jobName = "run"

// venue is a broker with a model on it and workers that serve it.
type venue struct {
	*flow.Bus
	model string
	// batchRows is 0 for the producer's default.
	batchRows int
	leave     func()
}

// Small streams bound the memory of a run, however slow its output.
var privateStorage = flow.Storage{InMemory: true, InputBytes: 8 << 20, ResultBytes: 8 << 20, AckWait: time.Hour}

// privateVenue starts a broker and a worker in this process.
func privateVenue(e *env, m *model.Model) (*venue, error) {
	server, err := broker.StartPrivate()
	if err != nil {
		return nil, err
	}
	conn, err := server.Connect()
	if err != nil {
		server.Stop()
		return nil, err
	}
	ctx, stop := context.WithCancel(e.ctx)
	v := &venue{model: "local", leave: func() {
		stop()
		conn.Close()
		server.Stop()
	}}
	if v.Bus, err = flow.New(conn, nil); err == nil {
		// The worker shares this process's memory, so the model's file stays empty.
		storage := privateStorage
		perRow := 256 * int64(len(m.Features)+len(m.Results()))
		storage.InputBytes, storage.ResultBytes = storage.InputBytes+8*perRow, storage.ResultBytes+8*perRow
		_, err = v.Push(ctx, flow.PushConfig{Model: v.model, Description: describe(m), Storage: storage})
	}
	if err != nil {
		v.leave()
		return nil, err
	}
	// With no other workers to share with, long batches are the more efficient.
	v.batchRows = int(min(max(time.Duration(runtime.GOMAXPROCS(0))*time.Second/max(m.Cost(), 1), 64), 1<<16))
	go func() {
		_ = v.Serve(ctx, flow.WorkerConfig{Slots: defaultSlots(), Load: func([]byte) (flow.Model, error) { return m, nil }})
	}()
	return v, nil
}

// defaultSlots lets one batch be decoded and stored while another uses the cores.
func defaultSlots() int { return min(runtime.GOMAXPROCS(0), 2) }

func describe(m *model.Model) flow.Description {
	return flow.Description{
		Method: m.Method, Features: m.Features, Target: m.Target, Results: m.Results(), Keep: m.Keep,
		Window: m.Report().Window, Cost: m.Cost(),
	}
}

// answer sends the queries through a broker and its workers, and writes the results.
func (f *jobFlags) answer(e *env, fit *fit, queries *table.Reader, out *output) error {
	start := time.Now()
	fields, err := queryFields(e, queries, fit.Features, fit.Results(), fit.Keep)
	if err != nil {
		return err
	}
	v, err := privateVenue(e, fit.Model)
	if err != nil {
		return err
	}
	defer v.leave()
	tally := newTally()
	queries.Select(tally.watchTarget(queries, fit.Target, fields))
	bar := startProgress(e, queries, !f.toStdout() || !isTerminal(e.stdout))
	defer bar.finish()

	stages, ctx := errgroup.WithContext(e.ctx)
	stages.Go(func() error {
		rows := v.batchRows
		if f.BatchRows > 0 {
			rows = f.BatchRows
		}
		producer, err := v.NewProducer(ctx, flow.ProducerConfig{Model: v.model, Job: jobName, BatchRows: rows})
		if err != nil {
			return err
		}
		return pump(ctx, queries, producer, func(b *codec.Batch) (*codec.Batch, error) {
			bar.sent(b.Rows())
			return tally.takeTarget(b)
		})
	})
	stages.Go(func() error {
		return v.Collect(ctx, flow.SinkConfig{Model: v.model, Job: jobName, Write: func(r flow.Result) error {
			if r.Err != nil {
				return fmt.Errorf("the batch that starts at row %d failed: %w", tally.Rows+1, r.Err)
			}
			tally.add(r.Rows)
			bar.done(tally.Rows)
			return out.Write(r.Rows)
		}})
	})
	if err := stages.Wait(); err != nil {
		return err
	}
	if err := out.commit(); err != nil {
		return err
	}
	bar.finish()
	summary := newGrid(e.stderr)
	fit.summarise(summary)
	tally.summarise(summary, time.Since(start))
	return summary.Flush()
}

// pump sends a table to its end, each batch as prepare returns it.
func pump(ctx context.Context, from *table.Reader, to *flow.Producer, prepare func(*codec.Batch) (*codec.Batch, error)) error {
	for first := true; ; first = false {
		batch, err := from.Next(ctx, to.BatchRows())
		if errors.Is(err, io.EOF) {
			if !first {
				return to.Finish(ctx)
			}
			batch = from.Empty() // so that the results have their header
		} else if err != nil {
			return err
		}
		if batch, err = prepare(batch); err != nil {
			return err
		}
		if err := to.Send(ctx, batch); err != nil {
			return err
		}
	}
}
