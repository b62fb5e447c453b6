package cli

import (
	"github.com/kernflow/kernflow/internal/durable"
	"github.com/kernflow/kernflow/internal/table"
)

// outFlags say where results go.
type outFlags struct {
	Out      string `placeholder:"FILE" group:"Writing" help:"File for the results. Default: CSV on standard output."`
	Format   string `placeholder:"FORMAT" group:"Writing" help:"csv, tsv, jsonl, arrow or parquet. Default: by the extension of --out."`
	Verbatim bool   `group:"Writing" help:"In CSV and TSV, put no apostrophe before text that a spreadsheet would run as a formula."`
}

func (f outFlags) toStdout() bool { return f.Out == "" || f.Out == "-" }

func (f outFlags) format() (table.Format, error) {
	format, err := table.FormatOf(f.Out, f.Format)
	if err != nil {
		return format, usageError{err}
	}
	return format, nil
}

// output is a result table that takes its name only when it is complete.
type output struct {
	*table.Writer
	file *durable.File
}

func (f outFlags) create(e *env, inputs ...string) (*output, error) {
	format, err := f.format()
	if err != nil {
		return nil, err
	}
	if err := checkNotInput(f.Out, inputs...); err != nil {
		return nil, err
	}
	out, to := &output{}, e.stdout
	if !f.toStdout() {
		if out.file, err = durable.Create(f.Out); err != nil {
			return nil, err
		}
		to = out.file
	}
	out.Writer = table.NewWriter(to, format, table.WriteOptions{Verbatim: f.Verbatim})
	return out, nil
}

func (o *output) commit() error {
	if err := o.Close(); err != nil || o.file == nil {
		return err
	}
	return o.file.Commit()
}

func (o *output) discard() {
	if o.file != nil {
		o.file.Discard()
	}
}
