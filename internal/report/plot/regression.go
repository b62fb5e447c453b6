package plot

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/base/feedback"
	"github.com/kernflow/kernflow/internal/base/words"
	"github.com/kernflow/kernflow/internal/model"
	"github.com/kernflow/kernflow/internal/model/column"
	"github.com/kernflow/kernflow/internal/report/plot/chart"
	"github.com/kernflow/kernflow/internal/table/input"
	"github.com/kernflow/kernflow/numerics"
)

func regressionTitle(spec model.Spec) string {
	features := spec.Features[0]
	if len(spec.Features) > 1 {
		features = words.Plural(len(spec.Features), "feature")
	}
	return fmt.Sprintf("%s of %s on %s", strings.ToUpper(spec.Method), spec.Target, features)
}

// outcomeName says what a prediction is of.
func outcomeName(spec model.Spec) string {
	if pair := spec.Words(); pair != nil {
		return fmt.Sprintf("probability that %s is %s", spec.Target, pair[1])
	} else if spec.Family == numerics.Binomial {
		return "probability of " + spec.Target
	}
	return spec.Target
}

func intervalName(share float64) string { return fmt.Sprintf("%.6g%% interval", 100*share) }

// curvePlot draws a regression on one feature.
type curvePlot struct {
	model *model.Model
	// samples is nil if the queries are the samples, or if there is only a model file.
	samples *input.Source
	// overTime says that the feature is a date.
	overTime bool
	// A query is in actual if it has a target, and otherwise in predicted.
	actual, predicted chart.Cloud
}

func (s *curvePlot) Add(rows column.Rows) {
	features, targets := rows.Floats(column.Feature), rows.Floats(column.Target)
	for i, prediction := range rows.Floats(column.Prediction) {
		if math.IsNaN(targets[i]) {
			s.predicted.Add(chart.Point{X: features[i], Y: prediction})
		} else {
			s.actual.Add(chart.Point{X: features[i], Y: targets[i]})
		}
	}
}

func (s *curvePlot) Figure(ctx context.Context) (chart.Figure, error) {
	samples, err := s.readSamples(ctx)
	if err != nil {
		return chart.Figure{}, err
	}
	curve, band, quantiles, err := s.curve(ctx, slices.Concat(samples.Points(), s.actual.Points(), s.predicted.Points()))
	if err != nil {
		return chart.Figure{}, err
	}
	panel := chart.Panel{X: chart.Axis{Label: s.model.Features[0], Time: s.overTime}, Y: chart.Axis{Label: outcomeName(s.model.Spec)}}
	dots := func(c *chart.Cloud, noun string, ink chart.Ink) {
		if c.Seen() > 0 {
			panel.Layers = append(panel.Layers, chart.Layer{Name: shown(c, noun), Ink: ink, Points: c.Points()})
		}
	}
	dots(samples, "sample", chart.Grey)
	if samples.Seen() > 0 {
		dots(&s.actual, "query target", chart.Green)
	} else {
		dots(&s.actual, "observation", chart.Grey)
	}
	if s.model.Interval > 0 {
		panel.Layers = append(panel.Layers, chart.Layer{Name: intervalName(s.model.Interval), Mark: chart.Band, Points: curve})
	}
	if s.model.Band > 0 {
		panel.Layers = append(panel.Layers, chart.Layer{Name: fmt.Sprintf("%.6g%% band", 100*s.model.Band), Mark: chart.Band, Ink: chart.Green, Points: band})
	}
	panel.Layers = append(panel.Layers, chart.Layer{Name: "fit", Mark: chart.Line, Points: curve})
	panel.Layers = append(panel.Layers, quantiles...)
	dots(&s.predicted, "prediction", chart.Vermilion)
	return chart.Figure{Title: regressionTitle(s.model.Spec), Panels: []chart.Panel{panel}}, nil
}

func (s *curvePlot) readSamples(ctx context.Context) (*chart.Cloud, error) {
	cloud := new(chart.Cloud)
	if s.samples == nil {
		return cloud, nil
	}
	spec := s.model.Spec
	fields := column.Fields{{Name: spec.Features[0], Role: column.Feature}, {Name: spec.Target, Role: column.Target}}
	samples, err := s.samples.Under(spec.Rules).Samples(ctx, &spec, false, feedback.Discard)
	if err != nil {
		return nil, err
	}
	defer samples.Close()
	return cloud, samples.Each(ctx, func(batch *codec.Batch, _ int64) error {
		rows := column.Rows{Batch: batch, Fields: fields}
		targets := rows.Floats(column.Target)
		for i, x := range rows.Floats(column.Feature) {
			cloud.Add(chart.Point{X: x, Y: targets[i]})
		}
		return nil
	})
}

