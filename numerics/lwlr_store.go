package numerics

import (
	"errors"
	"fmt"

	"github.com/kernflow/kernflow/internal/record"
	"github.com/kernflow/kernflow/internal/vec"
)

// MarshalBinary stores the settings, the scaling and the scaled samples, oldest first.
func (m *LWLR) MarshalBinary() ([]byte, error) {
	samples := m.all()
	arrays := record.Arrays{"y": samples.targets()}
	for j := range samples.features {
		arrays[featureArray(j)] = samples.column(j)
	}
	if samples.weighted {
		arrays["root_weights"] = samples.roots()
	}
	m.scaling.save(arrays)
	return record.Encode(m.config, arrays)
}

func featureArray(j int) string { return fmt.Sprintf("x%d", j) }

// UnmarshalLWLR restores a model from the bytes of MarshalBinary.
func UnmarshalLWLR(data []byte) (*LWLR, error) {
	var config LWLRConfig
	arrays, err := record.Decode(data, &config)
	if err != nil {
		return nil, err
	}
	by, err := loadScaling(arrays)
	if err != nil {
		return nil, err
	}
	if config, err = config.resolved(by.features()); err != nil {
		return nil, err
	}
	var columns [][]float64
	for j := range by.features() {
		columns = append(columns, arrays[featureArray(j)])
	}
	columns = append(columns, arrays["y"])
	roots, weighted := arrays["root_weights"]
	if weighted {
		columns = append(columns, roots)
	}
	for _, c := range columns {
		if len(c) < 2 || len(c) != len(columns[0]) || firstNonFinite(c) >= 0 || vec.Min(roots) < 0 {
			return nil, errors.New("the stored samples are damaged")
		}
	}
	samples := newSampleColumns(len(columns[0]), by.features(), weighted)
	for j, c := range columns {
		copy(samples.column(j), c)
	}
	return newLWLR(config, by, samples)
}
