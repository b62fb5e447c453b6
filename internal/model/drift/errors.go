package drift

import (
	"cmp"
	"math"
	"slices"
)

// Correction says how a model's recent errors change its answers.
type Correction struct {
	// Share of an exponential mean of the errors is added to each prediction. Each new error has the weight Rate.
	Share float64 `json:"share,omitempty"`
	Rate  float64 `json:"rate,omitempty"`
	// Delay is how many labels late a label counts as, if it does not say when it arrived.
	Delay int `json:"delay,omitempty"`
	State
}

// State sums up the errors so far.
type State struct {
	// Mean and Size are the exponential means of the errors, and of their sizes.
	Mean float64 `json:"mean,omitempty"`
	Size float64 `json:"size,omitempty"`
	// Stretch is the logarithm of the factor on an interval's width.
	Stretch float64 `json:"stretch,omitempty"`
}

// Outcome compares a label with the uncorrected answer that its row had. Either number can be NaN.
type Outcome struct {
	// Error is the label less the prediction, and HalfWidth is how far the interval reached on that side.
	Error, HalfWidth float64
}

const (
	// stretchStep is about the share by which a miss widens the intervals.
	stretchStep = 0.15
	// Without bounds, a long run of misses or of hits would take as long again to undo.
	leastStretch, mostStretch = -2, 5
)

// Bias is what a state adds to a prediction.
func (c Correction) Bias(s State) float64 { return c.Share * s.Mean }

// WithError returns a state whose means have one more error. One far above the usual size counts
// for less, as a short upset would otherwise spoil the predictions after it.
func (c Correction) WithError(s State, err float64) State {
	const sizeRate, mostSizes = 0.05, 2.5
	if !(math.Abs(err) <= math.MaxFloat64) {
		return s
	}
	s.Size = (1-sizeRate)*cmp.Or(s.Size, math.Abs(err)) + sizeRate*math.Abs(err)
	s.Mean = (1-c.Rate)*s.Mean + c.Rate*min(max(err, -mostSizes*s.Size), mostSizes*s.Size)
	return s
}

// Misses reports whether a label lay outside the interval that its row had in the state then.
func (c Correction) Misses(then State, o Outcome) bool {
	return math.Abs(o.Error-c.Bias(then)) > o.HalfWidth*math.Exp(then.Stretch)
}

// Next updates the state now with a label. then is the state in which the label's row was answered.
// present, unless 0, is the HalfWidth that the row would have now.
// A label outside its interval widens later intervals, and one inside narrows them. The two steps balance at the wanted coverage.
func (c Correction) Next(now, then State, o Outcome, present, coverage float64) State {
	now = c.WithError(now, o.Error)
	// Labels that come late and together would all push one way, long after the width has been mended: by the stretch, or by what the estimator has learned.
	stretch := min(max(then.Stretch, now.Stretch-math.Ln2), now.Stretch+math.Ln2)
	miss, limit := math.Abs(o.Error-c.Bias(then)), o.HalfWidth*math.Exp(stretch)
	if mended := present * math.Exp(now.Stretch) / 2; mended > limit {
		limit = mended
	}
	if miss > limit {
		now.Stretch += stretchStep * coverage
	} else if miss <= limit {
		now.Stretch -= stretchStep * (1 - coverage)
	}
	now.Stretch = min(max(now.Stretch, leastStretch), mostStretch)
	return now
}

// Replay is a history's labels, in the order in which they were learned.
type Replay struct {
	Outcomes []Outcome
	// Known has, for each label, how many labels had been learned when its row was answered.
	Known []int
	// Rows has the number of each label's row.
	Rows []int64
}

// Errors returns what would be left of each error after a correction.
func (r Replay) Errors(c Correction) []float64 {
	errors, states := make([]float64, len(r.Outcomes)), make([]State, len(r.Outcomes)+1)
	for i, o := range r.Outcomes {
		errors[i], states[i+1] = o.Error-c.Bias(states[r.Known[i]]), c.WithError(states[i], o.Error)
	}
	return errors
}

// SquaredError returns the mean squared error after a correction, and the number of labels that had a prediction. Without any, the mean is +Inf.
func SquaredError(replays []Replay, c Correction) (mean float64, count int) {
	return meanOf(func(e float64) float64 { return e * e }, replays, c)
}

func meanOf(cost func(float64) float64, replays []Replay, c Correction) (mean float64, count int) {
	var sum float64
	for _, r := range replays {
		for _, e := range r.Errors(c) {
			if e*e <= math.MaxFloat64 {
				sum, count = sum+cost(e), count+1
			}
		}
	}
	if count == 0 {
		return math.Inf(1), 0
	}
	return sum / float64(count), count
}

// Loss is the square of the mean absolute error. It is steadier than the squared error, which one upset in a history can decide.
func Loss(replays []Replay, c Correction) (loss float64, count int) {
	mean, count := meanOf(math.Abs, replays, c)
	return mean * mean, count
}

// ChooseBias returns the share and rate with the least error, or none if they gain too little.
func ChooseBias(replays []Replay) (best Correction) {
	const leastGain = 0.99
	least, _ := SquaredError(replays, best)
	least *= leastGain
	for _, rate := range []float64{0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1} {
		for tenths := 1; tenths <= 10; tenths++ {
			c := Correction{Share: float64(tenths) / 10, Rate: rate}
			if squares, _ := SquaredError(replays, c); squares < least {
				best, least = c, squares
			}
		}
	}
	return best
}

// FirstStretch returns the stretch at which intervals would have held the wanted share of the labels. It never narrows them,
// as the errors of a frozen model grow.
func FirstStretch(replays []Replay, c Correction, coverage float64) float64 {
	var ratios []float64
	for _, r := range replays {
		for i, e := range r.Errors(c) {
			if ratio := math.Abs(e) / r.Outcomes[i].HalfWidth; ratio <= math.MaxFloat64 {
				ratios = append(ratios, ratio)
			}
		}
	}
	if float64(len(ratios))*(1-coverage) < 2 {
		return 0
	}
	slices.Sort(ratios)
	return min(max(math.Log(ratios[int(coverage*float64(len(ratios)))]), 0), mostStretch)
}
