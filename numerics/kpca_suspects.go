package numerics

import (
	"cmp"
	"math"
	"slices"

	"github.com/kernflow/kernflow/internal/vec"
)

// suspects ranks the features of a row that is ready for pairing, by the gradient g of the
// statistic that is further above its limit. For SPE a feature contributes |g|, which under
// a linear kernel is the size of its residual; for T² it contributes g times its deviation.
func (w *projector) suspects(row Matrix, scores []float64, t2, spe float64) []int {
	m := w.model
	bySPE := spe > m.limits.SPE && spe*m.limits.T2 >= t2*m.limits.SPE
	if w.gradient == nil {
		w.gradient, w.pulls, w.byScore = make([]float64, m.samples.Cols), make([]float64, m.samples.Rows), make([]float64, m.Components()+1)
	}
	// Half the statistic's derivative by each score, and by the mean kernel value.
	clear(w.byScore)
	for c, score := range scores {
		if w.byScore[c] = score / m.values[c]; bySPE {
			w.byScore[c], w.byScore[len(scores)] = -score, -1
		}
	}
	for first := 0; first < m.basis.count; first += panelWidth {
		m.basis.pair(w.tile[:panelWidth], w.spare, row, first)
		copy(w.pulls[first:], w.tile[:panelWidth])
	}
	m.basis.derive(w.pulls)

	x, own := row.Data[:m.samples.Cols], 0.0
	for i := range w.pulls {
		w.pulls[i] *= vec.Dot(w.byScore, m.bySample.Row(i))
		own -= w.pulls[i]
	}
	vec.Mul(vec.Rows{Data: w.gradient}, vec.Scalars{Data: w.pulls, ColStep: 1}, vec.Rows{Data: m.samples.Data, Step: len(x)}, 1, len(x), len(w.pulls))
	if !m.basis.config.Kernel.radial() {
		self := []float64{vec.Dot(x, x)}
		m.basis.derive(self)
		own = -self[0] * w.byScore[len(scores)]
	}
	vec.AddScaled(w.gradient, own, x)
	for j, g := range w.gradient {
		if w.gradient[j] = g * (x[j] - m.scaling.mean[j]); bySPE {
			w.gradient[j] = math.Abs(g)
		}
	}
	// Where the kernel is flat or overflows, the largest deviations are all there is to go by.
	if firstNonFinite(w.gradient) >= 0 || vec.Max(w.gradient) == 0 {
		for j, v := range x {
			w.gradient[j] = math.Abs(v - m.scaling.mean[j])
		}
	}
	return largest(w.gradient, maxSuspects)
}

// derive turns what pair gives into the factor f for which the kernel's gradient is f·y, or for
// a radial kernel f·(y − x). A radial kernel's factors share a scale that keeps them from underflowing.
func (k *kernelBasis) derive(x []float64) {
	c, nearest := &k.config, vec.Min(x)
	for i, v := range x {
		switch r := math.Sqrt(v); {
		case c.Kernel == KernelLinear:
			x[i] = 1
		case c.Kernel == KernelPolynomial:
			x[i] = float64(c.Degree) * c.Gamma * math.Pow(c.Gamma*v+*c.Coef0, float64(c.Degree-1))
		case c.Kernel == KernelGaussian:
			x[i] = math.Exp(c.Gamma * (nearest - v))
		case v == 0:
			x[i] = 0
		case c.Kernel == KernelExponential:
			x[i] = math.Exp(c.Gamma*(math.Sqrt(nearest)-r)) / r
		default:
			power := math.Pow(r, c.Power)
			x[i] = power / v / ((1 + c.Gamma*power) * (1 + c.Gamma*power))
		}
	}
}

// maxSuspects is how many features an alarm names.
const maxSuspects = 3

// largest returns the indexes of the greatest values, greatest first.
func largest(values []float64, count int) (top []int) {
	for j, v := range values {
		at, _ := slices.BinarySearchFunc(top, v, func(i int, v float64) int { return cmp.Or(cmp.Compare(v, values[i]), -1) })
		if at < count {
			top = slices.Insert(top, at, j)[:min(len(top)+1, count)]
		}
	}
	return top
}
