package numerics

import (
	"errors"
	"slices"

	"github.com/kernflow/kernflow/internal/record"
	"github.com/kernflow/kernflow/internal/vec"
)

// kpcaScaling is a scaling that puts the origin exactly where the polynomial and tanh kernels need it.
type kpcaScaling struct {
	scaling scaling
	// residue is the mean that scaled samples would be left with, because a centre such as 1.75e9 is rounded.
	residue []float64
	// mean is that of the scaled samples.
	mean []float64
}

func unscaled(features int) kpcaScaling {
	zeros := make([]float64, features)
	return kpcaScaling{scaling: scaling{centre: zeros, spread: slices.Repeat([]float64{1}, features)}, residue: zeros, mean: zeros}
}

func newKPCAScaling(moments *runningMoments, config KPCAConfig) (kpcaScaling, error) {
	by, err := moments.scaling(config.Scale)
	s := kpcaScaling{scaling: by, residue: make([]float64, by.features()), mean: make([]float64, by.features())}
	for j := range s.residue {
		if config.Kernel.hasOrigin() && config.Scale == ScaleNone {
			s.mean[j], by.centre[j] = by.centre[j], 0
		} else {
			s.residue[j] = (moments.first[j] - by.centre[j] + moments.mean[j]) / by.spread[j]
		}
	}
	return s, err
}

func (s kpcaScaling) features() int { return len(s.residue) }

// apply writes the scaled row to the start of dst.
func (s kpcaScaling) apply(dst, row []float64) {
	s.scaling.apply(dst, row)
	vec.AddScaled(dst[:len(row)], -1, s.residue)
}

func (s kpcaScaling) save(arrays record.Arrays) {
	s.scaling.save(arrays)
	arrays["residue"], arrays["mean"] = s.residue, s.mean
}

func loadKPCAScaling(arrays record.Arrays) (kpcaScaling, error) {
	by, err := loadScaling(arrays)
	s := kpcaScaling{scaling: by, residue: arrays["residue"], mean: arrays["mean"]}
	if err == nil && (len(s.residue) != by.features() || len(s.mean) != by.features() || firstNonFinite(slices.Concat(s.residue, s.mean)) >= 0) {
		err = errors.New("the stored scaling is damaged")
	}
	return s, err
}
