package lwlr

import "math"

// warp pulls in the long tail of a scaled feature, such as an area or an income, whose few large values would
// otherwise set the scale for all. It is gain·log(1 + rate·(v − edge)) from the short tail's edge on, and a straight
// line before. The zero value changes nothing. Tuning makes none, but model files of format v2 have them.
type warp struct{ edge, rate, gain float64 }

func (w warp) at(v float64) float64 {
	z := w.rate * (v - w.edge)
	switch {
	case w.rate == 0:
		return v
	case z > 0:
		z = math.Log1p(z)
	}
	return w.gain * z
}

func (w warp) slope(v float64) float64 {
	if w.rate == 0 {
		return 1
	}
	return w.gain * w.rate / (1 + max(w.rate*(v-w.edge), 0))
}

// warps has a warp for each feature, or is nil.
type warps []warp
