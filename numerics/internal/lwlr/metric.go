package lwlr

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/kernflow/kernflow/internal/compute/parallel"
	"github.com/kernflow/kernflow/internal/compute/record"
	"github.com/kernflow/kernflow/internal/compute/vec"
	"github.com/kernflow/kernflow/numerics/internal/data"
	"github.com/kernflow/kernflow/numerics/internal/mapping"
	"github.com/kernflow/kernflow/numerics/internal/store"
)

// Metric is some maps of the scaled features. A model with one averages its members, which are plain fits in each map's space.
type Metric struct {
	// warps come before the linear maps. Only a stored model can have them.
	warps warps
	// Maps are linear, with a row for each new axis and a column for each feature. Their members come first.
	Maps []data.Matrix
	// curved maps also give an additive prediction. Their members fit what that leaves of the target.
	curved []*mapping.Map
	// Importance is each feature's share of the local effects' sizes.
	Importance []float64
}

const (
	// mostMembers bounds the work that a stored metric can ask for.
	mostMembers = 16
	// Beside curved maps, the linear ones have linearShare of the mean. Stored models depend on it.
	linearShare = 0.4
)

func (c *Metric) members() int { return len(c.Maps) + len(c.curved) }

// shares returns each member's in the mean.
func (c *Metric) shares() []float64 {
	if c == nil {
		return []float64{1}
	}
	linear, curved := float64(len(c.Maps)), float64(len(c.curved))
	if linear == 0 || curved == 0 {
		return slices.Repeat([]float64{1 / (linear + curved)}, c.members())
	}
	return append(slices.Repeat([]float64{linearShare / linear}, len(c.Maps)), slices.Repeat([]float64{(1 - linearShare) / curved}, len(c.curved))...)
}

// mixed returns the metric that has the members of a linear and of a curved one.
func mixed(linear, curved *Metric) *Metric {
	return &Metric{Maps: linear.Maps, curved: curved.curved, Importance: curved.Importance}
}

// Curved reports whether the metric has learned maps, and not only linear ones.
func (c *Metric) Curved() bool { return c != nil && len(c.curved) > 0 }

// Axes is the most dimensions that a map has.
func (c *Metric) Axes() (axes int) {
	if c.Curved() {
		axes = mapping.Axes
	}
	for _, a := range c.Maps {
		axes = max(axes, a.Rows)
	}
	return axes
}

// place returns scaled and warped rows in a member's space, and their additive predictions, which are nil for a linear map.
func (c *Metric) place(ctx context.Context, member int, rows data.Matrix) (at data.Matrix, additive []float64, err error) {
	if member < len(c.Maps) {
		at, err = data.Multiply(ctx, rows, c.Maps[member].Transposed())
		return at, nil, err
	}
	at, additive = data.NewMatrix(rows.Rows, mapping.Axes), make([]float64, rows.Rows)
	return at, additive, parallel.For(ctx, rows.Rows, placeBlock, func(from, to int) {
		for i := from; i < to; i++ {
			p := c.curved[member-len(c.Maps)].At(rows.Row(i))
			additive[i] = p[copy(at.Row(i), p[:])]
		}
	})
}

// placeBlock is how many rows a core places at a time.
const placeBlock = 1024

// slopes takes a member's slopes back to the features of the rows that were placed.
func (c *Metric) slopes(ctx context.Context, member int, rows, local data.Matrix) (data.Matrix, error) {
	if member < len(c.Maps) {
		return data.Multiply(ctx, local, c.Maps[member])
	}
	slopes := data.NewMatrix(rows.Rows, rows.Cols)
	return slopes, parallel.For(ctx, rows.Rows, placeBlock, func(from, to int) {
		for i := from; i < to; i++ {
			c.curved[member-len(c.Maps)].Slopes(slopes.Row(i), rows.Row(i), local.Row(i))
		}
	})
}

