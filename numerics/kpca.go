package numerics

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/kernflow/kernflow/internal/base/setting"
	"github.com/kernflow/kernflow/internal/compute/record"
	"github.com/kernflow/kernflow/numerics/internal/data"
	"github.com/kernflow/kernflow/numerics/internal/kpca"
)

// Kernel is KPCA's measure of similarity between two scaled rows x and y at distance r.
type Kernel string

const (
	// KernelGaussian is exp(−γr²). It is the default.
	KernelGaussian Kernel = "gaussian"
	// KernelExponential is exp(−γr).
	KernelExponential Kernel = "exponential"
	// KernelPseudoCauchy is 1 / (1 + γr^power).
	KernelPseudoCauchy Kernel = "pseudo-cauchy"
	// KernelPolynomial is (γx·y + coef0)^degree.
	KernelPolynomial Kernel = "polynomial"
	// KernelTanh is tanh(γx·y + coef0).
	KernelTanh Kernel = "tanh"
	// KernelLinear is x·y, which gives ordinary PCA.
	KernelLinear Kernel = "linear"
)

// KPCAConfig holds the settings of a kernel PCA. Zero values mean the
// defaults, and a setting that the kernel would ignore is an error.
type KPCAConfig struct {
	Scale  Scale  `json:"scale,omitempty"`
	Kernel Kernel `json:"kernel,omitempty"`
	// Gamma defaults to a value that suits the median distance between samples,
	// or to 1 / features for the polynomial and tanh kernels.
	Gamma float64 `json:"gamma,omitempty"`
	// Power belongs to the pseudo-Cauchy kernel: above 0 and at most 2. The default is 1.
	Power float64 `json:"power,omitempty"`
	// Degree belongs to the polynomial kernel. The default is 2.
	Degree int `json:"degree,omitempty"`
	// Coef0 belongs to the polynomial and tanh kernels. The default is 1.
	Coef0 *float64 `json:"coef0,omitempty"`
	// Components is how many to keep. The default is 2, or for a Monitor, enough for 99% of the variance, up to 256.
	Components int `json:"components,omitempty"`
	// Variance instead keeps the fewest components that reach this share of the centred trace.
	Variance float64 `json:"variance,omitempty"`
	// Landmarks, if not 0, approximates the kernel through a seeded subset of this many samples.
	Landmarks int `json:"landmarks,omitempty"`
	// Reconstruct also maps each row back from its scores.
	Reconstruct bool `json:"reconstruct,omitempty"`

	// Monitor adds T², SPE and alarms to the projections.
	Monitor bool `json:"monitor,omitempty"`
	// Confidence is the share of normal rows that stays within each limit. The default is 0.99.
	Confidence float64 `json:"confidence,omitempty"`
	// Calibration has normal rows, other than the samples, that set the limits. Without it,
	// held-out blocks of the samples do. The model does not keep it.
	Calibration *Matrix `json:"-"`
}

// Check finds the settings that are wrong whatever the samples, as a fit would.
func (c KPCAConfig) Check() error {
	c.Kernel = cmp.Or(c.Kernel, KernelGaussian)
	return cmp.Or(c.checkKernel(), c.checkRanges(), c.checkUse())
}

// monitorVariance is what a monitor keeps by default. What it leaves is the noise that a fault must stand out from.
const monitorVariance = 0.99

// resolved checks the settings and fills in the defaults that need no samples.
func (c KPCAConfig) resolved(features int) (KPCAConfig, error) {
	c.Scale, c.Kernel = cmp.Or(c.Scale, ScaleZ), cmp.Or(c.Kernel, KernelGaussian)
	if err := c.Check(); err != nil {
		return c, err
	}
	if c.Kernel == KernelPseudoCauchy {
		c.Power = cmp.Or(c.Power, 1)
	}
	if c.Kernel == KernelPolynomial {
		c.Degree = cmp.Or(c.Degree, 2)
	}
	if kpca.Kernel(c.Kernel).HasOrigin() {
		c.Gamma, c.Coef0 = cmp.Or(c.Gamma, 1/float64(features)), cmp.Or(c.Coef0, new(1.0))
	}
	if c.Monitor && c.Variance == 0 && c.Components == 0 {
		c.Variance = monitorVariance
	} else if c.Variance == 0 {
		c.Components = cmp.Or(c.Components, 2)
	}
	c.Calibration = nil
	if c.Monitor {
		c.Confidence = cmp.Or(c.Confidence, 0.99)
	}
	return c.clone(), nil
}

