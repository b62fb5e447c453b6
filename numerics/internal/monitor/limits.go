package monitor

import (
	"fmt"
	"math"
	"slices"

	"github.com/kernflow/kernflow/numerics/internal/data"
)

// Limits has pairs of T² and SPE.
type Limits struct {
	// Smoothed are the limits of the running means, which start at the Mean of normal rows. Lone are the limits of a row by itself.
	Smoothed, Lone, Mean [2]float64
	// Rows counts the held-out rows that set them.
	Rows int
}

// rounding is the least value that a statistic is taken to have.
const rounding = 1e-9

func newLimits(unseen *Examination, config Config, unsettled bool) (l Limits, err error) {
	var statistics [2][]float64
	for k, values := range [2][]float64{unseen.T2, unseen.SPE} {
		statistics[k] = slices.DeleteFunc(slices.Clone(values), math.IsNaN)
	}
	if l.Rows = len(statistics[0]); l.Rows < leastRows {
		return l, fmt.Errorf("the limits need at least %d rows with a reading, and there are %d", leastRows, l.Rows)
	}
	l.Mean = [2]float64{data.Mean(statistics[0]), data.Mean(statistics[1])}
	l.Lone = jointLimits(statistics, 0, 1-config.Confidence, unsettled)
	for k, values := range statistics {
		smoothed := l.Mean[k]
		for i, v := range values {
			smoothed += config.Smoothing * (v - smoothed)
			values[i] = smoothed
		}
	}
	l.Smoothed = jointLimits(statistics, config.ClearAfter, 1-config.Confidence, unsettled)
	return l, nil
}

// jointLimits returns limits that put a share of the rows in an alarm, which lasts for some rows after either statistic was over its limit.
//
// The logarithm of each statistic is scaled so that its top tenth falls off like exp(−x). One limit then serves both.
// A quantile needs about ten alarms to be steady. Further out than the rows give those, the limit follows that tail.
// In a plant that is unsettled, the tail's scale rests on a few peaks. Allowing for that gives Lomax's distribution.
func jointLimits(statistics [2][]float64, clearAfter int, share float64, unsettled bool) (limits [2]float64) {
	const tail, steadyAlarms, mostShare, leastScale = 0.1, 10, 0.2, 0.01
	n := len(statistics[0])
	worst := slices.Repeat([]float64{math.Inf(-1)}, n)
	var start, scale [2]float64
	for k, values := range statistics {
		logs := make([]float64, n)
		for i, v := range values {
			logs[i] = math.Log(max(v, rounding))
		}
		start[k] = data.Quantile(slices.Clone(logs), 1-tail)
		for _, v := range logs {
			scale[k] += max(v-start[k], 0) / (tail * float64(n))
		}
		scale[k] = max(scale[k], leastScale)
		for i, v := range logs {
			worst[i] = max(worst[i], (v-start[k])/scale[k])
		}
	}
	held := make([]float64, n)
	for i := range held {
		held[i] = slices.Max(worst[max(i-clearAfter, 0) : i+1])
	}
	measured := max(share, min(steadyAlarms*float64(clearAfter+1)/float64(n), mostShare))
	beyond := math.Log(measured / share)
	if unsettled {
		const peakRows, leastPeaks = 8, 3
		peaks := max(tail*float64(n)/peakRows, leastPeaks)
		beyond = peaks * math.Expm1(beyond/peaks)
	}
	level := data.Quantile(held, 1-measured) + beyond
	for k := range limits {
		limits[k] = math.Exp(start[k]+scale[k]*level) * (1 + rounding)
	}
	// No row's SPE reaches 2, and one far from all samples has at least 1.
	limits[1] = min(limits[1], max(slices.Max(statistics[1]), 0.9))
	return limits
}
