package numerics

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/kernflow/kernflow/internal/base/setting"
	"github.com/kernflow/kernflow/internal/compute/record"
	"github.com/kernflow/kernflow/numerics/internal/data"
	"github.com/kernflow/kernflow/numerics/internal/lwlr"
)

// Weighting is a kernel that gives a sample its weight from u, its distance over the bandwidth.
type Weighting string

// The weight kernels.
const (
	WeightGaussian     Weighting = "gaussian"     // exp(−u²/2)
	WeightExponential  Weighting = "exponential"  // exp(−u)
	WeightSharp        Weighting = "sharp"        // exp(−4u)
	WeightTricube      Weighting = "tricube"      // (1 − u³)³ for u < 1
	WeightEpanechnikov Weighting = "epanechnikov" // 1 − u² for u < 1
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

// Family is the distribution of a target about its mean.
type Family string

const (
	// Gaussian fits by least squares. It is what the empty Family means.
	Gaussian Family = "gaussian"
	// Binomial takes targets of 0 and 1, and gives the probability of a 1, by the logit link.
	// Its interval always bounds that probability, and it has no quantiles.
	Binomial Family = "binomial"
	// Poisson takes counts, and gives their mean, by the log link. Intervals allow for more variance than the mean.
	Poisson Family = "poisson"
)

// Range returns the least and the greatest mean that the family can have.
func (f Family) Range() (low, high float64) {
	switch f {
	case Binomial:
		return 0, 1
	case Poisson:
		return 0, math.Inf(1)
	}
	return math.Inf(-1), math.Inf(1)
}

// Allows reports whether a target can have some value.
func (f Family) Allows(target float64) bool {
	return f.internal().CheckTargets([]float64{target}) == nil
}

func (f Family) internal() data.Family {
	if f == Gaussian {
		return ""
	}
	return data.Family(f)
}

// LWLRConfig holds the settings of a locally weighted regression. A fit needs
// exactly one of Bandwidth, Neighbors and Span, which [TuneLWLR] can choose.
type LWLRConfig struct {
	Scale Scale `json:"scale,omitempty"`
	// Family, unless it is Gaussian, maximises each local likelihood. Without a Ridge or a Prior, that is the kernel-weighted GLM.
	Family Family `json:"family,omitempty"`
	// Prior draws such a fit towards the mean target, or a Metric's own prediction. It is a precision, on the scale of the link.
	Prior float64 `json:"prior,omitempty"`
	// Kernel turns distance into weight. The default is WeightTricube with Neighbors or Span, else WeightGaussian.
	Kernel Weighting `json:"kernel,omitempty"`
	// Bandwidth is the kernel's width h, in scaled units.
	Bandwidth float64 `json:"bandwidth,omitempty"`
	// Neighbors instead makes h the distance from each query to its K-th nearest sample.
	Neighbors int `json:"neighbors,omitempty"`
	// Span instead makes K this share of the samples.
	Span   float64 `json:"span,omitempty"`
	Degree Degree  `json:"degree,omitempty"`
	// Ridge penalises the squared slopes, with the samples' weights normalised to sum to 1.
	Ridge float64 `json:"ridge,omitempty"`
	// Window keeps only this many of the newest samples. Zero keeps all.
	Window int `json:"window,omitempty"`
	// Pending is how many of the newest samples count only for the scaling, as if their targets had yet to arrive.
	// A Metric that was learned on all samples then still applies, and [LWLR.Add] can bring them in.
	Pending int `json:"-"`
	// Robust is how many times to weigh down the samples with large residuals. 3 is R's family="symmetric".
	Robust int `json:"robust,omitempty"`
	// Exact sums over every sample, where otherwise those that cannot matter are skipped.
	Exact bool `json:"exact,omitempty"`
	// Tolerance, if above 0, interpolates between exact fits wherever the checked error is below this
	// many standard deviations of the target. It is for up to three features.
	Tolerance float64 `json:"tolerance,omitempty"`
	// Near makes this many leading features the only ones that count in the distance, and leaves them out of the polynomial.
	// With coordinates, that is geographically weighted regression. Such a model skips no samples.
	Near int `json:"near,omitempty"`
	// Trend puts those features into the polynomial too, so that a rise across the neighbourhood is not laid to the others.
	Trend bool `json:"trend,omitempty"`
	// Clamp answers a far query at the nearest point where no feature is more than a tenth of its range beyond the samples.
	Clamp bool `json:"clamp,omitempty"`
	// HoldOut, if set, makes the fit hold out samples in that way, and keep their errors for quantiles. With Clamp, as TuneLWLR sets both,
	// intervals come from those errors too, every answer is held to the nearby targets, and Extrapolated means unlike the held-out rows.
	HoldOut Validation `json:"hold_out,omitempty"`
	// Noise, if above 0, is the error of a new observation that gives an interval where too few samples are near to tell it.
	Noise float64 `json:"noise,omitempty"`
	// Widening is the share by which intervals grow. It is for features that were fitted to the targets, whose residuals are too small.
	Widening float64 `json:"widening,omitempty"`
	// Metric, if not nil, replaces the Euclidean distance. TuneLWLR learns one.
	Metric *Metric `json:"metric,omitempty"`
}

// Metric is a distance that has been learned from samples, for those features and their Scale.
// It is stored with a fitted model, but not by encoding/json.
type Metric struct{ learned lwlr.Metric }

// Importance returns each feature's share of the target's slopes, per standard deviation.
func (m *Metric) Importance() []float64 { return slices.Clone(m.learned.Importance) }

// Dimensions returns how many are left of the features. A wide table is projected onto few.
func (m *Metric) Dimensions() int { return m.learned.Axes() }

// Curved reports whether the metric gives each feature its own curve, and each level its own point. It may be nil.
func (m *Metric) Curved() bool { return m != nil && m.learned.Curved() }

// Check finds the settings that are wrong whatever the samples, as a fit would. It allows a missing width.
func (c LWLRConfig) Check() error {
	const maxRobustRounds = 100 // far more than the weights need to settle
	switch {
	case !slices.Contains([]Weighting{"", WeightGaussian, WeightExponential, WeightSharp, WeightTricube, WeightEpanechnikov}, c.Kernel):
		return setting.Invalidf("unknown kernel %q; use gaussian, exponential, sharp, tricube or epanechnikov", c.Kernel)
	case !slices.Contains([]Degree{"", Constant, Linear, Quadratic}, c.Degree):
		return setting.Invalidf("unknown degree %q; use Constant, Linear or Quadratic", c.Degree)
	case (c.Neighbors != 0 || c.Span != 0) && c.Bandwidth != 0 || c.Neighbors != 0 && c.Span != 0:
		return setting.Invalidf("more than one of {bandwidth}, {neighbors} and {span} is given; choose one")
	case c.Robust < 0 || c.Robust > maxRobustRounds:
		return setting.Invalidf("{robust} is %d; it must be from 0 to %d", c.Robust, maxRobustRounds)
	case !slices.Contains([]Family{"", Gaussian, Binomial, Poisson}, c.Family):
		return setting.Invalidf("unknown {family} %q; use gaussian, binomial or poisson", c.Family)
	case c.Robust > 0 && c.Family.internal() != "":
		return setting.Invalidf("{robust} is for a Gaussian target, and {family} is %s; drop one of the two", c.Family)
	case !(c.Prior >= 0) || math.IsInf(c.Prior, 0):
		return setting.Invalidf("the prior is %v; it must be 0 or more, and finite", c.Prior)
	case !(c.Noise >= 0) || math.IsInf(c.Noise, 0):
		return setting.Invalidf("the noise is %v; it must be 0 or more, and finite", c.Noise)
	case !(c.Widening >= 0) || math.IsInf(c.Widening, 0):
		return setting.Invalidf("the widening is %v; it must be 0 or more, and finite", c.Widening)
	case !(c.Tolerance >= 0 && c.Tolerance < 1):
		return setting.Invalidf("{tolerance} is %v; it must be a share of the target's deviation, below 1, such as 0.001", c.Tolerance)
	case c.Tolerance > 0 && c.Exact:
		return setting.Invalidf("{exact} allows no {tolerance}; drop one of the two")
	case c.Near < 0:
		return setting.Invalidf("{near} is %d; it cannot be negative", c.Near)
	case c.Near > 0 && c.Metric != nil:
		return errNearMetric
	case c.Neighbors < 0:
		return setting.Invalidf("{neighbors} is %d; it must be at least 1", c.Neighbors)
	case !(c.Span >= 0 && c.Span <= 1):
		return setting.Invalidf("{span} is %v; it must be a share above 0 and at most 1, such as 0.3", c.Span)
	case c.Bandwidth != 0 && !(c.Bandwidth >= 1e-100 && c.Bandwidth <= 1e100):
		return setting.Invalidf("{bandwidth} is %v; it must be above 0 (from 1e-100 to 1e100)", c.Bandwidth)
	case !(c.Ridge >= 0) || math.IsInf(c.Ridge, 0):
		return setting.Invalidf("{ridge} is %v; it must be 0 or more, and finite", c.Ridge)
	}
	return cmp.Or(TuneConfig{Validation: c.HoldOut}.Check(), checkWindow(c.Window))
}

var errNearMetric = setting.Invalidf("{near} sets the distance, so there is no {metric} to learn; drop one of the two")

// resolved checks the settings and fills in their defaults.
func (c LWLRConfig) resolved(features int) (LWLRConfig, error) {
	if err := c.Check(); err != nil {
		return c, err
	}
	c.Scale, c.Degree = cmp.Or(c.Scale, ScaleZ), cmp.Or(c.Degree, Linear)
	if c.Neighbors != 0 || c.Span != 0 {
		c.Kernel = cmp.Or(c.Kernel, WeightTricube)
	} else if c.Bandwidth == 0 {
		return c, errors.New("the fit has no width; give a bandwidth, neighbors or a span, or let TuneLWLR choose")
	}
	c.Kernel = cmp.Or(c.Kernel, WeightGaussian)
	switch {
	case c.Near >= features && c.Near > 0:
		return c, fmt.Errorf("%d of %d features are for the distance, which leaves none to regress on", c.Near, features)
	case c.Tolerance > 0 && features > lwlr.MaxInterpolated:
		return c, setting.Invalidf("{tolerance} is for up to %d features, and there are %d", lwlr.MaxInterpolated, features)
	case c.Metric != nil && len(c.Metric.learned.Importance) != features:
		return c, fmt.Errorf("the metric was learned for %d features, and the samples have %d", len(c.Metric.learned.Importance), features)
	case c.Metric != nil:
		features = c.Metric.Dimensions()
	}
	if !c.Trend {
		features -= c.Near
	}
	if terms := lwlr.Degree(c.Degree).Terms(features); terms > maxTerms {
		return c, fmt.Errorf("%d features give %d terms to each local fit, and the limit is %d; use fewer features or a lower degree",
			features, terms, maxTerms)
	}
	return c, nil
}

func (c LWLRConfig) internal() lwlr.Config {
	config := lwlr.Config{
		Scale: c.Scale, Kernel: lwlr.Shape(c.Kernel), Degree: lwlr.Degree(c.Degree), Bandwidth: c.Bandwidth, Span: c.Span,
		Ridge: c.Ridge, Neighbors: c.Neighbors, Window: c.Window, Robust: c.Robust, Clamp: c.Clamp, Near: c.Near, Noise: c.Noise, Widening: c.Widening, Tolerance: c.Tolerance,
		HoldOut: lwlr.HoldOut(c.HoldOut), Trend: c.Trend, Family: c.Family.internal(), Prior: c.Prior,
		// The bound on skipped samples needs terms that are as near as the samples.
		Exact: c.Exact || c.Near > 0,
	}
	if c.Metric != nil {
		config.Metric = &c.Metric.learned
	}
	return config
}

// LWLR predicts by fitting a polynomial around each query, to samples weighted by their distance from it.
type LWLR struct {
	config LWLRConfig
	model  *lwlr.Model
}

// FitLWLR scales and stores the samples; the work of LWLR is in its predictions.
func FitLWLR(ctx context.Context, samples Samples, config LWLRConfig) (*LWLR, error) {
	config, err := config.resolved(samples.X.Cols)
	if err != nil {
		return nil, err
	}
	if config.Pending < 0 || config.Pending > max(samples.X.Rows-2, 0) {
		return nil, fmt.Errorf("%d of %d samples have yet to arrive, and a fit needs 2", config.Pending, samples.X.Rows)
	}
	inner := config.internal()
	inner.Pending, config.Pending = config.Pending, 0
	model, err := lwlr.Fit(ctx, samples.internal(), inner)
	return orNil(&LWLR{config, model}, err)
}

// Add returns a new model that also holds the given samples, as the newest.
// The scaling stays that of the first fit. A robust model takes none.
func (m *LWLR) Add(ctx context.Context, samples Samples) (*LWLR, error) {
	model, err := m.model.Add(ctx, samples.internal())
	return orNil(&LWLR{m.config, model}, err)
}

// Predict answers each row of queries.
func (m *LWLR) Predict(ctx context.Context, queries Matrix, want Outputs) (*Predictions, error) {
	return m.PredictQuantiles(ctx, queries, want, nil)
}

// PredictQuantiles is Predict that also gives, for each share, the target below which that share of new observations lie.
// They never cross. A Gaussian config needs a HoldOut.
func (m *LWLR) PredictQuantiles(ctx context.Context, queries Matrix, want Outputs, shares []float64) (*Predictions, error) {
	if err := CheckQuantiles(shares); err != nil {
		return nil, err
	} else if len(shares) > 0 && m.config.Family == Binomial {
		return nil, setting.Invalidf("a yes/no target has no {quantiles} but 0 and 1; {interval} bounds its probability")
	}
	return predictionsOf(m.model.Answer(ctx, data.Matrix(queries), want.internal(), shares))
}

// Config returns the settings, with their defaults filled in.
func (m *LWLR) Config() LWLRConfig { return m.config }

// Samples returns how many samples the model holds.
func (m *LWLR) Samples() int { return m.model.Count }

// Recall fills dst from one column of the samples held, starting at the sample from, where 0 is the oldest. The target and any weight
// follow the features. The samples are stored scaled, so they come back only up to rounding. It panics if they have no such range.
func (m *LWLR) Recall(dst []float64, column, from int) { m.model.Recall(dst, column, from) }

// Cost estimates the time for one query on one core, for sizing batches.
func (m *LWLR) Cost() time.Duration { return m.model.Cost() }

// Path names the way in which the model finds its samples: "dense", "scan", "tree", "grid", "sorted" or "interpolated".
// A grid is made only once the queries repay it, so a model that has had few names its other path.
func (m *LWLR) Path() string { return m.model.Path() }

// MarshalBinary stores the settings, the scaling and the scaled samples, oldest first.
func (m *LWLR) MarshalBinary() ([]byte, error) { return record.Encode(m.config, m.model.Arrays()) }

// UnmarshalLWLR restores a model from the bytes of MarshalBinary.
func UnmarshalLWLR(stored []byte) (*LWLR, error) {
	config, scaling, arrays, err := decode[LWLRConfig](stored)
	if err != nil {
		return nil, err
	}
	model, err := lwlr.Load(arrays, scaling, config.internal())
	return orNil(&LWLR{config, model}, err)
}

// Validation says which samples a held-out one is predicted from.
type Validation string

const (
	// LeaveOneOut uses all the others. It is the default.
	LeaveOneOut Validation = "loo"
	// Forward predicts later blocks of samples from earlier ones.
	Forward Validation = "time"
)

// TuneConfig holds the settings of TuneLWLR.
type TuneConfig struct {
	Validation Validation `json:"cv,omitempty"`
	// KeepRidge leaves the ridge as it is given, and chooses only the width.
	KeepRidge bool `json:"keep_ridge,omitempty"`
	// LearnMetric also learns which directions matter.
	LearnMetric bool `json:"learn_metric,omitempty"`
	// Slopes avoids a ridge that would shrink them.
	Slopes bool `json:"for_slopes,omitempty"`
	// Categories marks the features whose values only name levels. A learned map gives each level its own point.
	Categories []bool `json:"-"`
}

// Check finds a setting that TuneLWLR would refuse.
func (c TuneConfig) Check() error {
	if c.Validation != "" && c.Validation != LeaveOneOut && c.Validation != Forward {
		return setting.Invalidf("{cv} is %q, which is an unknown validation; use loo or time", c.Validation)
	}
	return nil
}

// Tuning is the outcome of TuneLWLR.
type Tuning struct {
	// Config is ready for FitLWLR.
	Config LWLRConfig
	// RMSE is the choice's error on Rows held-out samples, and OLSRMSE is that of least squares on the same.
	RMSE, OLSRMSE float64
	Rows          int
	// For a Family, Loss is half the mean deviance, which for the binomial is the log loss. UsualLoss is that of the mean target.
	Loss, UsualLoss float64
	// Serial says that neighbouring samples' residuals are strongly correlated. RMSE by LeaveOneOut then understates a forecast's error.
	Serial bool
}

// TuneLWLR chooses a bandwidth or a number of neighbours, and a ridge, for a config that has no width. It also chooses
// the kernel and the degree if those are empty, and sets Clamp, HoldOut, Noise and Widening. Very many features get a Metric that projects them.
// With Near, the degree is Linear unless given, and it chooses Trend. There, and for Slopes under ScaleNone, the ridge stays as it is given.
func TuneLWLR(ctx context.Context, samples Samples, config LWLRConfig, how TuneConfig) (*Tuning, error) {
	if config.Bandwidth != 0 || config.Neighbors != 0 || config.Span != 0 {
		return nil, errors.New("tuning chooses the width; leave out the bandwidth, neighbors and span")
	}
	if err := how.Check(); err != nil {
		return nil, err
	}
	if err := config.Check(); err != nil {
		return nil, err
	} else if config.Near > 0 && how.LearnMetric {
		return nil, errNearMetric
	}
	// The width and the degree stand in for the choice, so that the other settings can be checked.
	if _, err := (LWLRConfig{Near: config.Near, Tolerance: config.Tolerance, Bandwidth: 1, Degree: Constant}).resolved(samples.X.Cols); err != nil {
		return nil, err
	}
	// With Near, the slopes are the result. Curvature makes them noisy, and a ridge flattens those of the features that vary least.
	if config.Near > 0 {
		config.Degree = cmp.Or(config.Degree, Linear)
	}
	how.KeepRidge = how.KeepRidge || config.Near > 0 || how.Slopes && config.Scale == ScaleNone
	config.Metric = nil
	options := lwlr.TuneConfig{Forward: how.Validation == Forward, KeepRidge: how.KeepRidge, LearnMetric: how.LearnMetric, Slopes: how.Slopes, Categories: how.Categories}
	t, err := lwlr.Tune(ctx, samples.internal(), config.internal(), options)
	if err != nil {
		return nil, err
	}
	c := t.Config
	config.Trend, config.Prior, config.Tolerance = c.Trend, c.Prior, c.Tolerance
	config.Kernel, config.Degree, config.Bandwidth, config.Neighbors, config.Ridge, config.Clamp = Weighting(c.Kernel), Degree(c.Degree), c.Bandwidth, c.Neighbors, c.Ridge, c.Clamp
	config.Noise, config.Widening = t.RMSE, c.Widening
	config.HoldOut = cmp.Or(how.Validation, LeaveOneOut)
	if c.Metric != nil {
		config.Metric = &Metric{*c.Metric}
	}
	return &Tuning{Config: config, RMSE: t.RMSE, OLSRMSE: t.OLSRMSE, Rows: t.Rows, Loss: t.Loss, UsualLoss: t.UsualLoss, Serial: t.Serial}, nil
}
