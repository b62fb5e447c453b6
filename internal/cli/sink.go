package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/flow"
	"github.com/kernflow/kernflow/internal/model"
)

const sinkHelp = `Examples:

	sink --model nox --job march --out march.csv
	sink --model nox --name dashboard`

// Sink runs the sink command, and exits.
func Sink() {
	os.Exit(execute("sink", "Collect a job's results, in order and once each.\n\n"+sinkHelp, &sinkCmd{}))
}

type sinkCmd struct {
	Model     string `required:"" placeholder:"NAME" help:"Model to collect from."`
	Job       string `default:"default" placeholder:"NAME" help:"Job to collect. The job default never ends."`
	Name      string `placeholder:"NAME" help:"This sink's name, which no other may have (default: default). On standard output, a sink without --name or --state only looks on."`
	State     string `placeholder:"DIR" help:"Folder for the checkpoint. Default: the name of --out plus .kernflow, or for standard output one in the user's cache."`
	Overwrite bool   `help:"Replace an --out file that has no checkpoint."`
	Stamps    bool   `help:"Add the columns query_seq, model_digest and last_sample_seq."`
	outFlags
	alarmFlag
	httpFlag
	connectFlags
}

// sinkState is the sink's part of the checkpoint.
type sinkState struct {
	// Out is the file's name, without its folder, which may move.
	Out    string `json:"out"`
	Format string `json:"format"`
	// Folder is where the file last was, to complete it when the sink moves on to another.
	Folder string `json:"folder"`
	// Bytes is the length of the file that grows.
	Bytes   int64    `json:"bytes"`
	Columns []string `json:"columns,omitempty"`
	Failed  int      `json:"failed,omitempty"`
	Tally   *tally   `json:"tally"`
	// Text is set for text in a file.
	Text textState `json:"text,omitzero"`
}

func (c *sinkCmd) stateDir() (string, error) {
	if c.State != "" {
		return c.State, nil
	} else if !c.toStdout() {
		return c.Out + ".kernflow", nil
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", usagef("a sink on standard output needs a folder for its checkpoint; give --state (%v)", err)
	}
	return filepath.Join(cache, "kernflow", strings.Join([]string{c.Model, c.Job, c.Name}, ".")), nil
}

func (*sinkCmd) Help() string { return sinkHelp }

func (c *sinkCmd) Run(e *env) error {
	guest := c.toStdout() && c.Name == "" && c.State == ""
	c.Name = cmp.Or(c.Name, "default")
	if err := cmp.Or(checkNames("model", c.Model, "job", c.Job, "sink", c.Name), c.check()); err != nil {
		return err
	}
	file, err := c.newSinkFile(e)
	if err != nil {
		return err
	}
	defer file.close()
	m, err := c.monitor(e, nil, c.Model)
	if err != nil {
		return err
	}
	defer m.close()
	s, err := m.connect(e, &c.connectFlags)
	if err == nil {
		cancelAdvice := s.adviseIfIdle(e, c.Model, c.Job)
		defer cancelAdvice()
		err = s.Collect(e.ctx, flow.SinkConfig{
			Model: c.Model, Job: c.Job, Name: c.Name, Guest: guest, Dir: file.dir, Restore: file.restore,
			Save: file.save, Idle: file.idle,
			Write: func(r flow.Result) error {
				cancelAdvice()
				start := time.Now()
				defer func() { m.record("sink", c.Model, r.Rows, time.Since(start)) }()
				return c.write(e, file, r)
			},
		})
	}
	following := c.Job == flow.DefaultJob && e.ctx.Err() != nil && errors.Is(err, context.Canceled)
	if err == nil {
		err = file.finish()
	}
	if err != nil && !following {
		return err
	}
	summary := newGrid(e.stderr)
	file.Tally.summarise(summary, 0)
	if err := summary.Flush(); err != nil || following || file.Failed == 0 {
		return err
	}
	return fmt.Errorf("%s of job %q failed, so rows are missing; `kernflow status` gives the reasons", plural(file.Failed, "batch"), c.Job)
}

func (c *sinkCmd) write(e *env, file *sinkFile, r flow.Result) (err error) {
	if r.Rows == nil {
		file.Failed++
		e.log.Error("batch failed", "seq", r.Query, "after_row", file.Tally.Rows, "reason", r.Err)
		return nil
	}
	rows := r.Rows
	if c.Stamps {
		if rows, err = stamped(r); err != nil {
			return err
		}
	}
	// Text has no types to keep.
	var columns []string
	for _, column := range rows.Columns() {
		if columns = append(columns, column.Name()); !file.format.Appendable() {
			columns[len(columns)-1] += " (" + column.Type() + ")"
		}
	}
	if file.Columns != nil && !slices.Equal(file.Columns, columns) {
		if rows, err = reorder(rows, columns, file.Columns); err != nil {
			return fmt.Errorf("the columns changed at batch %d, from %s to %s, so %w; nothing is lost: start this sink again with --state %s and a new --out",
				r.Query, someOf(file.Columns), someOf(columns), flow.ErrDeclined, file.dir)
		}
	} else {
		file.Columns = columns
	}
	if rows, err = file.Tally.Alarms.filter(rows, c.alarmFlag); err != nil {
		return fmt.Errorf("%w, so %w", err, flow.ErrDeclined)
	}
	file.Tally.add(rows)
	return file.write(rows)
}

// reorder puts columns, which go by the names have, in the order want.
func reorder(rows *codec.Batch, have, want []string) (*codec.Batch, error) {
	if !slices.Equal(slices.Sorted(slices.Values(have)), slices.Sorted(slices.Values(want))) {
		return nil, errors.New("other columns")
	}
	from, to := rows.Columns(), rows.Columns()
	for i, name := range want {
		to[i] = from[slices.Index(have, name)]
	}
	return codec.NewBatch(to...)
}

func stamped(r flow.Result) (*codec.Batch, error) {
	n, columns := r.Rows.Rows(), r.Rows.Columns()
	stamps := []string{"query_seq", "model_digest", "last_sample_seq"}
	names := make([]string, len(columns))
	for i, column := range columns {
		names[i] = column.Name()
	}
	for i, name := range model.PassedNames(names, stamps) {
		columns[i] = columns[i].Renamed(name)
	}
	return codec.NewBatch(append(columns,
		codec.Ints(stamps[0], slices.Repeat([]int64{int64(r.Query)}, n), nil),
		codec.Strings(stamps[1], slices.Repeat([]string{r.Digest}, n), nil),
		codec.Ints(stamps[2], slices.Repeat([]int64{int64(r.LastSample)}, n), nil))...)
}
