package lwlr

import (
	"context"
	"math"
	"slices"

	"github.com/kernflow/kernflow/internal/compute/vec"
	"github.com/kernflow/kernflow/numerics/internal/data"
	"github.com/kernflow/kernflow/numerics/internal/mapping"
)

// clampMargin is how far a clamped feature may leave the samples' range, as a share of it.
const clampMargin = mapping.Margin

func withinMargin(v, low, high float64) float64 {
	margin := clampMargin * (high - low)
	return min(max(v, low-margin), high+margin)
}

// clamp moves a scaled value of feature j to within the margin.
func (m *Model) clamp(j int, v float64) float64 { return withinMargin(v, m.Low[j], m.High[j]) }

func (m *Model) clampAll(scaled data.Matrix) data.Matrix {
	for i, v := range scaled.Data {
		scaled.Data[i] = m.clamp(i%scaled.Cols, v)
	}
	return scaled
}

// predictMoved answers at a point other than the query: a clamped or a mapped one. The status and the distance are still the query's own.
func (m *Model) predictMoved(ctx context.Context, queries data.Matrix, want data.Outputs, out *data.Predictions) (err error) {
	scaled, moved := m.scaling.Scaled(queries), queries
	if m.config.Clamp {
		moved.Data = slices.Clone(queries.Data)
		for i, v := range scaled.Data {
			if j := i % queries.Cols; m.clamp(j, v) != v && math.Abs(queries.Data[i]) <= math.MaxFloat64 {
				moved.Data[i] = m.scaling.Centre[j] + m.scaling.Divisor[j]*m.clamp(j, v)
			}
		}
	}
	if m.members != nil {
		err = m.predictByMembers(ctx, moved, want, out)
	} else {
		err = m.predictPlain(ctx, moved, want, out)
	}
	var scan *scanner
	if want.Diagnostics {
		scan = newScanner(m)
	}
	for i := 0; i < queries.Rows && err == nil; i++ {
		if out.Status[i] == data.OK && !m.Contains(scaled.Row(i)) {
			out.Status[i] = data.Extrapolated
		}
		if want.Diagnostics && data.FirstNonFinite(scaled.Row(i)) < 0 {
			out.Distance[i], err = scan.distanceFrom(scaled.Row(i)), ctx.Err()
		}
	}
	return err
}

// averageAnswers writes the mean of the members' answers, of those that have one.
func averageAnswers(out *data.Predictions, answers []*data.Predictions, shares []float64) {
	average := func(field func(*data.Predictions) []float64) {
		for i := range field(out) {
			sum, count := 0.0, 0.0
			for k, answer := range answers {
				if v := field(answer)[i]; !math.IsNaN(v) {
					sum, count = sum+shares[k]*v, count+shares[k]
				}
			}
			field(out)[i] = sum / count
		}
	}
	// The bounds are averaged as distances from the value, in case one member has a value but no interval.
	for _, answer := range answers {
		vec.AddScaled(answer.Upper, -1, answer.Value[:len(answer.Upper)])
	}
	average(func(p *data.Predictions) []float64 { return p.Value })
	average(func(p *data.Predictions) []float64 { return p.Slopes.Data })
	average(func(p *data.Predictions) []float64 { return p.StdError })
	average(func(p *data.Predictions) []float64 { return p.Upper })
	average(func(p *data.Predictions) []float64 { return p.EffectiveN })
	average(func(p *data.Predictions) []float64 { return p.Dispersion })
	for i, half := range out.Upper {
		out.Lower[i], out.Upper[i] = out.Value[i]-half, out.Value[i]+half
	}
	for i := range out.Status {
		out.Status[i] = data.InvalidInput
		for _, answer := range answers {
			out.Status[i] = min(out.Status[i], answer.Status[i])
		}
		out.Unlike[i] = !slices.ContainsFunc(answers, func(p *data.Predictions) bool { return !p.Unlike[i] })
		if out.Status[i] == data.Extrapolated { // along a map's axis, which means nothing to the caller
			out.Status[i] = data.OK
		}
	}
}
