package lsq

import (
	"math"
	"math/rand/v2"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/kernflow/kernflow/numerics/internal/data"
)

var unscaled = []float64{1, 1, 1}

func noisyPlane(rng *rand.Rand, rows int) data.Samples {
	s := data.Samples{X: data.NewMatrix(rows, 3)}
	for i := range rows {
		x := s.X.Row(i)
		x[0], x[1], x[2] = rng.NormFloat64(), 5+rng.NormFloat64(), rng.Float64()
		s.Y, s.Weights = append(s.Y, 1+2*x[0]-x[1]+rng.NormFloat64()), append(s.Weights, 0.1+rng.Float64())
	}
	return s
}

// gonumFit returns the intercept, and then the slopes.
func gonumFit(t *testing.T, s data.Samples) []float64 {
	t.Helper()
	a, b := mat.NewDense(s.X.Rows, 4, nil), mat.NewVecDense(s.X.Rows, nil)
	for i, y := range s.Y {
		a.SetRow(i, append([]float64{1}, s.X.Row(i)...))
		floats.Scale(math.Sqrt(s.Weight(i)), a.RawRowView(i))
		b.SetVec(i, y*math.Sqrt(s.Weight(i)))
	}
	var solution mat.VecDense
	if err := solution.SolveVec(a, b); err != nil {
		t.Fatal(err)
	}
	return solution.RawVector().Data
}

func checkPlane(t *testing.T, p *Plane, err error, s data.Samples) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
	if got, want := append([]float64{p.ValueAt(make([]float64, 3))}, p.Slopes...), gonumFit(t, s); !floats.EqualApprox(got, want, 1e-9) || p.Freedom != s.X.Rows-4 {
		t.Fatalf("on %d samples: got %v with %d degrees of freedom, want %v", s.X.Rows, got, p.Freedom, want)
	}
}

func TestAPlaneAndAWindowAgreeWithGonumAsSamplesArrive(t *testing.T) {
	const first, size = 10, 700
	rng := rand.New(rand.NewPCG(1, 1))
	s := noisyPlane(rng, 3000)
	plane, err := Fit(t.Context(), s.Slice(0, first), data.ScaleNone)
	checkPlane(t, plane, err, s.Slice(0, first))
	window, newest, err := NewWindow(size, unscaled, 0).Add(t.Context(), s.Slice(0, first))
	checkPlane(t, newest, err, s.Slice(0, first))
	for from, to := first, 0; from < s.X.Rows; from = to {
		to = min(from+1+rng.IntN(2*ChunkRows), s.X.Rows)
		plane, err = plane.Add(t.Context(), s.Slice(from, to))
		checkPlane(t, plane, err, s.Slice(0, to))
		window, newest, err = window.Add(t.Context(), s.Slice(from, to))
		checkPlane(t, newest, err, s.Slice(max(to-size, 0), to))
	}
}

func TestPLSWithAllComponentsIsLeastSquares(t *testing.T) {
	s := noisyPlane(rand.New(rand.NewPCG(2, 2)), 200)
	s.Weights = nil
	got := make([]float64, 3)
	FitPLS(t.Context(), s, 3).Values(got, []float64{1, 4, 0.5})
	if want := floats.Dot(gonumFit(t, s), []float64{1, 1, 4, 0.5}); !(math.Abs(got[2]-want) < 1e-9) {
		t.Errorf("got %v, want %v last", got, want)
	}
}

func TestPositiveDefiniteSystemsByHand(t *testing.T) {
	a, inverse, x := []float64{4, 0, 2, 3}, make([]float64, 4), make([]float64, 2) // only the lower triangle counts
	if !InvertPositive(inverse, a, 2, 2) || !floats.EqualApprox(inverse, []float64{0.375, -0.25, -0.25, 0.5}, 1e-14) {
		t.Errorf("the inverse is %v", inverse)
	}
	if !SolvePositive(x, make([]float64, 4), a, []float64{8, 8}, 2) || !floats.EqualApprox(x, []float64{1, 2}, 1e-14) {
		t.Errorf("the solution is %v", x)
	}
	if InvertPositive(inverse, []float64{1, 0, 2, 1}, 2, 2) {
		t.Error("an indefinite matrix was inverted")
	}
}
