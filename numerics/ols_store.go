package numerics

import (
	"context"
	"errors"
	"slices"

	"github.com/kernflow/kernflow/internal/record"
)

// MarshalBinary stores the settings, the scaling, and either the window's samples or the triangular factor.
func (m *OLS) MarshalBinary() ([]byte, error) {
	f := m.factor
	arrays := record.Arrays{"x": m.window.X.Data, "y": m.window.Y}
	if f.weighted {
		arrays["weights"] = m.window.Weights
	}
	if m.config.Window == 0 {
		arrays = record.Arrays{
			"factor": f.r, "low": f.extent.low, "high": f.extent.high, "count": {float64(f.count)}, "target_centre": {f.targetCentre},
		}
		if f.weighted {
			arrays["weighing"] = []float64{float64(f.weighing)}
		}
	}
	f.scaling.save(arrays)
	return record.Encode(m.config, arrays)
}

// UnmarshalOLS restores a model from the bytes of MarshalBinary.
func UnmarshalOLS(data []byte) (*OLS, error) {
	var config OLSConfig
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
	if config.Window == 0 {
		factor, err := loadOLSFactor(arrays, by)
		if err != nil {
			return nil, err
		}
		return &OLS{config: config, factor: factor, plane: factor.solve()}, nil
	}
	window := Samples{X: Matrix{Rows: len(arrays["y"]), Cols: by.features(), Data: arrays["x"]}, Y: arrays["y"], Weights: arrays["weights"]}
	if window.check(2) != nil || len(window.Y) > config.Window {
		return nil, errors.New("the stored samples are damaged")
	}
	return fitAfresh(context.Background(), config, by.spread, window, window)
}

func loadOLSFactor(arrays record.Arrays, by scaling) (olsFactor, error) {
	r, low, high, count, target := arrays["factor"], arrays["low"], arrays["high"], arrays["count"], arrays["target_centre"]
	weighing, weighted := arrays["weighing"]
	if !weighted {
		weighing = count
	}
	features := by.features()
	if len(r) != (features+2)*(features+2) || len(low) != features || len(high) != features || len(count) != 1 || len(target) != 1 ||
		firstNonFinite(slices.Concat(r, low, high, target)) >= 0 || !(count[0] >= 2 && count[0] < 1<<53) ||
		len(weighing) != 1 || !(weighing[0] >= 1 && weighing[0] <= count[0]) || r[0] == 0 {
		return olsFactor{}, errors.New("the stored least-squares factor is damaged")
	}
	return olsFactor{
		scaling: by, targetCentre: target[0], count: int(count[0]), weighing: int(weighing[0]), weighted: weighted,
		extent: extent{low: low, high: high}, r: r,
	}, nil
}
