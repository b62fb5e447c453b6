package alarm

import (
	"cmp"
	"math"
	"slices"
)

const (
	// mostRemembered bounds a running mean, in limits, as it goes into the next row. Without it one wild reading would be an alarm for hours.
	mostRemembered = 5
	// frozenBlame makes a frozen sensor a suspect, although its value is normal.
	frozenBlame = 10
	// mostSuspects are named, of those with at least leastBlame times the first one's.
	mostSuspects, leastBlame = 3, 0.1
)

// unit is what a Watch remembers of one group's rows.
type unit struct {
	// Statistics are the running means.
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
	Name  []byte  `json:"name"`
	Blame float64 `json:"blame,omitempty"`
	// Value has been read Run times in a row.
	Value float64 `json:"value,omitempty"`
	Run   uint32  `json:"run,omitempty"`
	// Share sums its share of the blame over the episode.
	Share float64 `json:"share,omitempty"`
}

func (u *unit) clone() *unit {
	copied := *u
	copied.Sensors = slices.Clone(u.Sensors)
	if u.Episode != nil {
		copied.Episode = new(*u.Episode)
	}
	return &copied
}

// adopt starts the running means anew if the row is the first, or is from a model of other sensors.
func (u *unit) adopt(e *Evidence) {
	if slices.EqualFunc(u.Sensors, e.Sensors, func(a sensorState, b Sensor) bool { return string(a.Name) == b.Name }) {
		return
	}
	u.Statistics, u.Sensors = e.Usual, make([]sensorState, len(e.Sensors))
	for s, sensor := range e.Sensors {
		u.Sensors[s].Name = []byte(sensor.Name)
	}
}

// verdict is what is written about a row. Sensors go by their numbers.
type verdict struct {
	statistics       [2]float64
	alarm            bool
	suspects, frozen []int
}

// take adds a row to the running means and the counts. Its verdict has no alarm yet.
func (u *unit) take(e *Evidence) (v verdict) {
	u.adopt(e)
	for k, statistic := range e.Statistics {
		// The conversions keep a processor from fusing these steps, so that every machine finds the same episodes.
		u.Statistics[k] = float64((1-e.Smoothing)*min(u.Statistics[k], mostRemembered)) + float64(e.Smoothing*statistic)
	}
	most := float64(mostRemembered)
	for _, state := range u.Sensors {
		most = max(most, state.Blame)
	}
	for s, sensor := range e.Sensors {
		state, blame := &u.Sensors[s], float64(sensor.Blame)
		if finite(sensor.Value) {
			if sensor.Value != state.Value {
				state.Value, state.Run = sensor.Value, 0
			}
			state.Run = min(state.Run+1, 1<<31)
			if sensor.FrozenAfter > 0 && state.Run > sensor.FrozenAfter {
				v.frozen, blame = append(v.frozen, s), blame+frozenBlame
			}
		}
		state.Blame = float64((1-e.Smoothing)*state.Blame*mostRemembered/most) + float64(e.Smoothing*blame)
	}
	if v.statistics = u.Statistics; max(v.statistics[0], v.statistics[1]) > 1 || v.frozen != nil {
		u.Over, u.Quiet = u.Over+1, 0
	} else {
		u.Over, u.Quiet = 0, u.Quiet+1
	}
	return v
}

// suspects ranks the sensors by some measure of blame, greatest first.
func (u *unit) suspects(blame func(sensorState) float64) (top []int) {
	for s, state := range u.Sensors {
		at, _ := slices.BinarySearchFunc(top, blame(state), func(t int, v float64) int { return cmp.Or(cmp.Compare(v, blame(u.Sensors[t])), -1) })
		if at < mostSuspects && blame(state) > 0 {
			top = slices.Insert(top, at, s)[:min(len(top)+1, mostSuspects)]
		}
	}
	for len(top) > 1 && blame(u.Sensors[top[len(top)-1]]) < leastBlame*blame(u.Sensors[top[0]]) {
		top = top[:len(top)-1]
	}
	return top
}

func byBlame(s sensorState) float64 { return s.Blame }
func byShare(s sensorState) float64 { return s.Share }

// shareBlame gives each row of an episode a vote. Early rows count for more, as a fault spreads, and its later symptoms can outgrow its cause.
func (u *unit) shareBlame() {
	const earlyRows = 10
	total, vote := 0.0, 1/math.Pow(float64(u.Episode.Rows+earlyRows), 2)
	for _, s := range u.Sensors {
		total += max(s.Blame, 0)
	}
	for s := 0; s < len(u.Sensors) && total > 0; s++ {
		u.Sensors[s].Share += vote * max(u.Sensors[s].Blame, 0) / total
	}
}
