package numerics

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"gonum.org/v1/gonum/stat"

	"github.com/kernflow/kernflow/internal/vec"
)

// lwlrShapes draw one row each, of about unit size.
var lwlrShapes = []struct {
	name string
	draw func(rng *rand.Rand, row []float64)
}{
	{"uniform", func(rng *rand.Rand, row []float64) { fillRow(row, rng.Float64) }},
	{"clustered", func(rng *rand.Rand, row []float64) {
		centre := []float64{0, 3, 5000}[rng.IntN(3)]
		fillRow(row, func() float64 { return centre + 0.3*rng.NormFloat64() })
	}},
	{"heavy-tailed", func(rng *rand.Rand, row []float64) {
		fillRow(row, func() float64 { return 0.2 * rng.NormFloat64() / (1e-3 + rng.Float64()) })
	}},
	{"duplicated", func(rng *rand.Rand, row []float64) {
		fillRow(row, func() float64 { return float64(rng.IntN(6)) / 4 })
	}},
	{"collinear", func(rng *rand.Rand, row []float64) {
		fillRow(row, rng.Float64)
		row[len(row)-1] = 2 * row[0]
	}},
	{"far-offset", func(rng *rand.Rand, row []float64) {
		fillRow(row, rng.Float64)
		row[0] += 1.75e9
	}},
}

func fillRow(row []float64, draw func() float64) {
	for j := range row {
		row[j] = draw()
	}
}

func drawSamples(rng *rand.Rand, n, features int, draw func(*rand.Rand, []float64)) Samples {
	s := Samples{X: newMatrix(n, features), Y: make([]float64, n)}
	for i := range n {
		draw(rng, s.X.Row(i))
		s.Y[i] = 100 + math.Sin(5*s.X.Row(i)[0]) + math.Cos(s.X.Row(i)[features-1]) + 0.1*rng.NormFloat64()
	}
	return s
}

// drawQueries lie on samples, beside them, in the gaps between them and outside.
func drawQueries(rng *rand.Rand, n int, x Matrix) Matrix {
	queries, bounds := newMatrix(n, x.Cols), extentOf(x)
	for i := range n {
		a, b, share := x.Row(rng.IntN(x.Rows)), x.Row(rng.IntN(x.Rows)), rng.Float64()
		for j := range x.Cols {
			queries.Row(i)[j] = []float64{
				a[j], a[j] + 0.05*rng.NormFloat64(), a[j] + share*(b[j]-a[j]), bounds.high[j], bounds.low[j] - 2*share,
			}[i%5]
		}
	}
	return queries
}

// checkContract holds predictions to the reference: the same status, and within
// 1e-8 of the target's deviation. It returns how many values it compared.
func checkContract(t *testing.T, reference *lwlrReference, queries Matrix, got ...*Predictions) (compared int) {
	t.Helper()
	deviation := stat.StdDev(reference.Y, nil)
	for i := range queries.Rows {
		want := reference.predict(queries.Row(i))
		// Near the rank tolerance, the reference's own rounding is above the contract.
		if want.doubtful {
			continue
		}
		for _, p := range got {
			if p.Status[i] != want.status || math.IsNaN(p.Value[i]) != math.IsNaN(want.value) {
				t.Fatalf("query %d: got %v (%v), want %v (%v)", i, p.Value[i], p.Status[i], want.value, want.status)
			}
			if want.status == NoSupport || want.thinnest < 1e3 {
				continue
			}
			compared++
			if math.Abs(p.Value[i]-want.value) > 1e-8*deviation+1e-10*math.Abs(want.value-reference.Y[0]) {
				t.Fatalf("query %d (%v): got %v, want %v", i, want.status, p.Value[i], want.value)
			}
			for j, slope := range p.Slopes.Row(i) {
				if math.Abs(slope-want.slopes[j]) > 1e-6*(deviation/reference.spread[j]+math.Abs(slope)) {
					t.Fatalf("query %d (%v): slopes %v, want %v", i, want.status, p.Slopes.Row(i), want.slopes)
				}
			}
		}
	}
	return compared
}

func predictOnEverySet(t *testing.T, m *LWLR, queries Matrix, want Outputs) (all []*Predictions) {
	t.Helper()
	defer func(before vec.Set) { _ = vec.Use(before) }(vec.Active())
	for _, set := range vec.Supported() {
		if err := vec.Use(set); err != nil {
			t.Fatal(err)
		}
		p, err := m.Predict(t.Context(), queries, want)
		if err != nil {
			t.Fatal(err)
		}
		all = append(all, p)
	}
	return all
}

var lwlrKernels = []Weighting{WeightGaussian, WeightExponential, WeightTricube, WeightEpanechnikov}

func TestLWLRMatchesTheReference(t *testing.T) {
	compared := 0
	for seed := range 288 {
		rng := rand.New(rand.NewPCG(uint64(seed), 1))
		shape := lwlrShapes[seed%6]
		config := LWLRConfig{
			Kernel: lwlrKernels[seed/6%4], Degree: []Degree{Linear, Constant, Quadratic}[seed/24%3], Scale: []Scale{ScaleZ, ScaleNone}[rng.IntN(2)],
			Bandwidth: 0.05 * math.Pow(60, rng.Float64()), Ridge: []float64{0, 0, 0.01}[rng.IntN(3)],
		}
		samples := drawSamples(rng, 20+rng.IntN(400), 1+rng.IntN(4), shape.draw)
		t.Run(fmt.Sprintf("%d %s %d %+v", seed, shape.name, samples.X.Cols, config), func(t *testing.T) {
			m, err := FitLWLR(t.Context(), samples, config)
			if err != nil {
				t.Fatal(err)
			}
			queries := drawQueries(rng, 35, samples.X)
			got := predictOnEverySet(t, m, queries, Outputs{Slopes: seed%5 < 2})
			compared += checkContract(t, newLWLRReference(samples.X, samples, config), queries, got...) / len(got)
		})
	}
	if compared < 6000 {
		t.Errorf("only %d answers were compared", compared)
	}
}
