package cli

import (
	"fmt"
	"strings"

	"github.com/kernflow/kernflow/internal/model"
)

func (f *fit) summarise(g grid) {
	r := f.Report()
	title := r.Method
	if r.Target != "" {
		title += " of " + r.Target
	}
	title += " on " + plural(r.Samples, "sample")
	if f.dropped > 0 {
		title += fmt.Sprintf(" (%s dropped for a missing value)", plural(f.dropped, "row"))
	}
	g.row("model", title)
	g.row("features", someOf(r.Features))
	g.row("settings", settingsText(r))
	if f.tuned != "" {
		g.row("tuning", f.tuned)
	}
	if len(r.Classes) > 0 {
		g.row("classes", someOf(r.Classes))
	}
	if l := r.Limits; l != nil {
		g.row("limits", fmt.Sprintf("t2 %.6g, spe %.6g, from %s that the fit did not see", l.T2, l.SPE, plural(l.Rows, "row")))
	}
}

func settingsText(r model.Report) string {
	var parts []string
	for _, s := range r.Settings {
		if number, ok := s.Value.(float64); ok {
			s.Value = fmt.Sprintf("%.6g", number)
		}
		parts = append(parts, fmt.Sprint(s.Name, " ", s.Value))
	}
	if r.Weight != "" {
		parts = append(parts, "weight "+r.Weight)
	}
	if r.Interval > 0 {
		parts = append(parts, fmt.Sprint("interval ", r.Interval))
	}
	if r.Window > 0 {
		parts = append(parts, "window "+count(r.Window))
	}
	return strings.Join(parts, ", ")
}
