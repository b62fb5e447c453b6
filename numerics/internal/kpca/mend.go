package kpca

import (
	"context"
	"math"
	"slices"

	"github.com/kernflow/kernflow/internal/compute/vec"
	"github.com/kernflow/kernflow/numerics/internal/data"
)

// ResidualConfig is that of a model whose SPE is what matters. It keeps nearly all the variance, and has no limits of its own.
func ResidualConfig(gamma float64) Config {
	return Config{Scale: data.ScaleNone, Kernel: Gaussian, Gamma: gamma, Variance: 0.999, Monitor: true, Capped: true}
}

// FitResidual fits a model of ResidualConfig on standardised rows.
func FitResidual(ctx context.Context, x data.Matrix) (*Model, error) {
	// A query's time grows with the rows that it is compared with. In few dimensions, landmarks span the same components as all rows do.
	const landmarks, fewFeatures = 320, 16
	config := ResidualConfig(0)
	if x.Rows > 3*landmarks && x.Cols <= fewFeatures {
		config.Landmarks = landmarks
	}
	return fitComponents(ctx, inOneBlock(x), config)
}

// Nearest returns the sample or landmark that is nearest to a row in all but some features. The model must have no scaling.
func (m *Model) Nearest(row []float64, ignored []int) []float64 {
	columns, distances := m.columns.Get(func() *data.Matrix { return new(m.samples.Transposed()) }), make([]float64, m.samples.Rows)
	for j, v := range row {
		if !slices.Contains(ignored, j) {
			vec.AddSquaredDiff(distances, columns.Row(j), v-m.scaling.Centre[j])
		}
	}
	nearest := slices.Clone(m.samples.Row(max(slices.Index(distances, vec.Min(distances)), 0)))
	vec.AddScaled(nearest, 1, m.scaling.Centre)
	return nearest
}

// Mend returns a row with some features moved to where its SPE is least, and that SPE.
// It starts from the nearest sample's values, and takes one Newton step along the line to the row's own.
func (m *Model) Mend(ctx context.Context, row []float64, features []int) (mended []float64, spe float64, err error) {
	const step = 0.1
	start, direction := slices.Clone(row), make([]float64, len(row))
	nearest := m.Nearest(row, features)
	for _, j := range features {
		start[j], direction[j] = nearest[j], row[j]-nearest[j]
	}
	if length := math.Sqrt(vec.Dot(direction, direction)); length > 0 {
		vec.Affine(direction, step/length, 0)
	}
	var tried, spes []float64
	try := func(steps ...float64) error {
		points := data.NewMatrix(len(steps), len(row))
		for i, along := range steps {
			copy(points.Row(i), start)
			vec.AddScaled(points.Row(i), along, direction)
		}
		p, err := m.Project(ctx, points)
		if err == nil {
			tried, spes = append(tried, points.Data...), append(spes, p.SPE...)
		}
		return err
	}
	if err := try(-1, 0, 1); err != nil {
		return nil, 0, err
	}
	if curvature := spes[0] - 2*spes[1] + spes[2]; curvature > 0 {
		if err := try(min(max((spes[0]-spes[2])/(2*curvature), -10), 10)); err != nil {
			return nil, 0, err
		}
	}
	best := slices.Index(spes, slices.Min(spes))
	return tried[best*len(row):][:len(row)], spes[best], nil
}
