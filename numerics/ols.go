package numerics

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/kernflow/kernflow/internal/record"
	"github.com/kernflow/kernflow/numerics/internal/data"
	"github.com/kernflow/kernflow/numerics/internal/lsq"
)

// OLSConfig holds the settings of an ordinary least-squares fit.
type OLSConfig struct {
	// Scale matters only to collinear features, whose slopes have the least norm in scaled units.
	Scale Scale `json:"scale,omitempty"`
	// Window counts only this many of the newest samples. Zero counts all.
	Window int `json:"window,omitempty"`
}

// Check finds the settings that are wrong whatever the samples, as a fit would.
func (c OLSConfig) Check() error { return checkWindow(c.Window) }

// resolved checks the settings and fills in their defaults.
func (c OLSConfig) resolved(features int) (OLSConfig, error) {
	c.Scale = cmp.Or(c.Scale, ScaleZ)
	err := c.Check()
	if err == nil && features > maxTerms {
		err = fmt.Errorf("least squares takes at most %d features and got %d; use fewer features", maxTerms, features)
	}
	return c, err
}

// OLS predicts with one plane: an intercept and a slope for each feature.
type OLS struct {
	config OLSConfig
	plane  *lsq.Plane
	// window holds the raw samples, oldest first, if the model has a window.
	window data.Samples
}

// FitOLS fits a plane to the samples by least squares.
func FitOLS(ctx context.Context, samples Samples, config OLSConfig) (*OLS, error) {
	config, err := config.resolved(samples.X.Cols)
	if err != nil {
		return nil, err
	}
	scaling, err := samples.internal().FitScaling(data.Scale(config.Scale))
	if err != nil {
		return nil, err
	}
	return OLS{config: config}.with(ctx, samples.internal(), scaling)
}

// with returns a model that also counts the samples. A window is fitted afresh, so that the samples that leave it leave no error.
func (m OLS) with(ctx context.Context, samples data.Samples, scaling data.Scaling) (_ *OLS, err error) {
	switch {
	case m.config.Window > 0:
		m.window = m.window.SlideWindow(samples, m.config.Window)
		m.plane, err = lsq.Fit(ctx, m.window, scaling.Divisor)
	case m.plane == nil:
		m.plane, err = lsq.Fit(ctx, samples, scaling.Divisor)
	default:
		m.plane, err = m.plane.Add(ctx, samples)
	}
	return orNil(&m, err)
}

// Add returns a new model that also counts the given samples, as the newest. The scaling stays that of the first fit.
func (m *OLS) Add(ctx context.Context, samples Samples) (*OLS, error) {
	if err := samples.internal().CheckAdded(len(m.plane.Slopes), m.plane.Weighted); err != nil || samples.X.Rows == 0 {
		return orNil(m, err)
	}
	return m.with(ctx, samples.internal(), m.plane.Scaling)
}

// Config returns the settings, with their defaults filled in.
func (m *OLS) Config() OLSConfig { return m.config }

// Samples returns how many samples count in the fit.
func (m *OLS) Samples() int { return m.plane.Count }

// Cost estimates the time for one query on one core, for sizing batches.
func (m *OLS) Cost() time.Duration { return time.Duration(10 + 2*len(m.plane.Slopes)) }

// Coefficients returns the plane in the features' own units.
func (m *OLS) Coefficients() (intercept float64, slopes []float64) {
	return m.plane.ValueAt(make([]float64, len(m.plane.Slopes))), slices.Clone(m.plane.Slopes)
}

// Predict answers each row of queries.
func (m *OLS) Predict(ctx context.Context, queries Matrix, want Outputs) (*Predictions, error) {
	return predictionsOf(m.plane.Predict(ctx, data.Matrix(queries), data.Outputs(want)))
}

// OLSSummary describes how well a plane is known. A number that the samples do not fix is NaN.
type OLSSummary struct {
	// StdErrors has the intercept's, and then each slope's.
	StdErrors []float64
	RSquared  float64
	// Deviation is that of the residuals, for a sample of mean weight, with Freedom degrees of freedom.
	Deviation float64
	Freedom   int
}

// Summary returns the classical statistics, which take the samples' errors to be independent.
func (m *OLS) Summary() OLSSummary {
	return OLSSummary{StdErrors: m.plane.StdErrors(), RSquared: m.plane.RSquared(), Deviation: math.Sqrt(m.plane.Variance()), Freedom: m.plane.Freedom}
}

// MarshalBinary stores the settings, the scaling, and either the window's samples or the triangular factor.
func (m *OLS) MarshalBinary() ([]byte, error) {
	arrays := record.Arrays{}
	m.plane.Scaling.Save(arrays)
	if m.config.Window == 0 {
		m.plane.Save(arrays)
	} else {
		arrays["x"], arrays["y"] = m.window.X.Data, m.window.Y
	}
	if m.window.Weights != nil {
		arrays["weights"] = m.window.Weights
	}
	return record.Encode(m.config, arrays)
}

// UnmarshalOLS restores a model from the bytes of MarshalBinary.
func UnmarshalOLS(stored []byte) (*OLS, error) {
	config, scaling, arrays, err := decode[OLSConfig](stored)
	if err != nil {
		return nil, err
	}
	if config.Window == 0 {
		plane, err := lsq.Load(arrays, scaling)
		return orNil(&OLS{config: config, plane: plane}, err)
	}
	window := data.Samples{X: data.Matrix{Rows: len(arrays["y"]), Cols: scaling.Features(), Data: arrays["x"]}, Y: arrays["y"], Weights: arrays["weights"]}
	if window.Check(2) != nil || len(window.Y) > config.Window {
		return nil, errors.New("the stored samples are damaged")
	}
	return OLS{config: config}.with(context.Background(), window, scaling)
}
