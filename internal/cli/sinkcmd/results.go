package sinkcmd

import (
	"fmt"
	"strings"
	"time"

	"github.com/kernflow/kernflow/internal/base/words"
	"github.com/kernflow/kernflow/internal/cli/program"
	"github.com/kernflow/kernflow/internal/report"
	"github.com/kernflow/kernflow/internal/report/score"
	"github.com/kernflow/kernflow/numerics"
)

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
