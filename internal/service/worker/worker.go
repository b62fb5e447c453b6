// Package worker is the process that answers the queries of a broker's models.
package worker

import (
	"context"
	"runtime"
	"time"

	"github.com/kernflow/kernflow/flow"
	"github.com/kernflow/kernflow/internal/base/feedback"
	"github.com/kernflow/kernflow/internal/compute/memory"
	"github.com/kernflow/kernflow/internal/compute/vec"
	"github.com/kernflow/kernflow/internal/service"
	"github.com/kernflow/kernflow/internal/service/served"
	"github.com/kernflow/kernflow/internal/watch/live"
)

// Worker answers the queries of a broker's models.
type Worker struct {
	service.Process
	// Models is empty for all.
	Models []string
	Grace  time.Duration
}

// Run returns nil once ctx has ended.
func (w Worker) Run(ctx context.Context, to feedback.Reporter) error {
	s, err := w.Start(ctx, w.Models, to)
	if err != nil && ctx.Err() != nil {
		return nil //nolint:nilerr // a stop is how a worker ends
	} else if err != nil {
		return err
	}
	defer s.Close()
	return w.Work(ctx, s, to)
}

// Work is Run on a connection that the caller has made.
func (w Worker) Work(ctx context.Context, s *service.Session, to feedback.Reporter) error {
	memory.KeepTight()
	to.Log.Info("worker ready", "cores", runtime.GOMAXPROCS(0), "kernels", vec.Active().String())
	return s.Explain(s.Serve(ctx, flow.WorkerConfig{
		Load: served.Load, Join: served.StartJoin, Models: w.Models, Memory: memory.Limit(), Slots: workerSlots(), Grace: w.Grace,
		NewRecorder: func(state map[string][]byte) flow.Recorder {
			return live.NewRecorder(state, served.ModelOf)
		},
		Observe: func(event flow.Event) {
			stage := "worker"
			if event.Ask {
				stage = "ask"
			}
			s.Record(stage, event.Model, event.Results, event.Took)
		},
	}))
}

// workerSlots lets one batch be decoded and stored while another uses the cores.
func workerSlots() int { return min(runtime.GOMAXPROCS(0), 2) }
