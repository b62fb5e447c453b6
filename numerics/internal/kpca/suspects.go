package kpca

import (
	"math"

	"github.com/kernflow/kernflow/internal/compute/vec"
	"github.com/kernflow/kernflow/numerics/internal/data"
)

// maxSuspects is how many features an alarm names.
const maxSuspects = 3

// suspects ranks the features of an augmented row by reconstruction: by how far the SPE, or else T², would fall if that
// feature alone were corrected. A Gauss-Newton step gives g²/h, from the statistic's slope g and curvature h along the feature.
func (w *projector) suspects(row data.Matrix, scores []float64, bySPE bool) []int {
	m, x := w.model, row.Data[:w.model.samples.Cols]
	scale, falls := w.findSlopes(row), make([]float64, len(x))
	selfSlope, curvature := m.basis.selfDerivatives(x)
	for j := range falls {
		slopes, g, h := w.slopes.Row(j), 0.0, 0.0
		if bySPE {
			ofScores := slopes[:len(scores)]
			g, h = selfSlope*x[j]-slopes[len(scores)]-vec.Dot(scores, ofScores), 1
			// What is left of the curvature can be rounding, along a feature that the components follow.
			if whole := curvature(j); whole > 0 {
				h = max(whole-scale*scale*vec.Dot(ofScores, ofScores), 1e-9*whole)
			}
		} else {
			for c, score := range scores {
				g, h = g+score*slopes[c]/m.Values[c], h+slopes[c]*slopes[c]/m.Values[c]
			}
		}
		if h != 0 {
			falls[j] = g * g / h
		}
	}
	// Where the kernel is flat or overflows, fall back on the largest deviations.
	if data.FirstNonFinite(falls) >= 0 || vec.Max(falls) == 0 {
		for j, v := range x {
			falls[j] = math.Abs(v - m.scaling.mean[j])
		}
	}
	return vec.Largest(len(falls), maxSuspects, func(j int) float64 { return falls[j] })
}

// findSlopes gives each feature a row of slopes: those of the scores, and then of the mean kernel value. All lack the scale that it returns.
func (w *projector) findSlopes(row data.Matrix) (scale float64) {
	m := w.model
	n, d, width := m.samples.Rows, m.samples.Cols, m.bySample.Cols
	if w.coefficients == nil {
		w.coefficients, w.weighted, w.slopes = make([]float64, n), data.NewMatrix(panelWidth, d), data.NewMatrix(d, width)
	}
	for first := 0; first < n; first += panelWidth {
		m.basis.pair(w.tile[:panelWidth], w.scratch, row, first)
		copy(w.coefficients[first:], w.tile[:panelWidth])
	}
	scale = m.basis.derivatives(w.coefficients)
	clear(w.slopes.Data)
	for first := 0; first < n; first += panelWidth {
		count := min(panelWidth, n-first)
		for i := range count {
			gradient := w.weighted.Row(i)
			if copy(gradient, m.samples.Row(first+i)); m.basis.config.Kernel.Radial() {
				vec.AddScaled(gradient, -1, row.Data[:d])
			}
			vec.Affine(gradient, w.coefficients[first+i], 0)
		}
		vec.MulAdd(vec.Rows{Data: w.slopes.Data, Stride: width}, vec.Scalars{Data: w.weighted.Data, RowStride: 1, ColStride: d},
			vec.Rows{Data: m.bySample.Data[first*width:], Stride: width}, d, width, count)
	}
	return scale
}

// selfDerivatives returns f, for which half the gradient of k(x, x) is f·x, and ∂²k/∂xⱼ∂yⱼ at y = x.
// That is 0 for the radial kernels other than the Gaussian, which mostly have a corner there.
func (k *kernelFunction) selfDerivatives(x []float64) (f float64, curvature func(j int) float64) {
	c, constant, square := &k.config, 0.0, 0.0
	switch c.Kernel {
	case Linear:
		f, constant = 1, 1
	case Gaussian:
		constant = 2 * c.Gamma
	case Polynomial:
		p, base := float64(c.Degree), c.Gamma*vec.Dot(x, x)+*c.Coef0
		f = p * c.Gamma * math.Pow(base, p-1)
		constant, square = f, p*(p-1)*c.Gamma*c.Gamma*math.Pow(base, max(p-2, 0))
	}
	return f, func(j int) float64 { return constant + square*x[j]*x[j] }
}
