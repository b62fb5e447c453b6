package fit

import (
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"
)

// losses are the logarithms of a model's squared error in stretches of a history.
// Long stretches are nearly independent where rows are not, and by its logarithm one upset decides nothing.
type losses []float64

// clearErrors is how many standard errors of a gain are taken for luck.
const clearErrors = 2

// clearlyBelow reports whether the gain over other losses on the same stretches is worthwhile, less so many standard errors.
func (l losses) clearlyBelow(others losses, standardErrors float64) bool {
	if len(l) == 0 || len(l) != len(others) {
		return false
	}
	gain, deviation := stat.MeanStdDev(floats.SubTo(make([]float64, len(l)), others, l), nil)
	return gain-standardErrors*stat.StdErr(deviation, float64(len(l))) > -math.Log(worthwhile)
}

// clearlyBeats reports whether a trial gains more than the noise of the replay, on the rows that both trials answered.
func (t trial) clearlyBeats(other trial) bool {
	theirs := map[int64]float64{}
	for _, r := range other.replays {
		for i, e := range r.Errors(other.correction) {
			theirs[r.Rows[i]] = math.Abs(e)
		}
	}
	var own, others []float64
	for _, r := range t.replays {
		for i, e := range r.Errors(t.correction) {
			if size, both := theirs[r.Rows[i]]; both && size+math.Abs(e) <= math.MaxFloat64 {
				own, others = append(own, math.Abs(e)), append(others, size)
			}
		}
	}
	return len(own) >= folds && stretchLosses(own).clearlyBelow(stretchLosses(others), clearErrors)
}

// stretchLosses takes the sizes of errors. Like drift.Loss, it squares their mean.
func stretchLosses(sizes []float64) (l losses) {
	for fold := range folds {
		l = append(l, 2*math.Log(stat.Mean(sizes[fold*len(sizes)/folds:(fold+1)*len(sizes)/folds], nil)+1e-300))
	}
	return l
}
