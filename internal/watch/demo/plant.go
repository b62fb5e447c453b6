// Package demo simulates a distillation column whose product drifts, and which then has a fault.
package demo

import (
	"context"
	"math"
	"math/rand/v2"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/base/feedback"
	"github.com/kernflow/kernflow/internal/fit"
	"github.com/kernflow/kernflow/internal/model"
	"github.com/kernflow/kernflow/internal/model/column"
	"github.com/kernflow/kernflow/numerics"
)

// The models' names, and the plant's pace.
const (
	SoftSensor      = "impurity"
	monitor         = "column"
	RowsPerSecond   = 6
	LabelsPerSecond = 2
)

// The story repeats. These are its seconds.
const driftStarts, faultStarts, faultEnds, cycle = 10, 40, 70, 120

var sensors = []string{"feed", "reflux", "steam", "top_temperature", "bottom_temperature", "pressure"}

const historyRows = 2000

// Plant gives its history, and then its live rows.
type Plant struct {
	rng *rand.Rand
	row int
}

// NewPlant always gives the same rows.
func NewPlant() *Plant { return &Plant{rng: rand.New(rand.NewPCG(1, 1))} }

// Next returns the sensors of some more rows, and the impurity that a laboratory would measure.
func (p *Plant) Next(rows int) (*codec.Batch, error) {
	x := numerics.Matrix{Rows: rows, Cols: len(sensors) + 1}
	for range rows {
		t, noise := float64(p.row), func(size float64) float64 { return size * p.rng.NormFloat64() }
		feed, reflux := 50+8*math.Sin(t/23)+3*math.Sin(t/7.1), 2.5+0.5*math.Sin(t/13.7)
		steam := 0.12 * feed * (1 + reflux)
		pressure := 1.8 + 0.001*steam*steam
		top, impurity := 78+6/reflux+4*pressure, 0.4+0.06*feed/(reflux*reflux)
		bottom := 96 + 0.2*steam + 5*pressure
		// Fouling, which no sensor sees, comes and goes. The fault is in a thermometer.
		if second := math.Mod(float64(p.row-historyRows)/RowsPerSecond, cycle); second > driftStarts {
			impurity += 0.15 * math.Sin(math.Pi*(second-driftStarts)/(cycle-driftStarts))
			if second > faultStarts && second < faultEnds {
				bottom += 1.2
			}
		}
		x.Data = append(x.Data, feed+noise(0.1), reflux+noise(0.01), steam+noise(0.1), top+noise(0.05), bottom+noise(0.1), pressure+noise(0.005), impurity+noise(0.02))
		p.row++
	}
	return codec.NewBatch(column.Split(x, append(sensors[:len(sensors):len(sensors)], SoftSensor))...)
}

// Fit fits both models on the plant's history.
func (p *Plant) Fit(ctx context.Context) (map[string]*model.Model, error) {
	history, err := p.Next(historyRows)
	if err != nil {
		return nil, err
	}
	models := map[string]*model.Model{}
	for name, config := range map[string]fit.Config{
		SoftSensor: {
			Spec: model.Spec{Method: model.LWLR, Features: sensors[:3], Target: SoftSensor, Interval: 0.95, Keep: model.KeepNone},
			LWLR: numerics.LWLRConfig{Window: historyRows}, Metric: fit.NoMetric,
		},
		monitor: {Spec: model.Spec{Method: model.Monitor, Features: sensors, Impute: true, Keep: model.KeepNone}},
	} {
		result, err := fit.Fit(ctx, config, fit.Data{Rows: fit.InMemory(history)}, feedback.Discard)
		if err != nil {
			return nil, err
		}
		models[name] = result.Model
	}
	return models, nil
}
