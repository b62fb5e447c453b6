package pipeline

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"runtime"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/flow"
	"github.com/kernflow/kernflow/internal/broker"
	"github.com/kernflow/kernflow/internal/client"
	"github.com/kernflow/kernflow/internal/feedback"
	"github.com/kernflow/kernflow/internal/live"
	"github.com/kernflow/kernflow/internal/metrics"
	"github.com/kernflow/kernflow/internal/model"
	"github.com/kernflow/kernflow/internal/setting"
	"github.com/kernflow/kernflow/internal/vec"
)

// Worker answers the queries of a broker's models.
type Worker struct {
	Process
	// Models is empty for all.
	Models []string
	Grace  time.Duration
}

// Run returns nil once ctx has ended.
func (w Worker) Run(ctx context.Context, to feedback.Reporter) error {
	s, err := w.start(ctx, w.Models, to)
	if err != nil && ctx.Err() != nil {
		return nil //nolint:nilerr // a stop is how a worker ends
	} else if err != nil {
		return err
	}
	defer s.close()
	return w.work(ctx, s, to)
}

func (w Worker) work(ctx context.Context, s *session, to feedback.Reporter) error {
	to.Log.Info("worker ready", "cores", runtime.GOMAXPROCS(0), "kernels", vec.Active().String())
	return s.Explain(s.Serve(ctx, flow.WorkerConfig{
		Load: load, Join: startJoin, Models: w.Models, Memory: memoryLimit(), Slots: workerSlots(), Grace: w.Grace,
		Record: func(state []byte) flow.Recorder {
			return live.NewRecorder(state, func(m flow.Model) *model.Model { return m.(liveModel).Model })
		},
		Observe: func(event flow.Event) {
			stage := "worker"
			if event.Ask {
				stage = "ask"
			}
			s.record(stage, event.Model, event.Results, event.Took)
		},
	}))
}

// workerSlots lets one batch be decoded and stored while another uses the cores.
func workerSlots() int { return min(runtime.GOMAXPROCS(0), 2) }

// Serve runs a broker, with some workers in the same process, until ctx ends.
func Serve(ctx context.Context, config broker.Config, workers int, at Page, to feedback.Reporter) error {
	config.Logger = to.Log
	server, err := broker.Start(config)
	if errors.Is(err, broker.ErrOpen) {
		return setting.Invalidf("%w; set NATS_TOKEN, or NATS_USER and NATS_PASSWORD, or demand a login in --config, or give --no-auth", err)
	} else if err != nil {
		return err
	}
	defer server.Stop()
	to.Log.Info("broker ready", "address", server.Address())
	monitor, err := metrics.Start(metrics.Config{Address: at.Address, Own: server, Page: true, Password: at.Password}, to.Log)
	if err != nil {
		return err
	}
	defer monitor.Close()
	tasks, ctx := errgroup.WithContext(ctx)
	conn, err := client.Config{User: config.User, Password: config.Password, Token: config.Token}.Embedded(server, to.Log)
	if err == nil {
		defer conn.Close()
		monitor.Watch(conn)
	} else if workers > 0 || at.Address != "" {
		return errors.New("this process cannot log in to its own broker; give it a --user or --token that --config allows, or --workers 0")
	}
	for range workers {
		tasks.Go(func() error { return Worker{Grace: time.Minute}.work(ctx, &session{conn, monitor}, to) })
	}
	<-ctx.Done()
	return tasks.Wait()
}

// liveModel fits a model to flow's interfaces.
type liveModel struct{ *model.Model }

func load(file []byte) (flow.Model, error) {
	m, err := model.Decode(file)
	if err != nil {
		return nil, fmt.Errorf("its file %w", err)
	}
	return liveModel{m}, nil
}

func (m liveModel) Learn(ctx context.Context, samples *codec.Batch) (flow.Model, int, error) {
	next, rows, err := m.Model.Learn(ctx, samples)
	return liveModel{next}, rows, err
}

func (m liveModel) AnswerStored(ctx context.Context, queries *codec.Batch) (*codec.Batch, error) {
	return m.WithEvidence().Answer(ctx, queries)
}

func (m liveModel) Scores(ctx context.Context, most int) (*codec.Batch, error) {
	return live.Scores(ctx, m.Model, most)
}

func (m liveModel) Describe() flow.Description { return Describe(m.Model) }

// PullLive returns a model as its workers have it now.
func PullLive(ctx context.Context, conn *client.Conn, name string) (*model.Model, error) {
	m, err := conn.PullLive(ctx, name, load)
	if err != nil {
		return nil, err
	}
	return m.(liveModel).Model, nil
}

// Describe returns what producers need to know about a model.
func Describe(m *model.Model) flow.Description {
	d := flow.Description{
		Method: m.Method, Features: m.Inputs(), Categories: m.Categories, Impute: m.Impute,
		Results: m.Results().Names(), Keep: m.Keep, Window: m.Report().Window, Cost: m.Cost(), By: m.By,
	}
	if m.Series != nil {
		d.Join, _ = json.Marshal(m.Series) // the model's file holds the same
		d.Derived = m.Series.Derived()
	}
	if m.Learns() {
		d.Target, d.Weight, d.Snapshots = m.Target, m.Weight, true
	}
	return d
}

// specOf is the reverse of Describe, as far as reading a table needs.
func specOf(d flow.Description) (model.Spec, error) {
	spec := model.Spec{Features: d.Features, Categories: d.Categories, Impute: d.Impute, Target: d.Target, Weight: d.Weight, Keep: d.Keep, By: d.By}
	if d.Join == nil {
		return spec, nil
	}
	config, err := readJoin(d.Join)
	spec.Series = &config
	return spec, err
}
