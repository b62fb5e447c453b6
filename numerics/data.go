package numerics

import (
	"slices"

	"github.com/kernflow/kernflow/internal/base/setting"
	"github.com/kernflow/kernflow/internal/compute/record"
	"github.com/kernflow/kernflow/numerics/internal/data"
	"github.com/kernflow/kernflow/numerics/internal/lwlr"
)

// Matrix is a table of numbers stored row by row: element (i, j) is Data[i*Cols+j].
type Matrix struct {
	Rows, Cols int
	Data       []float64
}

// Row returns row i without copying it.
func (m Matrix) Row(i int) []float64 { return data.Matrix(m).Row(i) }

// Samples are labelled rows: Y[i] is the target of row i of X. All numbers must be finite.
type Samples struct {
	X Matrix
	Y []float64
	// Weights is nil for equal weights. Each is 0, or from 1e-50 to 1e50.
	Weights []float64
}

func (s Samples) internal() data.Samples {
	return data.Samples{X: data.Matrix(s.X), Y: s.Y, Weights: s.Weights}
}

// Scale says how features are brought to a common unit before a fit.
type Scale = data.Scale

const (
	// ScaleZ subtracts the mean and divides by the standard deviation (n − 1).
	// It is what the empty Scale means.
	ScaleZ = data.ScaleZ
	// ScaleNone leaves the features in their own units.
	ScaleNone = data.ScaleNone
)

// Status says how far the answer for one query can be trusted. A query gets
// the largest status that applies. Its String method gives the name in the status column of results.
type Status = data.Status

const (
	// OK is an answer without reservation.
	OK = data.OK
	// Extrapolated is an answer outside the samples' range in some feature. For a tuned LWLR, it is one for a query unlike the held-out rows.
	Extrapolated = data.Extrapolated
	// RankDeficient is an answer for which the samples do not fix every slope.
	RankDeficient = data.RankDeficient
	// NoSupport has no answer, because no sample has weight at the query.
	NoSupport = data.NoSupport
	// InvalidInput has no answer, because a feature is missing or not finite, or the answer overflows.
	InvalidInput = data.InvalidInput
	// Imputed is an answer for which a missing feature was filled in. It and the later statuses come only from models on named columns.
	Imputed = data.Imputed
	// UnseenLevel is an answer for a category's level that no sample of the fit had, so it is outside the samples whatever else holds.
	UnseenLevel = data.UnseenLevel
	// UnknownGroup has no answer, because a model with groups was fitted on none of that name.
	UnknownGroup = data.UnknownGroup
	// Excluded has no answer, because the row does not count by its model's condition, as in a stop.
	Excluded = data.Excluded
	// ImputedExtrapolated is an answer that is both Imputed and Extrapolated.
	ImputedExtrapolated = data.ImputedExtrapolated
)

// Outputs asks a regression model for more than the value and status.
type Outputs struct {
	// Slopes fills Predictions.Slopes.
	Slopes bool
	// Interval, such as 0.95, fills StdError, Lower and Upper.
	Interval float64
	// OfMean makes Lower and Upper bound the fit's own mean, in place of a new observation.
	OfMean bool
	// Diagnostics makes LWLR fill Distance and EffectiveN.
	Diagnostics bool
}

// Check finds an output that Predict would refuse.
func (o Outputs) Check() error { return o.internal().Check() }

func (o Outputs) internal() data.Outputs {
	return data.Outputs{Slopes: o.Slopes, Interval: o.Interval, OfMean: o.OfMean, Diagnostics: o.Diagnostics}
}

// CheckQuantiles finds a share that PredictQuantiles would refuse.
func CheckQuantiles(shares []float64) error {
	const most = 1000
	if len(shares) > most {
		return setting.Invalidf("{quantiles} has %d shares, and the limit is %d", len(shares), most)
	}
	for i, share := range shares {
		if !(share > 0 && share < 1) {
			return setting.Invalidf("{quantiles} has %v; each must be a share above 0 and below 1, such as 0.05,0.5,0.95", share)
		} else if slices.Contains(shares[:i], share) {
			return setting.Invalidf("{quantiles} has %v twice", share)
		}
	}
	return nil
}

// Predictions holds one entry, or one row, for each query. A missing number is NaN.
type Predictions struct {
	Value  []float64
	Status []Status
	// Slopes has a column for each feature, in target units per feature unit.
	Slopes Matrix
	// StdError is that of Value. Lower and Upper bound a new observation. All
	// three are missing where the fit has less than one degree of freedom.
	StdError, Lower, Upper []float64
	// Distance is to the nearest sample, in scaled units, and EffectiveN is 1/Σw².
	Distance, EffectiveN []float64
	// Quantiles has a column for each share given to PredictQuantiles.
	Quantiles [][]float64
}

func predictionsOf(p *data.Predictions, err error) (*Predictions, error) {
	if err != nil {
		return nil, err
	}
	return &Predictions{
		Value: p.Value, Status: p.Status, Slopes: Matrix(p.Slopes),
		StdError: p.StdError, Lower: p.Lower, Upper: p.Upper, Distance: p.Distance, EffectiveN: p.EffectiveN, Quantiles: p.Quantiles,
	}, nil
}

// maxTerms bounds a least-squares fit, whose memory grows with the square of its terms.
const maxTerms = 2000

func checkWindow(window int) error {
	if window < 0 || window == 1 {
		return setting.Invalidf("{window} is %d; it must be at least 2", window)
	}
	return nil
}

// decode reads what every stored model has: its settings, its scaling and its other arrays.
func decode[Config interface{ resolved(int) (Config, error) }](stored []byte) (config Config, scaling data.Scaling, arrays record.Arrays, err error) {
	if arrays, err = record.Decode(stored, &config); err != nil {
		return config, scaling, nil, err
	}
	scaling, err = data.LoadScaling(arrays)
	if c, ok := any(config).(LWLRConfig); ok && c.Metric != nil && err == nil {
		c.Metric.learned, err = lwlr.LoadMetric(arrays, scaling.Features())
	}
	if err == nil {
		config, err = config.resolved(scaling.Features())
	}
	return config, scaling, arrays, err
}

// orNil returns nil with an error, so that callers never see a half-made result.
func orNil[T any](result *T, err error) (*T, error) {
	if err != nil {
		return nil, err
	}
	return result, nil
}
