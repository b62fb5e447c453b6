package alarm

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/model/column"
)

// Fields lists the columns of a monitor's results, apart from the status.
func Fields() column.Fields {
	fields := column.Named(column.T2, column.SPE, column.Alarm, column.Episode, column.Suspects)
	for rank := range mostSuspects {
		fields = append(fields, column.Field{Name: fmt.Sprint("size_", rank+1), Role: column.Size}, column.Field{Name: fmt.Sprint("expected_", rank+1), Role: column.Expected})
	}
	return append(fields, column.Named(column.Frozen, column.Absent)...)
}

// Results gathers the columns of Fields. A row that is never set is null.
type Results struct {
	statistics               [2][]float64
	alarm, judged            []bool
	episode                  []int64
	suspects, frozen, absent []string
	sizes, expected          [mostSuspects][]float64
}

// NewResults makes room for some rows.
func NewResults(rows int) *Results {
	nulls := func() []float64 { return slices.Repeat([]float64{math.NaN()}, rows) }
	r := &Results{
		statistics: [2][]float64{nulls(), nulls()}, alarm: make([]bool, rows), judged: make([]bool, rows), episode: make([]int64, rows),
		suspects: make([]string, rows), frozen: make([]string, rows), absent: make([]string, rows),
	}
	for rank := range mostSuspects {
		r.sizes[rank], r.expected[rank] = nulls(), nulls()
	}
	return r
}

// SetLone judges row i by itself, and reports whether a sensor is missing.
// A single row is noisier than a running mean, so it has its own limits, given as multiples of those of the means.
func (r *Results) SetLone(i int, e *RowStatistics, limits [2]float64) (incomplete bool) {
	v := verdict{statistics: [2]float64{e.Statistics[0] / limits[0], e.Statistics[1] / limits[1]}}
	if v.alarm = overLimit(v.statistics); v.alarm {
		u := unit{Sensors: make([]sensorState, len(e.Sensors))}
		for s, sensor := range e.Sensors {
			u.Sensors[s].Contribution = float64(sensor.Contribution)
		}
		v.suspects = u.suspects(byContribution)
	}
	r.set(i, e, v)
	return r.absent[i] != ""
}

func (r *Results) set(i int, e *RowStatistics, v verdict) {
	names := func(sensors []int) string {
		list := make([]string, len(sensors))
		for at, s := range sensors {
			list[at] = e.Sensors[s].Name
		}
		return strings.Join(list, ";")
	}
	var absent []int
	for s, sensor := range e.Sensors {
		if !finite(sensor.Value) && finite(sensor.Expected) {
			absent = append(absent, s)
		}
	}
	r.statistics[0][i], r.statistics[1][i], r.alarm[i], r.judged[i] = v.statistics[0], v.statistics[1], v.alarm, true
	r.suspects[i], r.frozen[i], r.absent[i] = names(v.suspects), names(v.frozen), names(absent)
	for rank, s := range v.suspects {
		if sensor := e.Sensors[s]; finite(sensor.Value - sensor.Expected) {
			r.sizes[rank][i] = sensor.Value - sensor.Expected
		}
		r.expected[rank][i] = e.Sensors[s].Expected
	}
}

// Columns returns the results in the order of Fields.
func (r *Results) Columns() []codec.Column {
	columns := []codec.Column{
		codec.Floats("", r.statistics[0]), codec.Floats("", r.statistics[1]), codec.Bools("", r.alarm, r.judged), numbers("", r.episode), texts("", r.suspects),
	}
	for rank := range mostSuspects {
		columns = append(columns, codec.Floats("", r.sizes[rank]), codec.Floats("", r.expected[rank]))
	}
	columns = append(columns, texts("", r.frozen), texts("", r.absent))
	for j, field := range Fields() {
		columns[j] = columns[j].Renamed(field.Name)
	}
	return columns
}

// texts and numbers make columns in which "" and 0 are null.
func texts(name string, values []string) codec.Column {
	return codec.Strings(name, values, notZero(values))
}

func numbers(name string, values []int64) codec.Column {
	return codec.Ints(name, values, notZero(values))
}

func notZero[T comparable](values []T) []bool {
	var zero T
	valid := make([]bool, len(values))
	for i, v := range values {
		valid[i] = v != zero
	}
	return valid
}
