package lwlr

import (
	"cmp"
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"

	"github.com/kernflow/kernflow/numerics/internal/data"
	"github.com/kernflow/kernflow/numerics/internal/lsq"
)

// baseline returns the error of least squares on the same held-out samples, and whether its residuals are serially correlated.
func (t *trial) baseline(ctx context.Context) (rmse float64, serial bool, err error) {
	var plane *lsq.Plane
	var train data.Samples
	totalWeight := 1e-300
	for _, p := range t.parts {
		var test data.Samples
		train, test = t.forPlane(ctx, p, p.train), t.forPlane(ctx, p, p.test)
		if plane, err = lsq.Fit(ctx, train, t.config.Scale); err != nil {
			return 0, false, err
		}
		scratch := make([]float64, train.X.Cols+1)
		for i, y := range test.Y {
			// The residual without a sample's copies is the plain one over 1 − their leverage.
			leverage := float64(p.copies[i].count) * plane.Leverage(test.X.Row(i), scratch) * test.Weight(i) / plane.TotalWeight()
			diff := (y - plane.ValueAt(test.X.Row(i))) / max(1-leverage, 1e-8)
			rmse, totalWeight = rmse+test.Weight(i)*diff*diff, totalWeight+test.Weight(i)
		}
	}
	residuals := slices.Clone(train.Y)
	for i := range residuals {
		residuals[i] -= plane.ValueAt(train.X.Row(i))
	}
	// A curve over one sorted feature leaves correlated residuals without being a time series.
	smoothing := train.X.Cols == 1 && (slices.IsSorted(train.X.Data) || slices.IsSortedFunc(train.X.Data, func(a, b float64) int { return cmp.Compare(b, a) }))
	serial = !smoothing && len(residuals) >= 30 && stat.Correlation(residuals[1:], residuals[:len(residuals)-1], nil) > 0.5
	return math.Sqrt(rmse / totalWeight), serial, nil
}

// forPlane projects the samples of a wide table, on which least squares would mean little and take long.
func (t *trial) forPlane(ctx context.Context, p trialPart, samples data.Samples) data.Samples {
	if p.metric != nil && !p.metric.Curved() && samples.X.Cols > maxDirectFeatures {
		samples.X, _ = data.Multiply(ctx, t.scaling.Scaled(samples.X), p.metric.Maps[0].Transposed())
	}
	return samples
}
