package score

import "math"

// Regression compares predictions and their intervals with labels. The zero value is ready to use.
// Its figures are NaN until a row counts towards them.
type Regression struct {
	// Rows counts the rows that have both a label and a prediction.
	Rows      int64
	Intervals Intervals

	// The error of a row is its label less its prediction.
	errors, absoluteErrors, squaredErrors float64
	// Welford's means and sums of products, of predictions x and labels y, stay exact beside a large offset.
	meanX, meanY, xx, xy, yy float64
	// logLoss is NaN from the first label that is not 0 or 1.
	logLoss float64
}

// Intervals counts the rows that have a prediction, by what their interval says.
type Intervals struct {
	// Null rows have no interval. Judged rows have an interval and a label, and Inside rows have the label in the interval.
	Null, Judged, Inside int64
}

// Add counts one row. Any of the numbers may be NaN, for a value that the row lacks.
func (r *Regression) Add(label, prediction, lower, upper float64) {
	r.AddAll([]float64{label}, []float64{prediction}, []float64{lower}, []float64{upper})
}

// AddAll counts a row for each prediction. lower and upper are nil if the model has no intervals.
func (r *Regression) AddAll(labels, predictions, lower, upper []float64) {
	r.addErrors(labels, predictions)
	for i := 0; i < len(predictions) && !math.IsNaN(r.logLoss); i++ {
		switch y, p := labels[i], predictions[i]; {
		case math.IsNaN(y + p):
		case y == 0 || y == 1:
			r.logLoss -= math.Log(min(max(1-math.Abs(y-p), leastProbability), 1))
		default:
			r.logLoss = math.NaN()
		}
	}
	for i := range lower {
		switch {
		case math.IsNaN(predictions[i]):
		case math.IsNaN(lower[i]):
			r.Intervals.Null++
		case lower[i] <= labels[i] && labels[i] <= upper[i]:
			r.Intervals.Judged++
			r.Intervals.Inside++
		case math.Abs(labels[i]) <= math.MaxFloat64:
			r.Intervals.Judged++
		}
	}
}

func (r *Regression) addErrors(labels, predictions []float64) {
	// Local copies stay in registers.
	rows, meanX, meanY, xx, xy, yy := r.Rows, r.meanX, r.meanY, r.xx, r.xy, r.yy
	errors, absolute, squared := r.errors, r.absoluteErrors, r.squaredErrors
	for i, x := range predictions {
		y := labels[i]
		miss := y - x
		if !(miss*miss <= math.MaxFloat64) {
			continue
		}
		rows++
		dx, dy, share := x-meanX, y-meanY, 1/float64(rows) // the next row need not wait for this division
		meanX, meanY = meanX+dx*share, meanY+dy*share
		xx, xy, yy = xx+dx*(x-meanX), xy+dx*(y-meanY), yy+dy*(y-meanY)
		errors, absolute, squared = errors+miss, absolute+math.Abs(miss), squared+miss*miss
	}
	*r = Regression{rows, r.Intervals, errors, absolute, squared, meanX, meanY, xx, xy, yy, r.logLoss}
}

// leastProbability keeps one sure and wrong answer from making the log loss infinite.
const leastProbability = 1e-6

// LogLoss is the mean of minus the logarithm of the probability that each label of 0 or 1 was given.
func (r Regression) LogLoss() float64 { return r.logLoss / float64(r.Rows) }

// RMSE is the root of the mean squared error.
func (r Regression) RMSE() float64 { return math.Sqrt(r.squaredErrors / float64(r.Rows)) }

// MAE is the mean absolute error.
func (r Regression) MAE() float64 { return r.absoluteErrors / float64(r.Rows) }

// Bias is the mean of label less prediction.
func (r Regression) Bias() float64 { return r.errors / float64(r.Rows) }

// Correlation is Pearson's, between labels and predictions. It is NaN if either is constant.
func (r Regression) Correlation() float64 { return r.xy / math.Sqrt(r.xx*r.yy) }

// Coverage is the share of the labels that lie in their interval, among the rows that have both.
func (r Regression) Coverage() float64 {
	return float64(r.Intervals.Inside) / float64(r.Intervals.Judged)
}

// Known returns nil for a figure that is not finite, which JSON cannot hold.
func Known(figure float64) *float64 {
	if !(math.Abs(figure) <= math.MaxFloat64) {
		return nil
	}
	return &figure
}
