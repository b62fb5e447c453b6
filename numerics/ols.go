package numerics

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/kernflow/kernflow/internal/parallel"
)

// OLSConfig holds the settings of an ordinary least-squares fit.
type OLSConfig struct {
	// Scale matters only to collinear features, whose slopes have the least norm in scaled units.
	Scale Scale `json:"scale,omitempty"`
	// Window counts only this many of the newest samples. Zero counts all.
	Window int `json:"window,omitempty"`
}

// resolved checks the settings and fills in their defaults.
func (c OLSConfig) resolved(features int) (OLSConfig, error) {
	c.Scale = cmp.Or(c.Scale, ScaleZ)
	switch {
	case c.Window < 0 || c.Window == 1:
		return c, fmt.Errorf("a window of %d samples is too small; it must hold at least 2", c.Window)
	case features > maxTerms:
		return c, fmt.Errorf("least squares takes at most %d features and got %d; use fewer features", maxTerms, features)
	}
	return c, nil
}

// OLS predicts with one plane: an intercept and a slope for each feature.
type OLS struct {
	config OLSConfig
	factor olsFactor
	plane  plane
	// window holds the raw samples, oldest first, if the model has a window.
	window Samples
}

// FitOLS fits a plane to the samples by least squares.
func FitOLS(ctx context.Context, samples Samples, config OLSConfig) (*OLS, error) {
	config, err := config.resolved(samples.X.Cols)
	if err != nil {
		return nil, err
	}
	if err := samples.check(2); err != nil {
		return nil, err
	}
	by, err := fitScaling(samples.X, config.Scale)
	if err != nil {
		return nil, err
	}
	var window Samples
	if config.Window > 0 {
		window = slideWindow(Samples{}, samples, config.Window)
		samples = window
	}
	return fitAfresh(ctx, config, by.spread, samples, window)
}

// fitAfresh factors the samples about their own means, so a window keeps its precision however far it wanders.
func fitAfresh(ctx context.Context, config OLSConfig, spread []float64, samples, window Samples) (*OLS, error) {
	factor, err := emptyFactor(samples, spread).with(ctx, samples)
	if err != nil {
		return nil, err
	}
	return &OLS{config: config, factor: factor, plane: factor.solve(), window: window}, nil
}

// slideWindow returns a copy of the last size samples of older followed by newer.
func slideWindow(older, newer Samples, size int) Samples {
	features, skipNewer := newer.X.Cols, max(len(newer.Y)-size, 0)
	skipOlder := min(max(len(older.Y)+len(newer.Y)-size, 0), len(older.Y))
	y := slices.Concat(older.Y[skipOlder:], newer.Y[skipNewer:])
	x := slices.Concat(older.X.Data[skipOlder*features:], newer.X.Data[skipNewer*features:])
	window := Samples{X: Matrix{Rows: len(y), Cols: features, Data: x}, Y: y}
	if newer.Weights != nil {
		window.Weights = slices.Concat(older.Weights[skipOlder:], newer.Weights[skipNewer:])
	}
	return window
}

// Add returns a new model that also counts the given samples, as the newest. The scaling stays that of the first fit.
func (m *OLS) Add(ctx context.Context, samples Samples) (*OLS, error) {
	if err := samples.checkAdded(m.factor.scaling.features(), m.factor.weighted); err != nil {
		return nil, err
	} else if samples.X.Rows == 0 {
		return m, nil
	}
	if m.config.Window > 0 {
		window := slideWindow(m.window, samples, m.config.Window)
		return fitAfresh(ctx, m.config, m.factor.scaling.spread, window, window)
	}
	factor, err := m.factor.with(ctx, samples)
	if err != nil {
		return nil, err
	}
	return &OLS{config: m.config, factor: factor, plane: factor.solve()}, nil
}

// Config returns the settings, with their defaults filled in.
func (m *OLS) Config() OLSConfig { return m.config }

// Samples returns how many samples count in the fit.
func (m *OLS) Samples() int { return m.factor.count }

// Cost estimates the time for one query on one core, for sizing batches.
func (m *OLS) Cost() time.Duration { return time.Duration(10 + 2*len(m.plane.slopes)) }

// Coefficients returns the plane in the features' own units.
func (m *OLS) Coefficients() (intercept float64, slopes []float64) {
	return m.valueAt(make([]float64, len(m.plane.slopes))), slices.Clone(m.plane.slopes)
}

// valueAt works from the centre, so that a large offset in a feature costs no precision.
func (m *OLS) valueAt(row []float64) float64 {
	rise, centre := 0.0, m.factor.scaling.centre
	for j, slope := range m.plane.slopes {
		rise += slope * (row[j] - centre[j])
	}
	return m.plane.level + rise
}

// Predict answers each row of queries.
func (m *OLS) Predict(ctx context.Context, queries Matrix, want Outputs) (*Predictions, error) {
	if err := cmp.Or(queries.checkQueries(len(m.plane.slopes)), want.check()); err != nil {
		return nil, err
	}
	const numbersPerChunk = 1 << 16
	want.Diagnostics = false
	out, t := newPredictions(queries, want), 0.0
	if want.Interval > 0 {
		t = studentT(want.Interval, float64(m.plane.freedom))
	}
	err := parallel.Chunks(ctx, queries.Rows, numbersPerChunk/queries.Cols+1, func() func(from, to int) {
		scratch := make([]float64, queries.Cols+1)
		return func(from, to int) {
			for i := from; i < to; i++ {
				if m.answer(out, i, queries.Row(i)); want.Interval > 0 && out.Status[i] != InvalidInput {
					out.setInterval(i, m.variance(), m.reach(queries.Row(i), scratch)/float64(m.factor.weighing), t)
				}
			}
		}
	})
	if err != nil {
		return nil, err
	}
	return out, nil
}

func (m *OLS) answer(out *Predictions, i int, query []float64) {
	// A feature that is not finite spoils the value even under a slope of 0.
	value, status := m.valueAt(query), m.plane.status
	if !(math.Abs(value) <= math.MaxFloat64) {
		out.setMissing(i, InvalidInput)
		return
	}
	if status == OK && !m.factor.extent.contains(query) {
		status = Extrapolated
	}
	out.Value[i], out.Status[i] = value, status
	copy(out.Slopes.Row(i), m.plane.slopes)
}
