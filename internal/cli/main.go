// Package cli is the kernflow command: it turns flags into settings, and prints the outcomes.
// The commands that are also programs of their own have packages below it.
package cli

import (
	"os"

	"github.com/kernflow/kernflow/internal/cli/ingestcmd"
	"github.com/kernflow/kernflow/internal/cli/program"
	"github.com/kernflow/kernflow/internal/cli/sinkcmd"
	"github.com/kernflow/kernflow/internal/cli/workercmd"
	"github.com/kernflow/kernflow/internal/python"
)

//go:generate go test -run TestTheReferenceIsCurrent -update

type kernflowCmd struct {
	Up       upCmd       `cmd:"" help:"Run a whole plant from one file: its sources, models and destinations."`
	Run      runCmd      `cmd:"" optional-broker:"" help:"Fit a model and answer queries, in one go."`
	Fit      fitCmd      `cmd:"" help:"Fit a model and save it as a file."`
	Apply    applyCmd    `cmd:"" optional-broker:"" help:"Answer queries with a saved model."`
	Backtest backtestCmd `cmd:"" optional-broker:"" help:"Replay a period with late labels, and compare the errors."`
	Study    studyCmd    `cmd:"" help:"Compare kernels and classifiers by cross-validation."`

	Completion completionCmd `cmd:"" help:"Print the lines that make a shell complete commands and flags."`
	Session    sessionCmd    `cmd:"" hidden:""`

	Serve  serveCmd          `cmd:"" group:"Pipeline" help:"Run a broker, with a worker."`
	Model  modelCmd          `cmd:"" group:"Pipeline" help:"Push, pull, list, show, refit, roll back and remove models."`
	Ingest ingestcmd.Command `cmd:"" group:"Pipeline" help:"Publish a table's rows to a model, as queries or samples."`
	Worker workercmd.Command `cmd:"" group:"Pipeline" help:"Answer the queries of the models on a broker."`
	Sink   sinkcmd.Command   `cmd:"" group:"Pipeline" help:"Collect a job's results, in order and once each."`
	Ask    askCmd            `cmd:"" group:"Pipeline" help:"Answer a few rows by request-reply, storing nothing."`
	Status statusCmd         `cmd:"" group:"Pipeline" help:"Show models, their live error and alarms, jobs, workers and failed batches."`
	Watch  watchCmd          `cmd:"" group:"Pipeline" help:"Serve a page of the running models, for any broker."`
	Demo   demoCmd           `cmd:"" group:"Pipeline" help:"Run a simulated plant, and show it on that page."`
	Job    jobCmd            `cmd:"" group:"Pipeline" help:"Remove jobs, and retire sinks."`
	Health healthCmd         `cmd:"" group:"Pipeline" help:"Exit with 0 if a process that has --http is healthy."`
}

func kernflow() program.Program {
	return program.Program{Name: "kernflow", Root: &kernflowCmd{}, Advice: usageAdvice, Description: `Locally weighted regression and kernel PCA, on files or over NATS.

Examples:

	kernflow run lwlr --samples train.csv --target y --queries new.csv
	kernflow run kpca --samples genes.csv --components 5 --out scores.csv
	kernflow fit ols --samples train.csv --target y --out plane.kfm`}
}

// Main runs the kernflow command, and exits.
func Main() {
	args := os.Args[1:]
	if len(args) == 0 || args[0] == "help" {
		args = append(args[min(1, len(args)):], "--help")
	}
	os.Exit(kernflow().Run(args))
}

// sessionCmd is the child process of the Python package.
type sessionCmd struct{}

func (sessionCmd) Run(e *program.Env) error { return python.Serve(e.Ctx, os.Stdin, os.Stdout) }
