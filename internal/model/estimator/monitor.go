package estimator

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"math"
	"slices"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/model/column"
	"github.com/kernflow/kernflow/internal/model/transform"
	"github.com/kernflow/kernflow/internal/report/alarm"
	"github.com/kernflow/kernflow/numerics"
)

// Monitor judges each row by itself, and adds the statistics from which an [alarm.Watch] raises alarms over time.
func Monitor(panel *Panel, fit *numerics.Monitor) Estimator { return monitor{fit, panel} }

type monitor struct {
	*numerics.Monitor
	panel *Panel
}

// storedPanel is the line of JSON with which a monitor of states starts.
type storedPanel struct {
	Sensors []int      `json:"sensors"`
	Levels  [][][]byte `json:"levels"`
}

func (m monitor) MarshalBinary() ([]byte, error) {
	state, err := m.Monitor.MarshalBinary()
	if err != nil || m.panel.states() == nil {
		return state, err
	}
	line, err := json.Marshal(storedPanel{m.panel.sensors, m.panel.levels})
	return slices.Concat(line, []byte{'\n'}, state), err
}

// UnmarshalMonitor restores a monitor of some features, of which some are states.
func UnmarshalMonitor(features, states []string, state []byte) (Estimator, error) {
	damaged := errors.New("the stored sensors do not suit the columns")
	stored := storedPanel{Levels: make([][][]byte, len(features))}
	if len(states) > 0 {
		line, rest, _ := bytes.Cut(state, []byte{'\n'})
		if state = rest; json.Unmarshal(line, &stored) != nil {
			return nil, damaged
		}
	}
	fit, err := numerics.UnmarshalMonitor(state)
	if err != nil {
		return nil, err
	} else if len(states) == 0 {
		stored.Sensors = fit.Config().Sensors
	}
	if n := len(features); n == 0 || len(stored.Sensors) != n || len(stored.Levels) != n {
		return nil, damaged
	}
	panel := newPanel(features, stored.Sensors, stored.Levels)
	if panel.own > len(features) || !slices.Equal(panel.Sensors(), fit.Config().Sensors) || !maps.Equal(column.NameSet(panel.states()), column.NameSet(states)) {
		return nil, damaged
	}
	return monitor{fit, panel}, nil
}

func (m monitor) Results() column.Fields {
	return slices.Concat(alarm.Fields(), column.Named(column.Status, column.Evidence))
}

func (m monitor) Answer(ctx context.Context, queries *codec.Batch) ([]codec.Column, error) {
	levels := transform.NewLevels(m.panel.states())
	numbers, err := levels.Numbers(queries, m.panel.features)
	if err != nil {
		return nil, err
	}
	x := column.ToRows(numbers, queries.Rows())
	found, err := m.Examine(ctx, m.panel.Encode(x, levels))
	if err != nil {
		return nil, err
	}
	config, limits := m.Config(), m.Limits()
	inLimits := func(pair [2]float64) [2]float64 {
		return [2]float64{pair[0] / limits.Smoothed[0], pair[1] / limits.Smoothed[1]}
	}
	e := alarm.RowStatistics{Usual: inLimits(limits.Mean), Smoothing: config.Smoothing, ClearAfter: *config.ClearAfter, Sensors: make([]alarm.Sensor, m.panel.own)}
	for s, jump := range m.Jumps()[:m.panel.own] {
		e.Sensors[s].Jump = float32(jump)
	}
	results, statuses, encoded := alarm.NewResults(x.Rows), make([]numerics.Status, x.Rows), make([][]byte, x.Rows)
	var buffer []byte
	for i := range x.Rows {
		if math.IsNaN(found.T2[i]) {
			statuses[i] = numerics.InvalidInput
			continue
		}
		e.Statistics = inLimits([2]float64{found.T2[i], found.SPE[i]})
		values, expected, contributions, frozenAfter := x.Row(i), found.Expected.Row(i), found.Contribution.Row(i), found.FrozenAfter.Row(i)
		for s := range e.Sensors {
			sensor := &e.Sensors[s]
			sensor.Name, sensor.Value, sensor.Expected = m.panel.features[s], values[s], expected[s]
			sensor.Contribution, sensor.FrozenAfter = float32(min(contributions[s], math.MaxFloat32)), uint32(frozenAfter[s])
		}
		for s := m.panel.own; s < found.Contribution.Cols; s++ {
			asState(&e.Sensors[m.panel.columns[s].feature], contributions[s])
		}
		if results.SetLone(i, &e, inLimits(limits.Lone)) {
			statuses[i] = numerics.Imputed
		}
		if buffer == nil { // all rows are of one size
			buffer = make([]byte, 0, (x.Rows-i)*len(e.Append(nil)))
		}
		encoded[i] = e.Append(buffer)
		buffer = encoded[i][len(encoded[i]):]
	}
	packed, err := codec.Raw(string(column.Evidence), "binary", encoded)
	return append(results.Columns(), statusColumn(statuses), packed), err
}

// asState adds the contribution of text that is new. A level's number means nothing to a reader, so none is expected, unless that marks a gap.
func asState(s *alarm.Sensor, ofOtherText float64) {
	s.Contribution, s.FrozenAfter = float32(min(float64(s.Contribution)+ofOtherText, math.MaxFloat32)), 0
	if !math.IsNaN(s.Value) {
		s.Value, s.Expected = 0, math.NaN()
	}
}

func (m monitor) Describe(r *Report) {
	c, limits := m.Config(), m.Limits()
	r.Samples, r.Limits = m.Samples(), &numerics.Limits{T2: limits.Smoothed[0], SPE: limits.Smoothed[1], Rows: limits.Rows}
	r.set("confidence", c.Confidence)
	r.set("smoothing", c.Smoothing)
	r.set("clear-after", *c.ClearAfter)
}
