package numerics

import (
	"slices"
	"sync"
	"time"

	"github.com/kernflow/kernflow/internal/vec"
)

// KPCA projects rows onto the principal components of samples in a kernel's feature space.
type KPCA struct {
	scaling kpcaScaling
	components
	limits Limits

	basis *kernelBasis
	// bySample is weights turned over, and padded to whole vectors.
	bySample Matrix
	workers  sync.Pool
}

// components are what a fit learns. A query's scores are weights times its kernel values against samples, plus offsets.
type components struct {
	// samples are scaled: all of the fit's count, or its landmarks, or a linear kernel's axes.
	samples Matrix
	count   int
	values  []float64
	// weights has a row for each component, and then one that gives the mean kernel value against the fit's samples.
	weights Matrix
	offsets []float64
	// grandMean is that of the kernel matrix, and trace is that of the centred one.
	grandMean, trace float64
}

func newKPCA(config KPCAConfig, by kpcaScaling, c components) *KPCA {
	rows := len(c.values)
	if config.Monitor {
		rows++
	}
	m := &KPCA{scaling: by, components: c, basis: newKernelBasis(config, c.samples), bySample: newMatrix(c.samples.Rows, vec.Pad(rows))}
	for k := range rows {
		for i, weight := range c.weights.Row(k) {
			m.bySample.Row(i)[k] = weight
		}
	}
	return m
}

// Config returns the settings, with their defaults and the chosen gamma filled in.
func (m *KPCA) Config() KPCAConfig { return m.basis.config.clone() }

// Samples returns how many samples the model was fitted on.
func (m *KPCA) Samples() int { return m.count }

// Components returns how many were kept. That is fewer than asked if the other eigenvalues are not clearly positive.
func (m *KPCA) Components() int { return len(m.values) }

// Eigenvalues returns those of the kept components in the centred kernel matrix, largest first.
func (m *KPCA) Eigenvalues() []float64 { return slices.Clone(m.values) }

// Trace returns that of the centred kernel matrix: the sum of all its eigenvalues.
func (m *KPCA) Trace() float64 { return m.trace }

// Cost estimates the time for one query on one core, for sizing batches.
func (m *KPCA) Cost() time.Duration {
	operations := vec.Pad(m.basis.count) * (m.basis.depth + m.bySample.Cols + 16)
	return time.Duration(operations/20 + 2*m.samples.Cols + 50)
}
