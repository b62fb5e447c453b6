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
	add := func(name string, values ...float64) { arrays[name] = append(arrays[name], values...) }
	for _, d := range m.drivers {
		add("monitor_drivers", float64(d.column), d.unseen)
		add("monitor_drivers", d.loading...)
	}
	if m.straight {
		add("monitor_straight", 1)
	}
	for number, s := range m.sensors {
		for _, c := range s.clusters {
			add("monitor_clusters", float64(number), c.low, c.high, c.reach)
		}
		if s.jump > 0 {
			add("monitor_jumps", float64(number), s.jump)
		}
		add("monitor_sensors", s.frozenAfter, s.constant, s.rests[0], s.rests[1])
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
	if !m.loadHabits(arrays) {
		return nil, errors.New("the stored drivers or clusters are damaged")
	}
	m.kernel, err = kpca.Load(arrays, scaling, kpca.ResidualConfig(totals[3]))
	return m, err
}

// loadHabits reads the arrays that only some monitors have.
func (m *Model) loadHabits(arrays record.Arrays) (sound bool) {
	// each passes on the records of an array, which start with a number below count.
	each := func(name string, size, count int, take func(number int, values []float64) bool) bool {
		for r := range slices.Chunk(arrays[name], 1+size) {
			if len(r) <= size || data.FirstNonFinite(r) >= 0 || r[0] < 0 || r[0] >= float64(count) || !take(int(r[0]), r[1:]) {
				return false
			}
		}
		return true
	}
	m.straight = len(arrays["monitor_straight"]) > 0
	return each("monitor_drivers", 1+len(m.mean), len(m.mean), func(j int, d []float64) bool {
		m.drivers = append(m.drivers, driver{column: j, unseen: d[0], loading: d[1:]})
		return true
	}) && each("monitor_clusters", 3, len(m.sensors), func(s int, c []float64) bool {
		m.sensors[s].clusters = append(m.sensors[s].clusters, cluster{c[0], c[1], c[2]})
		return c[2] > 0
	}) && each("monitor_jumps", 1, len(m.sensors), func(s int, jump []float64) bool {
		m.sensors[s].jump = jump[0]
		return true
	})
}

// Kernel returns the kernel PCA.
func (m *Model) Kernel() *kpca.Model { return m.kernel }
