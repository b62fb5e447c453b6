// Package plot turns results into figures, in memory that does not grow with the rows.
package plot

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/kernflow/kernflow/internal/base/durable"
	"github.com/kernflow/kernflow/internal/base/setting"
	"github.com/kernflow/kernflow/internal/base/words"
	"github.com/kernflow/kernflow/internal/model"
	"github.com/kernflow/kernflow/internal/model/column"
	"github.com/kernflow/kernflow/internal/report/plot/chart"
	"github.com/kernflow/kernflow/internal/table/input"
	"github.com/kernflow/kernflow/internal/table/output"
)

// File is a picture that takes its name only when it is complete. A nil File stands for no plot.
type File struct {
	file   *durable.File
	format chart.Format
	path   string
}

// Create returns nil for an empty path. It refuses to replace one of the command's other files.
func Create(path string, others ...string) (*File, error) {
	if path == "" {
		return nil, nil
	}
	format, err := chart.FormatOf(path)
	if err != nil {
		return nil, setting.Invalidf("--plot %w", err)
	}
	file, err := output.CreateBeside("plot", path, others...)
	if err != nil {
		return nil, err
	}
	return &File{file, format, path}, nil
}

// Write draws the figure, and gives the file its name.
func (f *File) Write(figure chart.Figure) error {
	if err := figure.Write(f.file, f.format); err != nil {
		return fmt.Errorf("cannot write %s: %w", f.path, err)
	}
	return f.file.Commit()
}

// Discard deletes the file, unless it was written.
func (f *File) Discard() {
	if f != nil {
		f.file.Discard()
	}
}

// Plot gathers one kind of figure from a job's results.
type Plot interface {
	Add(column.Rows)
	Figure(context.Context) (chart.Figure, error)
}

// For chooses the plot that suits a model, and adds the columns that it needs to the queries.
// samples, if not nil, are drawn under a curve. axes have passed CheckAxes.
func For(m *model.Model, queries *input.Queries, samples *input.Source, axes []int) Plot {
	var all stackedPlots
	for _, own := range m.ByTarget() {
		if m.Targets == nil && !m.Explain {
			return forOne(m, queries, samples, axes)
		} else if all = append(all, targetPlot{forOne(own, queries, samples, axes), own.Target}); m.Explain {
			all = append(all, targetPlot{&effectPlot{spec: own.Spec}, own.Target})
		}
	}
	return all
}

// stackedPlots stand below each other.
type stackedPlots []targetPlot

type targetPlot struct {
	Plot
	target string
}

func (all stackedPlots) Add(rows column.Rows) {
	for _, p := range all {
		p.Add(column.Rows{Batch: rows.Batch, Fields: rows.Fields.For(p.target)})
	}
}

func (all stackedPlots) Figure(ctx context.Context) (_ chart.Figure, err error) {
	figures := make([]chart.Figure, len(all))
	for i := 0; i < len(all) && err == nil; i++ {
		figures[i], err = all[i].Figure(ctx)
	}
	return chart.Stack(figures), err
}

func forOne(m *model.Model, queries *input.Queries, samples *input.Source, axes []int) Plot {
	switch report := m.Report(); {
	case m.Method == model.Monitor:
		return &episodePlot{}
	case report.Limits != nil && axes == nil:
		return &monitorPlot{limits: *report.Limits}
	case m.Method == model.KPCA:
		p := &scorePlot{report: report, label: m.Label, guessed: m.Label == "", axes: axes}
		if axes == nil {
			p.axes = []int{1, 2}[:min(len(report.Components), 2)]
		}
		if p.guessed {
			p.label = likelyLabel(queries, m.Features)
		}
		if !queries.Add(p.label, column.Label) {
			p.label = ""
		}
		return p
	case len(m.Inputs()) == 1 && len(m.Categories) == 0 && m.By == "" && (m.Series == nil || m.Series.ByLine()):
		queries.Add(m.Features[0], column.Feature)
		i, err := queries.Find(m.Features[0])
		return &curvePlot{model: m, samples: samples, overTime: err == nil && queries.Columns()[i].Time}
	}
	return &predictionPlot{spec: m.Spec}
}

// likelyLabel names the column called label, or else the last that holds text.
func likelyLabel(queries *input.Queries, features []string) (name string) {
	for _, c := range queries.Columns() {
		if strings.EqualFold(c.Name, "label") && !slices.Contains(features, c.Name) {
			return c.Name
		} else if !c.Numeric && !strings.EqualFold(c.Name, "id") {
			name = c.Name
		}
	}
	return name
}

var rowAxis = chart.Axis{Label: "row", Whole: true}

// shown counts a cloud's rows for a label, as in "4,000 of 9,000 rows" if only a sample is drawn.
func shown(c *chart.Cloud, noun string) string {
	if drawn := int64(len(c.Points())); drawn < c.Seen() {
		return words.Count(drawn) + " of " + words.Plural(c.Seen(), noun)
	}
	return words.Plural(c.Seen(), noun)
}
