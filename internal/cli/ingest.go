package cli

import (
	"cmp"
	"fmt"
	"os"

	"github.com/kernflow/kernflow/flow"
	"github.com/kernflow/kernflow/internal/base/words"
	"github.com/kernflow/kernflow/internal/service/ingest"
)

const ingestHelp = `Examples:

	ingest --model nox --job march new.csv
	ingest --model nox --learn labelled.csv
	tail -n +1 -f log.csv | ingest --model nox -
	ingest --model nox --source plant 'mqtt://gateway/turbine/#'`

// Ingest runs the ingest command, and exits.
func Ingest() {
	os.Exit(execute("ingest", "Publish a table's rows to a model, as queries or samples.", &ingestCmd{}))
}

type ingestCmd struct {
	File   string `arg:"" help:"Table to send; - is standard input. Or a URL to subscribe to: mqtt://HOST/TOPIC, mqtts://HOST/TOPIC or nats://HOST/SUBJECT."`
	Model  string `required:"" placeholder:"NAME" help:"Model to send to."`
	Job    string `xor:"kind" placeholder:"NAME" help:"Job that the queries belong to; it ends with the input. Default: the job default, which never ends."`
	Learn  bool   `xor:"kind" help:"Send labelled rows for the model to learn from."`
	Source string `placeholder:"NAME" help:"Name under which progress is kept, so that a restart carries on. Default: a digest of the file, or of the topic."`
	batchFlag
	readFlags
	processFlags
}

func (*ingestCmd) Help() string { return ingestHelp }

func (c *ingestCmd) Run(e *env) error {
	if err := cmp.Or(c.check(), checkNames("model", c.Model, "job", cmp.Or(c.Job, flow.DefaultJob), "source", cmp.Or(c.Source, "file"))); err != nil {
		return err
	}
	done, err := ingest.Ingest{
		Process: c.process(), Input: c.source(c.File),
		ProducerConfig: flow.ProducerConfig{Model: c.Model, Job: c.Job, Learn: c.Learn, Source: c.Source, BatchRows: c.BatchRows},
	}.Run(e.ctx, e.Reporter)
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
	fmt.Fprintln(e.stderr, text)
	return nil
}
