package lwlr

import (
	"context"
	"math"
	"slices"

	"github.com/kernflow/kernflow/numerics/internal/data"
	"github.com/kernflow/kernflow/numerics/internal/sorted"
	"github.com/kernflow/kernflow/numerics/internal/store"
)

const (
	// A residual of outlierMedians times the median one gets no weight, as in R's loess.
	outlierMedians = 6
	// An outlier keeps at most this weight, and less the further out it is. That counts only where all near samples are outliers,
	// as at the sharp bends of a curve without noise, which would otherwise have no answer.
	outlierWeight = 1e-12
	// Under those weights, normal noise has this share of its variance: E[w·e²] / E[w].
	robustVariance = 0.7795
)

// fitRobust fits at every sample and lowers the weights of those with large residuals.
func (m *Model) fitRobust(ctx context.Context, samples data.Samples) (*Model, error) {
	// With one feature, each round would sort the samples and the queries again.
	ordered, rows := samples, []int(nil)
	if m.plan.sorted {
		rows = make([]int, samples.X.Rows)
		for i := range rows {
			rows[i] = i
		}
		_, rows = sorted.Sort(samples.X.Data, rows)
		ordered = samples.Pick(rows)
	}
	scale, fitted := newResidualScale(ordered), make([]float64, len(ordered.Y))
	scale.floor = outlierWeight
	for round := range m.config.Robust {
		fit, err := m, error(nil)
		if round > 0 || rows != nil {
			fit, err = newModel(m.config, m.scaling, store.ScaledColumns(ordered, m.scaling), nil)
		}
		if err != nil {
			return nil, err
		}
		// Pieces keep the memory that a round takes small.
		const piece = 1 << 16
		for from := 0; from < len(fitted); from += piece {
			p, err := fit.Predict(ctx, ordered.X.Slice(from, min(from+piece, len(fitted))), data.Outputs{})
			if err != nil {
				return nil, err
			}
			copy(fitted[from:], p.Value)
		}
		weights := scale.weigh(fitted, func(u float64) float64 { return (1 - u*u) * (1 - u*u) })
		if weights == nil {
			break
		}
		ordered.Weights = weights
	}
	if samples.Weights = slices.Clone(ordered.Weights); samples.Weights != nil {
		for i, row := range rows {
			samples.Weights[row] = ordered.Weights[i]
		}
	}
	return newModel(m.config, m.scaling, store.ScaledColumns(samples, m.scaling), nil)
}

// residualScale measures residuals by their median, through the rounds of a robust fit. Samples of weight 0 do not count.
type residualScale struct {
	samples data.Samples
	// A residual up to rounding says nothing about outliers.
	rounding, last float64
	// floor is the weight of a residual that is just an outlier's.
	floor   float64
	scratch []float64
}

func newResidualScale(samples data.Samples) *residualScale {
	s := &residualScale{samples: samples, last: math.Inf(1), scratch: make([]float64, len(samples.Y))}
	middle := s.median(samples.Y, math.Inf(-1))
	s.rounding = 1e-12 * (s.median(s.residuals(slices.Repeat([]float64{middle}, len(samples.Y))), 0) + math.Abs(middle))
	return s
}

func (s *residualScale) residuals(fitted []float64) []float64 {
	sizes := make([]float64, len(fitted))
	for i, y := range s.samples.Y {
		sizes[i] = math.Abs(y - fitted[i])
		if math.IsNaN(sizes[i]) {
			sizes[i] = math.MaxFloat64
		}
	}
	return sizes
}

// median is that of the values above floor, or 0 if there are none.
func (s *residualScale) median(values []float64, floor float64) float64 {
	counted := s.scratch[:0]
	for i, v := range values {
		if v > floor && s.samples.Weight(i) > 0 {
			counted = append(counted, v)
		}
	}
	if len(counted) == 0 {
		return 0
	}
	return data.Quantile(counted, 0.5)
}

// weigh multiplies each sample's weight by weight(u), where u is its residual over an outlier's, and at most 1.
// It returns nil if the fit is exact.
func (s *residualScale) weigh(fitted []float64, weight func(u float64) float64) []float64 {
	sizes := s.residuals(fitted)
	median := s.median(sizes, -1)
	if median <= s.rounding {
		// Most samples fit exactly, so the others set the scale. Once only outliers are left, it must not grow to theirs.
		median = min(s.median(sizes, s.rounding), s.last)
	}
	if median == 0 {
		return nil
	}
	s.last = median
	for i, size := range sizes {
		u := size / median / outlierMedians
		sizes[i] = max(weight(min(u, 1)), s.floor/max(u*u, 1)) * s.samples.Weight(i)
	}
	return sizes
}
