package monitor

import (
	"cmp"
	"math"
	"slices"

	"github.com/kernflow/kernflow/numerics/internal/data"
)

// period is a copy of the samples or of the calibration rows, from which a fit removes what is not normal.
type period struct {
	data.Matrix
	// numbers has the place that each row had at first.
	numbers     []int
	states      rareStates
	calibration bool
	// sensors has the sensor of each column.
	sensors []int
	found   *Findings
}

// newPeriod takes infinite values for gaps too.
func newPeriod(x data.Matrix, calibration bool, sensors []int, found *Findings) *period {
	p := &period{Matrix: x, numbers: make([]int, x.Rows), calibration: calibration, sensors: sensors, found: found}
	p.Data = slices.Clone(x.Data)
	for at, v := range p.Data {
		if math.IsInf(v, 0) {
			p.Data[at] = math.NaN()
		}
	}
	for i := range p.numbers {
		p.numbers[i] = i
	}
	p.states = findRareStates(p.Matrix)
	return p
}

func (p *period) place(sensor, from, to int) Reading {
	return Reading{Row: p.numbers[from], Rows: p.numbers[to-1] + 1 - p.numbers[from], Sensor: sensor, Calibration: p.calibration}
}

// dropStops removes stops and dropouts, and then glitches. It fails if too little would be left.
func (p *period) dropStops() error {
	stops := findStops(p.Matrix, p.sensors, p.states, farStretches, heldStretches)
	if share := rowsOf(stops) / float64(p.Rows); share > mostLeftOut {
		longest := slices.MaxFunc(stops, func(a, b stretch) int { return cmp.Compare(a.rows(), b.rows()) })
		return &StopError{p.place(longest.sensors[0], longest.from, longest.to), share}
	}
	p.leaveOut(stops)
	fences := fencesOf(p.Matrix)
	for at, v := range p.Data {
		if i, j := at/p.Cols, at%p.Cols; (v < fences.Low[j] || v > fences.High[j]) && !p.states.active[i] {
			p.dropGlitch(i, j)
		}
	}
	return nil
}

// leaveOut makes gaps of one sensor's dropout, and removes the rows of any other stretch.
func (p *period) leaveOut(stops []stretch) {
	if len(stops) == 0 {
		return
	}
	gone := make([]bool, p.Rows)
	for _, s := range stops {
		place := p.place(s.sensors[0], s.from, s.to)
		if s.flat && len(s.sensors) == 1 {
			p.found.Dropouts = append(p.found.Dropouts, place)
			for at := s.from * p.Cols; at < s.to*p.Cols; at++ {
				if p.sensors[at%p.Cols] == place.Sensor {
					p.Data[at] = math.NaN()
				}
			}
			continue
		}
		p.found.Stops = append(p.found.Stops, place)
		for i := s.from; i < s.to; i++ {
			gone[i] = true
		}
	}
	kept := 0
	for i, isGone := range gone {
		if !isGone {
			copy(p.Row(kept), p.Row(i))
			p.numbers[kept], kept = p.numbers[i], kept+1
		}
	}
	p.Matrix, p.numbers = p.Slice(0, kept), p.numbers[:kept]
	p.states = findRareStates(p.Matrix)
}

func (p *period) dropGlitch(i, j int) {
	if p.Row(i)[j] = math.NaN(); p.sensors[j] == j {
		p.found.Glitches = append(p.found.Glitches, p.place(j, i, i+1))
	}
}

// fencesOf returns the bounds of glitches: a range beyond the other values, or about 8 deviations from the mean for Gaussian noise.
func fencesOf(x data.Matrix) data.Extent {
	var ends data.Ends
	ends.Add(x)
	return ends.Fences(1)
}

// dropMisfits removes the stretches and values that are within their range, but far from what the other columns expect.
// One wrong value disturbs its neighbours' residuals too, so a row loses only its worst.
func (p *period) dropMisfits(l *linear) (dropped bool) {
	const leastDeviations = 6
	residuals := l.residuals(p.Matrix)
	stops := findStops(residuals, p.sensors, p.states, func(column, scratch []float64) []stretch {
		stretches := farStretches(column, scratch)
		for k := range stretches {
			stretches[k].flat, stretches[k].off = false, false // a residual's zero means nothing
		}
		return stretches
	})
	fences, next := fencesOf(residuals), 0
	for i := range p.Rows {
		if next < len(stops) && i >= stops[next].to {
			next++
		}
		worst, size := -1, float64(leastDeviations)
		for j, v := range residuals.Row(i) {
			if (v < fences.Low[j] || v > fences.High[j]) && math.Abs(v) > size {
				worst, size = j, math.Abs(v)
			}
		}
		switch {
		case next < len(stops) && i == stops[next].from:
			stops[next].sensors = []int{p.sensors[largest(residuals.Row((i+stops[next].to)/2))]}
		case next < len(stops) && i > stops[next].from:
		case worst >= 0 && !p.states.active[i]:
			p.dropGlitch(i, worst)
			dropped = true
		}
	}
	p.leaveOut(stops)
	return dropped || len(stops) > 0
}

// largest returns the place of the value that is furthest from zero.
func largest(values []float64) (at int) {
	for j, v := range values {
		if math.Abs(v) > math.Abs(values[at]) {
			at = j
		}
	}
	return at
}