func (c KPCAConfig) internal() kpca.Config {
	return kpca.Config{
		Scale: c.Scale, Kernel: kpca.Kernel(c.Kernel), Gamma: c.Gamma, Power: c.Power, Variance: c.Variance, Confidence: c.Confidence,
		Coef0: c.Coef0, Degree: c.Degree, Components: c.Components, Landmarks: c.Landmarks, Monitor: c.Monitor, Reconstruct: c.Reconstruct,
	}
}

func (c KPCAConfig) clone() KPCAConfig {
	if c.Coef0 != nil {
		c.Coef0 = new(*c.Coef0)
	}
	return c
}

func (c KPCAConfig) checkKernel() error {
	ignored := func(name, kernels string) error {
		return setting.Invalidf("the %s kernel would ignore {"+name+"}; drop it, or use a kernel that takes it (%s)", c.Kernel, kernels)
	}
	switch k := kpca.Kernel(c.Kernel); {
	case !k.Radial() && !k.HasOrigin() && k != kpca.Linear:
		return setting.Invalidf("unknown kernel %q; use gaussian, exponential, pseudo-cauchy, polynomial, tanh or linear", k)
	case c.Gamma != 0 && k == kpca.Linear:
		return ignored("gamma", "gaussian, exponential, pseudo-cauchy, polynomial, tanh")
	case c.Power != 0 && k != kpca.PseudoCauchy:
		return ignored("power", "pseudo-cauchy")
	case c.Degree != 0 && k != kpca.Polynomial:
		return ignored("degree", "polynomial")
	case c.Coef0 != nil && !k.HasOrigin():
		return ignored("coef0", "polynomial, tanh")
	}
	return nil
}

func (c KPCAConfig) checkRanges() error {
	switch {
	case !(c.Gamma >= 0 && c.Gamma <= math.MaxFloat64):
		return setting.Invalidf("{gamma} is %v; it must be above 0, and finite", c.Gamma)
	case !(c.Power >= 0 && c.Power <= 2):
		return setting.Invalidf("{power} is %v; it must be above 0 and at most 2", c.Power)
	case c.Degree < 0:
		return setting.Invalidf("{degree} is %d; it must be at least 1", c.Degree)
	case c.Coef0 != nil && !(math.Abs(*c.Coef0) <= math.MaxFloat64):
		return setting.Invalidf("{coef0} is %v; it must be a finite number", *c.Coef0)
	case c.Components < 0:
		return setting.Invalidf("{components} is %d; it must be at least 1", c.Components)
	case !(c.Variance >= 0 && c.Variance <= 1):
		return setting.Invalidf("{variance} is %v; it must be a share above 0 and at most 1, such as 0.9", c.Variance)
	case c.Components != 0 && c.Variance != 0:
		return setting.Invalidf("both {components} and {variance} are given; choose one")
	}
	return nil
}

func (c KPCAConfig) checkUse() error {
	const maxLandmarks = 10_000 // a fit takes about 40 bytes times their square
	indefinite := c.Kernel == KernelTanh || c.Coef0 != nil && *c.Coef0 < 0
	switch {
	case c.Landmarks < 0 || c.Landmarks == 1 || c.Landmarks > maxLandmarks:
		return setting.Invalidf("{landmarks} is %d; it must be from 2 to 10,000", c.Landmarks)
	case !c.Monitor && (c.Confidence != 0 || c.Calibration != nil):
		return setting.Invalidf("{calibrate} and {confidence} set the limits of {monitor}; add it, or drop them")
	case !(c.Confidence >= 0 && c.Confidence < 1):
		return setting.Invalidf("{confidence} is %v; it must be a share above 0 and below 1, such as 0.99", c.Confidence)
	case indefinite && (c.Monitor || c.Landmarks > 0):
		return setting.Invalidf("{monitor} and {landmarks} need a positive definite kernel, which tanh and a negative {coef0} are not; choose another")
	}
	return nil
}

