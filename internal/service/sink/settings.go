package sink

import (
	"cmp"
	"io"
	"slices"

	"github.com/kernflow/kernflow/internal/base/setting"
	"github.com/kernflow/kernflow/internal/base/words"
	"github.com/kernflow/kernflow/internal/report"
	"github.com/kernflow/kernflow/internal/service"
	"github.com/kernflow/kernflow/internal/service/client"
	"github.com/kernflow/kernflow/internal/service/events"
	"github.com/kernflow/kernflow/internal/table/output"
)

// Settings are the flags of sink that are also the keys of a destination in a plant's file.
type Settings struct {
	Name      string   `placeholder:"NAME" help:"This sink's name, which no other may have (default: default, or for a URL mqtt, nats or postgres). On standard output, a sink without --name or --state only looks on."`
	State     string   `placeholder:"DIR" help:"Folder for the checkpoint. Default: the name of --out plus .kernflow, or for standard output or a URL one in the user's cache."`
	Table     string   `placeholder:"NAME" help:"The table for an --out of postgres://. It is created if need be."`
	Overwrite bool     `help:"Replace an --out file that has no checkpoint."`
	Stamps    bool     `help:"Add the columns query_seq, model_digest and last_sample_seq."`
	Events    []string `sep:"none" placeholder:"DESTINATION" help:"Send alarms, warnings and changes of the model as they happen: to a file, or a URL of mqtt://, nats:// or https://. Give it again for more."`
	OutFlags
	AlarmFlags
}

// Check finds the settings that are wrong whatever the results.
func (s Settings) Check() error {
	if slices.ContainsFunc(s.Events, func(path string) bool { return s.Out != "" && !words.IsURL(path) && output.SamePlace(path, s.Out) }) {
		return setting.Invalidf("{events} and {out} are the same file")
	}
	_, err := events.NewSenders(s.Events, client.Config{}, nil)
	return cmp.Or(service.CheckNames("sink", cmp.Or(s.Name, "default")), s.AlarmFlags.Check(), err)
}

// Sink returns the sink of a model's job.
func (s Settings) Sink(p service.Process, model, job string, stdout io.Writer) Sink {
	return Sink{
		Process: p, Model: model, Job: job, Name: s.Name, State: s.State,
		Out: s.Target(stdout), Table: s.Table, Overwrite: s.Overwrite, Stamps: s.Stamps, Alarms: s.Alarms(), Events: s.Events,
	}
}

// OutFlags say where results go.
type OutFlags struct {
	Out      string `placeholder:"FILE" group:"Writing" help:"File for the results, or for sink a URL of mqtt://, nats:// or postgres://. Default: CSV on standard output."`
	Format   string `placeholder:"FORMAT" group:"Writing" help:"csv, tsv, jsonl, arrow or parquet. Default: by the extension of --out."`
	Verbatim bool   `group:"Writing" help:"In CSV and TSV, put no apostrophe before text that a spreadsheet would run as a formula."`
}

// Target returns the place and format.
func (f OutFlags) Target(stdout io.Writer) output.Target {
	return output.Target{Path: f.Out, Format: f.Format, Verbatim: f.Verbatim, Stdout: stdout}
}

// AlarmFlags shape a monitor's results.
type AlarmFlags struct {
	AlarmAfter int  `methods:"kpca,monitor" nonzero:"" placeholder:"N" help:"For a monitor, raise an alarm only from the N-th row in a row that is over a limit."`
	Episodes   bool `methods:"monitor" help:"For a monitor, write a row for each alarm, with its start, end, peak and suspects."`
}

// Alarms returns the settings of the report.
func (f AlarmFlags) Alarms() report.Alarms {
	return report.Alarms{After: f.AlarmAfter, Episodes: f.Episodes}
}

// Check refuses a negative number.
func (f AlarmFlags) Check() error {
	if f.AlarmAfter < 0 {
		return setting.Invalidf("{alarm-after} is %d; it must be at least 1", f.AlarmAfter)
	}
	return nil
}
