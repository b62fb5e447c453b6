package sinkcmd

import (
	"fmt"
	"strings"
	"time"

	"github.com/kernflow/kernflow/internal/base/setting"
	"github.com/kernflow/kernflow/internal/base/words"
	"github.com/kernflow/kernflow/internal/cli/program"
	"github.com/kernflow/kernflow/internal/report"
	"github.com/kernflow/kernflow/internal/report/score"
	"github.com/kernflow/kernflow/internal/table/output"
	"github.com/kernflow/kernflow/numerics"
)

// OutFlags say where results go.
type OutFlags struct {
	Out      string `placeholder:"FILE" group:"Writing" help:"File for the results, or for sink a URL of mqtt://, nats:// or postgres://. Default: CSV on standard output."`
	Format   string `placeholder:"FORMAT" group:"Writing" help:"csv, tsv, jsonl, arrow or parquet. Default: by the extension of --out."`
	Verbatim bool   `group:"Writing" help:"In CSV and TSV, put no apostrophe before text that a spreadsheet would run as a formula."`
}

// Target returns the place and format.
func (f OutFlags) Target(e *program.Env) output.Target {
	return output.Target{Path: f.Out, Format: f.Format, Verbatim: f.Verbatim, Stdout: e.Stdout}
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
		return setting.Invalidf("--alarm-after is %d; it must be at least 1", f.AlarmAfter)
	}
	return nil
}

// Tally adds the lines that count the results, and their rate if took is not 0.
func Tally(g program.Grid, p report.Progress, took time.Duration) {
	t := p.Tally
	var parts []string
	for s, n := range t.Statuses {
		if n > 0 {
			parts = append(parts, words.Count(n)+" "+numerics.Status(s).String())
		}
	}
	text := words.Plural(t.Rows, "row")
	if took > 0 {
		text += fmt.Sprintf(" in %.2f s, %s a second", took.Seconds(), words.Count(int64(float64(t.Rows)/took.Seconds())))
	}
	if len(parts) > 0 {
		text += ": " + strings.Join(parts, ", ")
	}
	g.Row("results", text)
	if t.Alarms.Rows > 0 {
		g.Row("alarms", alarmsText(t.Alarms, p.Watch.Episodes))
	}
	if names := t.Alarms.MissingSensors(); names != nil {
		g.Row("missing", words.SomeOf(names))
	}
}

func alarmsText(a score.Alarms, episodes int64) (text string) {
	judged := a.Rows - a.Unjudged
	switch {
	case judged == 0:
		return "unknown, as no row could be judged"
	case a.Raised == 0 && a.Unjudged == 0:
		return "none"
	case a.Raised == 0:
		text = "0 of " + words.Plural(judged, "row")
	default:
		text = fmt.Sprintf("%s (%.2f%%)", words.Plural(a.Raised, "row"), 100*float64(a.Raised)/float64(judged))
		if episodes > 0 {
			text += " in " + words.Plural(episodes, "episode")
		}
		text += ", the first at row " + words.Count(a.First)
	}
	if a.Unjudged > 0 {
		text += fmt.Sprintf("; %s could not be judged", words.Plural(a.Unjudged, "other row"))
	}
	return text
}