// ErrKernelTooLarge is wrapped by the error of a fit or a sweep whose kernel matrix would
// take more than 8 GiB, which is at about 46,000 samples. A fit with Landmarks has no such limit.
var ErrKernelTooLarge = kpca.ErrKernelTooLarge

// KPCA projects rows onto the principal components of samples in a kernel's feature space.
type KPCA struct {
	config KPCAConfig
	model  *kpca.Model
}

// FitKPCA finds the leading components of the rows of x.
func FitKPCA(ctx context.Context, x Matrix, config KPCAConfig) (*KPCA, error) {
	return FitKPCAStream(ctx, func(yield func(Matrix) error) error { return yield(x) }, config)
}

// Stream passes all samples to yield, in blocks that need stay valid only during the call,
// and stops at its first error. A fit runs it several times, and must see the same rows.
type Stream func(yield func(block Matrix) error) error

// FitKPCAStream is like FitKPCA. With Landmarks, its memory does not grow with the samples.
func FitKPCAStream(ctx context.Context, samples Stream, config KPCAConfig) (*KPCA, error) {
	checked, err := config.resolved(1)
	if err != nil {
		return nil, err
	}
	checked.Gamma = config.Gamma // its default depends on the samples, so the fit chooses it
	blocks := func(yield func(data.Matrix) error) error {
		return samples(func(block Matrix) error { return yield(data.Matrix(block)) })
	}
	plan := checked.internal()
	plan.Capped = checked.Variance != config.Variance // a default must not be refused
	model, err := kpca.Fit(ctx, blocks, plan, (*data.Matrix)(config.Calibration))
	if err != nil {
		return nil, err
	}
	checked.Gamma = model.Gamma()
	return &KPCA{checked, model}, nil
}

// Config returns the settings, with their defaults and the chosen gamma filled in.
func (m *KPCA) Config() KPCAConfig { return m.config.clone() }

// Samples returns how many samples the model was fitted on.
func (m *KPCA) Samples() int { return m.model.Count }

// Components returns how many were kept. That is fewer than asked if the other eigenvalues are not clearly positive.
func (m *KPCA) Components() int { return len(m.model.Values) }

// Eigenvalues returns the centred kernel matrix's eigenvalue for each kept component, largest first.
func (m *KPCA) Eigenvalues() []float64 { return slices.Clone(m.model.Values) }

// Trace returns the sum of all eigenvalues of the centred kernel matrix.
func (m *KPCA) Trace() float64 { return m.model.Trace }

// Cost estimates the time for one query on one core, for sizing batches.
func (m *KPCA) Cost() time.Duration { return m.model.Cost() }

// Projections holds one entry, or one row, for each query. Numbers are NaN where the status is InvalidInput.
type Projections struct {
	// Scores has a column for each component.
	Scores Matrix
	Status []Status
	// Expected has a column for each feature, if the model reconstructs.
	Expected Matrix

	// The rest is nil unless the model monitors.
	T2, SPE []float64
	Alarm   []bool
	// Suspects numbers, from 0, the features whose correction would do most to end each alarm, best first.
	Suspects [][]int
}

// Project returns the scores of each row of queries.
func (m *KPCA) Project(ctx context.Context, queries Matrix) (*Projections, error) {
	p, err := m.model.Project(ctx, data.Matrix(queries))
	if err != nil {
		return nil, err
	}
	return &Projections{Scores: Matrix(p.Scores), Status: p.Status, Expected: Matrix(p.Expected), T2: p.T2, SPE: p.SPE, Alarm: p.Alarm, Suspects: p.Suspects}, nil
}

// Reconstruct returns the rows that have the given scores. Unless the config has Reconstruct, the first call fits the way back.
func (m *KPCA) Reconstruct(ctx context.Context, scores Matrix) (Matrix, error) {
	rows, err := m.model.Rows(ctx, data.Matrix(scores))
	return Matrix(rows), err
}

