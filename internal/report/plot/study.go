package plot

import (
	"fmt"
	"slices"

	"github.com/kernflow/kernflow/internal/base/words"
	"github.com/kernflow/kernflow/internal/fit/backtest"
	"github.com/kernflow/kernflow/internal/fit/study"
	"github.com/kernflow/kernflow/internal/report/plot/chart"
	"github.com/kernflow/kernflow/internal/report/score"
)

// Backtest compares the methods block by block, and shows every error of the first.
func Backtest(replay *backtest.Replay, late string) chart.Figure {
	const mostBlocks = 60
	block, rows := (len(replay.Actual)+mostBlocks-1)/mostBlocks, chart.Axis{Label: "replayed row", Whole: true, Span: []float64{1, float64(len(replay.Actual))}}
	compared := chart.Panel{X: rows, Y: chart.Axis{Label: "RMSE of each " + words.Plural(block, "row"), Span: []float64{0}}, Height: 250}
	if block == 1 {
		compared.Y.Label = "absolute error"
	}
	for i, m := range replay.Methods {
		line := chart.Layer{Name: m.Name, Mark: chart.Line, Ink: chart.Ink(i), Points: blockErrors(m.Predicted, replay.Actual, block)}
		if m.RMSE != nil {
			line.Name += fmt.Sprintf(", RMSE %.4g", *m.RMSE)
		}
		compared.Layers = append(compared.Layers, line)
	}
	slices.Reverse(compared.Layers) // the method under test goes on top
	var gaps chart.Series
	for i, predicted := range replay.Methods[0].Predicted {
		gaps.Add(predicted - replay.Actual[i])
	}
	each := chart.Panel{X: rows, Y: chart.Axis{Label: "predicted − actual"}, Height: 180, Layers: []chart.Layer{
		{Name: replay.Methods[0].Name, Mark: chart.Line, Points: gaps.Points()}, {Mark: chart.Level, Ink: chart.Black},
	}}
	return chart.Figure{Title: fmt.Sprintf("Backtest of %s, with labels %s late", replay.Fit.Target, late), Panels: []chart.Panel{compared, each}}
}

// blockErrors gives the RMSE of each block of rows, at its middle.
func blockErrors(predicted, actual []float64, block int) (points []chart.Point) {
	for from := 0; from < len(predicted); from += block {
		to := min(from+block, len(predicted))
		var errors score.Regression
		errors.AddAll(actual[from:to], predicted[from:to], nil, nil)
		rmse := errors.RMSE()
		points = append(points, chart.Point{X: float64(from+1+to) / 2, Y: rmse})
	}
	return points
}

// Study has a line for each kernel, in the table's order.
func Study(r *study.Report) chart.Figure {
	var kernels, classifiers []string
	for _, result := range r.Results {
		kernels, classifiers = append(kernels, string(result.Kernel)), append(classifiers, result.Classifier)
	}
	kernels, classifiers = study.Distinct(kernels), study.Distinct(classifiers)
	slices.Reverse(kernels)
	panel := chart.Panel{
		X: chart.Axis{Label: "accuracy in %, with one standard deviation over the folds"}, Y: chart.Axis{Label: "kernel", Names: kernels},
		Height: 90 + 42*float64(len(kernels)),
	}
	for i, name := range classifiers {
		panel.Layers = append(panel.Layers, chart.Layer{Name: name, Mark: chart.Whiskers, Ink: chart.Ink(i)})
	}
	for _, result := range r.Results {
		i, mean, spread := slices.Index(classifiers, result.Classifier), 100*result.Accuracy, 100*result.AccuracySD
		y := float64(slices.Index(kernels, string(result.Kernel))) + 0.2*(float64(len(classifiers)-1)/2-float64(i))
		panel.Layers[i].Points = append(panel.Layers[i].Points, chart.Point{X: mean, Y: y, Low: max(mean-spread, 0), High: min(mean+spread, 100)})
	}
	guess := chart.Layer{Name: "largest class", Mark: chart.Threshold, Ink: chart.Black, Value: r.LargestShare()}
	// Far below every result, the line would only squeeze them together.
	if slices.ContainsFunc(r.Results, func(result study.Result) bool { return 100*result.Accuracy < guess.Value+20 }) {
		panel.Layers = append(panel.Layers, guess)
	}
	title := fmt.Sprintf("Accuracy on %s in %d classes (the largest is %.1f%%); %d x %d folds, protocol %s",
		words.Plural(r.Rows, "row"), len(r.Classes), guess.Value, r.Repeats, r.Folds, r.Protocol)
	if r.Protocol == "paper" {
		title += " (optimistic)"
	}
	return chart.Figure{Title: title, Panels: []chart.Panel{panel}}
}
