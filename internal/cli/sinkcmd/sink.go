// Package sinkcmd is the sink command.
package sinkcmd

import (
	"cmp"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/kernflow/kernflow/flow"
	"github.com/kernflow/kernflow/internal/base/words"
	"github.com/kernflow/kernflow/internal/cli/program"
	"github.com/kernflow/kernflow/internal/service"
	"github.com/kernflow/kernflow/internal/service/sink"
)

const help = `Examples:

	sink --model nox --job march --out march.csv
	sink --model nox --name dashboard
	sink --model nox --out mqtt://gateway/predictions/nox
	sink --model nox --out postgres://kernflow@db/plant --table nox`

// Main runs it as a program of its own, and exits.
func Main() {
	os.Exit(program.Program{Name: "sink", Description: "Collect a job's results, in order and once each.", Root: &Command{}}.Run(os.Args[1:]))
}

// Command has the flags.
type Command struct {
	Model string `required:"" placeholder:"NAME" help:"Model to collect from."`
	Job   string `default:"default" placeholder:"NAME" help:"Job to collect. The job default never ends."`
	sink.Settings
	service.Process
}

// Help gives examples.
func (*Command) Help() string { return help }

// Run does the work.
func (c *Command) Run(e *program.Env) error {
	if err := cmp.Or(service.CheckNames("model", c.Model, "job", c.Job), c.Check()); err != nil {
		return err
	}
	if !c.Target(e.Stdout).IsStdout() {
		// SIGHUP asks for the file to be opened again, and the sink follows a rotation by itself.
		signal.Ignore(syscall.SIGHUP)
	}
	done, err := c.Sink(c.Process, c.Model, c.Job, e.Stdout).Run(e.Ctx, e.Reporter)
	if err != nil {
		return err
	}
	summary := program.NewGrid(e.Stderr)
	Tally(summary, done, 0)
	if err := summary.Flush(); err != nil || c.Job == flow.DefaultJob || done.Failed == 0 {
		return err
	}
	return fmt.Errorf("%s of job %q failed, so rows are missing; `kernflow status` gives the reasons", words.Plural(done.Failed, "batch"), c.Job)
}
