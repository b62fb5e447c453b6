package cli

import (
	"cmp"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/kernflow/kernflow/flow"
	"github.com/kernflow/kernflow/internal/base/words"
	"github.com/kernflow/kernflow/internal/service/sink"
)

const sinkHelp = `Examples:

	sink --model nox --job march --out march.csv
	sink --model nox --name dashboard
	sink --model nox --out mqtt://gateway/predictions/nox
	sink --model nox --out postgres://kernflow@db/plant --table nox`

// Sink runs the sink command, and exits.
func Sink() {
	os.Exit(execute("sink", "Collect a job's results, in order and once each.", &sinkCmd{}))
}

type sinkCmd struct {
	Model     string `required:"" placeholder:"NAME" help:"Model to collect from."`
	Job       string `default:"default" placeholder:"NAME" help:"Job to collect. The job default never ends."`
	Name      string `placeholder:"NAME" help:"This sink's name, which no other may have (default: default, or for a URL mqtt, nats or postgres). On standard output, a sink without --name or --state only looks on."`
	State     string `placeholder:"DIR" help:"Folder for the checkpoint. Default: the name of --out plus .kernflow, or for standard output or a URL one in the user's cache."`
	Table     string `placeholder:"NAME" help:"The table for an --out of postgres://. It is created if need be."`
	Overwrite bool   `help:"Replace an --out file that has no checkpoint."`
	Stamps    bool   `help:"Add the columns query_seq, model_digest and last_sample_seq."`
	outFlags
	alarmFlag
	processFlags
}

func (*sinkCmd) Help() string { return sinkHelp }

func (c *sinkCmd) Run(e *env) error {
	if err := cmp.Or(checkNames("model", c.Model, "job", c.Job, "sink", cmp.Or(c.Name, "default")), c.check()); err != nil {
		return err
	}
	if !c.target(e).IsStdout() {
		// SIGHUP asks for the file to be opened again, and the sink follows a rotation by itself.
		signal.Ignore(syscall.SIGHUP)
	}
	done, err := sink.Sink{
		Process: c.process(), Model: c.Model, Job: c.Job, Name: c.Name, State: c.State,
		Out: c.target(e), Table: c.Table, Overwrite: c.Overwrite, Stamps: c.Stamps, Alarms: c.alarms(),
	}.Run(e.ctx, e.Reporter)
	if err != nil {
		return err
	}
	summary := newGrid(e.stderr)
	summary.tally(done, 0)
	if err := summary.Flush(); err != nil || c.Job == flow.DefaultJob || done.Failed == 0 {
		return err
	}
	return fmt.Errorf("%s of job %q failed, so rows are missing; `kernflow status` gives the reasons", words.Plural(done.Failed, "batch"), c.Job)
}
