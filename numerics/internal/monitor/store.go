package monitor

import (
	"errors"
	"slices"

	"github.com/kernflow/kernflow/internal/compute/record"
	"github.com/kernflow/kernflow/numerics/internal/data"
	"github.com/kernflow/kernflow/numerics/internal/kpca"
)

// Arrays returns what a model file stores: the kernel PCA's arrays, and the monitor's own.
func (m *Model) Arrays() record.Arrays {
	arrays, l := m.kernel.Arrays(), m.Limits
	arrays["monitor_mean"], arrays["monitor_deviation"], arrays["monitor_precision"] = m.mean, m.deviation, m.precision.Data
	arrays["monitor_totals"] = []float64{float64(m.Count), float64(l.Rows), m.ridge, m.kernel.Gamma()}
	arrays["monitor_limits"] = slices.Concat(l.Smoothed[:], l.Lone[:], l.Mean[:])
	for _, s := range m.sensors {
		arrays["monitor_sensors"] = append(arrays["monitor_sensors"], s.frozenAfter, s.constant, s.rests[0], s.rests[1])
	}
	return arrays
}

// Load is the inverse of Arrays. scaling is the kernel PCA's.
func Load(arrays record.Arrays, scaling data.Scaling, config Config) (_ *Model, err error) {
	d, totals, limits := scaling.Features(), arrays["monitor_totals"], arrays["monitor_limits"]
	l := &linear{mean: arrays["monitor_mean"], deviation: arrays["monitor_deviation"], precision: data.Matrix{Rows: d, Cols: d, Data: arrays["monitor_precision"]}}
	m := &Model{linear: l, columns: columnsOf(config.Sensors)}
	if len(l.mean) != d || len(l.deviation) != d || l.precision.CheckSamples(1) != nil || len(totals) != 4 || len(limits) != 6 || len(arrays["monitor_sensors"]) != 4*len(m.columns) ||
		data.FirstNonFinite(slices.Concat(l.mean, l.deviation, totals, limits)) >= 0 || slices.Min(limits[:4]) <= 0 {
		return nil, errors.New("the stored monitor is damaged")
	}
	m.Count, l.ridge = int(totals[0]), totals[2]
	m.Limits = Limits{[2]float64(limits), [2]float64(limits[2:]), [2]float64(limits[4:]), int(totals[1])}
	for s := range slices.Chunk(arrays["monitor_sensors"], 4) {
		if !(s[0] >= 0) {
			return nil, errors.New("the stored sensors are damaged")
		}
		m.sensors = append(m.sensors, sensor{frozenAfter: s[0], constant: s[1], rests: [2]float64(s[2:])})
	}
	m.kernel, err = kpca.Load(arrays, scaling, kpca.ResidualConfig(totals[3]))
	return m, err
}

// Kernel returns the kernel PCA.
func (m *Model) Kernel() *kpca.Model { return m.kernel }
