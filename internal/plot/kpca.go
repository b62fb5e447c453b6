package plot

import (
	"context"
	"fmt"
	"math"

	"github.com/kernflow/kernflow/internal/chart"
	"github.com/kernflow/kernflow/internal/column"
	"github.com/kernflow/kernflow/internal/model"
	"github.com/kernflow/kernflow/internal/words"
	"github.com/kernflow/kernflow/numerics"
)

// scorePlot draws the first two scores, or the only one by row, above the eigenvalues.
type scorePlot struct {
	report model.Report
	// label is the queries' column that colours the dots, and guessed says that the model did not name it.
	label   string
	guessed bool
	rows    int64
	scores  chart.Cloud
}

func (s *scorePlot) byClass() bool { return s.label == "" && len(s.report.Classes) > 0 }

func (s *scorePlot) Add(rows column.Rows) {
	labels := rows.Labels(column.Label)
	if s.byClass() {
		labels = rows.Labels(column.Class)
	}
	names := rows.Fields.Names(column.Score)
	scores, _ := column.Numbers(rows.Batch, names[:min(len(names), 2)]) // the model's own columns
	for i, first := range scores[0] {
		s.rows++
		p := chart.Point{X: float64(s.rows), Y: first, Label: labels[i]}
		if len(scores) > 1 {
			p.X, p.Y = first, scores[1][i]
		}
		s.scores.Add(p)
	}
}

func (s *scorePlot) axis(component int) chart.Axis {
	label := fmt.Sprint("pc", component+1)
	if share := s.report.Components[component].Share; share > 0 {
		label += fmt.Sprintf(" (%.1f%% of the variance)", 100*share)
	}
	return chart.Axis{Label: label}
}

func (s *scorePlot) Figure(context.Context) (chart.Figure, error) {
	scores := chart.Panel{X: rowAxis, Y: s.axis(0), LegendTitle: s.label}
	if len(s.report.Components) > 1 {
		scores.X, scores.Y = s.axis(0), s.axis(1)
	}
	if s.byClass() {
		scores.LegendTitle = "predicted class"
	}
	var labels int
	scores.Layers, labels = chart.Groups(s.scores.Points())
	// A guessed column with so many values is more likely to hold names or dates.
	if labels == 0 || s.guessed && labels > chart.MostGroups {
		scores.Layers, scores.LegendTitle = []chart.Layer{{Name: "scores", Points: s.scores.Points()}}, ""
	}
	bars := chart.Layer{Name: "eigenvalue", Mark: chart.Bars, Ink: chart.Grey}
	for i, c := range s.report.Components {
		bars.Points = append(bars.Points, chart.Point{X: float64(i + 1), Y: c.Eigenvalue})
	}
	spectrum := chart.Panel{X: chart.Axis{Label: "component", Whole: true}, Y: chart.Axis{Label: "eigenvalue"}, Layers: []chart.Layer{bars}, Height: 130}
	return chart.Figure{Title: "Kernel PCA scores of " + shown(&s.scores, "row"), Panels: []chart.Panel{scores, spectrum}}, nil
}

// monitorPlot draws T2 and SPE by row.
type monitorPlot struct {
	limits       numerics.Limits
	t2, spe      statistic
	rows, raised int64
}

type statistic struct{ all, alarming chart.Series }

func (s *statistic) add(value, limit float64, alarm bool) {
	s.all.Add(value)
	if !alarm || value <= limit {
		value = math.NaN()
	}
	s.alarming.Add(value)
}

func (s *statistic) panel(name string, limit float64) chart.Panel {
	// A fault can be many powers of ten above its limit, and what lies far below it is of no interest.
	return chart.Panel{X: rowAxis, Y: chart.Axis{Label: name, Floor: limit / 1000}, Height: 210, Layers: []chart.Layer{
		{Name: name, Mark: chart.Line, Points: s.all.Points()},
		{Name: "alarm", Ink: chart.Vermilion, Points: s.alarming.Points()},
		{Name: fmt.Sprintf("limit %.4g", limit), Mark: chart.Level, Ink: chart.Black, Value: limit},
	}}
}

func (s *monitorPlot) Add(rows column.Rows) {
	t2, spe := rows.Floats(column.T2), rows.Floats(column.SPE)
	for i, alarm := range rows.Floats(column.Alarm) {
		s.rows++
		if alarm == 1 {
			s.raised++
		}
		s.t2.add(t2[i], s.limits.T2, alarm == 1)
		s.spe.add(spe[i], s.limits.SPE, alarm == 1)
	}
}

func (s *monitorPlot) Figure(context.Context) (chart.Figure, error) {
	return chart.Figure{
		Title:  fmt.Sprintf("Kernel PCA monitor: %s in %s", words.Plural(s.raised, "alarm"), words.Plural(s.rows, "row")),
		Panels: []chart.Panel{s.t2.panel("T²", s.limits.T2), s.spe.panel("SPE", s.limits.SPE)},
	}, nil
}
