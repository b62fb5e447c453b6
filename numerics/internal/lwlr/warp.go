package lwlr

import (
	"math"

	"gonum.org/v1/gonum/stat"

	"github.com/kernflow/kernflow/numerics/internal/data"
)

// warp pulls in the long tail of a scaled feature, such as an area or an income, whose few large values would
// otherwise set the scale for all. It is gain·log(1 + rate·(v − edge)) from the short tail's edge on, and a straight
// line before. The zero value changes nothing.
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

// apply changes the scaled rows, and returns them.
func (ws warps) apply(scaled data.Matrix) data.Matrix {
	for j, w := range ws {
		for i := j; i < len(scaled.Data) && w.rate != 0; i += scaled.Cols {
			scaled.Data[i] = w.at(scaled.Data[i])
		}
	}
	return scaled
}

// fitWarps returns nil if no feature is skewed.
func fitWarps(scaled data.Matrix) (ws warps) {
	columns := scaled.Transposed()
	for j := range columns.Rows {
		if w := fitWarp(columns.Row(j)); w.rate != 0 {
			ws = append(ws, make(warps, columns.Rows-len(ws))...)
			ws[j] = w
		}
	}
	return ws
}

// fitWarp finds the mildest warp that makes the values about symmetric, and keeps their deviation.
func fitWarp(values []float64) (w warp) {
	const skewed, symmetric, mildest, strongest = 0.8, 0.5, 0.25, 16 // the rates are per deviation
	skew, deviation := stat.Skew(values, nil), stat.StdDev(values, nil)
	low, high, between := values[0], values[0], false
	for _, v := range values {
		between = between || low != high && v != low && v != high
		low, high = min(low, v), max(high, v)
	}
	if !between || !(math.Abs(skew) >= skewed) {
		return w
	}
	side, warped := math.Copysign(1, skew), make([]float64, len(values))
	for rate := mildest; rate <= strongest && (w.rate == 0 || side*stat.Skew(warped, nil) >= symmetric); rate *= 2 {
		w = warp{edge: side * min(side*low, side*high), rate: side * rate / deviation, gain: side}
		for i, v := range values {
			warped[i] = w.at(v)
		}
	}
	w.gain *= deviation / stat.StdDev(warped, nil)
	return w
}
