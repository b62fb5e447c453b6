package cli

import (
	"strings"
	"sync"

	"github.com/kernflow/kernflow/internal/base/setting"
	"github.com/kernflow/kernflow/internal/local"
	"github.com/kernflow/kernflow/internal/report"
	"github.com/kernflow/kernflow/internal/table/output"
)

// outFlags say where results go.
type outFlags struct {
	Out      string `placeholder:"FILE" group:"Writing" help:"File for the results, or for sink a URL of mqtt://, nats:// or postgres://. Default: CSV on standard output."`
	Format   string `placeholder:"FORMAT" group:"Writing" help:"csv, tsv, jsonl, arrow or parquet. Default: by the extension of --out."`
	Verbatim bool   `group:"Writing" help:"In CSV and TSV, put no apostrophe before text that a spreadsheet would run as a formula."`
}

func (f outFlags) target(e *env) output.Target {
	return output.Target{Path: f.Out, Format: f.Format, Verbatim: f.Verbatim, Stdout: e.stdout}
}

type keepFlag struct {
	Keep string `enum:",other,all,none" default:"" placeholder:"WHICH" help:"Query columns to pass through: other (all but the features; default), all or none."`
}

func (f keepFlag) keep() string { return strings.TrimPrefix(f.Keep, "other") }

type summaryFlag struct {
	Summary string `placeholder:"FILE" help:"Also write the summary, with the chosen settings and the notices, as JSON."`
}

// withSummary runs a job. others are the command's other files.
func (f summaryFlag) withSummary(e *env, others []string, job func() (*local.Outcome, error)) (*local.Outcome, error) {
	if strings.HasPrefix(f.Summary, "-") {
		return nil, setting.Invalidf("--summary needs the name of a file, and is followed by %s", f.Summary)
	}
	var notices []string
	var mu sync.Mutex
	notice := e.Notice
	e.Notice = func(text string) {
		mu.Lock()
		defer mu.Unlock()
		notices = append(notices, text)
		notice(text)
	}
	return local.WriteSummary(f.Summary, others, &notices, job)
}

type plotFlag struct {
	Plot string `placeholder:"FILE" help:"Also draw the results, in a .png or .svg file."`
}

type alarmFlag struct {
	AlarmAfter int  `methods:"kpca,monitor" nonzero:"" placeholder:"N" help:"For a monitor, raise an alarm only from the N-th row in a row that is over a limit."`
	Episodes   bool `methods:"monitor" help:"For a monitor, write a row for each alarm, with its start, end, peak and suspects."`
}

func (f alarmFlag) alarms() report.Alarms {
	return report.Alarms{After: f.AlarmAfter, Episodes: f.Episodes}
}

func (f alarmFlag) check() error {
	if f.AlarmAfter < 0 {
		return setting.Invalidf("--alarm-after is %d; it must be at least 1", f.AlarmAfter)
	}
	return nil
}

type batchFlag struct {
	BatchRows int `placeholder:"N" help:"Most rows in a batch. Default: by the model's cost."`
}

func (f batchFlag) check() error {
	if f.BatchRows < 0 {
		return setting.Invalidf("--batch-rows is %d; it must be at least 1", f.BatchRows)
	}
	return nil
}
