package numerics

import (
	"fmt"
	"math"
)

// Degree is the kind of polynomial that LWLR fits around each query.
type Degree int

const (
	// Linear fits a plane (degree 1). It is the default.
	Linear Degree = iota
	// Constant fits a weighted mean (degree 0).
	Constant
	// Quadratic adds all squares and products of the features (degree 2).
	Quadratic
)

// LWLRConfig holds the settings of a locally weighted regression.
type LWLRConfig struct {
	Scale Scale `json:"scale,omitempty"`
	// Kernel turns distance into weight. The default is WeightGaussian.
	Kernel Weighting `json:"kernel,omitempty"`
	// Bandwidth is the kernel's width h, in scaled units.
	Bandwidth float64 `json:"bandwidth,omitempty"`
	Degree    Degree  `json:"degree,omitempty"`
	// Ridge penalises the squared slopes, beside weights that sum to 1.
	Ridge float64 `json:"ridge,omitempty"`
	// Window keeps only this many of the newest samples. Zero keeps all.
	Window int `json:"window,omitempty"`
	// Exact sums over every sample, where otherwise those that cannot matter are skipped.
	Exact bool `json:"exact,omitempty"`
}

func (c LWLRConfig) fixedWindow() window {
	return window{kernel: c.Kernel, h2: c.Bandwidth * c.Bandwidth}
}

// resolved checks the settings and fills in their defaults.
func (c LWLRConfig) resolved(features int) (LWLRConfig, error) {
	if c.Scale == "" {
		c.Scale = ScaleZ
	}
	if c.Kernel == "" {
		c.Kernel = WeightGaussian
	}
	switch {
	case !c.Kernel.known():
		return c, fmt.Errorf("unknown kernel %q; use gaussian, exponential, tricube or epanechnikov", c.Kernel)
	case !(c.Bandwidth >= 1e-100 && c.Bandwidth <= 1e100):
		return c, fmt.Errorf("the bandwidth is %v; it must be above 0 (from 1e-100 to 1e100)", c.Bandwidth)
	case c.Degree < Linear || c.Degree > Quadratic:
		return c, fmt.Errorf("unknown degree %d; use Constant, Linear or Quadratic", c.Degree)
	case !(c.Ridge >= 0) || math.IsInf(c.Ridge, 0):
		return c, fmt.Errorf("the ridge is %v; it must be a finite number, 0 or more", c.Ridge)
	case c.Window < 0 || c.Window == 1:
		return c, fmt.Errorf("a window of %d samples is too small; it must hold at least 2", c.Window)
	case c.Degree.terms(features) > maxTerms:
		return c, fmt.Errorf("%d features give %d terms to each local fit, and the limit is %d; use fewer features or a lower degree",
			features, c.Degree.terms(features), maxTerms)
	}
	return c, nil
}

// maxTerms bounds a local fit, whose memory grows with the square of its terms.
const maxTerms = 2000

// terms counts the coefficients beside the intercept.
func (d Degree) terms(features int) int {
	switch d {
	case Constant:
		return 0
	case Quadratic:
		return features + features*(features+1)/2
	}
	return features
}
