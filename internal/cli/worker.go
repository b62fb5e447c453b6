package cli

import (
	"os"
	"runtime"
	"time"

	"github.com/kernflow/kernflow/internal/base/setting"
	"github.com/kernflow/kernflow/internal/service/worker"
)

const workerHelp = `Examples:

	worker --server nats://broker:4222
	worker --models nox,co
	worker --cores 2 --http 127.0.0.1:9100`

// Worker runs the worker command, and exits.
func Worker() {
	os.Exit(execute("worker", "Answer the queries of the models on a broker.", &workerCmd{}))
}

type workerCmd struct {
	Cores  int           `placeholder:"N" help:"Cores to use. Default: all that the process may have."`
	Models []string      `placeholder:"A,B" help:"Models to serve. Default: all, present and future."`
	Grace  time.Duration `default:"60s" placeholder:"TIME" help:"How long a batch in hand may take after SIGTERM (default 60s)."`
	processFlags
}

func (*workerCmd) Help() string { return workerHelp }

func (c *workerCmd) Run(e *env) error {
	if c.Cores < 0 {
		return setting.Invalidf("--cores is %d; it must be at least 1", c.Cores)
	} else if c.Cores > 0 {
		runtime.GOMAXPROCS(c.Cores)
	}
	for _, name := range c.Models {
		if err := checkNames("model", name); err != nil {
			return err
		}
	}
	return worker.Worker{Process: c.process(), Models: c.Models, Grace: c.Grace}.Run(e.ctx, e.Reporter)
}
