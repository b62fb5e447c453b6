package demo

import (
	"fmt"
	"math"
	"math/rand/v2"
)

const (
	header                     = "feed,reflux,steam,top_temperature,bottom_temperature,pressure,impurity\n"
	historyRows, rowsPerSecond = 2000, 10
)

// The story repeats. These are its seconds.
const driftStarts, driftEnds, faultStarts, faultEnds, cleaned, cycle = 10, 15, 70, 90, 150, 300

// column simulates a distillation column, and the impurity that a laboratory would measure.
type column struct {
	rng *rand.Rand
	row int
}

// next returns some more lines of CSV: first of the history, and then live.
func (c *column) next(rows int) (lines []byte) {
	for range rows {
		t, noise := float64(c.row), func(size float64) float64 { return size * c.rng.NormFloat64() }
		feed, reflux := 50+8*math.Sin(t/23)+3*math.Sin(t/7.1), 2.5+0.5*math.Sin(t/13.7)
		steam := 0.12 * feed * (1 + reflux)
		pressure := 1.8 + 0.001*steam*steam
		top, impurity := 78+6/reflux+4*pressure, 0.4+0.06*feed/(reflux*reflux)
		bottom := 96 + 0.2*steam + 5*pressure
		// Fouling, which no sensor sees, lasts until the column is cleaned. The fault is in a thermometer.
		second := math.Mod(float64(c.row-historyRows)/rowsPerSecond, cycle)
		if second > driftStarts && second < cleaned {
			impurity += 0.15 * min((second-driftStarts)/(driftEnds-driftStarts), 1)
		}
		if second > faultStarts && second < faultEnds {
			bottom += 1.2
		}
		lines = fmt.Appendf(lines, "%.4f,%.4f,%.4f,%.4f,%.4f,%.4f,%.4f\n",
			feed+noise(0.1), reflux+noise(0.01), steam+noise(0.1), top+noise(0.05), bottom+noise(0.1), pressure+noise(0.005), impurity+noise(0.02))
		c.row++
	}
	return lines
}
