package numerics

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/kernflow/kernflow/internal/record"
	"github.com/kernflow/kernflow/numerics/internal/data"
	"github.com/kernflow/kernflow/numerics/internal/kpca"
)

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
	model, err := kpca.Fit(ctx, blocks, checked.internal(), (*data.Matrix)(config.Calibration))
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

// Eigenvalues returns those of the kept components in the centred kernel matrix, largest first.
func (m *KPCA) Eigenvalues() []float64 { return slices.Clone(m.model.Values) }

// Trace returns that of the centred kernel matrix: the sum of all its eigenvalues.
func (m *KPCA) Trace() float64 { return m.model.Trace }

// Cost estimates the time for one query on one core, for sizing batches.
func (m *KPCA) Cost() time.Duration { return m.model.Cost() }

// Projections holds one entry, or one row, for each query. Numbers are NaN where the status is InvalidInput.
type Projections struct {
	// Scores has a column for each component.
	Scores Matrix
	Status []Status

	// The rest is nil unless the model monitors.
	T2, SPE []float64
	Alarm   []bool
	// Suspects numbers, from 0, the features that contribute most to each alarm, greatest first.
	Suspects [][]int
}

// Project returns the scores of each row of queries.
func (m *KPCA) Project(ctx context.Context, queries Matrix) (*Projections, error) {
	p, err := m.model.Project(ctx, data.Matrix(queries))
	if err != nil {
		return nil, err
	}
	return &Projections{Scores: Matrix(p.Scores), Status: statusesOf(p.Status), T2: p.T2, SPE: p.SPE, Alarm: p.Alarm, Suspects: p.Suspects}, nil
}

// Limits are the values of T² and SPE above which a row raises an alarm.
type Limits struct {
	T2  float64 `json:"t2"`
	SPE float64 `json:"spe"`
	// Rows counts the held-out rows that set them.
	Rows int `json:"rows"`
}

// Limits returns the limits, which are zero unless the model monitors.
func (m *KPCA) Limits() Limits { return Limits(m.model.Limits) }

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
func (m *KPCA) MarshalBinary() ([]byte, error) { return record.Encode(m.config, m.model.Arrays()) }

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
	sweep, err := kpca.NewSweep(ctx, data.Matrix(samples), data.Matrix(queries), data.Scale(scale))
	return orNil(&KPCASweep{scale, samples.Cols, sweep}, err)
}

// Resolve fills in the defaults that a fit on the samples would, gamma among them.
func (s *KPCASweep) Resolve(config KPCAConfig) (KPCAConfig, error) {
	if config.Monitor || config.Landmarks > 0 {
		return config, errors.New("a sweep is exact, and does not monitor")
	}
	config.Scale = s.scale
	config, err := config.resolved(s.features)
	if err == nil && config.Gamma == 0 && config.Kernel != KernelLinear {
		config.Gamma, err = s.sweep.DefaultGamma(config.internal())
	}
	return config, err
}

// Scores returns what FitKPCA and Project would give for the samples, and for the queries.
func (s *KPCASweep) Scores(ctx context.Context, config KPCAConfig) (samples, queries Matrix, err error) {
	if config, err = s.Resolve(config); err != nil {
		return samples, queries, err
	}
	ofSamples, ofQueries, err := s.sweep.Scores(ctx, config.internal())
	return Matrix(ofSamples), Matrix(ofQueries), err
}
