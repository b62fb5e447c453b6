package cli

import (
	"context"
	"fmt"
	"os"
	"runtime"
	"time"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/flow"
	"github.com/kernflow/kernflow/internal/model"
	"github.com/kernflow/kernflow/internal/vec"
)

const workerHelp = `Examples:

	worker --server nats://broker:4222
	worker --models nox,co
	worker --cores 2 --http 127.0.0.1:9100`

// Worker runs the worker command, and exits.
func Worker() {
	os.Exit(execute("worker", "Answer the queries of the models on a broker.\n\n"+workerHelp, &workerCmd{}))
}

type workerCmd struct {
	Cores  int           `placeholder:"N" help:"Cores to use. Default: all that the process may have."`
	Models []string      `placeholder:"A,B" help:"Models to serve. Default: all, present and future."`
	Grace  time.Duration `default:"60s" placeholder:"TIME" help:"How long a batch in hand may take after SIGTERM (default 60s)."`
	httpFlag
	connectFlags
}

func (*workerCmd) Help() string { return workerHelp }

func (c *workerCmd) Run(e *env) error {
	if c.Cores < 0 {
		return usagef("--cores is %d; it must be at least 1", c.Cores)
	} else if c.Cores > 0 {
		runtime.GOMAXPROCS(c.Cores)
	}
	for _, name := range c.Models {
		if err := checkNames("model", name); err != nil {
			return err
		}
	}
	m, err := c.monitor(e, nil, c.Models...)
	if err != nil {
		return err
	}
	defer m.close()
	s, err := m.connect(e, &c.connectFlags)
	if e.ctx.Err() != nil {
		return nil //nolint:nilerr // a stop is how a worker ends
	} else if err != nil {
		return err
	}
	return work(e, s, m, c.Grace)
}

func work(e *env, s *session, m *monitor, grace time.Duration) error {
	e.log.Info("worker ready", "cores", runtime.GOMAXPROCS(0), "kernels", vec.Active().String())
	err := s.Serve(e.ctx, flow.WorkerConfig{Load: load, Models: m.models, Memory: memoryLimit(), Slots: defaultSlots(), Grace: grace, Observe: func(event flow.Event) {
		stage := "worker"
		if event.Ask {
			stage = "ask"
		}
		m.record(stage, event.Model, event.Results, event.Took)
	}})
	if cause := s.conn.LastError(); err != nil && cause != nil {
		return fmt.Errorf("%w (%w)", err, cause)
	}
	return err
}

// defaultSlots lets one batch be decoded and stored while another uses the cores.
func defaultSlots() int { return min(runtime.GOMAXPROCS(0), 2) }

// served fits a model to flow's interfaces.
type served struct{ *model.Model }

func load(file []byte) (flow.Model, error) {
	m, err := model.Decode(file)
	if err != nil {
		return nil, fmt.Errorf("its file %w", err)
	}
	return served{m}, nil
}

func (s served) Learn(ctx context.Context, samples *codec.Batch) (flow.Model, int, error) {
	next, rows, err := s.Model.Learn(ctx, samples)
	return served{next}, rows, err
}

func describe(m *model.Model) flow.Description {
	d := flow.Description{Method: m.Method, Features: m.Features, Results: m.Results(), Keep: m.Keep, Window: m.Report().Window, Cost: m.Cost()}
	if m.Learns() {
		d.Target, d.Weight, d.Snapshots = m.Target, m.Weight, true
	}
	return d
}
