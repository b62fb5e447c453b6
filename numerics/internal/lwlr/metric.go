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
	averageAnswers(out, answers)
	for i := range queries.Rows {
		for j := range out.Slopes.Row(i) {
			out.Slopes.Row(i)[j] /= m.scaling.Divisor[j]
			if ws != nil {
				out.Slopes.Row(i)[j] *= ws[j].slope(scaled.Row(i)[j])
			}
		}
	}
	return nil
}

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
