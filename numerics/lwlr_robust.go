package numerics

import (
	"context"
	"math"
	"slices"
)

// maxRobustRounds is far more than the weights need to settle.
const maxRobustRounds = 100

// reweighed fits at every sample and weighs down those with large residuals, as R's loess does.
func (m *LWLR) reweighed(ctx context.Context, samples Samples) (*LWLR, error) {
	sizes := make([]float64, len(samples.Y))
	middle := quantile(slices.Clone(samples.Y), 0.5)
	for i, y := range samples.Y {
		sizes[i] = math.Abs(y - middle)
	}
	rounding := 1e-12 * (quantile(sizes, 0.5) + 1e-3*math.Abs(middle))
	for range m.config.Robust {
		fitted, err := m.Predict(ctx, samples.X, Outputs{})
		if err != nil {
			return nil, err
		}
		for i, y := range samples.Y {
			if sizes[i] = math.Abs(y - fitted.Value[i]); math.IsNaN(sizes[i]) {
				sizes[i] = math.MaxFloat64
			}
		}
		median := quantile(slices.Clone(sizes), 0.5)
		if median <= rounding {
			break
		}
		next := Samples{X: samples.X, Y: samples.Y, Weights: make([]float64, len(sizes))}
		for i, size := range sizes {
			u := min(size/median/6, 1)
			next.Weights[i] = (1 - u*u) * (1 - u*u) * samples.weight(i)
		}
		if m, err = newLWLR(m.config, m.scaling, columnsOf(next, m.scaling)); err != nil {
			return nil, err
		}
	}
	return m, nil
}
