package numerics

import (
	"math"
	"math/rand/v2"
	"testing"

	"gonum.org/v1/gonum/stat"
)

// A regressor that varies a hundred times less than another must keep its slope, in any units.
func TestTuningKeepsSlopesOfUnscaledFeatures(t *testing.T) {
	s, _ := noisy(1, 250, 4, 5, func(x []float64) float64 { return 25*math.Sin(10*x[0])*math.Cos(6*x[1]) + 10*x[2] + 20*x[3] })
	for i := range s.X.Rows {
		for j, unit := range []float64{130, 80, 2, 400} {
			s.X.Row(i)[j] *= unit
		}
	}
	for _, near := range []int{2, 0} {
		m, tuning := tuned(t, s, LWLRConfig{Scale: ScaleNone, Near: near}, TuneConfig{Slopes: near == 0})
		slope := stat.Mean(predicted(t, m, s.X, Outputs{Slopes: true}).Slopes.transposed().Row(2), nil)
		if math.Abs(slope-5) > 2.5 || near > 0 && tuning.Config.Degree != Linear {
			t.Errorf("near %d: mean slope %v, truly 5, with degree %s", near, slope, tuning.Config.Degree)
		}
	}
}

// At the sharpest bends every sample counts as an outlier. R's lowess is 0.063 off there.
func TestRobustFitAnswersWithoutNoise(t *testing.T) {
	s := Samples{X: newMatrix(1001, 1)}
	for i := range s.X.Data {
		s.X.Data[i] = float64(i) / 100
		s.Y = append(s.Y, math.Cos(s.X.Data[i]*s.X.Data[i]/5))
	}
	for _, exact := range []bool{false, true} {
		m := fitted(t, s, LWLRConfig{Neighbors: 11, Robust: 3, Exact: exact})
		agreeWithin(t, "prediction", predicted(t, m, s.X, Outputs{}).Value, s.Y, 0.02)
	}
}

func TestDegreeTwoTakesFeaturesWithTwoLevels(t *testing.T) {
	rng, s := rand.New(rand.NewPCG(3, 1)), Samples{X: newMatrix(200, 3)}
	var slopes []float64
	for i := range s.X.Rows {
		x, a, b := rng.Float64(), float64(rng.IntN(2)), 3+4*float64(rng.IntN(2))
		copy(s.X.Row(i), []float64{x, a, b})
		s.Y, slopes = append(s.Y, x*x+2*a*x-b), append(slopes, 2*x+2*a, 2*x, -1)
	}
	for _, ridge := range []float64{0, 1e-9} {
		m := fitted(t, s, LWLRConfig{Bandwidth: 2, Degree: Quadratic, Ridge: ridge})
		p := predicted(t, m, s.X, Outputs{Slopes: true})
		agreeWithin(t, "prediction", p.Value, s.Y, 1e-6)
		agreeWithin(t, "slope", p.Slopes.Data, slopes, 1e-6)
		for i, status := range p.Status {
			if status != OK {
				t.Fatalf("ridge %v: row %d is %v", ridge, i, status)
			}
		}
		// Between the levels, nothing tells the curvature.
		if got := predicted(t, m, Matrix{Rows: 1, Cols: 3, Data: []float64{0.5, 0.5, 3}}, Outputs{}).Status[0]; got != RankDeficient {
			t.Errorf("ridge %v: a query between the levels is %v", ridge, got)
		}
	}
}

func TestPendingSamplesCountOnlyOnceTheyAreAdded(t *testing.T) {
	s, config := uniformSamples(1, 100, 2), LWLRConfig{Neighbors: 30}
	want := predicted(t, fitted(t, s, config), s.X, Outputs{}).Value
	config.Pending = 20
	early := fitted(t, s, config)
	complete, err := early.Add(t.Context(), s.slice(80, 100))
	if err != nil || early.Samples() != 80 {
		t.Fatalf("%d samples, and %v", early.Samples(), err)
	}
	agreeWithin(t, "prediction", predicted(t, complete, s.X, Outputs{}).Value, want, 1e-9)
}
