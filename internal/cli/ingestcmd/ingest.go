// Package ingestcmd is the ingest command.
package ingestcmd

import (
	"cmp"
	"fmt"
	"os"

	"github.com/kernflow/kernflow/flow"
	"github.com/kernflow/kernflow/internal/base/words"
	"github.com/kernflow/kernflow/internal/cli/program"
	"github.com/kernflow/kernflow/internal/service"
	"github.com/kernflow/kernflow/internal/service/ingest"
)

const help = `Examples:

	ingest --model nox --job march new.csv
	ingest --model nox --learn labelled.csv
	ingest --model nox --follow log.csv
	ingest --model nox --source plant 'mqtt://gateway/turbine/#'`

// Main runs it as a program of its own, and exits.
func Main() {
	os.Exit(program.Program{Name: "ingest", Description: "Publish a table's rows to a model, as queries or samples.", Root: &Command{}}.Run(os.Args[1:]))
}

// Command has the flags.
type Command struct {
	File  string `arg:"" help:"Table to send; - is standard input. Or a URL to subscribe to: mqtt://HOST/TOPIC, mqtts://HOST/TOPIC or nats://HOST/SUBJECT."`
	Model string `required:"" placeholder:"NAME" help:"Model to send to."`
	Job   string `xor:"kind" placeholder:"NAME" help:"Job that the queries belong to; it ends with the input. Default: the job default, which never ends."`
	Learn bool   `xor:"kind" help:"Send labelled rows for the model to learn from."`
	ingest.Settings
	service.Process
}

// Help gives examples.
func (*Command) Help() string { return help }

// Run does the work.
func (c *Command) Run(e *program.Env) error {
	if err := cmp.Or(c.Check(c.File), service.CheckNames("model", c.Model, "job", cmp.Or(c.Job, flow.DefaultJob))); err != nil {
		return err
	}
	in := c.Ingest(c.Process, c.File, c.Model)
	in.Job, in.Learn = c.Job, c.Learn
	done, err := in.Run(e.Ctx, e.Reporter)
	if err != nil {
		return err
	}
	text := fmt.Sprintf("sent %s to model %s", words.Plural(done.Sent, "row"), c.Model)
	if !c.Learn {
		text += ", job " + cmp.Or(c.Job, flow.DefaultJob)
	} else if done.Incomplete > 0 && done.Skipped == 0 {
		text += fmt.Sprintf("; it drops %s with a missing value", words.Plural(done.Incomplete, "row"))
	}
	if done.Bad > 0 {
		text += "; " + words.Plural(done.Bad, "bad message")
	}
	fmt.Fprintln(e.Stderr, text)
	return nil
}
