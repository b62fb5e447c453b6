package estimator

import (
	"math"
	"slices"
	"testing"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/model/column"
	"github.com/kernflow/kernflow/numerics"
)

// The samples give y = 2.2 + 0.6x, with a residual variance of 0.8 on 3 degrees of freedom.
func TestABandedRegressionNamesAndFillsItsColumns(t *testing.T) {
	samples := numerics.Samples{X: numerics.Matrix{Rows: 5, Cols: 1, Data: []float64{1, 2, 3, 4, 5}}, Y: []float64{2, 4, 5, 4, 5}}
	fit, err := numerics.FitOLS(t.Context(), samples, numerics.OLSConfig{})
	if err != nil {
		t.Fatal(err)
	}
	r := Regression{Features: []string{"x"}, Outputs: numerics.Outputs{Slopes: true, Interval: 0.95}}
	m := Banded(r.OLS(fit), r.ForBand(0.95).OLS(fit))
	queries, _ := codec.NewBatch(codec.Floats("x", []float64{3}))
	columns, err := m.Answer(t.Context(), queries)
	if err != nil || !slices.Equal(column.Names(columns), m.Results().Names()) {
		t.Fatalf("got the columns %v, want %v: %v", column.Names(columns), m.Results(), err)
	}
	const studentsT = 3.182446305
	ofRow, ofMean := studentsT*math.Sqrt(0.8*1.2), studentsT*math.Sqrt(0.8/5)
	results, _ := codec.NewBatch(columns...)
	for name, want := range map[string]float64{"prediction": 4, "slope_x": 0.6, "upper": 4 + ofRow, "band_lower": 4 - ofMean, "band_upper": 4 + ofMean} {
		if got := column.Floats(results, name)[0]; !(math.Abs(got-want) < 1e-6) {
			t.Errorf("%s is %v, want %v", name, got, want)
		}
	}
	if row, err := m.PredictRow(t.Context(), []float64{3}); err != nil || !(math.Abs(row.Prediction-4)+math.Abs(row.Below-ofRow)+math.Abs(row.Above-ofRow) < 1e-6) {
		t.Errorf("one row gives %+v: %v", row, err)
	}
}
