package data

import (
	"math"
	"slices"

	"github.com/kernflow/kernflow/internal/compute/alike"
)

// mostOutside bounds how many values at one end of a column can be glitches.
const mostOutside = 200

// Ends keeps the greatest and the least values of each column, in memory that does not grow with the rows.
type Ends struct{ columns []columnEnds }

type columnEnds struct {
	count  int
	values []float64
	// Values between low and high can no longer reach either end.
	low, high float64
}

// Add takes in some rows, and skips their gaps.
func (e *Ends) Add(x Matrix) {
	const kept = mostOutside + 1
	if e.columns == nil {
		e.columns = make([]columnEnds, x.Cols)
	}
	for i := range x.Rows {
		for j, v := range x.Row(i) {
			c := &e.columns[j]
			if math.IsNaN(v) {
				continue
			} else if c.count++; c.count > 4*kept && v >= c.low && v <= c.high {
				continue
			}
			if c.values = append(c.values, v); len(c.values) == 4*kept {
				slices.Sort(c.values)
				c.values = slices.Delete(c.values, kept, 3*kept)
				c.low, c.high = c.values[kept-1], c.values[kept]
			}
		}
	}
}

// Fences returns the bounds outside which a value is a glitch. They lie some ranges beyond
// the range of a column, which is taken without the few outermost values at each end.
func (e *Ends) Fences(ranges float64) Extent {
	fences := Extent{Low: slices.Repeat([]float64{math.Inf(-1)}, len(e.columns)), High: slices.Repeat([]float64{math.Inf(1)}, len(e.columns))}
	for j, c := range e.columns {
		if outside := min(2+c.count/500, c.count/20, mostOutside); outside > 0 {
			slices.Sort(c.values)
			low, high := c.values[outside], c.values[len(c.values)-1-outside]
			margin := ranges*(high-low) + alike.Slack(high)
			fences.Low[j], fences.High[j] = low-margin, high+margin
		}
	}
	return fences
}
