package plot

import (
	"context"
	"math"
	"strings"

	"github.com/kernflow/kernflow/internal/compute/vec"
	"github.com/kernflow/kernflow/internal/model"
	"github.com/kernflow/kernflow/internal/model/column"
	"github.com/kernflow/kernflow/internal/report/plot/chart"
)

// effectPlot draws the largest effects by row.
type effectPlot struct {
	spec  model.Spec
	names []string
	// effects and sizes have an entry for each name. A size is a sum of absolute values.
	effects []chart.Series
	sizes   []float64
}

func (s *effectPlot) Add(rows column.Rows) {
	if s.names == nil {
		s.names = rows.Fields.Names(column.Effect)
		s.effects, s.sizes = make([]chart.Series, len(s.names)), make([]float64, len(s.names))
	}
	for k, name := range s.names {
		for _, effect := range column.Floats(rows.Batch, name) {
			if s.effects[k].Add(effect); !math.IsNaN(effect) {
				s.sizes[k] += math.Abs(effect)
			}
		}
	}
}

func (s *effectPlot) Figure(context.Context) (chart.Figure, error) {
	const most = 5
	panel := chart.Panel{X: rowAxis, Y: chart.Axis{Label: "effect on " + outcomeName(s.spec)}}
	for rank, k := range vec.Largest(len(s.names), min(most, len(s.names)), func(k int) float64 { return s.sizes[k] }) {
		_, feature, _ := strings.Cut(s.names[k], string(column.Effect)+"_")
		layer := chart.Layer{Name: feature, Ink: chart.Ink(rank), Points: s.effects[k].Points()}
		if s.spec.Series != nil { // a table's rows have no order for a line to follow
			layer.Mark = chart.Line
		}
		panel.Layers = append(panel.Layers, layer)
	}
	return chart.Figure{Title: regressionTitle(s.spec), Panels: []chart.Panel{panel}}, nil
}
