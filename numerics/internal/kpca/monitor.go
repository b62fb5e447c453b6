package kpca

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/kernflow/kernflow/internal/compute/alike"
	"github.com/kernflow/kernflow/numerics/internal/data"
)

// Limits are the values of T² and SPE above which a row raises an alarm.
type Limits struct {
	T2  float64 `json:"t2"`
	SPE float64 `json:"spe"`
	// Rows counts the held-out rows that set them.
	Rows int `json:"rows"`
}

const (
	heldOutBlocks = 5
	// Above refitSamples a single refit holds out the end of every block, up to heldOutRows of each.
	refitSamples, heldOutRows = 10_000, 10_000
	// speNoise is the share of a row's own kernel value below which its SPE is rounding.
	speNoise = 1e-12
	// speRounding is the share up to which it may be, when small eigenvalues magnify the rounding. That is no alarm.
	speRounding = 1e-8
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
			p, err := fit.project(ctx, block)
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
	} else if err := measure(m, calibrationRows(*calibration)); err != nil {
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

// calibrationRows leaves out glitches, which could set the limits. It keeps all rows if they are not fit to be samples.
func calibrationRows(x data.Matrix) Stream {
	if clean, _, err := withoutGlitches(inOneBlock(x)); err == nil {
		return clean
	}
	return inOneBlock(x)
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

// monitor sets the statistics, the alarm and the suspects of query at, which is row i of the projector's block.
func (w *projector) monitor(out *Projections, at, i int) {
	m, scores := w.model, out.Scores.Row(at)
	t2, spe := m.statistics(scores, w.sums.Row(i)[len(scores)], w.self[i])
	if out.Status[at] == data.OK && !(t2+spe <= math.MaxFloat64) {
		t2, spe = math.MaxFloat64, math.MaxFloat64 // a row that overflows is certainly not normal
	}
	out.T2[at], out.SPE[at] = t2, spe
	if m.Limits.Rows == 0 || out.Status[at] != data.OK {
		return
	}
	// A feature that never moved has no deviation, so how much its move adds to the statistics depends on its units.
	var suspects []int
	for _, j := range m.constants {
		if v := m.scaling.mean[j]; math.Abs(w.rows.Row(i)[j]-v) > alike.Slack(v) {
			suspects = append(suspects, j)
		}
	}
	overSPE := spe > max(m.Limits.SPE, speRounding*(w.self[i]+m.grandMean))
	if t2 > m.Limits.T2 || overSPE {
		for _, j := range w.suspects(w.rows.Slice(i, i+1), scores, overSPE && spe*m.Limits.T2 >= t2*m.Limits.SPE) {
			if !slices.Contains(suspects, j) {
				suspects = append(suspects, j)
			}
		}
	}
	out.Alarm[at], out.Suspects[at] = suspects != nil, suspects[:min(len(suspects), maxSuspects)]
}

// constantFeatures returns the features that had one value in all samples.
// Such a feature has the divisor 1, and equals its mean in every stored sample, landmark or axis.
func constantFeatures(samples data.Matrix, scaling exactScaling) (constants []int) {
	for j, mean := range scaling.mean {
		constant := scaling.Divisor[j] == 1
		for i := 0; i < samples.Rows && constant; i++ {
			constant = math.Abs(samples.Row(i)[j]-mean) <= alike.Slack(mean)
		}
		if constant {
			constants = append(constants, j)
		}
	}
	return constants
}

// withoutGlitches drops the few rows with a value far outside its column's range, which would make that feature's deviation too wide to see a fault by.
// It also returns the numbers of the dropped rows.
func withoutGlitches(samples Stream) (_ Stream, dropped []int, err error) {
	const ranges = 3
	var ends data.Ends
	rows := 0
	if err := samples.eachChecked(func(block data.Matrix) error {
		ends.Add(block)
		rows += block.Rows
		return nil
	}); err != nil {
		return nil, nil, err
	}
	fences := ends.Fences(ranges)
	for j, low := range fences.Low {
		if alike.Constant([]float64{low + 2*alike.Slack(low), fences.High[j]}) { // a rare flag or level is no glitch
			fences.Low[j], fences.High[j] = math.Inf(-1), math.Inf(1)
		}
	}
	err = samples.eachRow(func(number int, row []float64) {
		if !fences.Contains(row) {
			dropped = append(dropped, number)
		}
	})
	// Where many rows have such a value, it is a long tail.
	if dropped == nil || len(dropped) > max(rows/50, 2) {
		return samples, nil, err
	}
	return samples.filter(func(_ int, row []float64) bool { return fences.Contains(row) }), dropped, err
}
