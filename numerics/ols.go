package numerics

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/kernflow/kernflow/internal/compute/record"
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
	// window is nil if all samples count.
	window *lsq.Window
}

// FitOLS fits a plane to the samples by least squares.
func FitOLS(ctx context.Context, samples Samples, config OLSConfig) (*OLS, error) {
	config, err := config.resolved(samples.X.Cols)
	if err != nil {
		return nil, err
	}
	if config.Window == 0 {
		plane, err := lsq.Fit(ctx, samples.internal(), config.Scale)
		return orNil(&OLS{config: config, plane: plane}, err)
	}
	scaling, err := samples.internal().FitScaling(config.Scale)
	if err != nil {
		return nil, err
	}
	return OLS{config: config, window: lsq.NewWindow(config.Window, scaling.Divisor, 0)}.with(ctx, samples.internal())
}

// with returns a model that also counts the samples.
func (m OLS) with(ctx context.Context, samples data.Samples) (_ *OLS, err error) {
	if m.window != nil {
		m.window, m.plane, err = m.window.Add(ctx, samples)
	} else {
		m.plane, err = m.plane.Add(ctx, samples)
	}
	return orNil(&m, err)
}

// Add returns a new model that also counts the given samples, as the newest. The scaling stays that of the first fit.
func (m *OLS) Add(ctx context.Context, samples Samples) (*OLS, error) {
	if err := samples.internal().CheckAdded(len(m.plane.Slopes), m.plane.Weighted); err != nil || samples.X.Rows == 0 {
		return orNil(m, err)
	}
	return m.with(ctx, samples.internal())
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
	return predictionsOf(m.plane.Predict(ctx, data.Matrix(queries), want.internal()))
}

// PredictQuantiles is Predict that also gives, for each share, the target below which that share of new observations lie.
// Like the intervals, they assume normal errors.
func (m *OLS) PredictQuantiles(ctx context.Context, queries Matrix, want Outputs, shares []float64) (*Predictions, error) {
	if err := CheckQuantiles(shares); err != nil {
		return nil, err
	}
	p, err := m.Predict(ctx, queries, want)
	if err != nil {
		return nil, err
	}
	for _, share := range shares {
		bounds, err := m.Predict(ctx, queries, Outputs{Interval: min(math.Abs(2*share-1), 1-1e-15)})
		switch {
		case err != nil:
			return nil, err
		case bounds.Lower == nil:
			p.Quantiles = append(p.Quantiles, bounds.Value)
		case share < 0.5:
			p.Quantiles = append(p.Quantiles, bounds.Lower)
		default:
			p.Quantiles = append(p.Quantiles, bounds.Upper)
		}
	}
	return p, nil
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
	if m.window == nil {
		m.plane.Save(arrays)
		return record.Encode(m.config, arrays)
	}
	samples, start := m.window.Samples()
	arrays["x"], arrays["y"] = samples.X.Data, samples.Y
	if samples.Weights != nil {
		arrays["weights"] = samples.Weights
	}
	if start > 0 {
		arrays["start"] = []float64{float64(start)}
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
	// The number of samples that have left fixes where the window's blocks begin, and so how it rounds.
	start, ok := arrays["start"]
	if !ok {
		start = []float64{0}
	}
	if window.Check(2) != nil || len(window.Y) > config.Window || len(start) != 1 || !(start[0] >= 0 && start[0] < 1<<53) {
		return nil, errors.New("the stored samples are damaged")
	}
	return OLS{config: config, window: lsq.NewWindow(config.Window, scaling.Divisor, int64(start[0]))}.with(context.Background(), window)
}
