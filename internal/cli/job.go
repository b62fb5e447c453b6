package cli

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"runtime"
	"strings"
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
	plotFlag
	alarmFlag
	batchFlag
	connectFlags
	replicasFlag
}

func (f *jobFlags) check() error { return cmp.Or(f.batchFlag.check(), f.alarmFlag.check()) }

type batchFlag struct {
	BatchRows int `placeholder:"N" help:"Most rows in a batch. Default: by the model's cost."`
}

func (f batchFlag) check() error {
	if f.BatchRows < 0 {
		return usagef("--batch-rows is %d; it must be at least 1", f.BatchRows)
	}
	return nil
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

// sharedVenue pushes the model to a server's workers, under a name of its own.
func (f *jobFlags) sharedVenue(e *env, m *model.Model) (*venue, error) {
	file, err := m.Encode()
	if err != nil {
		return nil, err
	}
	s, err := f.connect(e.ctx, e)
	if err != nil {
		return nil, err
	}
	v := &venue{Bus: s.Bus, model: "run-" + strings.ToLower(rand.Text()[:10])}
	v.leave = func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(e.ctx), 3*time.Second)
		defer cancel()
		if err := s.RemoveModel(ctx, v.model); err != nil && !errors.Is(err, flow.ErrNoModel) {
			e.notice("the job's model is still on the broker; remove it with `kernflow model rm %s`", v.model)
		}
		s.close()
	}
	storage := flow.Storage{InputBytes: 128 << 20, ResultBytes: 128 << 20, Replicas: f.Replicas}
	if _, err := s.Push(e.ctx, flow.PushConfig{Model: v.model, File: file, Description: describe(m), Storage: storage}); err != nil {
		v.leave()
		return nil, err
	}
	go func() {
		if workers, err := s.Workers(e.ctx); err == nil && len(workers) == 0 && s.conn.IsConnected() {
			e.log.Warn("waiting for a worker; start one with `worker`")
		}
	}()
	return v, nil
}

func (f *jobFlags) venue(e *env, m *model.Model) (*venue, error) {
	if f.Server != "" {
		return f.sharedVenue(e, m)
	}
	return privateVenue(e, m)
}

// answer sends the queries through a broker and its workers, and writes the results.
func (f *jobFlags) answer(e *env, fit *fit, queries *table.Reader, out *output, plot *jobPlot) error {
	if f.AlarmAfter != nil && fit.Report().Limits == nil {
		return usageError{errNoAlarms}
	}
	start := time.Now()
	fields, err := queryFields(e, queries, fit.Features, fit.Results(), fit.Keep)
	if err != nil {
		return err
	}
	v, err := f.venue(e, fit.Model)
	if err != nil {
		return err
	}
	defer v.leave()
	tally := &tally{}
	if column, err := queries.Find(fit.Label); err == nil && len(fit.Classes) > 0 {
		tally.label = model.PassedNames([]string{queries.Columns()[column].Name}, fit.Results())[0]
	}
	queries.Select(tally.watchTarget(queries, fit.Target, plot.watch(fit.Model, queries, fields)))
	bar := startProgress(e, queries, !f.toStdout() || !isTerminal(e.stdout))
	defer bar.finish()

	stages, ctx := errgroup.WithContext(e.ctx)
	stages.Go(func() error {
		producer, err := v.NewProducer(ctx, flow.ProducerConfig{Model: v.model, Job: jobName, BatchRows: cmp.Or(f.BatchRows, v.batchRows)})
		if err != nil {
			return err
		}
		return pump(ctx, queries, producer, func(b *codec.Batch) error {
			bar.sent(b.Rows())
			b, err := tally.takeTarget(b)
			if err == nil {
				b, err = plot.take(b)
			}
			if err != nil {
				return err
			}
			return producer.Send(ctx, b)
		})
	})
	stages.Go(func() error {
		return v.Collect(ctx, flow.SinkConfig{Model: v.model, Job: jobName, Write: func(r flow.Result) error {
			if r.Err != nil {
				return fmt.Errorf("the batch that starts at row %d failed: %w", tally.Rows+1, r.Err)
			}
			rows, err := tally.Alarms.filter(r.Rows, f.alarmFlag)
			if err != nil {
				return err
			}
			tally.add(rows)
			plot.add(rows)
			bar.done(tally.Rows)
			return out.Write(rows)
		}})
	})
	if err := stages.Wait(); err != nil {
		return err
	}
	if err := out.commit(); err != nil {
		return err
	}
	bar.finish()
	if err := plot.commit(e); err != nil {
		return err
	}
	summary := newGrid(e.stderr)
	fit.summarise(summary)
	tally.summarise(summary, time.Since(start))
	return summary.Flush()
}
