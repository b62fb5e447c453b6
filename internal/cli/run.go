package cli

import (
	"cmp"
	"os"

	"github.com/kernflow/kernflow/internal/local"
)

type runCmd struct {
	LWLR    runMethod[lwlrFlags]    `cmd:"" name:"lwlr" help:"Locally weighted regression."`
	OLS     runMethod[olsFlags]     `cmd:"" name:"ols" help:"Ordinary least squares."`
	KPCA    runMethod[kpcaFlags]    `cmd:"" name:"kpca" help:"Kernel PCA."`
	Monitor runMethod[monitorFlags] `cmd:"" name:"monitor" help:"Watch sensors for faults."`
}

func (runCmd) Help() string {
	return `Examples:

	kernflow run lwlr --samples train.csv --target y --queries new.csv --out predictions.csv
	kernflow run ols --samples train.csv --target y --slopes
	kernflow run kpca --samples genes.csv --kernel pseudo-cauchy --components 5
	kernflow run monitor --samples normal.csv --queries today.csv --episodes`
}

type runMethod[M method] struct {
	Flags   M      `embed:""`
	Queries string `placeholder:"FILE" help:"Rows to answer; - is standard input. Default: the samples."`
	jobFlags
}

func (runMethod[M]) Help() string { return runCmd{}.Help() }

func (c *runMethod[M]) Run(e *env) error {
	training, err := c.Flags.training()
	if err != nil {
		return err
	}
	return c.run(e, append(training.Inputs(), c.Queries), func(job local.Job) (*local.Outcome, error) {
		return job.Run(e.ctx, training, c.Flags.source(c.Queries), e.Reporter)
	})
}

type applyCmd struct {
	Model   string `arg:"" placeholder:"MODEL.kfm" help:"Model file, from kernflow fit."`
	Queries string `required:"" placeholder:"FILE" help:"Rows to answer; - is standard input."`
	Labels  string `placeholder:"FILE" help:"Table of times and targets, for a model with --time: to score it, and for its recent labels and bias."`
	keepFlag
	readFlags
	jobFlags
}

func (applyCmd) Help() string {
	return `Examples:

	kernflow apply nox.kfm --queries new.csv --out predictions.csv
	tail -n +1 -f log.csv | kernflow apply nox.kfm --queries -`
}

func (c *applyCmd) Run(e *env) error {
	var keep *string
	if c.Keep != "" {
		keep = new(c.keep())
	}
	return c.run(e, []string{c.Model, c.Queries, c.Labels}, func(job local.Job) (*local.Outcome, error) {
		job.Labels = c.source(c.Labels)
		return job.Apply(e.ctx, c.Model, keep, c.source(c.Queries), e.Reporter)
	})
}

// jobFlags belong to the commands that run all three stages themselves.
type jobFlags struct {
	outFlags
	Grid      int  `nonzero:"" xor:"rows" placeholder:"N" help:"Answer at N evenly spaced points for each of up to two features, across the range of the queries."`
	Residuals bool `methods:"lwlr,ols" xor:"rows" help:"Add residual, the target less the prediction."`
	summaryFlag
	plotFlag
	Axes []int `methods:"kpca" nonzero:"" placeholder:"1,3" help:"Components for --plot to show: a pair (default 1,2), or up to six for a grid of every pair."`
	alarmFlag
	batchFlag
	connectFlags
	replicasFlag
}

func (f jobFlags) run(e *env, inputs []string, start func(local.Job) (*local.Outcome, error)) error {
	if err := cmp.Or(f.batchFlag.check(), f.alarmFlag.check()); err != nil {
		return err
	}
	job := local.Job{
		Grid: f.Grid, Residuals: f.Residuals,
		Out: f.target(e), Plot: f.Plot, Axes: f.Axes, Alarms: f.alarms(), BatchRows: f.BatchRows, Broker: f.config(), Replicas: f.Replicas,
		HideProgress: f.target(e).IsStdout() && isTerminal(os.Stdout),
	}
	outcome, err := f.withSummary(e, append(inputs, f.Out, f.Plot), func() (*local.Outcome, error) { return start(job) })
	if err != nil {
		return err
	}
	summary := newGrid(e.stderr)
	summary.fit(outcome.Fit)
	summary.tally(outcome.Progress, outcome.Took)
	summary.accuracy(outcome)
	return summary.Flush()
}
