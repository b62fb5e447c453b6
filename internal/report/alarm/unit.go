package alarm

import (
	"math"
	"slices"

	"github.com/kernflow/kernflow/internal/compute/vec"
)

const (
	// mostRemembered caps what a running mean carries into the next row, as a multiple of its limit. Without it one wild reading would be an alarm for hours.
	mostRemembered = 5
	// frozenContribution makes a frozen sensor a suspect, although its value is normal.
	frozenContribution = 10
	// An alarm names up to mostSuspects sensors, each with at least leastContribution times the first one's contribution.
	mostSuspects, leastContribution = 3, 0.1
)

// unit is what a Watch remembers of one group's rows.
type unit struct {
	// Statistics has the running means of T² and SPE, as multiples of their limits.
	Statistics [2]float64    `json:"statistics"`
	Sensors    []sensorState `json:"sensors"`
	// Over counts the latest rows that had a cause for an alarm, and Quiet those that had none.
	Over  int `json:"over,omitempty"`
	Quiet int `json:"quiet,omitempty"`
	// Episode is nil between alarms.
	Episode *Episode `json:"episode,omitempty"`
}

type sensorState struct {
	// Name is bytes, as JSON would change text that is not UTF-8.
	Name         []byte  `json:"name"`
	Contribution float64 `json:"blame,omitempty"`
	// Value has been read Run times in a row.
	Value float64 `json:"value,omitempty"`
	Run   uint32  `json:"run,omitempty"`
	// Follows says that the sensor can jump, and that Value is of the last row. Over a gap it may wander any distance.
	Follows bool `json:"follows,omitempty"`
	// Share is the sensor's share of all contributions, summed over the rows of the episode.
	Share float64 `json:"share,omitempty"`
	// Worst is of the episode, and zero between alarms.
	Worst worstReading `json:"worst,omitzero"`
}

func (u *unit) clone() *unit {
	copied := *u
	copied.Sensors = slices.Clone(u.Sensors)
	if u.Episode != nil {
		copied.Episode = new(*u.Episode)
	}
	return &copied
}

// adopt restarts the running means at the first row, and when a new model has other sensors.
func (u *unit) adopt(e *RowStatistics) {
	if slices.EqualFunc(u.Sensors, e.Sensors, func(a sensorState, b Sensor) bool { return string(a.Name) == b.Name }) {
		return
	}
	u.Statistics, u.Sensors = e.Usual, make([]sensorState, len(e.Sensors))
	for s, sensor := range e.Sensors {
		u.Sensors[s].Name = []byte(sensor.Name)
	}
}

// verdict is the result of one row. Suspects and frozen sensors are indexes of its sensors.
type verdict struct {
	statistics       [2]float64
	alarm            bool
	suspects, frozen []int
}

// smooth adds a row to the running means, and returns the sensors that are frozen.
func (u *unit) smooth(e *RowStatistics) (frozen []int) {
	u.adopt(e)
	u.addJumps(e)
	for k, statistic := range e.Statistics {
		// The conversions keep a processor from fusing these steps, so that every machine finds the same episodes.
		u.Statistics[k] = float64((1-e.Smoothing)*min(u.Statistics[k], mostRemembered)) + float64(e.Smoothing*statistic)
	}
	most := float64(mostRemembered)
	for _, state := range u.Sensors {
		most = max(most, state.Contribution)
	}
	for s, sensor := range e.Sensors {
		state, contribution := &u.Sensors[s], float64(sensor.Contribution)
		if finite(sensor.Value) {
			if sensor.Value != state.Value {
				state.Value, state.Run = sensor.Value, 0
			}
			state.Run = min(state.Run+1, 1<<31)
			if sensor.FrozenAfter > 0 && state.Run > sensor.FrozenAfter {
				frozen, contribution = append(frozen, s), contribution+frozenContribution
			}
		}
		state.Contribution = float64((1-e.Smoothing)*state.Contribution*mostRemembered/most) + float64(e.Smoothing*contribution)
	}
	return frozen
}

// addJumps raises a row's T² over the limit of the running mean where a sensor has jumped, and blames that sensor.
func (u *unit) addJumps(e *RowStatistics) {
	const mostLimits = 1e6
	for s := range e.Sensors {
		sensor, state := &e.Sensors[s], &u.Sensors[s]
		if size := math.Abs(sensor.Value-state.Value) / float64(sensor.Jump); sensor.Jump > 0 && state.Follows && finite(sensor.Value) && size > 1 {
			limits := min(size*size, mostLimits) / e.Smoothing
			e.Statistics[0], sensor.Contribution, sensor.Expected = e.Statistics[0]+limits, sensor.Contribution+float32(limits), state.Value
		}
		state.Follows = sensor.Jump > 0 && finite(sensor.Value)
	}
}

func overLimit(statistics [2]float64) bool { return max(statistics[0], statistics[1]) > 1 }

// count notes whether the latest row had a cause for an alarm.
func (u *unit) count(cause bool) {
	if cause {
		u.Over, u.Quiet = u.Over+1, 0
	} else {
		u.Over, u.Quiet = 0, u.Quiet+1
	}
}

// suspects returns the sensors that contribute most by some measure, greatest first.
func (u *unit) suspects(measure func(sensorState) float64) []int {
	value := func(s int) float64 { return measure(u.Sensors[s]) }
	top := vec.Largest(len(u.Sensors), mostSuspects, value)
	if len(top) == 0 {
		return nil
	}
	least := leastContribution * value(top[0])
	return slices.DeleteFunc(top, func(s int) bool { return !(value(s) > 0 && value(s) >= least) })
}

func byContribution(s sensorState) float64 { return s.Contribution }
func byShare(s sensorState) float64        { return s.Share }

// addShares adds the row's contributions to those of its episode. Early rows count for more, as a fault spreads, and its later symptoms can outgrow its cause.
func (u *unit) addShares() {
	const earlyRows = 10
	total, vote := 0.0, 1/math.Pow(float64(u.Episode.Rows+earlyRows), 2)
	for _, s := range u.Sensors {
		total += max(s.Contribution, 0)
	}
	for s := 0; s < len(u.Sensors) && total > 0; s++ {
		u.Sensors[s].Share += vote * max(u.Sensors[s].Contribution, 0) / total
	}
}
