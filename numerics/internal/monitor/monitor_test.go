package monitor

import (
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"

	"github.com/kernflow/kernflow/numerics/internal/data"
)

func TestT2IsTheMahalanobisDistanceAndAGapIsItsRegression(t *testing.T) {
	rng, x := rand.New(rand.NewPCG(1, 1)), data.NewMatrix(2000, 2)
	for i := range x.Rows {
		v := rng.NormFloat64()
		x.Row(i)[0], x.Row(i)[1] = 10+v, 3*v+rng.NormFloat64()
	}
	l, err := fitLinear(t.Context(), x, leastRidge)
	if err != nil {
		t.Fatal(err)
	}
	var covariance mat.SymDense
	var factor mat.Cholesky
	stat.CovarianceMatrix(&covariance, mat.NewDense(x.Rows, 2, x.Data), nil)
	factor.Factorize(&covariance)
	a, b := x.Transposed().Row(0), x.Transposed().Row(1)
	distance := stat.Mahalanobis(mat.NewVecDense(2, []float64{12, -1}), mat.NewVecDense(2, []float64{stat.Mean(a, nil), stat.Mean(b, nil)}), &factor)
	intercept, slope := stat.LinearRegression(a, b, nil, false)

	z := l.scaled(data.Matrix{Rows: 2, Cols: 2, Data: []float64{12, -1, 12, math.NaN()}})
	var g gaps
	l.fill(z.Row(0), &g)
	if t2 := l.pull(make([]float64, 2), z.Row(0), &g); !(math.Abs(t2/(distance*distance)-1) < 1e-3) {
		t.Errorf("T² is %v, want %v", t2, distance*distance)
	}
	l.fill(z.Row(1), &g)
	if got, want := l.mean[1]+l.deviation[1]*z.Row(1)[1], intercept+12*slope; !(math.Abs(got-want) < 1e-5) {
		t.Errorf("the gap is filled with %v, want %v", got, want)
	}
}

// Each statistic is exponential, so a row is under a limit L with the probability 1 − exp(−L / mean).
func TestJointLimitsGiveTheShareOfRowsInAlarm(t *testing.T) {
	const share = 0.05
	rng, means := rand.New(rand.NewPCG(2, 2)), [2]float64{30, 0.01}
	var statistics [2][]float64
	for k, mean := range means {
		for range 100_000 {
			statistics[k] = append(statistics[k], mean*rng.ExpFloat64())
		}
	}
	for _, clearAfter := range []int{0, 4} {
		limits := jointLimits(statistics, clearAfter, share, false)
		quiet := (1 - math.Exp(-limits[0]/means[0])) * (1 - math.Exp(-limits[1]/means[1]))
		if got := 1 - math.Pow(quiet, float64(clearAfter+1)); !(math.Abs(got/share-1) < 0.1) {
			t.Errorf("clearing after %d rows: the limits %v put %v of the rows in alarm", clearAfter, limits, got)
		}
	}
}

func TestSurveySortsTheSensors(t *testing.T) {
	x, calibration := data.NewMatrix(100, 5), data.NewMatrix(10, 5)
	for i := range x.Rows {
		copy(x.Row(i), []float64{math.Sin(float64(i / 2)), math.NaN(), float64(i), 0, 7})
	}
	for i := range calibration.Rows {
		copy(calibration.Row(i), []float64{math.Cos(float64(i + 1)), 0, float64(100 + i), 0, 8})
	}
	var found Findings
	sensors := survey(x, calibration, columnsOf([]int{0, 1, 2, 3, 4}), &found)
	if want := (Findings{Empty: []int{1}, Counters: []int{2}, Constant: []int{3}, Moved: []int{4}}); !reflect.DeepEqual(found, want) {
		t.Errorf("got %+v", found)
	}
	// The first sensor holds each value for two rows.
	if sensors[0].frozenAfter != 3*2+10 || slices.ContainsFunc(x.Row(0)[1:], finite) {
		t.Errorf("got %+v, and the row %v", sensors[0], x.Row(0))
	}
}
