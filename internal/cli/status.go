package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/kernflow/kernflow/flow"
)

type statusCmd struct {
	jsonFlag
	connectFlags
}

func (c *statusCmd) Run(e *env) error {
	return c.briefly(e, func(ctx context.Context, s *session) error {
		models, err := s.Models(ctx)
		if err != nil {
			return err
		}
		workers, err := s.Workers(ctx)
		if err != nil {
			return err
		}
		if c.JSON {
			return printJSON(e.stdout, map[string]any{"models": models, "workers": workers})
		}
		return printStatus(newGrid(e.stdout), models, workers)
	})
}

func printStatus(g grid, models []flow.ModelStatus, workers []flow.WorkerStatus) error {
	var modelRows, jobRows, workerRows, failureRows, blocked [][]any
	for _, m := range models {
		modelRows = append(modelRows, []any{m.Name, shortDigest(m.Digest), count(m.Backlog), count(m.SampleBatches),
			fmt.Sprintf("%.0f%%", 100*fill(m.InputBytes, m.InputLimit)), fmt.Sprintf("%.0f%%", 100*fill(m.ResultBytes, m.ResultLimit))})
		for _, j := range m.Jobs {
			jobRows = append(jobRows, []any{j.Name, m.Name, map[bool]string{true: "ended", false: "open"}[j.Ended], count(j.Waiting), count(j.Results), sinksText(j)})
		}
		for _, f := range m.Failures {
			failureRows = append(failureRows, []any{f.Seq, m.Name, cmp.Or(f.Job, "(samples)"), f.Reason})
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
			g.row()
			for _, row := range append([][]any{header}, rows...) {
				g.row(row...)
			}
		}
	}
	g.row(plural(len(models), "model") + ", " + plural(len(workers), "worker"))
	section(modelRows, "MODEL", "DIGEST", "BACKLOG", "SAMPLE BATCHES", "LOG", "RESULTS")
	section(jobRows, "JOB", "MODEL", "INPUT", "WAITING", "RESULTS HELD", "SINKS")
	section(workerRows, "WORKER", "HOST", "PID")
	section(failureRows, "FAILED BATCH", "MODEL", "JOB", "REASON")
	section(blocked, "BLOCKED")
	return g.Flush()
}

func sinksText(j flow.JobStatus) string {
	var sinks []string
	for _, s := range j.Sinks {
		if s.Done {
			s.Name += " (done)"
		}
		sinks = append(sinks, s.Name)
	}
	return cmp.Or(strings.Join(sinks, ", "), "none")
}