// placeSamples returns the columns of a member. A curved map's additive prediction becomes their offset, or else is taken off their targets.
func (c *Metric) placeSamples(member int, samples store.Columns, asOffset bool) store.Columns {
	axes := mapping.Axes
	if member < len(c.Maps) {
		axes = c.Maps[member].Rows
	}
	placed := store.Columns{Features: axes, Weighted: samples.Weighted, Offset: asOffset && member >= len(c.Maps)}.NewLike(samples.Count)
	for j := range samples.Width() - samples.Features { // the target and any weights
		copy(placed.Column(axes+j), samples.Column(samples.Features+j))
	}
	if member < len(c.Maps) {
		for k := range axes {
			for j, factor := range c.Maps[member].Row(k) {
				if factor != 0 {
					vec.AddScaled(placed.Column(k), factor, samples.Column(j))
				}
			}
		}
		return placed
	}
	_ = parallel.For(context.Background(), samples.Count, placeBlock, func(from, to int) {
		row := make([]float64, samples.Features)
		for i := from; i < to; i++ {
			samples.Point(row, i)
			p := c.curved[member-len(c.Maps)].At(row)
			for k, v := range p[:axes] {
				placed.Data[k*placed.Stride+i] = v
			}
			if asOffset {
				placed.Offsets()[i] = p[axes]
			} else {
				placed.Targets()[i] -= p[axes]
			}
		}
	})
	return placed
}

func curvesName(i int) string { return fmt.Sprint("curves", i) }

func mapName(i int) string { return fmt.Sprint("map", i) }

func (c *Metric) save(arrays record.Arrays) {
	arrays["importance"] = c.Importance
	for i, a := range c.Maps {
		arrays[mapName(i)] = a.Data
	}
	for i, m := range c.curved {
		arrays[curvesName(i)] = m.Numbers()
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
	for i := 0; len(arrays[curvesName(i)]) > 0; i++ {
		m, err := mapping.Load(arrays[curvesName(i)], features)
		c.curved, sound = append(c.curved, m), sound && err == nil
	}
	if stored := arrays["warps"]; len(stored) == 3*features && data.FirstNonFinite(stored) < 0 {
		for w := range slices.Chunk(stored, 3) {
			c.warps = append(c.warps, warp{edge: w[0], rate: w[1], gain: w[2]})
		}
	} else if len(stored) > 0 {
		sound = false
	}
	if !sound || c.members() == 0 || c.members() > mostMembers {
		return c, errors.New("the stored metric is damaged")
	}
	return c, nil
}

// membersWith returns the plain model in each map's space, after more samples.
func (m *Model) membersWith(added store.Columns) []*Model {
	members := make([]*Model, m.config.Metric.members())
	if ws := m.config.Metric.warps; ws != nil {
		added = added.NewLike(added.Count).Slice(0, 0).Append(added)
		for j, w := range ws {
			for i, v := range added.Column(j) {
				added.Column(j)[i] = w.at(v)
			}
		}
	}
	for i := range members {
		mapped := m.config.Metric.placeSamples(i, added, m.config.Family != "")
		if m.members != nil {
			members[i] = m.members[i].withSamples(mapped)
			continue
		}
		plain := Model{config: m.config, plan: m.plan, scaling: data.Scaling{Centre: make([]float64, mapped.Features), Divisor: slices.Repeat([]float64{1}, mapped.Features)}}
		plain.config.Metric, plain.config.curved = nil, i >= len(m.config.Metric.Maps)
		if !plain.config.curved { // beside curved maps, the prior is about their prediction
			plain.config.Prior = min(plain.config.Prior, plainPrior)
		}
		members[i] = plain.withSamples(mapped)
	}
	return members
}

// predictByMembers averages the members that have an answer, and takes their slopes back to the features.
func (m *Model) predictByMembers(ctx context.Context, queries data.Matrix, want data.Outputs, out *data.Predictions) error {
	scaled, answers := m.scaling.Scaled(queries), make([]*data.Predictions, len(m.members))
	warped, ws := m.warped(m.scaling.Scaled(queries)), m.config.Metric.warps
	for k, member := range m.members {
		mapped, additive, err := m.config.Metric.place(ctx, k, warped)
		if err == nil {
			answers[k], err = member.Predict(ctx, mapped, want)
		}
		if err == nil && want.Slopes {
			answers[k].Slopes, err = m.config.Metric.slopes(ctx, k, warped, answers[k].Slopes)
		}
		if err != nil {
			return err
		}
		for _, column := range [][]float64{answers[k].Value, answers[k].Lower, answers[k].Upper} {
			if additive != nil && column != nil {
				vec.AddScaled(column, 1, additive)
			}
		}
	}
	averageAnswers(out, answers, m.config.Metric.shares())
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
