package numerics

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/kernflow/kernflow/internal/kdtree"
)

// Degree is the kind of polynomial that LWLR fits around each query.
type Degree string

const (
	// Constant fits a weighted mean (degree 0).
	Constant Degree = "constant"
	// Linear fits a plane (degree 1). It is the default.
	Linear Degree = "linear"
	// Quadratic adds all squares and products of the features (degree 2).
	Quadratic Degree = "quadratic"
)

// degrees lists them by their number.
var degrees = []Degree{Constant, Linear, Quadratic}

// LWLRConfig holds the settings of a locally weighted regression. A fit needs
// exactly one of Bandwidth, Neighbors and Span, which [TuneLWLR] can choose.
type LWLRConfig struct {
	Scale Scale `json:"scale,omitempty"`
	// Kernel turns distance into weight. The default is WeightTricube with Neighbors or Span, else WeightGaussian.
	Kernel Weighting `json:"kernel,omitempty"`
	// Bandwidth is the kernel's width h, in scaled units.
	Bandwidth float64 `json:"bandwidth,omitempty"`
	// Neighbors instead makes h the distance from each query to its K-th nearest sample.
	Neighbors int `json:"neighbors,omitempty"`
	// Span instead makes K this share of the samples.
	Span   float64 `json:"span,omitempty"`
	Degree Degree  `json:"degree,omitempty"`
	// Ridge penalises the squared slopes, beside weights that sum to 1.
	Ridge float64 `json:"ridge,omitempty"`
	// Window keeps only this many of the newest samples. Zero keeps all.
	Window int `json:"window,omitempty"`
	// Robust is how many times to weigh down the samples with large residuals. 3 is R's family="symmetric".
	Robust int `json:"robust,omitempty"`
	// Exact sums over every sample, where otherwise those that cannot matter are skipped.
	Exact bool `json:"exact,omitempty"`
}

func (c LWLRConfig) fixedWindow() window {
	return window{kernel: c.Kernel, h2: c.Bandwidth * c.Bandwidth}
}

// resolved checks the settings and fills in their defaults.
func (c LWLRConfig) resolved(features int) (LWLRConfig, error) {
	c.Scale, c.Degree = cmp.Or(c.Scale, ScaleZ), cmp.Or(c.Degree, Linear)
	adaptive := c.Neighbors != 0 || c.Span != 0
	if c.Kernel == "" && adaptive {
		c.Kernel = WeightTricube
	} else if c.Kernel == "" {
		c.Kernel = WeightGaussian
	}
	switch {
	case !c.Kernel.known():
		return c, fmt.Errorf("unknown kernel %q; use gaussian, exponential, tricube or epanechnikov", c.Kernel)
	case adaptive && c.Bandwidth != 0 || c.Neighbors != 0 && c.Span != 0:
		return c, errors.New("more than one of bandwidth, neighbors and span is given; choose one")
	case !adaptive && c.Bandwidth == 0:
		return c, errors.New("the fit has no width; give a bandwidth, neighbors or a span, or let TuneLWLR choose")
	case c.Robust < 0 || c.Robust > maxRobustRounds:
		return c, fmt.Errorf("%d robust rounds are out of range; use 0 to %d", c.Robust, maxRobustRounds)
	case c.Neighbors < 0:
		return c, fmt.Errorf("the number of neighbors is %d; it must be 1 or more", c.Neighbors)
	case !(c.Span >= 0 && c.Span <= 1):
		return c, fmt.Errorf("the span is %v; it must be a share above 0 and at most 1", c.Span)
	case !adaptive && !(c.Bandwidth >= 1e-100 && c.Bandwidth <= 1e100):
		return c, fmt.Errorf("the bandwidth is %v; it must be above 0 (from 1e-100 to 1e100)", c.Bandwidth)
	case !slices.Contains(degrees, c.Degree):
		return c, fmt.Errorf("unknown degree %q; use Constant, Linear or Quadratic", c.Degree)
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

// checkCount accepts a number of samples in which the neighbours can be found. A model never has fewer than at its fit.
func (c LWLRConfig) checkCount(n int) error {
	switch k := c.neighborsOf(n); {
	case k > n:
		return fmt.Errorf("%d neighbors are more than the %d samples in use; ask for fewer", k, n)
	case k == 0 && c.Span > 0:
		return fmt.Errorf("a span of %v of %d samples holds none; widen it", c.Span, n)
	case n > kdtree.MaxPoints:
		return fmt.Errorf("%d samples are too many for one fit", n)
	}
	return nil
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
