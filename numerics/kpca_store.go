package numerics

import (
	"errors"
	"slices"

	"github.com/kernflow/kernflow/internal/record"
)

// MarshalBinary stores the settings, the scaling, the scaled samples and the eigenpairs.
func (m *KPCA) MarshalBinary() ([]byte, error) {
	s := m.spectrum
	arrays := record.Arrays{
		"samples": m.samples.Data, "eigenvalues": s.values, "eigenvectors": s.vectors.Data, "means": s.means, "trace": {s.trace},
	}
	m.scaling.save(arrays)
	return record.Encode(m.Config(), arrays)
}

// UnmarshalKPCA restores a model from the bytes of MarshalBinary.
func UnmarshalKPCA(data []byte) (*KPCA, error) {
	var config KPCAConfig
	arrays, err := record.Decode(data, &config)
	if err != nil {
		return nil, err
	}
	by, err := loadKPCAScaling(arrays)
	if err != nil {
		return nil, err
	}
	if config, err = config.resolved(by.features()); err != nil {
		return nil, err
	}
	s, trace := spectrum{values: arrays["eigenvalues"], means: arrays["means"]}, arrays["trace"]
	s.vectors = Matrix{Rows: len(s.values), Cols: len(s.means), Data: arrays["eigenvectors"]}
	samples := Matrix{Rows: len(s.means), Cols: by.features(), Data: arrays["samples"]}
	if samples.checkSamples(2) != nil || s.vectors.checkSamples(1) != nil || len(s.values) > samples.Rows || len(trace) != 1 ||
		firstNonFinite(slices.Concat(s.values, s.means, trace)) >= 0 || slices.Min(s.values) <= 0 ||
		config.Gamma == 0 && config.Kernel != KernelLinear {
		return nil, errors.New("the stored components are damaged")
	}
	s.trace = trace[0]
	return newKPCA(by, samples, newKernelBasis(config, samples), s), nil
}
