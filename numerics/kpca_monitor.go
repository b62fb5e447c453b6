package numerics

import (
	"context"
	"errors"
	"fmt"
)

// Limits are the values of T² and SPE above which a row raises an alarm.
type Limits struct {
	T2  float64 `json:"t2"`
	SPE float64 `json:"spe"`
	// Rows counts the held-out rows that set them.
	Rows int `json:"rows"`
}

// Limits returns the limits, which are zero unless the model monitors.
func (m *KPCA) Limits() Limits { return m.limits }

const (
	heldOutBlocks = 5
	// Above refitSamples one fit leaves out all the blocks, each at most heldOutRows long.
	refitSamples, heldOutRows = 10_000, 10_000
	// speNoise is the share of a row's own kernel value below which its SPE is rounding.
	speNoise = 1e-12
)

// statistics takes a row's scores, its mean kernel value against the samples, and its own.
func (m *KPCA) statistics(scores []float64, mean, self float64) (t2, spe float64) {
	spe = self - 2*mean + m.grandMean
	for c, score := range scores {
		t2 += score * score / m.values[c]
		spe -= score * score
	}
	if spe < speNoise*(self+m.grandMean) {
		spe = 0
	}
	return t2 * float64(m.count-1), spe
}

// calibrate sets the limits from rows that a fit has not seen: on its own samples a model looks far better than it is.
func (m *KPCA) calibrate(ctx context.Context, samples Stream, calibration *Matrix) error {
	var t2, spe []float64
	measure := func(fit *KPCA, rows Stream) error {
		return rows(func(block Matrix) error {
			p, err := fit.Project(ctx, block)
			for i := 0; err == nil && i < block.Rows; i++ {
				if p.Status[i] == OK {
					t2, spe = append(t2, p.T2[i]), append(spe, p.SPE[i])
				}
			}
			return err
		})
	}
	if calibration != nil {
		if err := measure(m, calibration.stream); err != nil {
			return fmt.Errorf("the calibration rows: %w", err)
		}
	}
	config := m.Config()
	config.Components, config.Variance = m.Components(), 0
	for _, held := range heldOut(m.count, calibration == nil) {
		fit, err := fitComponents(ctx, samples.split(func(row int) bool { return !held(row) }), config)
		if err == nil {
			err = measure(fit, samples.split(held))
		}
		if err != nil {
			return fmt.Errorf("holding out samples to set the limits: %w", err)
		}
	}
	if len(t2) < 2 {
		return errors.New("the limits need at least 2 complete calibration rows")
	}
	m.limits = Limits{T2: quantile(t2, config.Confidence), SPE: quantile(spe, config.Confidence), Rows: len(t2)}
	return nil
}

// heldOut says which of n rows each extra fit leaves out. Blocks are contiguous, as neighbours in time are alike.
func heldOut(n int, wanted bool) (folds []func(row int) bool) {
	if wanted && n > refitSamples {
		part := n / heldOutBlocks
		return append(folds, func(row int) bool { return row%part >= part-min(part/heldOutBlocks, heldOutRows) })
	}
	for block, blocks := 0, min(heldOutBlocks, n); wanted && block < blocks; block++ {
		folds = append(folds, func(row int) bool { return row*blocks/n == block })
	}
	return folds
}
