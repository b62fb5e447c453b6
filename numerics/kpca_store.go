package numerics

import (
	"errors"
	"slices"

	"github.com/kernflow/kernflow/internal/record"
)

// MarshalBinary stores the settings, the scaling, the scaled samples or landmarks, their weights and the limits.
func (m *KPCA) MarshalBinary() ([]byte, error) {
	arrays := record.Arrays{
		"samples": m.samples.Data, "eigenvalues": m.values, "weights": m.weights.Data, "offsets": m.offsets,
		"totals": {float64(m.count), m.grandMean, m.trace}, "limits": {m.limits.T2, m.limits.SPE, float64(m.limits.Rows)},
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
	c, totals, limits := components{values: arrays["eigenvalues"], offsets: arrays["offsets"]}, arrays["totals"], arrays["limits"]
	c.samples = Matrix{Rows: len(arrays["samples"]) / by.features(), Cols: by.features(), Data: arrays["samples"]}
	c.weights = Matrix{Rows: len(c.values) + 1, Cols: c.samples.Rows, Data: arrays["weights"]}
	if c.samples.checkSamples(1) != nil || c.weights.checkSamples(2) != nil || len(c.offsets) != len(c.values) ||
		len(totals) != 3 || len(limits) != 3 || firstNonFinite(slices.Concat(c.values, c.offsets, totals, limits)) >= 0 ||
		slices.Min(c.values) <= 0 || !(totals[0] >= 2 && totals[0] < 1<<53) || config.Gamma == 0 && config.Kernel != KernelLinear {
		return nil, errors.New("the stored components are damaged")
	}
	c.count, c.grandMean, c.trace = int(totals[0]), totals[1], totals[2]
	m := newKPCA(config, by, c)
	m.limits = Limits{T2: limits[0], SPE: limits[1], Rows: int(limits[2])}
	return m, nil
}
