// Package alarm turns a monitor's evidence about single rows into alarms and episodes.
//
// Workers see only some batches, so they send each row's Evidence with its results.
// Whoever gets all rows in their order follows them with a Watch.
package alarm

import (
	"encoding/binary"
	"errors"
	"math"
)

// Evidence is all that a Watch needs to know about a row, so that it needs no model.
type Evidence struct {
	// Statistics has T² and SPE, as multiples of their limits. Their running means start at Usual.
	Statistics, Usual [2]float64
	// Smoothing is the weight of this row in a running mean, and ClearAfter is how many rows an alarm outlasts its cause.
	Smoothing  float64
	ClearAfter int
	Sensors    []Sensor
}

// Sensor is one sensor's part of the Evidence, as in [numerics.Examination]. Value is not finite if it is missing.
type Sensor struct {
	Name            string
	Value, Expected float64
	Blame           float32
	FrozenAfter     uint32
}

// The layout is documented in docs/wire.md.
const (
	evidenceVersion = 1
	headSize        = 1 + 5*8 + 4
	sensorSize      = 2*8 + 3*4
)

var little = binary.LittleEndian

// Append adds the bytes of the evidence to dst.
func (e *Evidence) Append(dst []byte) []byte {
	dst = append(dst, evidenceVersion)
	for _, v := range [...]float64{e.Statistics[0], e.Statistics[1], e.Usual[0], e.Usual[1], e.Smoothing} {
		dst = little.AppendUint64(dst, math.Float64bits(v))
	}
	dst = little.AppendUint32(dst, uint32(e.ClearAfter))
	for _, s := range e.Sensors {
		dst = little.AppendUint64(little.AppendUint64(dst, math.Float64bits(s.Value)), math.Float64bits(s.Expected))
		dst = little.AppendUint32(little.AppendUint32(dst, math.Float32bits(s.Blame)), s.FrozenAfter)
		dst = append(little.AppendUint32(dst, uint32(len(s.Name))), s.Name...)
	}
	return dst
}

var errEvidence = errors.New("the monitor's evidence is damaged, or is from a newer kernflow")

// read is the reverse of Append. It reuses the names and the room of the last row.
func (e *Evidence) read(b []byte) error {
	if len(b) < headSize || b[0] != evidenceVersion {
		return errEvidence
	}
	number := func(at int) float64 { return math.Float64frombits(little.Uint64(b[at:])) }
	e.Statistics, e.Usual, e.Smoothing = [2]float64{number(1), number(9)}, [2]float64{number(17), number(25)}, number(33)
	e.ClearAfter = int(little.Uint32(b[41:]))
	sound := e.Smoothing > 0 && e.Smoothing <= 1 && finite(e.Statistics[0]+e.Statistics[1]+e.Usual[0]+e.Usual[1])
	last := e.Sensors
	for b, e.Sensors = b[headSize:], last[:0]; len(b) > 0; {
		if len(b) < sensorSize || uint64(little.Uint32(b[24:])) > uint64(len(b)-sensorSize) {
			return errEvidence
		}
		s := Sensor{Value: number(0), Expected: number(8), Blame: math.Float32frombits(little.Uint32(b[16:])), FrozenAfter: little.Uint32(b[20:])}
		name := b[sensorSize:][:little.Uint32(b[24:])]
		if at := len(e.Sensors); at < len(last) && last[at].Name == string(name) {
			s.Name = last[at].Name
		} else {
			s.Name = string(name)
		}
		b, e.Sensors, sound = b[sensorSize+len(name):], append(e.Sensors, s), sound && finite(float64(s.Blame))
	}
	if !sound {
		return errEvidence
	}
	return nil
}

func finite(v float64) bool { return math.Abs(v) <= math.MaxFloat64 }