// curve asks the model for its curve across the dots, as the queries may be few or in any order.
// Half the steps are even, and half follow the dots, to be fine where they are dense.
func (s *curvePlot) curve(ctx context.Context, dots []chart.Point) (curve, band []chart.Point, quantiles []chart.Layer, err error) {
	const steps = 500
	if len(dots) == 0 {
		return nil, nil, nil, nil
	}
	known := make([]float64, len(dots))
	for i, p := range dots {
		known[i] = p.X
	}
	slices.Sort(known)
	var xs []float64
	for i, last := 0, len(known)-1; i <= steps; i++ {
		share := float64(i) / steps
		xs = append(xs, min(max((1-share)*known[0]+share*known[last], known[0]), known[last]), known[i*last/steps])
	}
	slices.Sort(xs)
	xs = slices.Compact(xs)
	queries, err := codec.NewBatch(codec.Floats(s.model.Features[0], xs))
	if err != nil {
		return nil, nil, nil, err
	}
	results, err := s.model.WithKeep(model.KeepNone).Answer(ctx, queries)
	if err != nil {
		return nil, nil, nil, err
	}
	for k, name := range s.model.Results().Names(column.Quantile) {
		var points []chart.Point
		for i, y := range column.Floats(results, name) {
			points = append(points, chart.Point{X: xs[i], Y: y})
		}
		quantiles = append(quantiles, quantileLayer(k, name, points))
	}
	named := column.Rows{Batch: results, Fields: column.Named(column.Prediction, column.Lower, column.Upper, column.BandLower, column.BandUpper)}
	between := func(low, high column.Role) (points []chart.Point) {
		lower, upper := named.Floats(low), named.Floats(high)
		for i, y := range named.Floats(column.Prediction) {
			points = append(points, chart.Point{X: xs[i], Y: y, Low: lower[i], High: upper[i]})
		}
		return points
	}
	return between(column.Lower, column.Upper), between(column.BandLower, column.BandUpper), quantiles, nil
}

// quantileLayer takes an ink that the fit and the dots leave free.
func quantileLayer(k int, name string, points []chart.Point) chart.Layer {
	return chart.Layer{Name: name, Mark: chart.Line, Ink: chart.Green + chart.Ink(1+k), Points: points}
}

// predictionPlot draws a regression on several features: against the targets, or by row if there are none.
type predictionPlot struct {
	spec                    model.Spec
	pairs                   chart.Cloud
	calibration             calibration
	predicted, lower, upper chart.Series
	// quantiles has a series for each of quantileNames.
	quantiles     []chart.Series
	quantileNames []string
}

func (s *predictionPlot) Add(rows column.Rows) {
	targets, lower, upper := rows.Floats(column.Target), rows.Floats(column.Lower), rows.Floats(column.Upper)
	if s.spec.Family == numerics.Binomial {
		lower, upper = rows.Floats(column.BandLower), rows.Floats(column.BandUpper)
	}
	for i, prediction := range rows.Floats(column.Prediction) {
		s.calibration.add(prediction, targets[i])
		s.pairs.Add(chart.Point{X: targets[i], Y: prediction})
		s.predicted.Add(prediction)
		if s.spec.Interval > 0 {
			s.lower.Add(lower[i])
			s.upper.Add(upper[i])
		}
	}
	if s.quantileNames = rows.Fields.Names(column.Quantile); s.quantiles == nil {
		s.quantiles = make([]chart.Series, len(s.quantileNames))
	}
	for k, name := range s.quantileNames {
		for _, y := range column.Floats(rows.Batch, name) {
			s.quantiles[k].Add(y)
		}
	}
}

func (s *predictionPlot) Figure(context.Context) (chart.Figure, error) {
	panel := chart.Panel{X: rowAxis, Y: chart.Axis{Label: "predicted " + outcomeName(s.spec)}}
	if s.pairs.Seen() > 0 && s.spec.Family == numerics.Binomial {
		panel.X, panel.Y, panel.Height = chart.Axis{Label: "predicted " + outcomeName(s.spec)}, chart.Axis{Label: "share that had it"}, 480
		panel.Layers = []chart.Layer{
			{Name: words.Plural(s.pairs.Seen(), "row") + ", grouped", Points: s.calibration.points()},
			{Name: "predicted = actual", Mark: chart.Diagonal, Ink: chart.Black},
		}
	} else if s.pairs.Seen() > 0 {
		panel.X, panel.Height = chart.Axis{Label: "actual " + s.spec.Target}, 480
		panel.Layers = []chart.Layer{
			{Name: shown(&s.pairs, "row"), Points: s.pairs.Points()},
			{Name: "predicted = actual", Mark: chart.Diagonal, Ink: chart.Black},
		}
	} else {
		if s.spec.Interval > 0 {
			panel.Layers = []chart.Layer{{Name: intervalName(s.spec.Interval), Mark: chart.Band, Points: chart.Envelope(&s.lower, &s.upper)}}
		}
		panel.Layers = append(panel.Layers, chart.Layer{Name: "prediction", Mark: chart.Line, Points: s.predicted.Points()})
		for k, name := range s.quantileNames {
			panel.Layers = append(panel.Layers, quantileLayer(k, name, s.quantiles[k].Points()))
		}
	}
	return chart.Figure{Title: regressionTitle(s.spec), Panels: []chart.Panel{panel}}, nil
}

// calibration sums the probabilities and the outcomes in each of some bands of probability. They are narrow near 0 and 1, where rare outcomes lie.
type calibration [16]struct{ rows, predicted, actual float64 }

func (c *calibration) add(probability, outcome float64) {
	if probability >= 0 && probability <= 1 && !math.IsNaN(outcome) {
		band := &c[min(int(math.Asin(math.Sqrt(probability))*2/math.Pi*float64(len(c))), len(c)-1)]
		band.rows, band.predicted, band.actual = band.rows+1, band.predicted+probability, band.actual+outcome
	}
}

func (c *calibration) points() (points []chart.Point) {
	for _, band := range c {
		if band.rows > 0 {
			points = append(points, chart.Point{X: band.predicted / band.rows, Y: band.actual / band.rows})
		}
	}
	return points
}
