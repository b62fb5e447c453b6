// Package alarm turns what a model says about single rows into alarms and episodes.
//
// An alarm depends on earlier rows, and a worker sees only some batches. So workers judge each row by itself,
// and whoever gets all rows in their order follows them with a [Watch].
package alarm

import (
	"encoding/binary"
	"errors"
	"math"
	"slices"
)

// RowStatistics is what a monitor measured in one row. It travels with the results, so that a Watch needs no model.
type RowStatistics struct {
	// Statistics has T² and SPE, as multiples of their limits. Usual has their means in normal data, where the running means start.
	Statistics, Usual [2]float64
	// Smoothing is the weight of this row in a running mean, and ClearAfter is how many rows an alarm outlasts its cause.
	Smoothing  float64
	ClearAfter int
	Sensors    []Sensor
}

// Sensor is one sensor's part in a row.
type Sensor struct {
	Name string
	// Value is not finite if it is missing. Expected is what the other sensors imply.
	Value, Expected float64
	// Contribution is how far the statistics would fall if the sensor read as expected.
	Contribution float32
	// FrozenAfter is how many rows of this same value make the sensor frozen, or 0 if no number does.
	FrozenAfter uint32
	// Jump is the least change from the last row that is a fault, or 0 if none is.
	Jump float32
}

// The layout is documented in docs/reference/wire.md.
const (
	// The second version has each sensor's Jump after its name.
	plainVersion, jumpVersion = 1, 2
	headSize                  = 1 + 5*8 + 4
	sensorSize                = 2*8 + 3*4
)

var little = binary.LittleEndian

// Append adds the encoded row to dst.
func (e *RowStatistics) Append(dst []byte) []byte {
	version := byte(plainVersion)
	if slices.ContainsFunc(e.Sensors, func(s Sensor) bool { return s.Jump > 0 }) {
		version = jumpVersion
	}
	dst = append(dst, version)
	for _, v := range [...]float64{e.Statistics[0], e.Statistics[1], e.Usual[0], e.Usual[1], e.Smoothing} {
		dst = little.AppendUint64(dst, math.Float64bits(v))
	}
	dst = little.AppendUint32(dst, uint32(e.ClearAfter))
	for _, s := range e.Sensors {
		dst = little.AppendUint64(little.AppendUint64(dst, math.Float64bits(s.Value)), math.Float64bits(s.Expected))
		dst = little.AppendUint32(little.AppendUint32(dst, math.Float32bits(s.Contribution)), s.FrozenAfter)
		dst = append(little.AppendUint32(dst, uint32(len(s.Name))), s.Name...)
		if version == jumpVersion {
			dst = little.AppendUint32(dst, math.Float32bits(s.Jump))
		}
	}
	return dst
}

var errDamaged = errors.New("the monitor's statistics are damaged, or are from a newer kernflow")

// read is the reverse of Append. It reuses the memory of the row that it read before.
func (e *RowStatistics) read(b []byte) error {
	if len(b) < headSize || b[0] != plainVersion && b[0] != jumpVersion {
		return errDamaged
	}
	jumpSize := 4 * int(b[0]-plainVersion)
	number := func(at int) float64 { return math.Float64frombits(little.Uint64(b[at:])) }
	e.Statistics, e.Usual, e.Smoothing = [2]float64{number(1), number(9)}, [2]float64{number(17), number(25)}, number(33)
	e.ClearAfter = int(little.Uint32(b[41:]))
	sound := e.Smoothing > 0 && e.Smoothing <= 1 && finite(e.Statistics[0]+e.Statistics[1]+e.Usual[0]+e.Usual[1])
	last := e.Sensors
	for b, e.Sensors = b[headSize:], last[:0]; len(b) > 0; {
		if len(b) < sensorSize+jumpSize || uint64(little.Uint32(b[24:])) > uint64(len(b)-sensorSize-jumpSize) {
			return errDamaged
		}
		s := Sensor{Value: number(0), Expected: number(8), Contribution: math.Float32frombits(little.Uint32(b[16:])), FrozenAfter: little.Uint32(b[20:])}
		name := b[sensorSize:][:little.Uint32(b[24:])]
		if at := len(e.Sensors); at < len(last) && last[at].Name == string(name) {
			s.Name = last[at].Name
		} else {
			s.Name = string(name)
		}
		if b = b[sensorSize+len(name):]; jumpSize > 0 {
			s.Jump = math.Float32frombits(little.Uint32(b))
		}
		b, e.Sensors, sound = b[jumpSize:], append(e.Sensors, s), sound && finite(float64(s.Contribution))
	}
	if !sound {
		return errDamaged
	}
	return nil
}

func finite(v float64) bool { return math.Abs(v) <= math.MaxFloat64 }
