package estimator

import (
	"context"
	"math"
	"slices"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/model/column"
	"github.com/kernflow/kernflow/internal/report/alarm"
	"github.com/kernflow/kernflow/numerics"
)

// Monitor judges each row by itself, and adds the statistics from which an [alarm.Watch] raises alarms over time.
func Monitor(features []string, fit *numerics.Monitor) Estimator { return monitor{fit, features} }

type monitor struct {
	*numerics.Monitor
	features []string
}

func (m monitor) Results() column.Fields {
	return slices.Concat(alarm.Fields(), column.Named(column.Status, column.Evidence))
}

func (m monitor) Answer(ctx context.Context, queries *codec.Batch) ([]codec.Column, error) {
	x, err := column.Gather(queries, m.features)
	if err != nil {
		return nil, err
	}
	found, err := m.Examine(ctx, x)
	if err != nil {
		return nil, err
	}
	config, limits := m.Config(), m.Limits()
	inLimits := func(pair [2]float64) [2]float64 {
		return [2]float64{pair[0] / limits.Smoothed[0], pair[1] / limits.Smoothed[1]}
	}
	e := alarm.RowStatistics{Usual: inLimits(limits.Mean), Smoothing: config.Smoothing, ClearAfter: *config.ClearAfter, Sensors: make([]alarm.Sensor, found.Contribution.Cols)}
	results, statuses, encoded := alarm.NewResults(x.Rows), make([]numerics.Status, x.Rows), make([][]byte, x.Rows)
	size := len(e.Append(nil))
	for i := range x.Rows {
		if math.IsNaN(found.T2[i]) {
			statuses[i] = numerics.InvalidInput
			continue
		}
		e.Statistics = inLimits([2]float64{found.T2[i], found.SPE[i]})
		for s := range e.Sensors {
			e.Sensors[s] = alarm.Sensor{
				Name: m.features[s], Value: x.Row(i)[s], Expected: found.Expected.Row(i)[s],
				Contribution: float32(min(found.Contribution.Row(i)[s], math.MaxFloat32)), FrozenAfter: uint32(found.FrozenAfter.Row(i)[s]),
			}
		}
		if results.SetLone(i, &e, inLimits(limits.Lone)) {
			statuses[i] = numerics.Imputed
		}
		encoded[i] = e.Append(make([]byte, 0, size))
		size = len(encoded[i])
	}
	packed, err := codec.Raw(string(column.Evidence), "binary", encoded)
	return append(results.Columns(), statusColumn(statuses), packed), err
}

func (m monitor) Describe(r *Report) {
	c, limits := m.Config(), m.Limits()
	r.Samples, r.Limits = m.Samples(), &numerics.Limits{T2: limits.Smoothed[0], SPE: limits.Smoothed[1], Rows: limits.Rows}
	r.set("confidence", c.Confidence)
	r.set("smoothing", c.Smoothing)
	r.set("clear-after", *c.ClearAfter)
}
