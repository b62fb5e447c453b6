package plot

import (
	"context"
	"fmt"
	"slices"

	"github.com/kernflow/kernflow/internal/base/setting"
	"github.com/kernflow/kernflow/internal/base/words"
	"github.com/kernflow/kernflow/internal/model"
	"github.com/kernflow/kernflow/internal/model/column"
	"github.com/kernflow/kernflow/internal/report/plot/chart"
)

// scorePlot draws a pair of scores, or the only one by row, above the eigenvalues; or a grid of pairs.
type scorePlot struct {
	report model.Report
	// label is the queries' column that colours the dots, and guessed says that the model did not name it.
	label   string
	guessed bool
	// axes has the components to draw, numbered from 1. clouds has the dots of each pair of axes, of which the later is y.
	axes      []int
	clouds    [mostAxes][mostAxes]chart.Cloud
	rows      int64
	spellings column.Spellings
}

const mostAxes = 6

// mostRespelled bounds the memory for labels, which may differ in every row.
const mostRespelled = 100_000

// CheckAxes refuses a choice of components that cannot be drawn. picture is nil if no plot was asked for.
func CheckAxes(m *model.Model, axes []int, picture *File) error {
	have := len(m.Results().Names(column.Score))
	switch {
	case axes == nil:
	case picture == nil || have == 0:
		return setting.Invalidf("{axes} needs {plot}, and a KPCA model")
	case len(axes) < 2 || len(axes) > mostAxes || len(slices.Compact(slices.Sorted(slices.Values(axes)))) < len(axes):
		return setting.Invalidf("--axes takes from 2 to %d different components, such as 1,3", mostAxes)
	case slices.Min(axes) < 1 || slices.Max(axes) > have:
		return setting.Invalidf("{axes} goes beyond the model's %s, which count from 1; fit it with more {components}", words.Plural(have, "component"))
	}
	return nil
}

func (s *scorePlot) byClass() bool { return s.label == "" && len(s.report.Classes) > 0 }

func (s *scorePlot) Add(rows column.Rows) {
	labels := rows.Labels(column.Label)
	if s.byClass() {
		labels = rows.Labels(column.Class)
	}
	names, scores := rows.Fields.Names(column.Score), make([][]float64, len(s.axes))
	for a, component := range s.axes {
		scores[a] = column.Floats(rows.Batch, names[component-1])
	}
	for i, label := range labels {
		if s.rows < mostRespelled {
			s.spellings.Add(label)
		}
		label = s.spellings.Find(label)
		if s.rows++; len(scores) == 1 {
			s.clouds[0][1].Add(chart.Point{X: float64(s.rows), Y: scores[0][i], Label: label})
		}
		for y := range scores {
			for x := range y {
				s.clouds[x][y].Add(chart.Point{X: scores[x][i], Y: scores[y][i], Label: label})
			}
		}
	}
}

func (s *scorePlot) axis(place int) chart.Axis {
	axis := chart.Axis{Label: fmt.Sprint("pc", s.axes[place]), Sparse: len(s.axes) > 2}
	if share := s.report.Components[s.axes[place]-1].Share; share > 0 && axis.Sparse {
		axis.Label += fmt.Sprintf(" (%.1f%%)", 100*share)
	} else if share > 0 {
		axis.Label += fmt.Sprintf(" (%.1f%% of the variance)", 100*share)
	}
	return axis
}

func (s *scorePlot) panel(x, y int) chart.Panel {
	panel, points := chart.Panel{X: rowAxis, Y: s.axis(0), LegendTitle: s.label}, s.clouds[x][y].Points()
	if len(s.axes) > 1 {
		panel.X, panel.Y = s.axis(x), s.axis(y)
	}
	if s.byClass() {
		panel.LegendTitle = "predicted class"
	}
	// A guessed column with so many values is more likely to hold names or dates.
	var labels int
	if panel.Layers, labels = chart.Groups(points); labels == 0 || s.guessed && labels > chart.MostGroups {
		panel.Layers, panel.LegendTitle = []chart.Layer{{Name: "scores", Points: points}}, ""
	}
	return panel
}

func (s *scorePlot) Figure(context.Context) (chart.Figure, error) {
	figure := chart.Figure{Title: "Kernel PCA scores of " + shown(&s.clouds[0][1], "row"), Columns: len(s.axes) - 1}
	if side := figure.Columns; side > 1 {
		const gridHeight = 580
		for cell := range side * side {
			var panel chart.Panel
			if x, y := cell%side, cell/side+1; x < y {
				panel = s.panel(x, y)
			}
			panel.Height = gridHeight / float64(side)
			figure.Panels = append(figure.Panels, panel)
		}
		return figure, nil
	}
	bars := chart.Layer{Name: "eigenvalue", Mark: chart.Bars, Ink: chart.Grey}
	for i, c := range s.report.Components {
		bars.Points = append(bars.Points, chart.Point{X: float64(i + 1), Y: c.Eigenvalue})
	}
	spectrum := chart.Panel{X: chart.Axis{Label: "component", Whole: true}, Y: chart.Axis{Label: "eigenvalue"}, Layers: []chart.Layer{bars}, Height: 130}
	figure.Panels = []chart.Panel{s.panel(0, 1), spectrum}
	return figure, nil
}
