package cli

import (
	"cmp"
	"os"

	"github.com/kernflow/kernflow/internal/cli/program"
	"github.com/kernflow/kernflow/internal/cli/sinkcmd"
	"github.com/kernflow/kernflow/internal/compute/memory"
	"github.com/kernflow/kernflow/internal/fit/training"
	"github.com/kernflow/kernflow/internal/local"
	"github.com/kernflow/kernflow/internal/model/recipe"
	"github.com/kernflow/kernflow/internal/service/client"
	"github.com/kernflow/kernflow/internal/service/ingest"
	"github.com/kernflow/kernflow/internal/service/push"
	"github.com/kernflow/kernflow/internal/service/sink"
	"github.com/kernflow/kernflow/internal/table/input"
)

type runCmd struct {
	LWLR    runMethod[recipe.LWLR]    `cmd:"" name:"lwlr" help:"Locally weighted regression."`
	OLS     runMethod[recipe.OLS]     `cmd:"" name:"ols" help:"Ordinary least squares."`
	KPCA    runMethod[recipe.KPCA]    `cmd:"" name:"kpca" help:"Kernel PCA."`
	Monitor runMethod[recipe.Monitor] `cmd:"" name:"monitor" help:"Watch sensors for faults."`
}

func (runCmd) Help() string {
	return `Examples:

	kernflow run lwlr --samples train.csv --target y --queries new.csv --out predictions.csv
	kernflow run ols --samples train.csv --target y --slopes
	kernflow run kpca --samples genes.csv --kernel pseudo-cauchy --components 5
	kernflow run monitor --samples normal.csv --queries today.csv --episodes`
}

type runMethod[M recipe.Settings] struct {
	Settings M `embed:""`
	input.Format
	Queries string `placeholder:"FILE" help:"Rows to answer; - is standard input. Default: the samples."`
	jobFlags
}

func (runMethod[M]) Help() string { return runCmd{}.Help() }

func (c *runMethod[M]) Run(e *program.Env) error {
	t, err := training.Plan(c.Settings, c.Format)
	if err = cmp.Or(err, c.CheckFor(append(t.Inputs(), c.Queries)...)); err != nil {
		return err
	}
	return c.run(e, append(t.Inputs(), c.Queries), func(job local.Job) (*local.Outcome, error) {
		return job.Run(e.Ctx, t, t.Source(c.Queries), e.Reporter)
	})
}

type applyCmd struct {
	Model   string `arg:"" placeholder:"MODEL.kfm" help:"Model file, from kernflow fit."`
	Queries string `required:"" placeholder:"FILE" help:"Rows to answer; - is standard input."`
	Labels  string `placeholder:"FILE" help:"Table of times and targets, for a model with --time: to score it, and for its recent labels and bias."`
	recipe.Passing
	input.Reading
	jobFlags
}

func (applyCmd) Help() string {
	return `Examples:

	kernflow apply nox.kfm --queries new.csv --out predictions.csv
	tail -n +1 -f log.csv | kernflow apply nox.kfm --queries -`
}

func (c *applyCmd) Run(e *program.Env) error {
	if err := c.CheckFor(c.Queries, c.Labels); err != nil {
		return err
	}
	var keep *string
	if c.Keep != "" {
		keep = new(c.Kept())
	}
	return c.run(e, []string{c.Model, c.Queries, c.Labels}, func(job local.Job) (*local.Outcome, error) {
		job.Labels = c.Source(c.Labels)
		return job.Apply(e.Ctx, c.Model, keep, c.Source(c.Queries), e.Reporter)
	})
}

// jobFlags belong to the commands that run all three stages themselves.
type jobFlags struct {
	sink.OutFlags
	Grid      int  `nonzero:"" xor:"rows" placeholder:"N" help:"Answer at N evenly spaced points for each of up to two features, across the range of the queries."`
	Residuals bool `methods:"lwlr,ols" xor:"rows" help:"Add residual, the target less the prediction."`
	summaryFlag
	plotFlag
	Axes []int `methods:"kpca" nonzero:"" placeholder:"1,3" help:"Components for --plot to show: a pair (default 1,2), or up to six for a grid of every pair."`
	sink.AlarmFlags
	ingest.BatchFlag
	Broker client.Config `embed:""`
	push.Copies
}

func (f jobFlags) run(e *program.Env, inputs []string, start func(local.Job) (*local.Outcome, error)) error {
	if err := cmp.Or(f.BatchFlag.Check(), f.AlarmFlags.Check()); err != nil {
		return err
	}
	memory.PrepareHeap()
	job := local.Job{
		Grid: f.Grid, Residuals: f.Residuals,
		Out: f.Target(e.Stdout), Plot: f.Plot, Axes: f.Axes, Alarms: f.Alarms(),
		Executor:     local.Executor{BatchRows: f.BatchRows, Broker: f.Broker, Replicas: f.Replicas},
		HideProgress: f.Target(e.Stdout).IsStdout() && program.IsTerminal(os.Stdout),
	}
	outcome, err := f.withSummary(e, append(inputs, f.Out, f.Plot), func() (*local.Outcome, error) { return start(job) })
	if err != nil {
		return err
	}
	summary := newGrid(e.Stderr)
	summary.fit(outcome.Fit)
	sinkcmd.Tally(summary.Grid, outcome.Progress, outcome.Took)
	summary.accuracy(outcome)
	return summary.Flush()
}
