package cli

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/flow"
	"github.com/kernflow/kernflow/internal/model"
	"github.com/kernflow/kernflow/internal/table"
)

const ingestHelp = `Examples:

	ingest --model nox --job march new.csv
	ingest --model nox --learn labelled.csv
	tail -n +1 -f log.csv | ingest --model nox -`

// Ingest runs the ingest command, and exits.
func Ingest() {
	os.Exit(execute("ingest", "Publish a table's rows to a model, as queries or samples.\n\n"+ingestHelp, &ingestCmd{}))
}

type ingestCmd struct {
	File   string `arg:"" help:"Table to send; - is standard input."`
	Model  string `required:"" placeholder:"NAME" help:"Model to send to."`
	Job    string `xor:"kind" placeholder:"NAME" help:"Job that the queries belong to; it ends with the input. Default: the job default, which never ends."`
	Learn  bool   `xor:"kind" help:"Send labelled rows for the model to learn from."`
	Source string `placeholder:"NAME" help:"Name under which progress is kept, so that a restart carries on. Default: a digest of the file."`
	batchFlag
	readFlags
	httpFlag
	connectFlags
}

func (*ingestCmd) Help() string { return ingestHelp }

func (c *ingestCmd) Run(e *env) error {
	if err := cmp.Or(c.check(), checkNames("model", c.Model, "job", cmp.Or(c.Job, flow.DefaultJob), "source", cmp.Or(c.Source, "file"))); err != nil {
		return err
	}
	r, err := c.open(e, c.File)
	if err != nil {
		return err
	}
	defer r.Close()
	config := flow.ProducerConfig{Model: c.Model, Job: c.Job, Learn: c.Learn, Source: c.Source, BatchRows: c.BatchRows}
	if config.Source == "" && isRegular(c.File) {
		config.Immutable = true
		if config.Source, err = await(e.ctx, func() (string, error) { return fingerprint(c.File) }); err != nil {
			return err
		}
	}
	m, err := c.monitor(e, nil, c.Model)
	if err != nil {
		return err
	}
	defer m.close()
	s, err := m.connect(e, &c.connectFlags)
	if err != nil {
		return err
	}
	cancelAdvice := s.adviseIfIdle(e, c.Model, "")
	defer cancelAdvice()
	// Wrong columns show before the job's name is taken.
	if d, err := s.Describe(e.ctx, c.Model); err == nil && !c.Learn {
		if _, err := numberFields(r, d.Features); err != nil {
			return err
		}
	}
	producer, err := s.NewProducer(e.ctx, config)
	if err != nil {
		return err
	}
	cancelAdvice()
	return c.send(e, r, producer, m)
}

func (c *ingestCmd) send(e *env, r *table.Reader, producer *flow.Producer, m *monitor) error {
	d, before := producer.Description(), producer.Sent()
	spec := model.Spec{Features: d.Features, Target: d.Target, Weight: d.Weight}
	var fields []table.Field
	var err error
	if c.Learn {
		fields, err = sampleFields(r, spec)
	} else {
		fields, err = queryFields(e, r, d.Features, d.Results, d.Keep)
	}
	if err != nil {
		return err
	}
	r.Select(fields)
	if before > 0 && c.Source != "" {
		e.notice("skipping the first %s if they are those that an earlier ingest sent; to send them again, use another --source", plural(before, "row"))
	} else if before > 0 {
		e.notice("skipping the first %s, which an earlier ingest sent; to send them again, use another --job or --source", plural(before, "row"))
	} else if c.Source == "" && !isRegular(c.File) {
		e.notice("a pipe has no name, so a restart would send its rows again; give --source to carry on instead")
	}
	bar := startProgress(e, r, true)
	defer bar.finish()
	var rows int64
	dropped := 0
	err = pump(e.ctx, r, producer, func(b *codec.Batch) error {
		start := time.Now()
		if c.Learn {
			set := model.NewSampleSet(spec)
			if err := set.Add(b); err != nil {
				return err
			}
			dropped += set.Dropped
		}
		if err := producer.Send(e.ctx, b); err != nil {
			return err
		}
		rows += int64(b.Rows())
		m.record("ingest", c.Model, b, time.Since(start))
		bar.sent(b.Rows())
		bar.done(rows)
		return nil
	})
	if bar.finish(); err != nil {
		if producer.Sent() > 0 && e.ctx.Err() == nil {
			e.notice("the broker has about %s of %s", plural(producer.Sent(), "row"), fileName(c.File))
		}
		return err
	}
	before = producer.Skipped()
	text := fmt.Sprintf("sent %s to model %s", plural(uint64(rows)-before, "row"), c.Model)
	if !c.Learn {
		text += ", job " + cmp.Or(c.Job, flow.DefaultJob)
	} else if dropped > 0 && before == 0 {
		text += fmt.Sprintf("; it drops %s with a missing value", plural(dropped, "row"))
	}
	fmt.Fprintln(e.stderr, text)
	return nil
}

func fingerprint(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	digest := sha256.New()
	_, err = io.Copy(digest, file)
	return fmt.Sprintf("file-%x", digest.Sum(nil)[:16]), err
}

// pump hands a table to send, in batches of the producer's size, and finishes the producer.
func pump(ctx context.Context, from *table.Reader, to *flow.Producer, send func(*codec.Batch) error) error {
	if err := eachQueryBatch(ctx, from, to.BatchRows(), send); err != nil {
		return err
	}
	return to.Finish(ctx)
}

func eachQueryBatch(ctx context.Context, from *table.Reader, rows int, send func(*codec.Batch) error) error {
	for first := true; ; first = false {
		batch, err := from.Next(ctx, rows)
		if errors.Is(err, io.EOF) {
			if !first {
				return nil
			}
			batch = from.Empty() // so that the results have their header
		} else if err != nil {
			return err
		}
		if err := send(batch); err != nil {
			return err
		}
	}
}
