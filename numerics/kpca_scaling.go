package numerics

import (
	"errors"

	"github.com/kernflow/kernflow/internal/record"
	"github.com/kernflow/kernflow/internal/vec"
)

// kpcaScaling is a scaling that puts the origin exactly where the polynomial and tanh kernels need it.
type kpcaScaling struct {
	scaling scaling
	// residue is the mean that scaled samples are left with, because a centre such as 1.75e9 is rounded.
	residue []float64
}

// fitKPCAScaling also returns the scaled samples.
func fitKPCAScaling(x Matrix, config KPCAConfig) (kpcaScaling, Matrix, error) {
	by, err := fitScaling(x, config.Scale)
	if err != nil {
		return kpcaScaling{}, Matrix{}, err
	}
	s := kpcaScaling{scaling: by, residue: make([]float64, x.Cols)}
	if config.Kernel.hasOrigin() {
		if config.Scale == ScaleNone {
			clear(by.centre)
		} else {
			s.residue, _ = columnMoments(by.scaled(x))
		}
	}
	scaled := newMatrix(x.Rows, x.Cols)
	for i := range x.Rows {
		s.apply(scaled.Row(i), x.Row(i))
	}
	return s, scaled, nil
}

func (s kpcaScaling) features() int { return len(s.residue) }

// apply writes the scaled row to the start of dst.
func (s kpcaScaling) apply(dst, row []float64) {
	s.scaling.apply(dst, row)
	vec.AddScaled(dst[:len(row)], -1, s.residue)
}

func (s kpcaScaling) save(arrays record.Arrays) {
	s.scaling.save(arrays)
	arrays["residue"] = s.residue
}

func loadKPCAScaling(arrays record.Arrays) (kpcaScaling, error) {
	by, err := loadScaling(arrays)
	s := kpcaScaling{scaling: by, residue: arrays["residue"]}
	if err == nil && (len(s.residue) != by.features() || firstNonFinite(s.residue) >= 0) {
		err = errors.New("the stored scaling is damaged")
	}
	return s, err
}
