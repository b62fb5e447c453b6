// Package workercmd is the worker command.
package workercmd

import (
	"os"
	"runtime"
	"time"

	"github.com/kernflow/kernflow/internal/base/setting"
	"github.com/kernflow/kernflow/internal/cli/program"
	"github.com/kernflow/kernflow/internal/service"
	"github.com/kernflow/kernflow/internal/service/worker"
)

const help = `Examples:

	worker --server nats://broker:4222
	worker --models nox,co
	worker --cores 2 --http 127.0.0.1:9100`

// Main runs it as a program of its own, and exits.
func Main() {
	os.Exit(program.Program{Name: "worker", Description: "Answer the queries of the models on a broker.", Root: &Command{}}.Run(os.Args[1:]))
}

// Command has the flags.
type Command struct {
	Cores  int           `placeholder:"N" help:"Cores to use. Default: all that the process may have."`
	Models []string      `placeholder:"A,B" help:"Models to serve. Default: all, present and future."`
	Grace  time.Duration `default:"60s" placeholder:"TIME" help:"How long a batch in hand may take after SIGTERM (default 60s)."`
	service.Process
}

// Help gives examples.
func (*Command) Help() string { return help }

// Run does the work.
func (c *Command) Run(e *program.Env) error {
	if c.Cores < 0 {
		return setting.Invalidf("--cores is %d; it must be at least 1", c.Cores)
	} else if c.Cores > 0 {
		runtime.GOMAXPROCS(c.Cores)
	}
	for _, name := range c.Models {
		if err := service.CheckNames("model", name); err != nil {
			return err
		}
	}
	return worker.Worker{Process: c.Process, Models: c.Models, Grace: c.Grace}.Run(e.Ctx, e.Reporter)
}
