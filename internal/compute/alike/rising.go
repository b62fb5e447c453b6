package alike

import "math"

// Rising tells a clock, a counter or a running total, which is sure to leave its range. It may have been reset.
type Rising struct {
	values, rises, falls int
	first, last          float64
	// uneven says that some change was neither a rise by one, nor a fall from further up to 0 or 1.
	uneven bool
}

// Add takes the next value, and passes over a gap.
func (r *Rising) Add(v float64) {
	if !(math.Abs(v) <= math.MaxFloat64) {
		return
	} else if r.values++; r.values == 1 {
		r.first, r.last = v, v
	}
	step := v - r.last
	if r.last = v; step > 0 {
		r.rises++
	} else if step < 0 {
		r.falls++
	}
	r.uneven = r.uneven || step != 0 && step != 1 && !(step < -2 && (v == 0 || v == 1))
}

// RuledOut reports whether no further values can make OnlyRises true.
func (r *Rising) RuledOut() bool {
	const mostResets = 3
	return r.falls > mostResets
}

// OnlyRises judges the values so far.
func (r *Rising) OnlyRises() bool {
	switch {
	case r.RuledOut():
		return false
	case r.rises > FewValues*(1+r.falls):
		return true
	case r.falls > 0:
		return !r.uneven && r.rises > 3*r.falls
	}
	// A slow counter has risen only a few times. Once is enough if it was by one, and not between the states of a switch.
	return r.rises > 1 || r.last-r.first == 1 && r.first > 2 && r.first == math.Trunc(r.first)
}
