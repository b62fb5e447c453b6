package kpca

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/kernflow/kernflow/internal/vec"
	"github.com/kernflow/kernflow/numerics/internal/data"
)

// Limits mirrors numerics.Limits.
type Limits struct {
	T2, SPE float64
	Rows    int
}

const (
	heldOutBlocks = 5
	// Above refitSamples a single refit holds out the end of every block, up to heldOutRows of each.
	refitSamples, heldOutRows = 10_000, 10_000
	// speNoise is the share of a row's own kernel value below which its SPE is rounding.
	speNoise = 1e-12
)

// statistics returns T² and SPE from a row's scores, its mean kernel value against the samples, and k(x, x).
func (m *Model) statistics(scores []float64, mean, self float64) (t2, spe float64) {
	spe = self - 2*mean + m.grandMean
	for c, score := range scores {
		t2 += score * score / m.Values[c]
		spe -= score * score
	}
	if spe < speNoise*(self+m.grandMean) {
		spe = 0
	}
	return t2 * float64(m.Count-1), spe
}

// calibrate sets the limits from rows that a fit has not seen, because on its own samples the statistics are far too small.
func (m *Model) calibrate(ctx context.Context, samples Stream, calibration *data.Matrix) error {
	var t2, spe []float64
	measure := func(fit *Model, rows Stream) error {
		return rows(func(block data.Matrix) error {
			p, err := fit.Project(ctx, block)
			for i := 0; err == nil && i < block.Rows; i++ {
				if p.Status[i] == data.OK {
					t2, spe = append(t2, p.T2[i]), append(spe, p.SPE[i])
				}
			}
			return err
		})
	}
	var folds []rowTest
	var grouped bool
	if calibration == nil {
		var err error
		if folds, grouped, err = heldOutWithCopies(samples, m.Count); err != nil {
			return err
		}
	} else if err := measure(m, func(yield func(data.Matrix) error) error { return yield(*calibration) }); err != nil {
		return fmt.Errorf("the calibration rows: %w", err)
	}
	config := m.basis.config
	config.Components, config.Variance = len(m.Values), 0
	for _, held := range folds {
		fit, err := fitComponents(ctx, samples.filter(func(number int, row []float64) bool { return !held(number, row) }), config)
		if grouped {
			// A state with many copies, such as a plant at rest, is strange to the fit that lacks it, and must not set the limits.
			held = held.once()
		}
		if err == nil {
			err = measure(fit, samples.filter(held))
		}
		if err != nil {
			return fmt.Errorf("holding out samples to set the limits: %w", err)
		}
	}
	if len(t2) < 2 {
		return errors.New("the limits need at least 2 complete calibration rows")
	}
	m.Limits = Limits{T2: data.Quantile(t2, config.Confidence), SPE: data.Quantile(spe, config.Confidence), Rows: len(t2)}
	return nil
}

// heldOut says which of n rows each extra fit leaves out. Blocks are contiguous, as neighbours in time are alike.
func heldOut(n int) (folds []func(row int) bool) {
	if n > refitSamples {
		part := n / heldOutBlocks
		return append(folds, func(row int) bool { return row%part >= part-min(part/heldOutBlocks, heldOutRows) })
	}
	blocks := min(heldOutBlocks, n)
	for block := range blocks {
		folds = append(folds, func(row int) bool { return row*blocks/n == block })
	}
	return folds
}

func (w *projector) monitor(out *Projections, at, i int) {
	m, scores := w.model, out.Scores.Row(at)
	t2, spe := m.statistics(scores, w.sums.Row(i)[len(scores)], w.self[i])
	if out.Status[at] == data.OK && !(t2+spe <= math.MaxFloat64) {
		t2, spe = math.MaxFloat64, math.MaxFloat64 // a row that overflows is certainly not normal
	}
	out.T2[at], out.SPE[at] = t2, spe
	out.Alarm[at] = m.Limits.Rows > 0 && (t2 > m.Limits.T2 || spe > m.Limits.SPE)
	if out.Alarm[at] {
		out.Suspects[at] = w.suspects(w.rows.Slice(i, i+1), scores, t2, spe)
	}
}

// suspects ranks the features of an augmented row, by the gradient g of the
// statistic that is further above its limit. For SPE a feature contributes |g|, which under
// a linear kernel is the size of its residual; for T² it contributes g times its deviation.
func (w *projector) suspects(row data.Matrix, scores []float64, t2, spe float64) []int {
	m := w.model
	bySPE := spe > m.Limits.SPE && spe*m.Limits.T2 >= t2*m.Limits.SPE
	if w.gradient == nil {
		w.gradient, w.coefficients, w.byScore = make([]float64, m.samples.Cols), make([]float64, m.samples.Rows), make([]float64, len(m.Values)+1)
	}
	// Half the statistic's derivative by each score, and by the mean kernel value.
	clear(w.byScore)
	for c, score := range scores {
		w.byScore[c] = score / m.Values[c]
		if bySPE {
			w.byScore[c], w.byScore[len(scores)] = -score, -1
		}
	}
	for first := 0; first < m.basis.count; first += panelWidth {
		m.basis.pair(w.tile[:panelWidth], w.scratch, row, first)
		copy(w.coefficients[first:], w.tile[:panelWidth])
	}
	m.basis.derivatives(w.coefficients)

	x, selfCoefficient := row.Data[:m.samples.Cols], 0.0
	for i := range w.coefficients {
		w.coefficients[i] *= vec.Dot(w.byScore, m.bySample.Row(i))
		selfCoefficient -= w.coefficients[i]
	}
	vec.Mul(vec.Rows{Data: w.gradient}, vec.Scalars{Data: w.coefficients, ColStride: 1}, vec.Rows{Data: m.samples.Data, Stride: len(x)}, 1, len(x), len(w.coefficients))
	if !m.basis.config.Kernel.Radial() {
		self := []float64{vec.Dot(x, x)}
		m.basis.derivatives(self)
		selfCoefficient = -self[0] * w.byScore[len(scores)]
	}
	vec.AddScaled(w.gradient, selfCoefficient, x)
	for j, g := range w.gradient {
		w.gradient[j] = g * (x[j] - m.scaling.mean[j])
		if bySPE {
			w.gradient[j] = math.Abs(g)
		}
	}
	// Where the kernel is flat or overflows, fall back on the largest deviations.
	if data.FirstNonFinite(w.gradient) >= 0 || vec.Max(w.gradient) == 0 {
		for j, v := range x {
			w.gradient[j] = math.Abs(v - m.scaling.mean[j])
		}
	}
	return largest(w.gradient, maxSuspects)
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
