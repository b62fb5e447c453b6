package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/kernflow/kernflow/flow"
	"github.com/kernflow/kernflow/internal/base/words"
	"github.com/kernflow/kernflow/internal/cli/program"
	"github.com/kernflow/kernflow/internal/service/client"
	"github.com/kernflow/kernflow/internal/watch/live"
	"github.com/kernflow/kernflow/internal/watch/metrics"
	"github.com/kernflow/kernflow/numerics"
)

type statusCmd struct {
	jsonFlag
	Broker client.Config `embed:""`
}

func (c *statusCmd) Run(e *program.Env) error {
	return c.Broker.Briefly(e.Ctx, e.Log, func(ctx context.Context, conn *client.Conn) error {
		status, err := conn.Status(ctx)
		if err != nil {
			return err
		}
		return c.print(e, status, func(g grid) { printStatus(g, status) })
	})
}

// shownFinished is how many of a model's finished jobs the table has.
const shownFinished = 10

func printStatus(g grid, status flow.Status) {
	models, workers := status.Models, status.Workers
	var modelRows, liveRows, attention, jobRows, workerRows, failureRows, blocked, warnings, notes [][]any
	if status.Store != "" {
		blocked = append(blocked, []any{status.Store})
	}
	for _, problem := range status.Problems {
		warnings = append(warnings, []any{"a worker is stuck " + problem})
	}
	for _, m := range models {
		modelRows = append(modelRows, []any{m.Name, shortDigest(m.Digest), words.Count(m.Backlog), words.Count(m.SampleBatches),
			fmt.Sprintf("%.0f%%", 100*metrics.Fill(m.InputBytes, m.InputLimit)), fmt.Sprintf("%.0f%%", 100*metrics.Fill(m.ResultBytes, m.ResultLimit))})
		jobRows = append(jobRows, jobRowsOf(m)...)
		if s := live.Of(m); s != nil && s.LastRow.Count+s.LastLabel.Count > 0 {
			liveRows = append(liveRows, liveRow(m.Name, statusesText(s), s.Figures))
			for i := 0; s.OfTargets && i < len(s.Listed); i++ {
				liveRows = append(liveRows, liveRow("  "+s.Listed[i].Name, words.Count(s.Listed[i].Rows), s.Listed[i].Figures))
			}
			for _, problem := range s.Problems(time.Now()) {
				attention = append(attention, []any{m.Name, problem.Text})
			}
		}
		for _, warning := range m.Warnings {
			warnings = append(warnings, []any{warning})
		}
		for _, note := range m.Notes {
			notes = append(notes, []any{m.Name, note})
		}
		for _, f := range m.Failures {
			failureRows = append(failureRows, []any{f.Seq, m.Name, cmp.Or(f.Job, "("+cmp.Or(f.Feed, "samples")+")"), f.Reason})
		}
		if m.Blocked != "" {
			blocked = append(blocked, []any{m.Blocked})
		}
	}
	for _, w := range workers {
		workerRows = append(workerRows, []any{w.ID, w.Host, w.PID})
	}
	section := func(rows [][]any, header ...any) {
		if len(rows) > 0 {
			g.Row()
			for _, row := range append([][]any{header}, rows...) {
				g.Row(row...)
			}
		}
	}
	g.Row(words.Plural(len(models), "model") + ", " + words.Plural(len(workers), "worker"))
	section(modelRows, "MODEL", "DIGEST", "BACKLOG", "SAMPLE BATCHES", "LOG", "RESULTS")
	section(liveRows, "MODEL", "ROWS", "LAST ROW", "LAST LABEL", "LIVE RMSE", "PROMISED", "BIAS", "COVERAGE", "ALARMS")
	section(jobRows, "JOB", "MODEL", "INPUT", "WAITING", "RESULTS HELD", "SINKS")
	section(workerRows, "WORKER", "HOST", "PID")
	section(failureRows, "FAILED BATCH", "MODEL", "JOB", "REASON")
	section(notes, "MODEL", "READINGS AND LABELS")
	section(attention, "MODEL", "NEEDS ATTENTION")
	section(warnings, "WARNING")
	section(blocked, "BLOCKED")
}

func liveRow(name, rows string, s live.Figures) []any {
	row := []any{name, rows}
	add := func(known bool, text func() string) {
		if known {
			row = append(row, text())
		} else {
			row = append(row, "-")
		}
	}
	for _, last := range []live.Arrival{s.LastRow, s.LastLabel} {
		add(last.Count > 0, func() string { return live.Age(time.Since(last.Time)) + " ago" })
	}
	add(s.RMSE != nil, func() string { return fmt.Sprintf("%.4g (%s)", *s.RMSE, words.Plural(s.Labels, "label")) })
	add(s.Promised > 0, func() string { return fmt.Sprintf("%.4g", s.Promised) })
	add(s.Bias != nil, func() string { return fmt.Sprintf("%+.3g", *s.Bias) })
	add(s.Coverage != nil, func() string { return fmt.Sprintf("%.1f%%", 100**s.Coverage) })
	add(s.Alarms != nil, func() string {
		if s.Alarms.Episodes == 0 {
			return words.Plural(s.Alarms.Rows, "row")
		}
		return words.Plural(s.Alarms.Rows, "row") + " in " + words.Plural(s.Alarms.Episodes, "episode")
	})
	return row
}

// statusesText counts the rows, and those that are not ok.
func statusesText(s *live.Summary) string {
	rows := s.Rows()
	var others []string
	for status := numerics.OK + 1; status <= numerics.ImputedExtrapolated; status++ {
		if n := s.Statuses[status.String()]; n > 0 {
			others = append(others, words.Count(n)+" "+status.String())
		}
	}
	if others == nil {
		return words.Count(rows)
	}
	return fmt.Sprintf("%s (%s)", words.Count(rows), strings.Join(others, ", "))
}

func jobRowsOf(m flow.ModelStatus) (rows [][]any) {
	finished := 0
	for _, j := range slices.Backward(m.Jobs) {
		if j.Ended && len(j.Sinks) > 0 && !slices.ContainsFunc(j.Sinks, func(s flow.SinkStatus) bool { return !s.Done }) {
			finished++
			if finished > shownFinished {
				continue
			}
		}
		rows = append(rows, []any{j.Name, m.Name, map[bool]string{true: "ended", false: "open"}[j.Ended], words.Count(j.Waiting), words.Count(j.Results), sinksText(j)})
	}
	slices.Reverse(rows)
	if finished > shownFinished {
		rows = append(rows, []any{"(" + words.Count(finished-shownFinished) + " more)", m.Name, "ended", 0, "", "done; --json lists them"})
	}
	return rows
}

func sinksText(j flow.JobStatus) string {
	var sinks []string
	for _, s := range j.Sinks {
		switch {
		case s.Done:
			s.Name += " (done)"
		case s.Guest:
			s.Name += " (looking on)"
		case s.Stalled > 0:
			s.Name += fmt.Sprintf(" (stalled for %v)", s.Stalled.Round(time.Second))
		}
		sinks = append(sinks, s.Name)
	}
	return cmp.Or(strings.Join(sinks, ", "), "none")
}