// Limits has the values T2 and SPE above which a row raises an alarm, and the number of held-out Rows that set them.
type Limits = kpca.Limits

// Limits returns the limits, which are zero unless the model monitors.
func (m *KPCA) Limits() Limits { return m.model.Limits }

// Glitches numbers, from 0, the samples that a monitor's fit left out for a wild value. A restored model has none.
func (m *KPCA) Glitches() []int { return slices.Clone(m.model.Glitches) }

// Collapse is a sign that the kernel is too narrow for the samples.
type Collapse struct {
	// Kept estimates the size of new rows' scores, as a share of the samples' own.
	Kept float64
	// Gamma is the default for these samples, which is much smaller than the model's.
	Gamma float64
}

// Collapse returns nil unless new rows would crowd towards the origin.
//
// A sample's score owes a share of (mean eigenvalue / its component's eigenvalue)
// to its kernel value with itself, which a new row does not have.
func (m *KPCA) Collapse(ctx context.Context) (*Collapse, error) {
	kept, gamma, err := m.model.Collapse(ctx)
	if gamma == 0 {
		return nil, err
	}
	return &Collapse{Kept: kept, Gamma: gamma}, nil
}

// MarshalBinary stores the settings, the scaling, the scaled samples or landmarks, their weights and the limits.
func (m *KPCA) MarshalBinary() ([]byte, error) { return m.AppendBinary(nil) }

// AppendBinary adds what MarshalBinary gives to b.
func (m *KPCA) AppendBinary(b []byte) ([]byte, error) {
	return record.Append(b, m.config, m.model.Arrays())
}

// UnmarshalKPCA restores a model from the bytes of MarshalBinary.
func UnmarshalKPCA(stored []byte) (*KPCA, error) {
	config, scaling, arrays, err := decode[KPCAConfig](stored)
	if err != nil {
		return nil, err
	}
	model, err := kpca.Load(arrays, scaling, config.internal())
	return orNil(&KPCA{config, model}, err)
}

// KPCASweep scores the same rows under many kernels, from distances and products that it computes once.
// It holds 16 bytes for each pair of a row and a sample, or 24 with ScaleNone, and is safe for concurrent use.
type KPCASweep struct {
	scale    Scale
	features int
	sweep    *kpca.Sweep
}

// NewKPCASweep learns the scaling from the samples alone. All numbers must be finite, and queries may have no rows.
func NewKPCASweep(ctx context.Context, samples, queries Matrix, scale Scale) (*KPCASweep, error) {
	sweep, err := kpca.NewSweep(ctx, data.Matrix(samples), data.Matrix(queries), scale)
	return orNil(&KPCASweep{scale, samples.Cols, sweep}, err)
}

// Resolve fills in the defaults that a fit on the samples would, gamma among them.
func (s *KPCASweep) Resolve(config KPCAConfig) (KPCAConfig, error) {
	if config.Monitor || config.Reconstruct || config.Landmarks > 0 {
		return config, errors.New("a sweep is exact, and does not monitor or reconstruct")
	}
	config.Scale = s.scale
	config, err := config.resolved(s.features)
	if err == nil && config.Gamma == 0 && config.Kernel != KernelLinear {
		config.Gamma, err = s.sweep.DefaultGamma(config.internal())
	}
	return config, err
}

// Roughly returns a sweep that may save time by finding each component only to within an error, such as 1e-4 of its length.
func (s *KPCASweep) Roughly(tolerance float64) *KPCASweep {
	rough := *s
	rough.sweep = new(*s.sweep)
	rough.sweep.Tolerance = tolerance
	return &rough
}

// Scores returns what FitKPCA and Project would give for the samples, and for the queries.
func (s *KPCASweep) Scores(ctx context.Context, config KPCAConfig) (samples, queries Matrix, err error) {
	if config, err = s.Resolve(config); err != nil {
		return samples, queries, err
	}
	ofSamples, ofQueries, err := s.sweep.Scores(ctx, config.internal())
	return Matrix(ofSamples), Matrix(ofQueries), err
}
