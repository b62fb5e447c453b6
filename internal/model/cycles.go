package model

import (
	"context"
	"math"
	"slices"
	"strings"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/model/column"
	"github.com/kernflow/kernflow/internal/model/estimator"
	"github.com/kernflow/kernflow/numerics"
)

// A periodic feature becomes a point on a circle, whose two coordinates have these endings.
const cosine, sine = "=cos", "=sin"

// cycles is the layer that puts periodic features on their circles, and takes the results for the two coordinates back to one.
type cycles struct {
	layer
	spec *Spec
	// names are those of the columns before that.
	names []string
}

// SourceOf returns the column that a feature comes from: itself, unless it is a lag or a recent label.
func (s Spec) SourceOf(feature string) string {
	if source, ok := s.Sources[feature]; ok {
		return source
	}
	return feature
}

// Period is 0 for a feature that has none.
func (s Spec) Period(feature string) float64 { return s.Periodic[s.SourceOf(feature)] }

// radius makes the circle as long as the period, so that short distances keep their units. A method that measures none gets the plain cosine and sine.
func (s Spec) radius(period float64) float64 {
	if s.Method == OLS || s.Method == Monitor {
		return 1
	}
	return period / (2 * math.Pi)
}

// OnCircles returns the names with two for each periodic feature.
func (s Spec) OnCircles(names []string) (all []string) {
	if len(s.Periodic) == 0 {
		return names
	}
	for _, name := range names {
		if s.Period(name) > 0 {
			all = append(all, name+cosine, name+sine)
		} else {
			all = append(all, name)
		}
	}
	return all
}

// placeOnCircles is OnCircles for rows.
func (s Spec) placeOnCircles(x numerics.Matrix, names []string) numerics.Matrix {
	placed := numerics.Matrix{Rows: x.Rows, Cols: len(s.OnCircles(names))}
	placed.Data = make([]float64, placed.Rows*placed.Cols)
	at := 0
	for j, name := range names {
		period := s.Period(name)
		radius := s.radius(period)
		for i := range x.Rows {
			if v := x.Row(i)[j]; period == 0 {
				placed.Row(i)[at] = v
			} else {
				sin, cos := angleOf(v, period)
				placed.Row(i)[at], placed.Row(i)[at+1] = cos*radius, sin*radius
			}
		}
		if at++; period > 0 {
			at++
		}
	}
	return placed
}

// angleOf gives values that are whole periods apart the very same angle. It rounds away the 1e-16 that sin π would be, as scaling would make a feature of it.
func angleOf(value, period float64) (sin, cos float64) {
	if value = math.Mod(value, period); value < 0 {
		value += period
	}
	sin, cos = math.Sincos(2 * math.Pi * value / period)
	return (sin + 4) - 4, (cos + 4) - 4
}

// valueAt is the reverse of angleOf, for any point.
func valueAt(cos, sin, period float64) float64 {
	return math.Mod(math.Atan2(sin, cos)/(2*math.Pi)+1, 1) * period
}

// featureOf returns the periodic feature whose coordinate ends a result's name, or "".
func (c cycles) featureOf(f column.Field, ending string) string {
	name, isCoordinate := strings.CutSuffix(strings.TrimPrefix(f.Name, string(f.Role)+"_"), ending)
	if isCoordinate && (f.Role == column.Slope || f.Role == column.Expected) && c.spec.Period(name) > 0 {
		return name
	}
	return ""
}

func (c cycles) results() (fields column.Fields) {
	for _, f := range c.layer.results() {
		if c.featureOf(f, cosine) != "" {
			f.Name = strings.TrimSuffix(f.Name, cosine)
		}
		if c.featureOf(f, sine) == "" {
			fields = append(fields, f)
		}
	}
	return fields
}

func (c cycles) answer(ctx context.Context, queries *codec.Batch) (results []codec.Column, err error) {
	periodic := slices.DeleteFunc(slices.Clone(c.names), func(name string) bool { return c.spec.Period(name) == 0 })
	x, err := column.Gather(queries, periodic)
	if err != nil {
		return nil, err
	}
	added := column.Split(c.spec.placeOnCircles(x, periodic), c.spec.OnCircles(periodic))
	placed, err := codec.NewBatch(append(column.Without(queries, column.Names(added)), added...)...)
	if err != nil {
		return nil, err
	}
	inner, err := c.layer.answer(ctx, placed)
	if err != nil {
		return nil, err
	}
	for at, f := range c.layer.results() {
		if feature := c.featureOf(f, cosine); feature != "" {
			results = append(results, codec.Floats(strings.TrimSuffix(f.Name, cosine), c.alongCircle(f.Role, column.Floats(queries, feature), c.spec.Period(feature), inner[at:])))
		} else if c.featureOf(f, sine) == "" {
			results = append(results, inner[at])
		}
	}
	return results, nil
}

// alongCircle makes one slope or expected value of those in the first two columns.
func (c cycles) alongCircle(role column.Role, values []float64, period float64, pair []codec.Column) []float64 {
	us, _ := pair[0].Floats()
	vs, _ := pair[1].Floats()
	along := make([]float64, len(values))
	for i, value := range values {
		if sin, cos := angleOf(value, period); role == column.Slope {
			along[i] = (vs[i]*cos - us[i]*sin) * c.spec.radius(period) * 2 * math.Pi / period
		} else {
			along[i] = valueAt(us[i], vs[i], period)
		}
	}
	return along
}

func (c cycles) describe(r *Report) {
	c.layer.describe(r)
	var merged []estimator.Importance
	for _, own := range r.Importance {
		if name := strings.TrimSuffix(strings.TrimSuffix(own.Name, cosine), sine); c.spec.Period(name) > 0 {
			own.Name = name
		}
		if at := slices.IndexFunc(merged, func(other estimator.Importance) bool { return other.Name == own.Name }); at >= 0 {
			merged[at].Share += own.Share
		} else {
			merged = append(merged, own)
		}
	}
	r.Importance = estimator.Ranked(merged)
}

func (c cycles) learn(ctx context.Context, s samples) (_ layer, done update, err error) {
	c.layer, done, err = c.layer.learn(ctx, s)
	return c, done, err
}

func (c cycles) restore(ctx context.Context, s state) (_ layer, err error) {
	c.layer, err = c.layer.restore(ctx, s)
	return c, err
}
