// Package cli turns the flags of kernflow, ingest, worker and sink into settings, and prints the outcomes.
package cli

//go:generate go test -run TestTheReferenceIsCurrent -update

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"reflect"
	"runtime/debug"
	"strings"
	"syscall"

	"github.com/alecthomas/kong"
	"github.com/willabides/kongplete"

	"github.com/kernflow/kernflow/internal/base/feedback"
	"github.com/kernflow/kernflow/internal/base/interrupt"
	"github.com/kernflow/kernflow/internal/base/setting"
	"github.com/kernflow/kernflow/internal/base/words"
	"github.com/kernflow/kernflow/internal/compute/vec"
)

// Exit statuses.
const (
	exitFailure     = 1
	exitUsage       = 2
	exitInterrupted = 130
	exitBrokenPipe  = 141
)

// version is set by the release build.
var version string

type globalFlags struct {
	Version  kong.VersionFlag `help:"Print the version."`
	Quiet    bool             `short:"q" help:"Print no summary, notices or progress."`
	LogLevel slog.Level       `default:"info" placeholder:"LEVEL" help:"Least level to log: debug, info (default), warn or error."`
	LogJSON  bool             `name:"log-json" help:"Write logs as JSON."`
}

type kernflowCmd struct {
	Run      runCmd      `cmd:"" help:"Fit a model and answer queries, in one go."`
	Fit      fitCmd      `cmd:"" help:"Fit a model and save it as a file."`
	Apply    applyCmd    `cmd:"" help:"Answer queries with a saved model."`
	Backtest backtestCmd `cmd:"" help:"Replay a period with late labels, and compare the errors."`
	Study    studyCmd    `cmd:"" help:"Compare kernels and classifiers by cross-validation."`

	Completion completionCmd `cmd:"" help:"Print the lines that make a shell complete commands and flags."`
	Session    sessionCmd    `cmd:"" hidden:""`

	Serve  serveCmd  `cmd:"" group:"Pipeline" help:"Run a broker, with a worker."`
	Model  modelCmd  `cmd:"" group:"Pipeline" help:"Push, pull, list, show and remove models."`
	Ingest ingestCmd `cmd:"" group:"Pipeline" help:"Publish a table's rows to a model, as queries or samples."`
	Worker workerCmd `cmd:"" group:"Pipeline" help:"Answer the queries of the models on a broker."`
	Sink   sinkCmd   `cmd:"" group:"Pipeline" help:"Collect a job's results, in order and once each."`
	Ask    askCmd    `cmd:"" group:"Pipeline" help:"Answer a few rows by request-reply, storing nothing."`
	Status statusCmd `cmd:"" group:"Pipeline" help:"Show models, their live error and alarms, jobs, workers and failed batches."`
	Watch  watchCmd  `cmd:"" group:"Pipeline" help:"Serve a page of the running models, for any broker."`
	Demo   demoCmd   `cmd:"" group:"Pipeline" help:"Run a simulated plant, and show it on that page."`
	Job    jobCmd    `cmd:"" group:"Pipeline" help:"Remove jobs, and retire sinks."`
	Health healthCmd `cmd:"" group:"Pipeline" help:"Exit with 0 if a process that has --http is healthy."`
}

// Kernflow runs the kernflow command, and exits.
func Kernflow() {
	os.Exit(execute("kernflow", `Locally weighted regression and kernel PCA, on files or over NATS.

Examples:

	kernflow run lwlr --samples train.csv --target y --queries new.csv
	kernflow run kpca --samples genes.csv --components 5 --out scores.csv
	kernflow fit ols --samples train.csv --target y --out plane.kfm`, &kernflowCmd{}))
}

// env is what every command runs in.
type env struct {
	ctx    context.Context
	stdout io.Writer
	// stderr takes summaries, notices and progress.
	stderr io.Writer
	feedback.Reporter
}

// newParser knows all commands, or if given args, those that they can reach.
func newParser(name, description string, root any, global *globalFlags, args ...string) *kong.Kong {
	return kong.Must(root, kong.Name(name), kong.Description(description), kong.Embed(global, `group:"General"`),
		kong.Vars{"version": name + " " + versionText()}, kong.WithHyphenPrefixedParameters(true),
		kong.KindMapper(reflect.Slice, kong.MapperFunc(decodeList)), onlyNamedCommand(root, args),
		kong.Help(printHelp), kong.ConfigureHelp(kong.HelpOptions{Compact: true, NoExpandSubcommands: true, WrapUpperBound: 120}))
}

func parse(parser *kong.Kong, args []string) (*kong.Context, error) {
	command, err := parser.Parse(args)
	if err != nil {
		// The empty choice only stands for a flag that was not given.
		return nil, errors.New(strings.Replace(err.Error(), `must be one of "",`, "must be one of ", 1))
	}
	return command, checkNonzero(command)
}

func execute(name, description string, root any) int {
	var global globalFlags
	args := os.Args[1:]
	if _, all := root.(*kernflowCmd); all && (len(args) == 0 || args[0] == "help") {
		args = append(args[min(1, len(args)):], "--help")
	}
	parser := newParser(name, description, root, &global, args...)
	kongplete.Complete(parser) // exits if a shell is asking
	command, err := parse(parser, args)
	if err == nil {
		err = vec.UseEnvironment()
	}
	if err != nil {
		fmt.Fprintf(os.Stderr, "%s: %v (%s)\n", name, words.WithoutSecrets(err.Error()), usageAdvice(newParser(name, description, root, &global), args, err.Error()))
		return exitUsage
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal kills
	signal.Ignore(syscall.SIGPIPE)

	e := global.newEnv(ctx)
	noticeUnusedFlags(command, e.Reporter)
	err = command.Run(e)
	switch {
	case err == nil:
		return 0
	case readerLeft(err):
		return exitBrokenPipe
	case ctx.Err() != nil && errors.Is(err, context.Canceled):
		fmt.Fprintf(os.Stderr, "%s: interrupted\n", name)
		return exitInterrupted
	}
	fmt.Fprintf(os.Stderr, "%s: %s\n", name, words.Printable(words.WithoutSecrets(setting.WithFlags(err))))
	if setting.IsInvalid(err) {
		return exitUsage
	}
	return exitFailure
}

// readerLeft tells a closed standard output, which needs no message, from a broken connection.
func readerLeft(err error) bool {
	failed, ok := errors.AsType[*os.PathError](err)
	return ok && failed.Path == os.Stdout.Name() && errors.Is(failed, syscall.EPIPE)
}

func (g globalFlags) newEnv(ctx context.Context) *env {
	e := &env{ctx: ctx, stdout: interrupt.Writer(ctx, os.Stdout), stderr: os.Stderr}
	options := &slog.HandlerOptions{Level: g.LogLevel}
	if g.Quiet {
		e.stderr, options.Level = io.Discard, max(g.LogLevel, slog.LevelWarn)
	}
	e.Log = slog.New(slog.NewTextHandler(os.Stderr, options))
	if g.LogJSON {
		e.Log = slog.New(slog.NewJSONHandler(os.Stderr, options))
	}
	e.Notice = func(text string) { fmt.Fprintln(e.stderr, "notice:", words.Printable(text)) }
	e.Progress = feedback.Discard.Progress
	if !g.Quiet && isTerminal(os.Stderr) {
		e.Progress = newBar
	}
	return e
}

func versionText() string {
	v := version
	if info, ok := debug.ReadBuildInfo(); ok && v == "" {
		v = info.Main.Version
	}
	return fmt.Sprintf("%s (%s kernels)", v, vec.Active())
}
