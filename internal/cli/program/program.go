// Package program has what kernflow's four programs share: parsing flags, logging, signals and exit statuses.
// It imports none of the commands, so that each program links only what it runs.
package program

import (
	"cmp"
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
	HelpAll  helpAllFlag      `help:"Show every flag. --help shows those that a first run needs."`
	Version  kong.VersionFlag `help:"Print the version."`
	Quiet    bool             `short:"q" help:"Print no summary, notices or progress."`
	LogLevel slog.Level       `default:"info" placeholder:"LEVEL" help:"Least level to log: debug, info (default), warn or error."`
	LogJSON  bool             `name:"log-json" help:"Write logs as JSON."`
}

// Env is what every command runs in.
type Env struct {
	Ctx    context.Context
	Stdout io.Writer
	// Stderr takes summaries, notices and progress.
	Stderr io.Writer
	feedback.Reporter
}

// Program is one executable.
type Program struct {
	Name, Description string
	// Root points to a struct of flags or of commands. A command has a method Run(*Env) error.
	Root any
	// Advice, if set, says what to do about a wrong command line. Its parser knows all commands.
	Advice func(parser *kong.Kong, args []string, complaint string) string
}

// Parser knows all commands, or if given args, those that they can reach.
func (p Program) Parser(args ...string) *kong.Kong { return p.parser(&globalFlags{}, args) }

func (p Program) parser(global *globalFlags, args []string) *kong.Kong {
	return kong.Must(p.Root, kong.Name(p.Name), kong.Description(p.Description), kong.Embed(global, `group:"General"`),
		kong.Vars{"version": p.Name + " " + versionText()}, kong.WithHyphenPrefixedParameters(true),
		kong.KindMapper(reflect.Slice, kong.MapperFunc(decodeList)), onlyNamedCommand(p.Root, args),
		kong.Help(printHelp), kong.ConfigureHelp(kong.HelpOptions{Compact: true, NoExpandSubcommands: true, WrapUpperBound: 120}))
}

// Parse also refuses flags that are 0 or that would have no effect.
func Parse(parser *kong.Kong, args []string) (*kong.Context, error) {
	command, err := parser.Parse(args)
	if err != nil {
		// The empty choice only stands for a flag that was not given.
		return nil, errors.New(strings.Replace(err.Error(), `must be one of "",`, "must be one of ", 1))
	}
	return command, cmp.Or(checkNonzero(command), checkAllCount(command))
}

// Run runs the command that args name, and returns the exit status.
func (p Program) Run(args []string) int {
	var global globalFlags
	parser := p.parser(&global, args)
	kongplete.Complete(parser) // exits if a shell is asking
	command, err := Parse(parser, args)
	if err == nil {
		err = vec.UseEnvironment()
	}
	if err != nil {
		advice := "see --help"
		if p.Advice != nil {
			advice = p.Advice(p.Parser(), args, err.Error())
		}
		fmt.Fprintf(os.Stderr, "%s: %v (%s)\n", p.Name, words.WithoutSecrets(err.Error()), advice)
		return exitUsage
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal kills
	signal.Ignore(syscall.SIGPIPE)

	err = command.Run(global.newEnv(ctx))
	switch {
	case err == nil:
		return 0
	case readerLeft(err):
		return exitBrokenPipe
	case ctx.Err() != nil && errors.Is(err, context.Canceled):
		fmt.Fprintf(os.Stderr, "%s: interrupted\n", p.Name)
		return exitInterrupted
	}
	fmt.Fprintf(os.Stderr, "%s: %s\n", p.Name, words.Printable(words.WithoutSecrets(setting.WithFlags(err))))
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

func (g globalFlags) newEnv(ctx context.Context) *Env {
	e := &Env{Ctx: ctx, Stdout: interrupt.Writer(ctx, os.Stdout), Stderr: os.Stderr}
	options := &slog.HandlerOptions{Level: g.LogLevel}
	if g.Quiet {
		e.Stderr, options.Level = io.Discard, max(g.LogLevel, slog.LevelWarn)
	}
	e.Log = slog.New(slog.NewTextHandler(os.Stderr, options))
	if g.LogJSON {
		e.Log = slog.New(slog.NewJSONHandler(os.Stderr, options))
	}
	e.Notice = func(text string) { fmt.Fprintln(e.Stderr, "notice:", words.Printable(text)) }
	e.Progress = feedback.Discard.Progress
	if !g.Quiet && IsTerminal(os.Stderr) {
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
