package data

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"
)

func randomMatrix(rng *rand.Rand, rows, cols int) Matrix {
	x := NewMatrix(rows, cols)
	for i := range x.Data {
		x.Data[i] = rng.NormFloat64()
	}
	return x
}

func TestScalingSurvivesAnOffsetAndAnyBlocks(t *testing.T) {
	const offset = 1e6
	rng := rand.New(rand.NewPCG(1, 1))
	x := randomMatrix(rng, 500, 3)
	mean, deviation := stat.MeanStdDev(x.Transposed().Row(0), nil)
	for i := range x.Rows {
		x.Row(i)[1], x.Row(i)[2] = x.Row(i)[0]+offset, 0.3
	}
	x.Row(7)[2] = math.Nextafter(0.3, 1) // constant but for rounding
	var stats ColumnStats
	for from, to := 0, 0; from < x.Rows; from = to {
		to = min(from+1+rng.IntN(100), x.Rows)
		stats.Add(x.Slice(from, to))
	}
	s, err := stats.Scaling(ScaleZ)
	if err != nil || !floats.EqualApprox(s.Centre, []float64{mean, mean + offset, 0.3}, 1e-12) || !floats.EqualApprox(s.Divisor, []float64{deviation, deviation, 1}, 1e-9) {
		t.Fatalf("got %+v and %v, want the mean %v and the deviation %v", s, err, mean, deviation)
	}
	if got := s.Scaled(x).Row(7); got[2] != 0 || math.Abs(got[1]-(x.Row(7)[0]-mean)/deviation) > 1e-8 {
		t.Errorf("the scaled row is %v", got)
	}
}

func TestMultiplyAgreesWithGonum(t *testing.T) {
	rng := rand.New(rand.NewPCG(2, 2))
	for _, size := range [][3]int{{1, 1, 1}, {5, 3, 9}, {97, 100, 390}} {
		a, b := randomMatrix(rng, size[0], size[1]), randomMatrix(rng, size[1], size[2])
		var want mat.Dense
		want.Mul(mat.NewDense(a.Rows, a.Cols, a.Data), mat.NewDense(b.Rows, b.Cols, b.Data))
		if got, err := Multiply(t.Context(), a, b); err != nil || !floats.EqualApprox(got.Data, want.RawMatrix().Data, 1e-12) {
			t.Errorf("the products of size %v differ: %v", size, err)
		}
	}
}

func TestQuantilesByHand(t *testing.T) {
	for share, want := range map[float64]float64{0: 1, 0.125: 1.5, 0.5: 4, 0.875: 12, 1: 16} {
		if got := Quantile([]float64{8, 1, 16, 2, 4}, share); got != want {
			t.Errorf("at %v: got %v, want %v", share, got, want)
		}
	}
}

// The expected values are SciPy's t.ppf(0.975, freedom).
func TestStudentT(t *testing.T) {
	for freedom, want := range map[float64]float64{1: 12.706204736, 10: 2.228138852, 1000: 1.962339081} {
		if got := StudentT(0.95, freedom); !(math.Abs(got-want) < 1e-8) {
			t.Errorf("with %v degrees of freedom: got %v, want %v", freedom, got, want)
		}
	}
}

func TestFencesIgnoreTheOutermostValuesAndGaps(t *testing.T) {
	values := []float64{math.NaN()}
	for _, v := range rand.New(rand.NewPCG(3, 3)).Perm(5000) {
		values = append(values, float64(v))
	}
	values[slices.Index(values, 4999)] = 1e12
	var ends Ends
	for block := range slices.Chunk(values, 333) {
		ends.Add(Matrix{Rows: len(block), Cols: 1, Data: block})
	}
	// Without 2 values and 0.2% at each end, the range is from 12 to 4,987.
	if f := ends.Fences(1); math.Abs(f.Low[0]-(12-4975)) > 0.01 || math.Abs(f.High[0]-(4987+4975)) > 0.01 {
		t.Errorf("got %v", f)
	}
}
