package kpca

import (
	"math"

	"github.com/kernflow/kernflow/internal/compute/vec"
	"github.com/kernflow/kernflow/numerics/internal/data"
)

// ownRows finds the queries that are samples of an exact fit. Their scores k̃·v / √λ are the entries of √λ·v, and need no kernel values.
type ownRows struct {
	samples data.Matrix
	// A row's key is its product with probe, which is several times faster than a hash. Of samples with one key, the last is found.
	probe []float64
	byKey map[float64]int
}

// newOwnRows returns nil where a model's weights are not its eigenvectors, or where a monitor needs the kernel values anyway.
func newOwnRows(config Config, samples data.Matrix) *ownRows {
	if config.Landmarks > 0 || config.Kernel == Linear || config.Monitor {
		return nil
	}
	o := &ownRows{samples: samples, probe: make([]float64, samples.Cols), byKey: make(map[float64]int, samples.Rows)}
	for j := range o.probe {
		o.probe[j] = math.Sin(float64(j + 1))
	}
	for i := range samples.Rows {
		o.byKey[vec.Dot(o.probe, samples.Row(i))] = i
	}
	return o
}

// find returns the sample that a scaled row starts with.
func (o *ownRows) find(row []float64) (sample int, ok bool) {
	if o == nil {
		return 0, false
	}
	sample, ok = o.byKey[vec.Dot(o.probe, row)]
	return sample, ok && vec.Equal(row[:len(o.probe)], o.samples.Row(sample))
}
