package lwlr

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/kernflow/kernflow/internal/compute/record"
	"github.com/kernflow/kernflow/internal/compute/vec"
	"github.com/kernflow/kernflow/numerics/internal/data"
	"github.com/kernflow/kernflow/numerics/internal/store"
)

// Metric is some linear maps of the scaled features. A model with one averages a plain fit in each map's space.
type Metric struct {
	// warps come before the maps.
	warps warps
	// Maps have a row for each new axis, and a column for each feature.
	Maps []data.Matrix
	// Importance is each feature's share of the slopes' sizes, per standard deviation.
	Importance []float64
}

// Axes is the most dimensions that a map has.
func (c *Metric) Axes() (axes int) {
	for _, a := range c.Maps {
		axes = max(axes, a.Rows)
	}
	return axes
}

func mapName(i int) string { return fmt.Sprint("map", i) }

func (c *Metric) save(arrays record.Arrays) {
	arrays["importance"] = c.Importance
	for i, a := range c.Maps {
		arrays[mapName(i)] = a.Data
	}
	for _, w := range c.warps {
		arrays["warps"] = append(arrays["warps"], w.edge, w.rate, w.gain)
	}
}

// LoadMetric takes the arrays of a model that has one.
func LoadMetric(arrays record.Arrays, features int) (Metric, error) {
	c := Metric{Importance: arrays["importance"]}
	sound := len(c.Importance) == features && data.FirstNonFinite(c.Importance) < 0
	for i := 0; len(arrays[mapName(i)]) > 0; i++ {
		a := data.Matrix{Rows: len(arrays[mapName(i)]) / features, Cols: features, Data: arrays[mapName(i)]}
		c.Maps, sound = append(c.Maps, a), sound && a.Rows <= features && a.CheckSamples(1) == nil
	}
	if stored := arrays["warps"]; len(stored) == 3*features && data.FirstNonFinite(stored) < 0 {
		for w := range slices.Chunk(stored, 3) {
			c.warps = append(c.warps, warp{edge: w[0], rate: w[1], gain: w[2]})
		}
	} else if len(stored) > 0 {
		sound = false
	}
	if !sound || len(c.Maps) == 0 || len(c.Maps) > 2 {
		return c, errors.New("the stored metric is damaged")
	}
	return c, nil
}

// membersWith returns the plain model in each map's space, after more samples.
func (m *Model) membersWith(added store.Columns) []*Model {
	members := make([]*Model, len(m.config.Metric.Maps))
	if ws := m.config.Metric.warps; ws != nil {
		added = added.NewLike(added.Count).Slice(0, 0).Append(added)
		for j, w := range ws {
			for i, v := range added.Column(j) {
				added.Column(j)[i] = w.at(v)
			}
		}
	}
	for i, a := range m.config.Metric.Maps {
		mapped := store.NewColumns(added.Count, a.Rows, added.Weighted)
		for k := range a.Rows {
			for j, factor := range a.Row(k) {
				if factor != 0 {
					vec.AddScaled(mapped.Column(k), factor, added.Column(j))
				}
			}
		}
		for j := range added.Width() - added.Features { // the target and any weights
			copy(mapped.Column(a.Rows+j), added.Column(added.Features+j))
		}
		if m.members != nil {
			members[i] = m.members[i].withSamples(mapped)
			continue
		}
		plain := Model{config: m.config, plan: m.plan, scaling: data.Scaling{Centre: make([]float64, a.Rows), Divisor: slices.Repeat([]float64{1}, a.Rows)}}
		plain.config.Metric = nil
		members[i] = plain.withSamples(mapped)
	}
	return members
}

// predictByMembers averages the members that have an answer, and takes their slopes back to the features.
func (m *Model) predictByMembers(ctx context.Context, queries data.Matrix, want data.Outputs, out *data.Predictions) error {
	scaled, answers := m.scaling.Scaled(queries), make([]*data.Predictions, len(m.members))
	warped, ws := m.warped(m.scaling.Scaled(queries)), m.config.Metric.warps
	for k, member := range m.members {
		a := m.config.Metric.Maps[k]
		mapped, err := data.Multiply(ctx, warped, a.Transposed())
		if err == nil {
			answers[k], err = member.Predict(ctx, mapped, want)
		}
		if err == nil && want.Slopes {
			answers[k].Slopes, err = data.Multiply(ctx, answers[k].Slopes, a)
		}
		if err != nil {
			return err
		}
	}
	average := func(field func(*data.Predictions) []float64) {
		for i := range field(out) {
			sum, count := 0.0, 0.0
			for _, answer := range answers {
				if v := field(answer)[i]; !math.IsNaN(v) {
					sum, count = sum+v, count+1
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
	for i, half := range out.Upper {
		out.Lower[i], out.Upper[i] = out.Value[i]-half, out.Value[i]+half
	}
	for i := range queries.Rows {
		out.Status[i] = data.InvalidInput
		for _, answer := range answers {
			out.Status[i] = min(out.Status[i], answer.Status[i])
		}
		if out.Status[i] == data.Extrapolated { // along a map's axis, which means nothing to the caller
			out.Status[i] = data.OK
		}
		for j := range out.Slopes.Row(i) {
			out.Slopes.Row(i)[j] /= m.scaling.Divisor[j]
			if ws != nil {
				out.Slopes.Row(i)[j] *= ws[j].slope(scaled.Row(i)[j])
			}
		}
	}
	return nil
}

// clampMargin is how far a clamped feature may leave the samples' range, as a share of it.
const clampMargin = 0.1

func withinMargin(v, low, high float64) float64 {
	margin := clampMargin * (high - low)
	return min(max(v, low-margin), high+margin)
}

// clamp moves a scaled value of feature j to within the margin.
func (m *Model) clamp(j int, v float64) float64 { return withinMargin(v, m.Low[j], m.High[j]) }

// warped applies the metric's warps to scaled queries. A warp shrinks the range, and with it the margin.
func (m *Model) warped(scaled data.Matrix) data.Matrix {
	for j, w := range m.config.Metric.warps {
		low, high := w.at(m.Low[j]), w.at(m.High[j])
		for i := j; i < len(scaled.Data) && w.rate != 0; i += scaled.Cols {
			if v := w.at(scaled.Data[i]); m.config.Clamp && !math.IsInf(v, 0) {
				scaled.Data[i] = withinMargin(v, low, high)
			} else {
				scaled.Data[i] = v
			}
		}
	}
	return scaled
}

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
