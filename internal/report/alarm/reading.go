package alarm

import (
	"fmt"
	"math"
	"strconv"
)

// worstReading is a sensor's reading in that row of an episode to which it contributed most, or in which it was frozen.
type worstReading struct {
	Contribution float32 `json:"blame,omitempty"`
	Value        float64 `json:"value,omitempty"`
	Expected     float64 `json:"expected,omitempty"`
	Frozen       bool    `json:"frozen,omitempty"`
}

// note keeps the worse of two readings. A state has no expected value, and so none.
func (w *worstReading) note(s Sensor, frozen bool) {
	if frozen {
		*w = worstReading{Value: s.Value, Frozen: true}
	} else if !w.Frozen && s.Contribution > w.Contribution && finite(s.Value-s.Expected) {
		*w = worstReading{Contribution: s.Contribution, Value: s.Value, Expected: s.Expected}
	}
}

// describe gives as many digits as show the first two of the difference.
func (w worstReading) describe(name string) string {
	if w.Frozen {
		return fmt.Sprintf("%s froze at %s", name, rounded(w.Value, 15))
	} else if w.Value == w.Expected {
		return ""
	}
	order := func(v float64) int { return int(math.Floor(math.Log10(math.Abs(v)))) }
	show := func(v float64) string {
		if v == 0 || order(v) < order(w.Value-w.Expected)-2 {
			return "0"
		}
		return rounded(v, min(max(order(v)-order(w.Value-w.Expected)+2, order(v)+1, 1), 15))
	}
	return fmt.Sprintf("%s read %s, expected %s", name, show(w.Value), show(w.Expected))
}

func rounded(v float64, digits int) string { return strconv.FormatFloat(v, 'g', digits, 64) }
